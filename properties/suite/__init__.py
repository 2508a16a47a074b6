"""What the properties are written with: a run under pytest, strategies for its target, and a backend."""

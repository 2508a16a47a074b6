"""From a Graph to its shapes."""

"""A run, and its sources of cases: planned, steered, recorded, or a user's models."""

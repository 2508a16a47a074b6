"""For each op, a few graphs that between them have every pair of its options that TensorFlow can run."""

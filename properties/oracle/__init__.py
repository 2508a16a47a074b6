"""TensorFlow's answers. Only the worker imports TensorFlow, and nothing here imports the reference."""

"""The vocabulary of the rules: dims, shapes, layouts and tensors."""

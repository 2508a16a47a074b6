"""The types and primitives in which the shape rules are written: dims, shapes, layouts and tensors."""

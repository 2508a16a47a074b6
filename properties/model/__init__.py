"""Cases and tensors, and what the suite can read off a graph. Every other layer builds on this one."""

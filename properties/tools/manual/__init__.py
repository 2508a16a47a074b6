"""Writes docs/ops.md from the reference's rules and their examples."""

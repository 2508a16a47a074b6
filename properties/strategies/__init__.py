"""Hypothesis strategies that write raw NodeDefs. They never import the reference."""

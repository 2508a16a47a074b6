"""Reads a model's file into a GraphDef and a signature."""

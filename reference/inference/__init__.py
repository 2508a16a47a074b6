"""Infers the dtype and shape of every tensor in a Graph."""

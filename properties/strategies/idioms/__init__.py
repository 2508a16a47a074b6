"""Graphs as Keras and TensorFlow write them, recorded by `tools.idioms` and drawn whole or in part."""

"""Idioms: graphs as Keras and TensorFlow write them, recorded by `tools.idioms` and drawn whole or in part.

A *line* is one named line of Python in `tools.idioms`, such as a call of a Keras layer. A *trace* is the
graph that the line gave for one choice of arguments, stored as an `Idiom`. A *chain* is three ops of which
each consumes the result of the one before. A *pattern* is a line that importers are known to rewrite.
"""

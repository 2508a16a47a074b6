"""Mutation testing of the shape and value rules: `python -m shapesmith.properties.tests.mutation_testing`"""

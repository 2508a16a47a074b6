"""Turns a GraphDef into a Graph: checks each node, and links it to its inputs."""

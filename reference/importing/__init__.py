"""From a GraphDef to a Graph: check each node, and link it to its inputs."""

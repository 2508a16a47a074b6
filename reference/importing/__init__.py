"""From a GraphDef to a Graph: validate, enrol and link."""

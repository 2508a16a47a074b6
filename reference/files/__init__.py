"""From a file to a GraphDef and its signature, and back."""

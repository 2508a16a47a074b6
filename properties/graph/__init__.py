"""Cases and tensors, how a GraphDef is read and edited, and the tables of ops and traits."""

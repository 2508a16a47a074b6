"""Reading a user's model, cutting it into pieces, and the verdict on it."""

"""What a run leaves behind. Names and messages come from graphs and targets, and stay text in all of it."""

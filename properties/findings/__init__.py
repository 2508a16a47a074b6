"""From many failures to few findings, and the files that keep them."""

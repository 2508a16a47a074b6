"""Whether a run passes: its outcomes, compared with those of a baseline or of an older build."""

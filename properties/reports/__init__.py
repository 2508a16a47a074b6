"""The reports of a run, and the files in each finding's folder.

Names and messages come from graphs and targets, so every format escapes them.
"""

"""Benchmarks. Those that compare times measure both sides in one run, and print the ratio."""

"""Benchmarks: each gives ratios, with both sides measured in one run."""

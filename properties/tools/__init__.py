"""Modules to run with `python -m`: recording, benchmarks, mutation testing and the scoreboard."""

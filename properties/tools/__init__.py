"""Modules to run with `python -m`: recording fixtures, benchmarks, the op manual and the scoreboard."""

"""Timings. `python -m benchmarks` prints the main table; the other modules that can be run say so."""

"""The parts of speed.py. Each has a function `rows`, which yields a header and then a table."""

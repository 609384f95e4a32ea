"""The jobs of calibrate.py, and what it measures of them."""

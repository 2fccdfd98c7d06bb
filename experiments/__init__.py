"""The experiments of the two sources, rerun on simulated data by `python -m experiments`."""

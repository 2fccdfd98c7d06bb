"""Learning a motion model, and using it."""

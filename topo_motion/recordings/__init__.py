"""Recordings: reading, projecting, cleaning and simulating them."""

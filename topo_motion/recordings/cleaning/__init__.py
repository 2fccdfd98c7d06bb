"""Cleaning: `track.clean` runs the stages in the other files."""

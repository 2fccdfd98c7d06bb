"""Trajectories along the learned flow."""

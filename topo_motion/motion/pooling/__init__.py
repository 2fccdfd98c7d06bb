"""Driving pooled into cells, in memory that follows the course."""

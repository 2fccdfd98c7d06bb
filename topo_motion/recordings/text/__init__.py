"""Readers of logs that are text: tables, VBO, NMEA and GPX."""

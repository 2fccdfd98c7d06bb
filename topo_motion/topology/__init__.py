"""Barcodes, admissible intervals, bandwidth selectors and robust distances."""

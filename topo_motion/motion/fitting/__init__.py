"""The choice of density level and radius."""

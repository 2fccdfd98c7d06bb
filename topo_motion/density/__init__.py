"""Kernels, the neighbour index, bounded densities and coresets."""

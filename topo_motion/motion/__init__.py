"""From driving to a density: the evidence, the fit, the support and their files."""

"""The public face: `learn`, the model and `evaluate`."""

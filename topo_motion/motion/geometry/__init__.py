"""The union of balls: its edge, exact tests against it, and its grid."""

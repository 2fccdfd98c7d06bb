"""The `topo-motion` command."""

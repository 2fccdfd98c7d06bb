"""Models as Nav2 maps, GeoJSON, waypoints, plots and a report."""

"""The route graph, routes, the integrator and prediction."""

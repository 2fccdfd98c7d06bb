"""Predictions beside replay on a k-d tree, and routes beside networkx."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import topo_motion as tm
from benchmarks import inputs
from benchmarks.harness import Row, best_of
from benchmarks.laps import laps_of
from topo_motion.planning.routes import place, quickest_route

_STEPS, _NEIGHBOURS, _PAIRS = 50, 5, 200


def run(quick: bool) -> Iterator[Row]:
    yield from _predictions()
    sites = {"warehouse": inputs.SIMULATED["warehouse"](1), "real city": inputs.real_city()}
    for name, recording in sites.items():
        if recording is not None:
            yield from _routes(name, tm.learn(recording))


def _predictions() -> Iterator[Row]:
    from scipy.spatial import cKDTree

    past, later = laps_of(12_000), laps_of(12_000, seed=1)
    model = tm.learn(past)
    past_v, later_v = (np.gradient(each.positions, each.t, axis=0) for each in (past, later))

    def replay(x: np.ndarray, v: np.ndarray) -> np.ndarray:
        near = cKDTree(np.c_[past.positions, past_v][:-_STEPS]).query(np.c_[x, v], _NEIGHBOURS)[1]
        at = past.t[near][:, :, None] + 0.1 * np.arange(_STEPS + 1)
        paths = np.stack([np.interp(at, past.t, axis) for axis in past.positions.T], 3).mean(axis=1)
        return paths - paths[:, :1] + x[:, None]

    for count in (300, 3000):
        rows = np.linspace(0, len(later) - 1, count).astype(int)
        state = later.positions[rows], later_v[rows]
        ours, peer = (best_of(lambda f=f, s=state: f(*s), 9) for f in (model.predict, replay))
        yield Row(f"{count:,} predictions of {_STEPS} steps", ours, "replay on a k-d tree", peer, 2)
    states = [(x[None], v[None]) for x, v in zip(*state, strict=True)][::10]
    one = best_of(lambda: [model.predict(*each) for each in states]) / len(states)
    yield Row(f"One prediction of {_STEPS} steps", 1e6 * one, ceiling=100, unit="µs")


def _routes(name: str, model: tm.MotionModel) -> Iterator[Row]:
    import networkx

    graph, peer = model.route_graph(), networkx.DiGraph()
    for edge in graph.edges:
        seconds = np.linalg.norm(np.diff(edge.points, axis=0), axis=1) @ (1 / edge.speeds[1:])
        peer.add_edge(edge.start, edge.end, weight=seconds)
    linked = sorted(max(networkx.strongly_connected_components(peer), key=len))
    a, b = np.random.default_rng(0).choice(linked, (2, _PAIRS))
    network = model._planner.network(0.0, None, False)
    starts, goals = (place(network, graph.nodes[each], 0 * graph.nodes[each]) for each in (a, b))
    ours = best_of(lambda: [quickest_route(network, starts, goals, pair) for pair in range(_PAIRS)])
    theirs = best_of(
        lambda: [networkx.dijkstra_path(peer, *pair) for pair in zip(a, b, strict=True)]
    )
    yield Row(f"A route, {name}", ours / _PAIRS, "networkx's Dijkstra", theirs / _PAIRS, 2)
    ends = zip(graph.nodes[a], graph.nodes[b], strict=True)
    plans = [best_of(lambda x=x, goal=goal: model.rollout(x, goal=goal), 2) for x, goal in ends]
    yield Row(f"A whole timed plan, {name}, median", float(np.median(plans)), ceiling=2e-3)

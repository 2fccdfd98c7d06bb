"""The route graph and routes, in a simulated warehouse whose true lanes are known."""

import networkx
import numpy as np
import pytest
import scenes
from confinement import along_segments, assert_confined, driven
from scipy.spatial import cKDTree

import topo_motion as tm
from topo_motion import Status
from topo_motion.recordings.warehouse import Warehouse

SITE = Warehouse.of_size(1)


def test_the_graph_lies_on_the_true_lanes_and_in_the_support(warehouse):
    graph = warehouse.route_graph()
    for edge in graph.edges:
        assert np.array_equal(edge.points[[0, -1]], graph.nodes[[edge.start, edge.end]])
        assert (
            warehouse.contains(edge.points).all()
            and warehouse.contains((edge.points[1:] + edge.points[:-1]) / 2).all()
        )
        assert SITE.off_lanes(edge.points).max() < 0.5
        assert edge.width > 0 and (edge.speeds > 0).all() and edge.speeds.max() < 1.7
    assert all(graph.edges[a].end == graph.edges[b].start for a, b in graph.turns)
    points = np.vstack([edge.points[:-1] for edge in graph.edges])
    ways = np.vstack([np.diff(edge.points, axis=0) for edge in graph.edges])
    for x, way in ((4, 1), (8, -1)):  # the one-way aisles
        in_aisle = (np.abs(points[:, 0] - x) < 0.5) & (np.abs(points[:, 1] - 6) < 4)
        assert (way * ways[in_aisle, 1]).min() > 0
        assert np.abs(ways[in_aisle, 1]).sum() == pytest.approx(8, abs=0.7)


def test_a_circuit_is_one_lane_with_its_passes_and_width(model, drive):
    (edge,) = model.route_graph().edges
    assert edge.start == edge.end and edge.passes == 10
    assert np.linalg.norm(np.diff(edge.points, axis=0), axis=1).sum() == pytest.approx(
        drive.course.length, rel=0.01
    )
    assert edge.width == pytest.approx(drive.course.width, rel=0.25)


def test_routes_are_as_quick_as_networkx_finds_on_the_graph(warehouse):
    graph, peer = warehouse.route_graph(), networkx.MultiDiGraph()
    for edge in graph.edges:
        peer.add_edge(
            edge.start, edge.end, metres=np.linalg.norm(np.diff(edge.points, axis=0), axis=1).sum()
        )
    linked = np.array(sorted(max(networkx.strongly_connected_components(peer), key=len)))
    a, b = np.random.default_rng(0).choice(linked[graph.nodes[linked, 0] < 25], (2, 40))
    a, b = (each[np.linalg.norm(graph.nodes[a] - graph.nodes[b], axis=1) > 2] for each in (a, b))
    paths = warehouse.rollout(graph.nodes[a], goal=graph.nodes[b])
    best = np.array(
        [networkx.dijkstra_path_length(peer, *pair, "metres") for pair in zip(a, b, strict=True)]
    )
    assert (paths.status == Status.REACHED_GOAL).all()
    assert (driven(paths) < 1.1 * best).all()
    assert_confined(warehouse, paths)


def test_a_robot_backs_out_of_a_dock(warehouse):
    paths = warehouse.rollout(
        SITE.docks, goal=[12, 18], velocities=[0, 0], headings=[0, -1], goal_speed=0
    )
    assert (paths.status == Status.REACHED_GOAL).all()


def test_a_goals_heading_picks_the_lane(warehouse):
    for way in (1, -1):
        paths = warehouse.rollout([2, 0], goal=[12, 18], goal_heading=[0, way])
        assert paths.status[0] == Status.REACHED_GOAL and way * paths.velocities[0, -3, 1] > 0


def test_a_blocked_aisle_is_avoided_and_a_goal_within_it_is_not_reached(warehouse):
    free = warehouse.rollout([4, 2], goal=[4, 22])
    pallet = tm.Forbidden.discs([[4, 18]], 0.4)
    round_it = warehouse.rollout([4, 2], goal=[2, 24], avoid=pallet)
    assert free.status[0] == round_it.status[0] == Status.REACHED_GOAL
    assert pallet.distance(along_segments(round_it)).min() > 0
    assert warehouse.rollout([4, 2], goal=[4, 22], avoid=pallet).status[0] == Status.BLOCKED
    ahead = warehouse.rollout([4, 14], 20.0, avoid=pallet)
    assert ahead.status[0] == Status.BLOCKED and 16.5 < ahead.positions[0, -1, 1] < 17.6
    grid = warehouse.occupancy_grid(avoid=pallet)
    assert pallet.distance(grid.centres(*np.nonzero(grid.data == 0))).min() > 0


def test_an_open_area_is_crossed_straight(warehouse):
    a, b = np.random.default_rng(0).uniform([28, 2], [33, 10], (2, 20, 2))
    paths = warehouse.rollout(a, goal=b)
    assert (paths.status == Status.REACHED_GOAL).all()
    assert np.median(driven(paths) / np.linalg.norm(b - a, axis=1)) < 1.05


def test_a_start_or_goal_a_little_off_is_served_and_a_failure_gives_metres(warehouse):
    paths = warehouse.rollout([[4.4, 2], [6, 6], [4, 2]], goal=[[4.4, 22], [4, 22], [6, 18]])
    assert list(paths.status) == [
        Status.REACHED_GOAL,
        Status.START_OUTSIDE,
        Status.GOAL_UNREACHABLE,
    ]
    assert paths.misses[1:] == pytest.approx(1.75, abs=0.15)
    assert "start is 1." in paths.explain(1) and "goal is 1." in paths.explain(2)


def test_one_pass_the_wrong_way_does_not_make_an_aisle_two_way():
    room = [(0, 0), (10, 0), (10, 7), (0, 7)]
    model = tm.learn(
        [scenes.wandering(room * 20, 1, 0.04, 0), scenes.wandering([(9, 0), (1, 0)], 1, 0.04, 1)]
    )
    assert driven(model.rollout([7, 0], goal=[3, 0]))[0] > 25


def test_rows_with_three_point_turns_are_replayed_to_the_end():
    corners = []
    for row in range(6):
        way = 1 - 2 * (row % 2)
        corners += [(x, 3 * row) for x in (0, 12)[::way]]
        corners += [(corners[-1][0] + 2 * way, 3 * row + y) for y in (4.5, 1.5)]
    recording = scenes.stop_and_turn(corners)
    paths = tm.learn(recording).rollout([0.5, 0], 400.0, headings=[1, 0])
    assert paths.status[0] == Status.END_OF_PATH
    assert np.mean(cKDTree(paths.positions[0]).query(recording.positions)[0] < 0.3) > 0.97


def test_a_route_of_hundreds_of_kilometres():
    t = np.arange(0, 10_000.0)
    road = np.c_[30 * t, 2000 * np.sin(t / 300)]
    paths = tm.learn(tm.Recording.from_arrays(t, road)).rollout(road[3], goal=road[-3], dt=1.0)
    assert paths.status[0] == Status.REACHED_GOAL
    assert paths.t[-1] == pytest.approx(t[-1], rel=0.01)


@pytest.mark.parametrize("end", ["start", "goal"])
def test_a_start_or_goal_just_round_a_corner_that_nobody_cut_is_no_obstacle(end):
    """Each lies in one aisle beside the crossing, and in view from the other."""
    aisles = [(-9, 0), (9, 0)], [(0, -9), (0, 9)]
    passes = [scenes.wandering(way, 1.0, 0.09, n, 99.0 * n) for n, way in enumerate(aisles * 20)]
    model, rng = tm.learn(passes), np.random.default_rng(0)
    near = np.column_stack([rng.uniform(-0.2, 0.2, 300), rng.uniform(0.4, 0.9, 300)])
    far = np.tile([8.0, 0.0], (300, 1))
    paths = model.rollout(near, goal=far) if end == "start" else model.rollout(-far, goal=near)
    assert (paths.status == Status.REACHED_GOAL).any() and (paths.status != Status.BLOCKED).all()
    assert_confined(model, paths)

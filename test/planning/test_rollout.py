import numpy as np
import pytest
import scenes
from confinement import along_segments, anywhere, assert_confined, driven

import topo_motion as tm
from topo_motion import Status
from topo_motion.recordings.simulation import simulate_laps


@pytest.mark.parametrize("dt", [0.02, 0.1, 0.7, 5.0, 100.0])
@pytest.mark.parametrize("options", [{}, {"seed": 3}, {"backward": True}])
def test_paths_stay_inside_and_keep_the_pace_at_any_time_step(model, drive, dt, options):
    paths = model.rollout(anywhere(model, 15), 200.0, dt, **options)
    assert_confined(model, paths)
    assert (paths.status == Status.OK).all()
    assert abs(paths.t[-1]) == pytest.approx(200, abs=dt)
    assert np.log2(dt / abs(paths.t[1])) % 1 == 0
    assert driven(paths) == pytest.approx(200 / drive.lap_time * drive.course.length, rel=0.04)


def test_an_ordinary_time_step_is_kept(model):
    starts = anywhere(model, 300)
    paths = model.rollout(starts, 60.0, 0.1)
    assert paths.positions.shape == paths.velocities.shape == (300, 601, 2)
    assert np.array_equal(paths.positions[:, 0], starts)
    differences = (paths.positions[:, 12:] - paths.positions[:, 10:-2]) / 0.2
    assert np.quantile(np.abs(differences - paths.velocities[:, 11:-1]), 0.99) < 0.3


@pytest.mark.parametrize("angle", [25, 90])
def test_paths_go_straight_through_a_crossing(angle):
    drive = scenes.crossing(angle)
    model = tm.learn(drive.recording)
    x = model.rollout(anywhere(model, 40), 3 * drive.lap_time).positions[:, :, 0]
    assert (np.diff(x > 300).sum(axis=1) >= 5).all()
    assert (np.diff(x < -300).sum(axis=1) >= 5).all()


@pytest.mark.parametrize("lane_offset", [0.0, 1.5])
def test_paths_keep_their_direction_on_a_two_way_road(lane_offset):
    model = tm.learn(scenes.both_ways(lane_offset))
    headings = [[1, 0.2], [-1, -0.2]]
    paths = model.rollout([[110, 8]] * 2, 100.0, headings=headings)
    assert (paths.status == Status.END_OF_PATH).all()
    assert np.allclose(paths.positions[:, -1], [[660, 120], [0, 0]], atol=6)
    lanes = paths.positions[:, 30]
    east, west = model.velocity(lanes, headings=headings)
    assert east[0] > 10 and west[0] < -10
    assert not model.against_flow(lanes, [east, west]).any()


def test_where_there_is_one_branch_any_heading_follows_it(model):
    angles = np.arange(12) * np.pi / 6
    headings = 1e3 * np.column_stack([np.cos(angles), np.sin(angles)])
    paths = model.rollout([[100, 0]] * 12, 3.0, headings=headings)
    assert (paths.positions[:, -1, 0] > 200).all()
    assert list(model.against_flow([[100, 0]] * 2, [[30, 0], [-30, 0]])) == [False, True]


@pytest.fixture(scope="module", params=range(4))
def forked(request):
    return tm.learn(scenes.oval_with_side_road([2, 5, 8], seed=request.param))


def test_paths_stay_on_the_main_line_at_a_fork(forked):
    starts = anywhere(forked, 200)
    paths = forked.rollout(starts[starts[:, 1] > 100], 80.0)
    assert paths.positions[:, :, 1].min() > -12


@pytest.mark.parametrize("seed", range(3))
def test_paths_keep_lapping_rather_than_follow_the_last_lap_into_the_pits(seed):
    recording = scenes.oval_with_side_road([2], laps=2.15, offset=40, seed=seed)
    model = tm.learn(scenes.without(recording, recording.t < 18))
    starts = anywhere(model, 100)
    assert (model.rollout(starts[starts[:, 1] > 100], 80.0).status == Status.OK).all()


def test_a_goal_picks_the_branch_that_reaches_it(forked):
    in_pits = forked.centres[forked.centres[:, 1].argmin()]
    goals = [in_pits, [100, 0], [100, 160]]
    paths = forked.rollout([[100, 160]] * 3, goal=goals)
    assert (paths.status == Status.REACHED_GOAL).all()
    assert np.allclose(paths.positions[:, -1], goals)
    assert paths.positions[1:, :, 1].min() > -12
    assert driven(paths)[2] == pytest.approx(scenes.OVAL.length, rel=0.03)
    assert_confined(forked, paths)


@pytest.mark.parametrize("tolerance", [None, 5.0])
def test_a_goal_at_the_start_is_one_lap_on_free_cells(model, drive, tolerance):
    grid, starts = model.occupancy_grid(1.0), anywhere(model, 40)
    paths = model.rollout(starts, goal=starts, goal_tolerance=tolerance, clearance=grid.clearance)
    assert (paths.status == Status.REACHED_GOAL).all()
    assert np.median(paths.t[paths.lengths - 1]) == pytest.approx(drive.lap_time, rel=0.03)
    columns, rows = ((along_segments(paths, 30) - grid.origin) / grid.resolution).astype(int).T
    assert not grid.data[rows, columns].any()


def test_a_lap_of_a_figure_eight_has_both_loops():
    drive = scenes.crossing(60)
    paths = tm.learn(drive.recording).rollout(drive.positions[0], goal=drive.positions[0])
    assert driven(paths) == pytest.approx(drive.course.length, rel=0.03)


def test_goals_behind_or_off_an_open_path_are_unreachable():
    model = tm.learn(simulate_laps("open_path", 5))
    paths = model.rollout([[250, 130]] * 4, goal=[[110, 8], [300, 500], [250, 130], [560, 70]])
    assert list(paths.status) == [Status.GOAL_UNREACHABLE] * 3 + [Status.REACHED_GOAL]
    back = model.rollout([250, 130], goal=[110, 8], backward=True)
    assert back.status[0] == Status.REACHED_GOAL
    assert back.t[-1] < 0 < back.velocities[0, 3, 1]


def test_a_path_that_ends_stays_at_its_last_point():
    paths = tm.learn(simulate_laps("open_path", 5)).rollout([110, 8], 60.0)
    last = paths.lengths[0] - 1
    assert paths.status[0] == Status.END_OF_PATH
    assert np.allclose(paths.positions[0, last:], [660, 120], atol=4 * 3)  # the lane's width
    assert not paths.velocities[0, last + 1 :].any()


@pytest.mark.parametrize("corners", [[(0, 0), (4, 0), (4, 3), (0, 3)], [(0, 0), (4, 0), (2, 3)]])
def test_corners_turned_on_the_spot_are_followed(corners):
    model = tm.learn(scenes.polyline(corners * 4 + corners[:1], noise=0.002))
    paths = model.rollout(anywhere(model, 20), 40.0)
    assert_confined(model, paths)
    assert (paths.status == Status.OK).all()
    assert (driven(paths) > 30).all() and (driven(paths) < 40).all()  # it brakes for the corners
    assert model.rollout([1, 0], goal=[1, 0]).status[0] == Status.REACHED_GOAL


@pytest.mark.parametrize("seed", range(3))
def test_goals_are_reached_where_a_robot_turned_off_on_the_spot(seed):
    round_trip = [(0, 0), (3, 0), (6, 0), (6, 2), (9, 2), (6, 2), (6, 4), (3, 4), (0, 4)]
    laps = scenes.stop_and_turn(round_trip * 6, seed)
    model = tm.learn(laps)
    assert model.rollout([3, 0], goal=[8, 2]).status[0] == Status.REACHED_GOAL
    corners = laps.positions[[1600, 1800, 3400]]
    assert (model.rollout(corners, goal=corners).status == Status.REACHED_GOAL).all()


def test_with_no_heading_a_path_sets_off_towards_its_goal():
    model = tm.learn(scenes.both_ways(0.0))
    paths = model.rollout([[250, 130]] * 2, goal=[[110, 8], [560, 70]])
    assert (paths.status == Status.REACHED_GOAL).all()


def test_a_goal_outside_is_reached_only_within_its_tolerance(model):
    goal = model.centres[model.centres[:, 1].argmin()] - [0, model.bandwidth + 1]
    near, exact = (model.rollout([-100, 70], goal=goal, goal_tolerance=t) for t in (2.0, 0.5))
    assert (near.status[0], exact.status[0]) == (Status.REACHED_GOAL, Status.GOAL_UNREACHABLE)
    assert np.linalg.norm(near.positions[0, -1] - goal) <= 2


@pytest.mark.parametrize("dt", [0.3, 0.6, 5.0, 1e8, 1e300])
def test_a_path_ends_at_its_duration_whatever_the_step(model, dt):
    paths = model.rollout([100, 0], 1.0, dt)
    assert paths.t[-1] == pytest.approx(1)
    assert paths.t[1] <= dt


def test_too_many_routes_are_refused_before_they_are_planned(model):
    with pytest.raises(tm.LimitError):
        model.rollout(anywhere(model, 300_000), goal=anywhere(model, 300_000, seed=1))


def test_a_start_just_outside_is_moved_in_and_a_far_one_is_not(model):
    edge = model.centres[model.centres[:, 1].argmin()] - [0, model.bandwidth]
    starts = [edge - [0, 0.5], edge - [0, 20], [1e300, 0]]
    paths = model.rollout(starts, 5.0)
    assert list(paths.status) == [Status.OK, Status.START_OUTSIDE, Status.START_OUTSIDE]
    assert model.contains(paths.positions[0]).all()
    assert np.linalg.norm(paths.positions[0, 0] - starts[0]) < 1
    assert (paths.positions[1] == starts[1]).all()
    assert model.rollout(starts[1], 5.0, start_tolerance=25).status[0] == Status.OK


def test_a_distance_is_driven_exactly(model):
    paths = model.rollout(anywhere(model, 10), distance=2000.0)
    assert driven(paths) == pytest.approx(2000, rel=1e-3)
    assert model.rollout([100, 0], 1.0, distance=2000.0).t[-1] == pytest.approx(1)


@pytest.mark.parametrize("options", [{}, {"seed": 0}])
def test_a_clearance_is_kept(model, options):
    clearance = 1.2 * model.bandwidth
    paths = model.rollout(anywhere(model, 20), 100.0, clearance=clearance, **options)
    assert (paths.status == Status.OK).all()
    assert model.edge_distance(along_segments(paths, 4)).min() >= clearance
    assert model.rollout([100, 0], 100.0, clearance=50).status[0] == Status.BLOCKED


def test_a_clearance_that_rules_out_every_driven_line_leads_between_them():
    lanes = [scenes.ring(100 + offset, laps=2) for offset in (0, 4)]
    model = tm.learn(scenes.one_after_another(*lanes), bandwidth=3.0)
    assert model.edge_distance(model.centres).max() < 4
    mean, sample = (model.rollout([100, 0], 90.0, clearance=4.0, seed=s) for s in (None, 0))
    lap = model.rollout([100, 0], goal=[100, 0], clearance=4.0)
    assert [p.status[0] for p in (mean, sample, lap)] == [Status.OK, Status.OK, Status.REACHED_GOAL]
    for paths in (mean, sample, lap):
        assert np.abs(np.linalg.norm(along_segments(paths), axis=1) - 102).max() < 1


def test_random_samples_are_seeded_and_spread_like_the_laps(model):
    first, again, other = (model.rollout([[-100, 70]] * 200, 12.0, seed=s) for s in (1, 1, 2))
    assert np.array_equal(first.positions, again.positions)
    assert not np.array_equal(first.positions, other.positions)
    across = [np.interp(150, *path.T) for path in first.positions[:, 50:]]
    assert 1 < np.std(across) < 4


def test_paths_in_3d_pass_over_the_bridge():
    model = tm.learn(scenes.climbing_eight())
    paths = model.rollout(anywhere(model, 10), 80.0, clearance=0.3)
    assert_confined(model, paths)
    assert (np.ptp(paths.positions[:, :, 2], axis=1) > 25).all()


def test_the_typical_lap(model, drive):
    lap = model.typical_lap()
    assert lap.closed
    assert lap.duration == pytest.approx(drive.lap_time, rel=0.01)
    assert drive.course.off_track(lap.positions).max() == 0
    assert np.median(lap.left + lap.right) == pytest.approx(drive.course.width, rel=0.3)


def test_empty_requests(model):
    assert model.rollout(np.empty((0, 2)), 1.0).positions.shape == (0, 11, 2)
    assert model.rollout([100, 0], 0.0).positions.shape == (1, 1, 2)


@pytest.mark.parametrize(
    "options",
    [
        {"starts": [np.nan, 0]},
        {"starts": [[0, 0, 0]]},
        {"duration": None},
        {"duration": -1},
        {"dt": 0},
        {"duration": 1e12},
        {"duration": 1e300, "dt": 1e300},
        {"headings": [[1, 0]] * 2},
        {"seed": -1},
        {"clearance": np.inf},
    ],
)
def test_bad_requests_are_refused(model, options):
    with pytest.raises(tm.InputError):
        model.rollout(**{"starts": [100, 0], "duration": 1.0, **options})


def test_braking_that_would_take_all_memory_is_refused(model):
    with pytest.raises(tm.LimitError, match="check the velocities and max_acceleration"):
        model.rollout(model.centres[0], 1.0, max_acceleration=1e-4, most_points=1000)


def test_what_is_avoided_must_be_a_region(model):
    with pytest.raises(tm.InputError, match="not a list"):
        model.occupancy_grid(avoid=[tm.Forbidden.discs([[0, 0]], 1.0)])

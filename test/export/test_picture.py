from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import topo_motion as tm
from topo_motion.export.picture import plot_model, plot_recordings
from topo_motion.export.scene import COLOURS, Scene, visible_bars
from topo_motion.export.sheet import save_picture


def legends(figure):
    return [text.get_text() for a in figure.axes if a.get_legend() for text in a.get_legend().texts]


@pytest.mark.parametrize(("radius", "bandwidth"), [(0.3, 0.02), (800, 6)])
def test_the_support_shows_at_any_size_and_the_infield_is_bare(circle, tmp_path, radius, bandwidth):
    figure = plot_model(tm.learn(circle(radius, speed=radius / 10), bandwidth=bandwidth))
    save_picture(figure, tmp_path / "track.png")
    with Image.open(tmp_path / "track.png") as image:
        pixels = np.array(image.convert("RGB"))[::-1] / 255
    whole, *close_ups, _ = figure.axes[:4]
    scale = len(pixels) / figure.bbox.height
    x, y = (scale * whole.transData.transform((0, 0))).astype(int)
    assert pixels[y - 20 : y + 20, x - 20 : x + 20].min() == 1
    for axes in close_ups:
        left, bottom, right, top = (scale * axes.bbox.extents).astype(int)
        paved = abs(pixels[bottom:top, left:right] - to_rgb(COLOURS["support"])).max(axis=2) < 0.01
        assert paved.mean() > 0.05


def test_the_bars_shown_give_the_betti_numbers_and_the_interval(model):
    shown, (low, high) = visible_bars(model.barcode, model)
    assert low < model.bandwidth < high
    alive = [(b.spans[:, 0] < model.bandwidth) & (model.bandwidth <= b.spans[:, 1]) for b in shown]
    assert tuple(map(np.count_nonzero, alive)) == model.betti
    assert np.isin(model.interval, np.concatenate([bars.spans for bars in shown])).all()
    assert f"radius used, {model.bandwidth:.3g} m" in legends(plot_model(model))


def test_arrows_keep_their_speed_on_a_two_way_road():
    t = np.arange(0, 20, 0.1)
    roads = [np.outer(t - 10, [10 * way, 0]) + np.array([0, way]) for way in (1, -1)]
    model = tm.learn([tm.Recording.from_arrays(t, road) for road in roads], bandwidth=3)
    x, v = Scene.of(model).field(1.0)
    assert v[:, 0] == pytest.approx(10 * np.sign(x[:, 1]), rel=0.02)


@pytest.mark.parametrize("ending", ["png", "SVG", "pdf"])
def test_a_picture_replaces_only_one_of_ours(circle, tmp_path, ending):
    figure, path = plot_recordings([circle(30)]), tmp_path / f"track.{ending}"
    save_picture(figure, path)
    save_picture(figure, path)
    path.write_bytes(b"the user's map")
    with pytest.raises(tm.WriteError, match="not an earlier export"):
        save_picture(figure, path)
    assert path.read_bytes() == b"the user's map"


def test_a_title_stays_text(model, tmp_path):
    save_picture(plot_model(model, "a$\\nonsense{$ <b>--&周\udcff"), tmp_path / "track.svg")
    assert ElementTree.parse(tmp_path / "track.svg").getroot().tag.endswith("svg")


def test_a_jump_is_drawn_as_dropped_and_does_not_shrink_the_map(circle):
    recording = circle(30)
    positions = recording.positions.copy()
    positions[200] = (5000, 0)
    whole = plot_recordings([replace(recording, positions=positions)]).axes[0]
    assert [5000, 0] in whole.lines[0].get_xydata().tolist()
    assert whole.get_xlim()[1] < 60


def test_a_parked_vehicle_can_be_drawn(tmp_path):
    figure = plot_recordings([tm.Recording.from_arrays(np.arange(50), np.ones((50, 2)))])
    save_picture(figure, tmp_path / "parked.png")
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[1, 1]]


def test_the_vehicles_of_one_table_are_drawn_apart(circle):
    near, far = circle(30), circle(30, centre=(200, 0))
    both = np.stack([near.positions, far.positions], axis=1).reshape(-1, 2)
    table = tm.Recording.from_arrays(near.t.repeat(2), both, ids=np.tile(["a", "b"], len(near)))
    steps = np.array(plot_recordings([table]).axes[0].collections[0].get_segments())
    assert len(steps) == len(both) - 2 and abs(steps[:, 1] - steps[:, 0]).max() < 1.1


def test_arrows_show_which_aisles_are_one_way(warehouse):
    (arrows,) = (each for each in plot_model(warehouse).axes[0].collections if hasattr(each, "U"))
    x, y = arrows.get_offsets().T
    beside = {aisle: (abs(x - aisle) < 1) & (abs(y % 12 - 6) < 4.5) for aisle in (4, 8, 12)}
    ways = {aisle: set(np.sign(arrows.V[near])) for aisle, near in beside.items()}
    assert ways == {4: {1}, 8: {-1}, 12: {1, -1}}


def test_forbidden_regions_and_doubts_are_in_the_picture(drive):
    regions = tm.Forbidden.discs([[100, 70]], 20)
    model = tm.learn(drive.recording, bandwidth=0.3, forbidden=regions)
    figure = plot_model(model)
    assert "forbidden" in legends(figure)
    assert figure.axes[0].patches[0].get_path().get_extents().extents == pytest.approx(
        [80, 50, 120, 90]
    )
    assert any("named bandwidth is far below" in text.get_text() for text in figure.texts)

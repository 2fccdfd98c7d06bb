"""The page in a real browser, judged by its pixels and its text."""

import io
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PIL.ImageColor import getrgb
from scipy.spatial import cKDTree

import topo_motion as tm
from topo_motion.export.report import write_report
from topo_motion.export.scene import COLOURS

NAME = """</script><img src="x.png" onerror="document.title='run'"> & $data <!--"""
FLAGS = "gpu quic background-networking component-update sync"
DESKTOP = {"viewport": {"width": 1200, "height": 900}}
PHONE = {
    "viewport": {"width": 390, "height": 844},
    "has_touch": True,
    "is_mobile": True,
    "device_scale_factor": 2,
}
LABELS = """labels => labels.map(label => {
    const box = label.getBoundingClientRect();
    const chart = label.closest('.chart').getBoundingClientRect();
    return [Number(label.textContent.replace(',', '')), box.left - chart.left,
            box.right - chart.left, box.top - chart.top, box.bottom - chart.top]})"""


class Chart:
    """A chart as a reader has it: where things are is known from the numbers on its axes."""

    def __init__(self, page, name):
        self.page, self.figure = page, page.locator(f"#{name}")
        self.canvas = self.figure.locator("canvas")
        self.canvas.scroll_into_view_if_needed()

    def labels(self, axis):
        self.figure.locator("[aria-busy=false]").wait_for()
        return np.array(self.figure.locator(f".ticks .{axis}").evaluate_all(LABELS))

    def axes(self):
        """For x and y: metres to a pixel, and metres at pixel 0."""
        x, y = self.labels("x"), self.labels("y")
        fits = [np.polyfit(n[:, i : i + 2].mean(axis=1), n[:, 0], 1) for n, i in ((x, 1), (y, 3))]
        return np.transpose(fits)

    def pixel(self, point):
        scale, zero = self.axes()
        return (point - zero) / scale

    def point(self, pixel):
        scale, zero = self.axes()
        return pixel * scale + zero

    def on_screen(self, pixel):
        box = self.canvas.bounding_box()
        return (np.add(pixel, (box["x"], box["y"]))).tolist()

    def press(self, button, times=1):
        for _ in range(times):
            self.figure.get_by_role("button", name=button).click()

    def read(self, point, device="mouse"):
        pointer = self.page.mouse.move if device == "mouse" else self.page.touchscreen.tap
        pointer(*self.on_screen(self.pixel(point)))
        return self.figure.locator("output:not(:empty)").inner_text()

    def show_only(self, layer):
        for box in self.figure.locator("input").all():
            box.set_checked(box.get_attribute("name") == layer)

    def image(self):
        self.labels("x")
        return np.array(Image.open(io.BytesIO(self.canvas.screenshot(scale="css"))).convert("RGB"))

    def painted(self, colour):
        """The pixels (n, 2) of this colour."""
        return (
            np.argwhere(abs(self.image() - getrgb(COLOURS[colour])).max(axis=2) < 2)[:, ::-1] + 0.5
        )

    def touch(self, before, after):
        """Fingers that move from some pixels to others."""
        session = self.page.context.new_cdp_session(self.page)
        before, after = (np.array(self.on_screen(fingers)) for fingers in (before, after))
        for share in np.linspace(0, 1, 6):
            places = before + share * (after - before)
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            kind = "touchMove" if share else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def numbers(line):
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", line)]


@pytest.fixture(scope="module")
def strayed(drive):
    """In UTM coordinates, with one pass across the grass."""
    t, positions = drive.recording.t, drive.recording.positions
    detour = np.outer(np.exp(-(((t / drive.lap_time - 3.08) / 0.02) ** 2)), [0, -30])
    recording = replace(drive.recording, positions=positions + detour, source=NAME)
    return tm.learn(recording, projection="raw:utm")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        flags = [f"--disable-{flag}" for flag in FLAGS.split()]
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's page with no network, and checks that it fetches nothing and never fails."""
    pages, requests, errors = [], [], []

    def open_page(model, device=DESKTOP):
        path = tmp_path / f"{len(pages)}.html"
        write_report(model, path, NAME)
        pages.append(page := browser.new_page(offline=True, **device))
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        # A request that the page's own policy blocks shows only here.
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(path.as_uri())
        return page

    yield open_page
    assert errors == [] and requests == [page.url for page in pages]
    for page in pages:
        page.close()


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_first_screen_says_how_far_to_trust_the_model(opened, strayed, device):
    panel = opened(strayed, device).locator("#trust")
    box, facts = panel.bounding_box(), strayed.info()
    assert box["y"] + box["height"] < device["viewport"]["height"]
    passes, coverage, dropped = map(numbers, panel.locator("dd").all_inner_texts())
    assert passes == [8] and coverage[0] == pytest.approx(100 * facts["held_out_coverage"], abs=0.1)
    assert dropped[-1] == pytest.approx(100 * facts["trimmed_share"], abs=0.01)


def test_sound_laps_raise_no_doubt_and_a_tiny_named_radius_does(opened, drive):
    sound = tm.learn(drive.recording, min_passes=1)
    assert opened(sound).inner_text("#trust h2") == "The checks raised no doubt"
    page = opened(tm.learn(drive.recording, bandwidth=0.3))
    assert page.inner_text("#trust h2").startswith("Check before use")
    assert "named bandwidth is far below" in page.inner_text("#trust")


def test_doubts_stay_text_and_lead_to_their_place(opened, strayed, monkeypatch):
    places = strayed.centres[:: len(strayed.centres) // 5][:5]
    doubts = [{"text": NAME, "position": place.tolist()} for place in places]
    facts = strayed.info() | {"doubts": [{"text": "anywhere", "position": None}, *doubts]}
    monkeypatch.setattr(strayed, "info", lambda: facts)
    page = opened(strayed, PHONE)
    assert page.inner_text("#trust h2") == "Check before use: 6 doubts"
    assert NAME in page.inner_text("#trust") and page.locator("img").count() == 0
    page.tap("text=3 more")
    page.tap("#trust button >> nth=4")
    chart = Chart(page, "map")
    box = chart.canvas.bounding_box()
    middle = np.array([box["width"], box["height"]]) / 2
    assert chart.pixel(places[4]) == pytest.approx(middle, abs=2)
    assert cKDTree(chart.painted("doubts")).query(middle)[0] < 5


def test_forbidden_regions_are_drawn_and_named(opened, circle):
    square = np.array([[-20, -20], [20, -20], [20, 20], [-20, 20]])
    regions = tm.Forbidden.polygon(square, [square / 2]) + tm.Forbidden.discs([[40, 0]], 5)
    chart = Chart(opened(tm.learn(circle(60), bandwidth=3, forbidden=regions)), "map")
    drawn = chart.point(chart.painted("forbidden"))
    drawn = drawn[(abs(drawn) < 50).all(axis=1)]  # clear of the axes' numbers
    assert regions.distance(drawn).max() == 0
    assert len(drawn) * chart.axes()[0, 0] ** 2 == pytest.approx(1200 + 25 * np.pi, rel=0.1)
    assert chart.read(np.array([15, 0])).startswith("Forbidden")
    assert chart.read(np.array([0, 0])).startswith("Outside")


def test_lanes_are_drawn_and_say_their_passes(opened, warehouse):
    chart = Chart(opened(warehouse), "map")
    chart.show_only("lanes")
    chart.press("Zoom in")
    aisle = np.array([16, 8])  # northward only
    lanes = warehouse.route_graph().edges
    lane = min(lanes, key=lambda lane: np.hypot(*(lane.points - aisle).T).min())
    point = lane.points[np.hypot(*(lane.points - aisle).T).argmin()]
    speed, passes, _ = chart.read(point).splitlines()
    assert speed.endswith("↑") and passes == f"lane of {lane.passes} passes"
    chart.page.mouse.move(0, 0)
    x, y = chart.pixel(point).astype(int)
    assert chart.image()[y, x - 2 : x + 3].min() < 200


def test_each_layer_is_drawn_where_the_model_has_it(opened, strayed):
    chart = Chart(opened(strayed), "map")
    chart.show_only("trimmed")
    drawn = chart.point(chart.painted("trimmed"))
    assert cKDTree(strayed.trimmed).query(drawn)[0].max() < 2
    assert cKDTree(drawn).query(strayed.trimmed)[0].max() < 2
    assert len(chart.painted("support")) == 0
    chart.show_only("support")
    for zooms in (0, 1):  # zoomed in, the outline leaves the view and comes back
        chart.press("Zoom in", zooms)
        drawn = chart.point(chart.painted("support"))
        assert strayed.edge_distance(drawn).min() > -0.5
        inner = strayed.centres[strayed.edge_distance(strayed.centres) > 3]
        inner = inner[(abs(chart.pixel(inner) - (580, 320)) < (500, 290)).all(axis=1)]
        assert len(inner) > 50 and cKDTree(drawn).query(inner)[0].max() < 1


@pytest.mark.parametrize("device", ["mouse", "finger"])
def test_speed_and_position_anywhere_in_the_support_with_the_flow_hidden(opened, strayed, device):
    chart = Chart(opened(strayed, DESKTOP if device == "mouse" else PHONE), "map")
    chart.show_only("support")
    inner = strayed.centres[strayed.edge_distance(strayed.centres) > 4]
    inner = inner[inner[:, 0] < np.median(inner[:, 0])]  # clear of the buttons
    for point in inner[np.argsort(inner[:, 1])][:: len(inner) // 3]:
        chart.press("Show all")  # two taps in a row may be a double tap, which zooms
        speed, metres, degrees = chart.read(point, device).splitlines()
        assert numbers(metres) == pytest.approx(point, abs=2 * chart.axes()[0, 0])
        assert re.fullmatch(r"x \d{6}\.\d\d m, y \d{7}\.\d\d m", metres)
        assert strayed.to_local(*numbers(degrees))[0] == pytest.approx(numbers(metres), abs=0.03)
        assert numbers(speed)[0] == pytest.approx(np.hypot(*strayed.velocity(point)[0]), rel=0.05)


def test_a_place_outside_the_support_is_given_no_speed(opened, strayed):
    chart = Chart(opened(strayed), "map")
    stray = strayed.trimmed[strayed.edge_distance(strayed.trimmed).argmin()]
    assert chart.read(stray).startswith("Left out") and "m/s" not in chart.read(stray)
    assert chart.read(strayed.centres.mean(axis=0) - (50, 40)).startswith("Outside")


@pytest.mark.parametrize("datum", [(-16.8, 180.0), (89.9995, 10.0)])
def test_latitude_and_longitude_hold_at_180_degrees_and_at_a_pole(opened, circle, datum):
    model = tm.learn(circle(100), bandwidth=5, datum=datum)
    chart = Chart(opened(model), "map")
    for point in [(100, 0), (-100, 0), (0, 95)]:
        *_, metres, degrees = chart.read(np.array(point)).splitlines()
        assert model.to_local(*numbers(degrees))[0] == pytest.approx(numbers(metres), abs=0.03)


def test_a_two_way_road_gives_the_speed_of_each_direction(opened):
    t = np.arange(0, 60, 0.1)
    ways = [np.outer(t[:200] - 10, [12, 0]), np.outer(t - 30, [-4, 0])]
    model = tm.learn([tm.Recording.from_arrays(t[: len(way)], way) for way in ways], bandwidth=5)
    *speeds, _ = Chart(opened(model), "map").read(np.array([7, 2])).splitlines()
    assert sorted(speeds) == ["12 m/s →", "4 m/s ←"]


def test_on_a_phone_the_map_is_as_wide_as_the_screen_and_its_labels_are_whole(opened, strayed):
    page = opened(strayed, PHONE)
    chart = Chart(page, "map")
    assert chart.canvas.bounding_box()["width"] == 390
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for _ in range(4):
        x, y = chart.labels("x"), chart.labels("y")
        assert len(x) >= 1 and len(y) >= 2 and y[:, 0].min() > 6e6
        assert min(x[:, 1].min(), y[:, 1].min()) >= 0 and x[:, 2].max() <= 390
        assert (x[1:, 1] > x[:-1, 2]).all() and len(set(y[:, 0])) == len(y)
        chart.press("Zoom in", 3)


def test_a_pinch_zooms_about_the_fingers_and_two_fingers_move_the_map(opened, strayed):
    page = opened(strayed, PHONE)
    chart = Chart(page, "map")
    scale, held = chart.axes()[0], chart.point(np.array([150, 200]))
    chart.touch([(120, 200), (180, 200)], [(60, 200), (240, 200)])
    assert chart.axes()[0] == pytest.approx(scale / 3, rel=0.02)
    assert chart.pixel(held) == pytest.approx((150, 200), abs=2)
    chart.touch([(120, 200), (180, 200)], [(150, 280), (210, 280)])
    assert chart.pixel(held) == pytest.approx((180, 280), abs=2)
    assert page.evaluate("visualViewport.scale") == 1


@pytest.mark.parametrize("name", ["map", "barcode"])
@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["wheel", "finger"])
def test_the_page_scrolls_over_a_chart(opened, strayed, name, device):
    page = opened(strayed, device)
    chart = Chart(page, name)
    page.evaluate("scrollBy(0, 100)")
    labels, scrolled = chart.labels("x"), page.evaluate("scrollY")
    if device is PHONE:
        chart.touch([(150, 150)], [(150, 250)])
    else:
        chart.canvas.hover()
        page.mouse.wheel(0, -100)
    page.wait_for_function(f"() => scrollY < {scrolled - 30}")
    assert chart.labels("x") == pytest.approx(labels, abs=0.1)


def test_buttons_keys_and_the_mouse_zoom_and_move_while_the_legend_holds_still(opened, strayed):
    page = opened(strayed)
    chart = Chart(page, "map")
    whole, box = chart.axes(), chart.canvas.bounding_box()
    legend = page.inner_text("#map .legend")

    def zoom():
        assert (page.inner_text("#map .legend"), chart.canvas.bounding_box()) == (legend, box)
        return round(whole[0, 0] / chart.axes()[0, 0], 1)

    chart.press("Zoom in", 2)
    assert zoom() == 4
    page.keyboard.press("-")
    assert zoom() == 2
    held = chart.point(np.array([500, 300]))
    page.mouse.move(*chart.on_screen((500, 300)))
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.mouse.down()
    page.mouse.move(*chart.on_screen((400, 350)))
    page.mouse.up()
    page.keyboard.press("ArrowLeft")
    assert zoom() == 4 and chart.pixel(held) == pytest.approx((460, 350), abs=2)
    page.keyboard.press("0")
    assert chart.axes() == pytest.approx(whole)


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_the_barcode_has_true_numbers_at_any_zoom(opened, strayed, device):
    chart = Chart(opened(strayed, device), "barcode")

    def radius_at(pixels):
        labels = chart.labels("x")
        line = np.polyfit(labels[:, 1:3].mean(axis=1), np.log(labels[:, 0]), 1)
        return np.exp(np.polyval(line, pixels))

    shaded = chart.painted("interval")[:, 0]
    assert radius_at([shaded.min(), shaded.max()]) == pytest.approx(strayed.interval, rel=0.04)
    for _ in range(10):
        chart.press("Zoom in")
        labels = chart.labels("x")
        assert len(set(labels[:, 0])) == len(labels) >= 3
        assert (labels[1:, 1] > labels[:-1, 2]).all()
        assert radius_at(labels[:, 1:3].mean(axis=1)) == pytest.approx(labels[:, 0], rel=1e-3)


def test_names_stay_text_and_the_mathematics_waits_to_be_asked_for(opened, strayed):
    page = opened(strayed)
    assert page.title() == page.inner_text("h1") == page.inner_text("#facts dd >> nth=0") == NAME
    assert page.locator("img").count() == 0
    assert page.inner_text("#reason") == strayed.reason
    assert "Betti" not in page.inner_text("body > details")
    page.click("text=The mathematics")
    assert "Betti numbers, here (1, 1)" in page.inner_text("body > details")

import shutil
from dataclasses import replace

import numpy as np
import pytest

import topo_motion as tm
from topo_motion.export.report import write_report

NAME = """</script><img src="x.png" onerror="document.title='run'"> & $data <!--"""
FLAGS = "gpu quic background-networking component-update sync"
TRACES = "id => Object.fromEntries(document.getElementById(id).data.map(t => [t.name, t]))"
VIEW = "document.getElementById('map').layout.xaxis.range"


@pytest.fixture(scope="module")
def strayed(drive):
    t, positions = drive.recording.t, drive.recording.positions
    detour = np.outer(np.exp(-(((t / drive.lap_time - 3.08) / 0.02) ** 2)), [0, -30])
    return tm.learn(replace(drive.recording, positions=positions + detour, source=NAME))


@pytest.fixture(scope="module")
def opened(strayed, tmp_path_factory):
    """The page in Chromium with no network, what it asked for, and what went wrong."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(strayed, path, NAME)
    with playwright.sync_playwright() as driver:
        flags = [f"--disable-{flag}" for flag in FLAGS.split()]
        browser = driver.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(offline=True, viewport={"width": 1200, "height": 900})
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        # A request that the page's own policy blocks shows only here.
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.goto(path.as_uri())
        page.wait_for_selector("body.drawn")
        yield page, requests, errors
        browser.close()


def test_every_layer_is_drawn(opened, strayed):
    page = opened[0]
    traces = page.evaluate(TRACES, "map")
    points = {
        name: np.array([traces[name]["x"], traces[name]["y"]], float).T
        for name in ("support", "samples", "flow", "trajectories", "trimmed")
    }
    points = {name: xy[np.isfinite(xy[:, 0])] for name, xy in points.items()}
    assert abs(strayed.edge_distance(points["support"])).max() < 0.01
    for name in ("samples", "flow", "trajectories"):
        assert len(points[name]) > 50 and strayed.edge_distance(points[name]).min() > -0.01
    assert strayed.edge_distance(points["trimmed"]).min() < -10
    assert page.locator("#map .scatterlayer .point").count() > 500

    bearings = np.radians(traces["flow"]["marker"]["angle"])  # clockwise from up
    flow = strayed.velocity(points["flow"])
    assert np.median(abs(np.angle(flow @ [1j, 1] / np.exp(1j * bearings)))) < 0.03


def test_the_barcode_and_the_reason(opened, strayed):
    page = opened[0]
    traces = page.evaluate(TRACES, "barcode")
    assert traces["interval"]["x"][:2] == pytest.approx(strayed.interval)
    assert traces[f"bandwidth, {strayed.bandwidth:.3g} m"]["x"][0] == strayed.bandwidth
    assert page.locator("#barcode .js-line").count() > 10
    assert page.inner_text("#reason") == strayed.reason


def test_names_stay_text(opened):
    page = opened[0]
    assert page.title() == page.inner_text("h1") == page.inner_text("dd >> nth=0") == NAME
    assert page.inner_text("dt >> nth=0") == "Read"
    assert page.locator("img").count() == 0


def test_the_wheel_zooms_and_a_double_click_shows_everything(opened):
    page = opened[0]
    whole = np.ptp(page.evaluate(VIEW))
    page.locator("#map").hover()
    for _ in range(5):
        page.mouse.wheel(0, -200)
    page.wait_for_function(f"() => {VIEW}[1] - {VIEW}[0] < {0.9 * whole}")
    page.locator("#map").dblclick(delay=20)
    page.wait_for_function(f"() => {VIEW}[1] - {VIEW}[0] > {0.99 * whole}")
    assert np.ptp(page.evaluate(VIEW)) == pytest.approx(whole, rel=0.02)


def test_nothing_is_fetched_and_nothing_fails(opened):
    page, requests, errors = opened
    assert requests == [page.url]
    assert errors == []

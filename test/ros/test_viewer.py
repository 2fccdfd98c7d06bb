"""The view that RViz is started with. A script that prints its config stands in for RViz."""

import os
import subprocess
import sys

import numpy as np
import pytest
import yaml
from ros.rig import Rig  # noqa: F401 (skips without rclpy)

from topo_motion.model.learning import learn
from topo_motion.recordings.recording import Recording

VIEWER = [sys.executable, "-c", "from topo_motion.ros.main import viewer; exit(viewer())"]


@pytest.mark.parametrize("centre", [(40, -15), (674_000, 6_580_000)])
def test_the_view_fits_an_indoor_model(start, tmp_path, centre):
    pytest.importorskip("tf2_msgs.msg", reason="scripts/test builds it")
    t = np.arange(0, 100, 0.1)
    circle = 5 * np.column_stack([np.cos(t / 5), np.sin(t / 5)]) + centre
    learn(Recording.from_arrays(t, circle), bandwidth=0.2).save(tmp_path / "room.topo")
    rig = start(model_path=tmp_path / "room.topo", frame_id="room")
    (tmp_path / "rviz2").write_text('#!/bin/sh\ncat "$2"\n')
    (tmp_path / "rviz2").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    command = [*VIEWER, "--ros-args", "-r", f"__ns:={rig.namespace}", "-r", "/tf_static:=tf_static"]
    config = yaml.safe_load(subprocess.check_output(command, env=environment, timeout=120))
    manager, is_far = config["Visualization Manager"], centre[0] > 1000
    view = manager["Views"]["Current"]
    assert manager["Global Options"]["Fixed Frame"] == ("topo_motion_view" if is_far else "room")
    assert (view["X"], view["Y"]) == pytest.approx((0, 0) if is_far else centre, abs=0.1)
    assert 0.5 < 10.4 * view["Scale"] / config["Window Geometry"]["Height"] < 0.9

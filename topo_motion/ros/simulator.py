"""A simulated vehicle that laps a course and publishes what its GPS receiver would."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from sensor_msgs.msg import NavSatFix

from topo_motion.arrays import positive
from topo_motion.recordings.courses import COURSES
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.simulation import DATUM, simulate_laps
from topo_motion.ros.conversions import fix_message, stamp

_LAPS_AT_A_TIME = 50
_PERIOD = 0.01


class SimulatedVehicle(Node):
    """Stamps follow the simulation, so a speed-up does not change the speeds that are learned."""

    def __init__(self) -> None:
        super().__init__("topo_motion_vehicle")
        course = str(self._given("course", "circuit", " | ".join(COURSES)))
        rate = positive(self._given("rate", 10.0, "Fixes a simulated second."), "rate")
        noise = self._given("noise", 0.5, "GPS drift in metres.")
        speed_up = self._given("speed_up", 1.0, "Simulated seconds in a real one.")
        self._speed_up = positive(speed_up, "speed_up")
        self._fixes = endless_fixes(course, rate, noise)
        self._next = next(self._fixes)
        self._publisher = self.create_publisher(NavSatFix, "fix", 100)
        self._started = time.monotonic()
        self.create_timer(_PERIOD, self._publish_due)

    def _given(self, name: str, default: Any, description: str) -> Any:
        rules = ParameterDescriptor(description=description, dynamic_typing=True, read_only=True)
        return self.declare_parameter(name, default, rules).value

    def _publish_due(self) -> None:
        now = time.monotonic()
        due = (now - self._started) * self._speed_up
        # A speed-up past what the machine can publish must not keep Ctrl-C waiting.
        while self._next[0] <= due and time.monotonic() < now + 0.1:
            self._publisher.publish(self._next[1])
            self._next = next(self._fixes)


def endless_fixes(
    course: str = "circuit", rate: float = 10.0, noise: float = 0.5
) -> Iterator[tuple[float, NavSatFix]]:
    """Simulated fixes, stamped from now on, each after its seconds since the first."""
    epoch, start = time.time_ns(), 0.0
    for seed in count(1):
        laps = simulate_laps(course, _LAPS_AT_A_TIME, rate, noise, seed)
        degrees = Projection("enu", DATUM).to_geodetic(laps.positions)
        for seconds, latitude, longitude in np.column_stack([start + laps.t, degrees]):
            fix = fix_message((latitude, longitude, 0.0))
            fix.header.stamp, fix.header.frame_id = stamp(epoch + round(seconds * 1e9)), "gps"
            yield seconds, fix
        start += laps.t[-1] + 1 / rate

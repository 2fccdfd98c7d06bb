"""The node: it wires topics, timers and services to the sampler and the learner."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import OccupancyGrid, Odometry, Path
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import QoSProfile
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Header

from topo_motion.ros import parameters, services
from topo_motion.ros.diagnostics import diagnose
from topo_motion.ros.learner import Learner, Outcome, explain
from topo_motion.ros.options import SOURCES, Options
from topo_motion.ros.qos import LATCHED, SAMPLES
from topo_motion.ros.sampling import Sampler, frame_name, topic_in_words
from topo_motion.ros.served import BLANK, Served
from topo_motion.ros.vehicle_state import VehicleState

# The executor polls each handler of QoS events in Python on every turn, which slows replies.
_NO_EVENTS_IN = SubscriptionEventCallbacks(use_default_callbacks=False)
_NO_EVENTS_OUT = PublisherEventCallbacks(use_default_callbacks=False)
_SAMPLE_TYPES = dict(zip(SOURCES, (NavSatFix, Odometry, PoseStamped), strict=True))
_TICK, _DIAGNOSTICS_PERIOD = 0.1, 0.5


class MotionNode(Node):
    """Made for a single-threaded executor: only the learner's jobs run on another thread.

    Inputs and services appear once the model file or recording is taken up, so that a client who
    waits for a service is never answered too early.
    """

    def __init__(self) -> None:
        super().__init__("topo_motion")
        self.learner = Learner(parameters.declare(self, self._reconfigure), self.get_logger())
        self.served: Served | None = None
        self.sampler = self._new_sampler(self.options.frame_id)
        self.plan_failure = ""
        self._latched = {
            topic: self._publisher(type(blank), f"~/{topic}", LATCHED)
            for topic, blank in BLANK.items()
        }
        self._diagnostics = self._publisher(DiagnosticArray, "/diagnostics", 10)
        self._prediction = self._publisher(Path, "~/prediction", 1)
        self._predicted_from: float | None = None
        self._ready = False
        self._learning, self._learned_at = self.learner.submit(self.learner.start), time.monotonic()
        self._every(_DIAGNOSTICS_PERIOD, lambda: self._diagnostics.publish(diagnose(self)))
        self._every(_TICK, self._tick)

    @property
    def options(self) -> Options:
        return self.learner.options

    @property
    def is_learning(self) -> bool:
        return not self._learning.done()

    @property
    def is_hearing(self) -> bool:
        return time.monotonic() - self.sampler.heard < self.options.sensor_timeout

    def vehicle(self) -> VehicleState | None:
        if not (self.served and self.is_hearing and self.sampler.frame_id == self.served.frame_id):
            return None
        return VehicleState.of(self.sampler.recent(), self.served.model)

    def learn(self, only_if_changed: bool = False) -> Future[Outcome]:
        self._learned_at = time.monotonic()
        self._learning = self.learner.submit(
            self.learner.learn, self.sampler.tail(), only_if_changed
        )
        return self._learning

    def save(self) -> Future[Outcome]:
        return self.learner.submit(self.learner.save, self.sampler.tail())

    def reset(self) -> Future[Outcome]:
        self.sampler = self._new_sampler(self.options.frame_id)
        return self.learner.submit(self.learner.reset)

    def publish_model(self) -> None:
        """Swap in the learner's model. Both happen in one callback, so nothing ever disagrees."""
        old, new = self.served, self.learner.served
        self.served = new
        if new is old:
            return
        withdrawn = {topic: BLANK[topic] for topic in old.messages} if old else {}
        header = self._header(new or old)
        for topic, message in (withdrawn | (new.messages if new else {})).items():
            if hasattr(message, "header"):
                message.header = header
            if isinstance(message, OccupancyGrid):
                message.info.map_load_time = header.stamp
            self._latched[topic].publish(message)

    def destroy_node(self) -> None:
        if hasattr(self, "learner"):  # rclpy also destroys a node whose parameters were refused
            self.learner.close(self.sampler.tail())
        super().destroy_node()

    def _open(self) -> None:
        self._ready = True
        summary = self.learner.summary
        takes_fixes = summary is None or summary.projection is not None
        self.sampler = self._new_sampler(self.learner.frame_id, takes_fixes)
        if summary and self.options.source == "auto":  # another may have its origin elsewhere
            used = (source for source in SOURCES if topic_in_words(source) in summary.sources)
            self.sampler.source = next(used, "")
        for source, kind in _SAMPLE_TYPES.items():
            if self.options.source in ("auto", source):
                receive = self._receiver(source)
                self.create_subscription(
                    kind, source, receive, SAMPLES, event_callbacks=_NO_EVENTS_IN
                )
        services.offer(self)

    def _publisher(self, kind: type, topic: str, qos: QoSProfile | int) -> Publisher:
        return self.create_publisher(kind, topic, qos, event_callbacks=_NO_EVENTS_OUT)

    def _receiver(self, source: str) -> Callable[[Any], None]:
        return lambda message: self.sampler.add(source, message, self._now)

    def _tick(self) -> None:
        if not self._ready:
            if self.is_learning:
                return
            self._open()
        self.publish_model()
        due = time.monotonic() - self._learned_at >= self.options.learn_period
        if self.options.auto_learn and due and not self.is_learning:
            self.learn(only_if_changed=True)
        if self._prediction.get_subscription_count():
            self._predict()

    def _predict(self) -> None:
        """Once for each new sample, and an empty path once when there is nothing to predict."""
        heard = self.sampler.heard if self.served and self.is_hearing else None
        if heard == self._predicted_from:
            return
        self._predicted_from, vehicle = heard, self.vehicle()
        path = vehicle and self.served and vehicle.prediction(self.served, self.options)
        self._prediction.publish(path or Path(header=self._header(self.served)))

    def _reconfigure(self, options: Options) -> None:
        view, self.learner.options = self.options.view, options
        if options.view != view:
            self.learner.submit(self.learner.republish)

    def _new_sampler(self, frame_id: str, takes_fixes: bool = True) -> Sampler:
        absorb = partial(self.learner.submit, self.learner.absorb)
        return Sampler(absorb, frame_name(frame_id), takes_fixes)

    def _every(self, period: float, callback: Callable[[], None]) -> None:
        """On the steady clock, which runs while simulated time is paused or goes back."""

        def guarded() -> None:
            try:
                callback()
            except Exception as error:
                self.get_logger().error(explain(error, self.get_logger()), throttle_duration_sec=5)

        self.create_timer(period, guarded, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _header(self, served: Served | None) -> Header:
        frame_id = served.frame_id if served else self.sampler.frame_id
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=frame_id)

    def _now(self) -> float:
        return self.get_clock().now().nanoseconds * 1e-9

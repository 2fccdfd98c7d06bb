"""What the node serves at this moment. Topics, services and diagnostics all read it from here."""

from __future__ import annotations

import time
from concurrent.futures import Future
from functools import partial
from typing import Any

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import QoSProfile
from std_msgs.msg import Header
from visualization_msgs.msg import MarkerArray

from topo_motion.ros.avoidance import ClosedRegions
from topo_motion.ros.inputs import Inputs
from topo_motion.ros.learner import Learner, Outcome
from topo_motion.ros.options import Options
from topo_motion.ros.qos import LATCHED, NO_EVENTS_OUT
from topo_motion.ros.sampling import NO_SHARED_ORIGIN, SharedFrame, names_origin
from topo_motion.ros.served import BLANK, NoModelError, Served
from topo_motion.ros.transforms import FrameError, Transform, frame_name
from topo_motion.ros.vehicle_state import VehicleState


class NodeState:
    """Used only on the executor's thread."""

    def __init__(self, node: Node, options: Options) -> None:
        self.node, self.learner = node, Learner(options, node.get_logger())
        self.inputs = Inputs(node, self.learner)
        self.served: Served | None = None
        self.closed = ClosedRegions()
        self.plan_failure = ""
        self._open: Served | None = None  # `served`, before regions were closed in it
        self._has_new_regions = False
        self._other_mask_until: float | None = None  # on the steady clock
        self._latched = {
            topic: self.publisher(type(blank), f"~/{topic}", LATCHED)
            for topic, blank in BLANK.items()
        }
        self._job, self._job_began = self.learner.submit(self.learner.start), time.monotonic()

    @property
    def options(self) -> Options:
        return self.learner.options

    @property
    def is_learning(self) -> bool:
        return not self._job.done()

    @property
    def now(self) -> float:
        return self.node.get_clock().now().nanoseconds * 1e-9

    def serving(self) -> Served:
        """With every region that has come in so far."""
        if self._has_new_regions:
            self.publish_model()
        if self.served is None:
            raise NoModelError
        return self.served

    def vehicle(self) -> VehicleState | None:
        served, inputs = self.served, self.inputs
        if served and inputs.is_hearing(inputs.tracked) and inputs.frame.name == served.frame_id:
            return VehicleState.of(inputs.tracked.recent(), served.model)
        return None

    def transform(self, frame_id: str, stamp: float = 0.0) -> Transform | None:
        """Into the model's frame; None if `frame_id` is that frame, or is empty."""
        return self._transform(self.serving(), frame_id, stamp)

    def _transform(self, served: Served, frame_id: str, stamp: float) -> Transform | None:
        source = frame_name(frame_id)
        if source in ("", served.frame_id):
            return None
        if served.has_own_origin:
            raise FrameError(f"{source!r} is not the frame {served.frame_id!r}: {NO_SHARED_ORIGIN}")
        return self.inputs.transforms.lookup(served.frame_id, source, stamp)

    def close_regions(self, markers: MarkerArray) -> None:
        self.closed.update(markers, self.now)
        self._has_new_regions = True

    def learn(self, only_if_changed: bool = False) -> Future[Outcome]:
        return self._begin(self.learner.learn, self.inputs.tails(), only_if_changed)

    def relearn_if_due(self) -> None:
        if self.is_learning or time.monotonic() - self._job_began < self.options.learn_period:
            return
        self._begin(self.learner.follow_forbidden)
        if self.learner.learns_by_itself:
            self.learn(only_if_changed=True)

    def save(self) -> Future[Outcome]:
        return self.learner.submit(self.learner.save, self.inputs.tails())

    def reset(self) -> Future[Outcome]:
        is_placed = names_origin(self.learner.settings_after_reset)
        self.inputs.restart(SharedFrame(frame_name(self.options.frame_id), is_placed))
        return self.learner.submit(self.learner.reset)

    def reconfigure(self, options: Options) -> None:
        view, self.learner.options = self.options.view, options
        if options.view != view:
            self.learner.submit(self.learner.republish)

    def publish_model(self) -> None:
        """Swap in the learner's model and the closed regions, for topics and services at once."""
        old, latest, self._has_new_regions = self.served, self.learner.served, False
        if self._other_mask_until and time.monotonic() > self._other_mask_until:
            self._other_mask_until = None
            if old and "keepout_mask" in old.messages:
                self.publish({"keepout_mask": old.messages["keepout_mask"]}, self.header(old))
        regions = None
        if latest:
            regions = self.closed.union(latest.frame_id, partial(self._transform, latest), self.now)
        if latest is self._open and regions is (old and old.closed):
            return
        new = self.served = latest and latest.avoiding(regions)
        self._open, before = latest, old.messages if old else {}
        messages = {topic: BLANK[topic] for topic in before} | (new.messages if new else {})
        changed = {t: message for t, message in messages.items() if message is not before.get(t)}
        self.publish(changed, self.header(new or old))

    def publish_keepout_for(self, seconds: float, mask: OccupancyGrid) -> None:
        """Another mask than the model's, which comes back after `seconds`."""
        self._other_mask_until = time.monotonic() + seconds
        self.publish({"keepout_mask": mask}, self.header(self.served))

    def publish(self, messages: dict[str, Any], header: Header) -> None:
        """On the latched topics that name them."""
        for topic, message in messages.items():
            if hasattr(message, "header"):
                message.header = header
            if isinstance(message, OccupancyGrid):
                message.info.map_load_time = header.stamp
            self._latched[topic].publish(message)

    def header(self, served: Served | None) -> Header:
        frame_id = served.frame_id if served else self.inputs.frame.name
        return Header(stamp=self.node.get_clock().now().to_msg(), frame_id=frame_id)

    def publisher(self, kind: type, topic: str, qos: QoSProfile | int) -> Publisher:
        return self.node.create_publisher(kind, topic, qos, event_callbacks=NO_EVENTS_OUT)

    def _begin(self, job: Any, *arguments: Any) -> Future[Outcome]:
        self._job, self._job_began = self.learner.submit(job, *arguments), time.monotonic()
        return self._job

"""The node: it wires timers, topics and services to its state."""

from __future__ import annotations

from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Path
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile
from visualization_msgs.msg import MarkerArray

from topo_motion.ros import parameters
from topo_motion.ros.diagnostics import Diagnostics
from topo_motion.ros.learner import explain
from topo_motion.ros.nav2_planner import offer_nav2
from topo_motion.ros.planning import prediction
from topo_motion.ros.qos import LATCHED_UPDATES, NO_EVENTS_IN, UPDATES
from topo_motion.ros.served import BLANK
from topo_motion.ros.services import Services
from topo_motion.ros.state import NodeState

_TICK, _DIAGNOSTICS_PERIOD = 0.1, 0.5  # seconds
_ERROR_PERIOD = 5.0  # seconds between log lines about a timer that keeps failing


class MotionNode(Node):
    """Made for a single-threaded executor: the learner and long requests have their own threads.

    Inputs and services appear once the model file or recording is taken up, so that a client who
    waits for a service is never answered too early.
    """

    def __init__(self) -> None:
        super().__init__("topo_motion")
        options = parameters.declare(self, lambda changed: self.state.reconfigure(changed))
        self.state: NodeState = NodeState(self, options)
        self._offered: Services | None = None
        self._prediction = self.state.publisher(Path, "~/prediction", 1)
        self._hears_latched_regions = False
        self._predicted_from: float | None = None
        reports = self.state.publisher(DiagnosticArray, "/diagnostics", 10)
        diagnostics = Diagnostics(self.state)
        self._every(_DIAGNOSTICS_PERIOD, lambda: reports.publish(diagnostics.report()))
        self._every(_TICK, self._tick)

    def destroy_node(self) -> None:
        if hasattr(self, "state"):  # rclpy also destroys a node whose parameters were refused
            self.state.learner.close(self.state.inputs.tails())
            if self._offered:
                self._offered.close()
        super().destroy_node()

    def _tick(self) -> None:
        state = self.state
        if self._offered is None:
            if state.is_learning:
                return
            state.inputs.open()
            if state.learner.served is None:  # which tells the viewer not to wait for a model
                state.publish({"info": BLANK["info"]}, state.header(None))
            self._hear_regions(UPDATES)
            self._offered = Services(state)
            offer_nav2(state, self._offered)
        state.publish_model()
        state.inputs.discover()
        state.relearn_if_due()
        if not self._hears_latched_regions and self._has_latched_publisher("~/avoid"):
            self._hears_latched_regions = True  # it holds what was closed before the node started
            self._hear_regions(LATCHED_UPDATES)
        if self._prediction.get_subscription_count():
            self._predict()

    def _hear_regions(self, qos: QoSProfile) -> None:
        receive = self.state.close_regions
        self.create_subscription(MarkerArray, "~/avoid", receive, qos, event_callbacks=NO_EVENTS_IN)

    def _has_latched_publisher(self, topic: str) -> bool:
        """A latched subscription alone would not match an ordinary publisher."""
        found = self.get_publishers_info_by_topic(topic)
        return any(each.qos_profile.durability == LATCHED_UPDATES.durability for each in found)

    def _predict(self) -> None:
        """Once for each new sample, and an empty path once when there is nothing to predict."""
        state, tracked = self.state, self.state.inputs.tracked
        heard = tracked.heard if state.served and state.inputs.is_hearing(tracked) else None
        if heard == self._predicted_from:
            return
        self._predicted_from, vehicle = heard, state.vehicle()
        path = vehicle and prediction(state.serving(), vehicle, state.options)
        self._prediction.publish(path or Path(header=state.header(state.served)))

    def _every(self, period: float, callback: Callable[[], None]) -> None:
        """On the steady clock, which runs while simulated time is paused or goes back."""

        def guarded() -> None:
            try:
                callback()
            except Exception as error:
                logger = self.get_logger()
                logger.error(explain(error, logger), throttle_duration_sec=_ERROR_PERIOD)

        self.create_timer(period, guarded, clock=Clock(clock_type=ClockType.STEADY_TIME))

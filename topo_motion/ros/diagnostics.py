"""The node's three rows in /diagnostics: the model, the samples and the vehicle."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from topo_motion.arrays import shape_in_words
from topo_motion.ros.sampling import Sampler
from topo_motion.ros.state import NodeState

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
Row = tuple[bytes, str, dict[str, Any]]  # level, message, values
# A given model whose free area changes by this share is more than refined: a new route was driven,
# or the localiser was wrong.
_LARGE_CHANGE = 0.25
_REPEAT_PERIOD = 60.0  # seconds between log lines about the same trouble


class Diagnostics:
    def __init__(self, state: NodeState) -> None:
        self._state = state
        self._logged: dict[str, float] = {}  # when each warning was, on the steady clock

    def report(self) -> DiagnosticArray:
        """Trouble with what comes in is logged as well, since few look at the diagnostics."""
        state, node, report = self._state, self._state.node, DiagnosticArray()
        report.header.stamp = node.get_clock().now().to_msg()
        rows = {"model": _model(state), "samples": _samples(state), "vehicle": _vehicle(state)}
        for name, (level, message, values) in rows.items():
            report.status.append(
                DiagnosticStatus(
                    level=level,
                    name=f"{node.get_name()}: {name}",
                    message=message,
                    hardware_id=node.get_fully_qualified_name(),
                    values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
                )
            )
        (level, message, _), now = rows["samples"], time.monotonic()
        troubles = [message] * (level != OK) + state.closed.troubles
        self._logged = {text: at for text, at in self._logged.items() if now - at < _REPEAT_PERIOD}
        for trouble in troubles:
            if trouble not in self._logged:
                self._logged[trouble] = now
                node.get_logger().warning(trouble)
        return report


def _model(state: NodeState) -> Row:
    learner, served = state.learner, state.served
    troubles = list(learner.problems.values())
    activity = "learning" if state.is_learning else "serving" if served else "waiting"
    values: dict[str, Any] = {
        "state": activity,
        "models learned": learner.learned,
        "learns by itself": learner.learns_by_itself,
    }
    if state.plan_failure:
        values["last plan"] = state.plan_failure
    if served is None:
        broken = learner.problems.keys() - {"learn"}  # too little driving is only a warning
        message = "; ".join(filter(None, [learner.missing_file, *troubles]))
        return ERROR if broken else WARN, message or "no model yet", values
    model = served.model
    values |= {
        "shape": shape_in_words(model.betti),
        "betti": ",".join(map(str, model.betti)),
        "bandwidth": f"{model.bandwidth:.6g}",
        "samples": model.summary.fixes,
        "frame": served.frame_id,
    }
    if model.projection is not None:
        values["projection"] = model.projection.crs
        values["datum"] = ",".join(map(str, model.projection.datum or ()))
        if placement := model.projection.placement:
            values["yaw"] = f"{placement.yaw:.5f}"
    if change := learner.change:
        values |= {"area added": f"{change.added:.1%}", "area removed": f"{change.removed:.1%}"}
        if learner.was_given and max(change) > _LARGE_CHANGE:
            troubles.append(
                f"serving a model with {change} than the one that was given; check it, then call "
                "~/save"
            )
    values["closed regions"] = len(state.closed)
    troubles += filter(None, [served.warning, *state.closed.troubles])
    return WARN if troubles else OK, "; ".join(troubles) or "serving", values


def _samples(state: NodeState) -> Row:
    inputs = state.inputs
    samplers = inputs.samplers
    dropped = sum((sampler.dropped for sampler in samplers), Counter(state.learner.dropped))
    values: dict[str, Any] = {
        "source": ", ".join(sampler.source for sampler in samplers),
        "received": sum(sampler.received for sampler in samplers),
    }
    values |= {f"dropped: {reason}": count for reason, count in dropped.items()}
    if inputs.opened is None or not inputs.listened_to:
        return OK, "not listening", values
    troubles = [_trouble(state, sampler) for sampler in samplers if not inputs.is_hearing(sampler)]
    if inputs.misses_localiser:
        troubles.append(
            f"the samples are in {inputs.frame.name!r}, which drifts, though /tf has a map; "
            "call ~/reset to learn in that"
        )
    if any(troubles):
        return WARN, "; ".join(filter(None, troubles)), values
    return OK, "no sample yet" if troubles else f"receiving {values['source']}", values


def _trouble(state: NodeState, sampler: Sampler) -> str:
    """Why a vehicle is not heard; nothing while discovery may still be under way."""
    inputs = state.inputs
    if sampler.complaint:
        return sampler.complaint
    if time.monotonic() - (inputs.opened or 0) < state.options.sensor_timeout:
        return ""
    if sampler.source:
        return f"{sampler.source} is silent"
    return (
        f"no vehicle is heard on {', '.join(inputs.listened_to)}; remap fix, odom or pose to "
        "your topic, check robot_frame, or set source to none"
    )


def _vehicle(state: NodeState) -> Row:
    vehicle = state.vehicle()
    if vehicle is None:
        return OK, "not tracked", {}
    model = state.serving().model
    values = {"margin": f"{model.edge_distance(vehicle.position)[0]:.4g}"}
    if not model.contains(vehicle.position)[0]:
        return WARN, "outside the support", values
    if model.against_flow(vehicle.position, vehicle.velocity)[0]:
        return WARN, "against the flow", values
    return OK, "inside the support", values

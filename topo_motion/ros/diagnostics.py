"""The node's three rows in /diagnostics: the model, the samples and the vehicle."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

if TYPE_CHECKING:
    from topo_motion.ros.node import MotionNode

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
Row = tuple[bytes, str, dict[str, Any]]  # level, message, values


def diagnose(node: MotionNode) -> DiagnosticArray:
    report = DiagnosticArray()
    report.header.stamp = node.get_clock().now().to_msg()
    rows = {"model": _model(node), "samples": _samples(node), "vehicle": _vehicle(node)}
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
    return report


def _model(node: MotionNode) -> Row:
    problems = "; ".join(node.learner.problems.values())
    state = "learning" if node.is_learning else "serving" if node.served else "waiting"
    values: dict[str, Any] = {"state": state, "models learned": node.learner.learned}
    if node.plan_failure:
        values["last plan"] = node.plan_failure
    if node.served is None:
        broken = node.learner.problems.keys() - {"learn"}  # too little driving is only a warning
        return ERROR if broken else WARN, problems or "no model yet", values
    model = node.served.model
    values |= {
        "betti": ",".join(map(str, model.betti)),
        "bandwidth": f"{model.bandwidth:.6g}",
        "samples": model.summary.fixes,
        "frame": node.served.frame_id,
    }
    if model.projection is not None:
        values["projection"] = model.projection.crs
        values["datum"] = ",".join(map(str, model.projection.datum or ()))
    return WARN if problems else OK, problems or "serving", values


def _samples(node: MotionNode) -> Row:
    sampler = node.sampler
    dropped = sampler.dropped + Counter(node.learner.dropped)
    values = {"source": sampler.source, "received": sampler.received}
    values |= {f"dropped: {reason}": count for reason, count in dropped.items()}
    if node.is_hearing:
        return OK, f"receiving {sampler.source}", values
    if sampler.complaint:
        return WARN, sampler.complaint, values
    if sampler.source:
        return WARN, f"{sampler.source} is silent", values
    return OK, "no sample yet", values


def _vehicle(node: MotionNode) -> Row:
    vehicle = node.vehicle()
    if vehicle is None or node.served is None:
        return OK, "not tracked", {}
    model = node.served.model
    values = {"margin": f"{model.edge_distance(vehicle.position)[0]:.4g}"}
    if not model.contains(vehicle.position)[0]:
        return WARN, "outside the support", values
    if vehicle.velocity.any() and model.against_flow(vehicle.position, vehicle.velocity)[0]:
        return WARN, "against the flow", values
    return OK, "inside the support", values

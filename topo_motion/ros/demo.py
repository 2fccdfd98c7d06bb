"""The last step of the demo: a real node is started, asked for one lap, and stopped."""

from __future__ import annotations

import numpy as np

from topo_motion.arrays import lengths
from topo_motion.errors import TopoMotionError
from topo_motion.files import PathLike
from topo_motion.model.motion_model import load
from topo_motion.ros.remote import RemoteNode, path_table


def serve_and_call(model_path: PathLike) -> str:
    """What the node's `~/plan` answers from a start to itself, in words."""
    model = load(model_path)
    start = model.centres[np.argmax(model.density(model.centres))]
    with RemoteNode(model_path=model_path) as node:
        table = path_table(node.plan(start, start))
    if not len(table):
        raise TopoMotionError("the node found no lap; its warning above gives the cause")
    t, points = table[:, 0], table[:, 1 : 1 + model.dimension]
    return (
        f"The node answered ~/plan with a lap of {lengths(np.diff(points, axis=0)).sum():,.0f} m "
        f"in {t[-1] - t[0]:.1f} s; {np.count_nonzero(model.contains(points)):,} of its "
        f"{len(points):,} poses are inside the support."
    )

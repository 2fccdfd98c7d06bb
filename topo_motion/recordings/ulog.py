"""PX4's ULog, through pyulog."""

from __future__ import annotations

import io
from contextlib import redirect_stdout, suppress
from pathlib import Path
from struct import error as StructError

from topo_motion.errors import ReadError
from topo_motion.recordings.fields import LOGGED, Selection
from topo_motion.recordings.fixes import Fixes
from topo_motion.recordings.options import ReadOptions
from topo_motion.recordings.units import SECONDS_IN

_LOCAL = "vehicle_local_position"
_TOPICS = ["vehicle_global_position", "vehicle_gps_position", "sensor_gps", _LOCAL]  # best first
_FROM_NORTH_EAST_DOWN = {"x": "y", "y": "x", "z": "-z"}


def read_ulog(path: Path, options: ReadOptions) -> Fixes:
    try:
        from pyulog import ULog
    except ImportError as error:
        raise ReadError("this is a PX4 ULog; pip install pyulog to read it") from error

    topics = [options.topic.strip("/")] if options.topic else _TOPICS
    try:
        with path.open("rb") as stream, redirect_stdout(io.StringIO()):  # pyulog prints warnings
            log = ULog(stream, topics)
    except (StructError, TypeError, ValueError, KeyError, IndexError, NotImplementedError) as error:
        raise ReadError(f"this ULog is damaged ({error!r}); use another copy") from error
    notes = (f"{path.name} is damaged; some messages are lost",) * bool(log.file_corruption)
    timed = (data for data in log.data_list if "timestamp" in data.data)
    found = sorted(timed, key=lambda data: (topics.index(data.name), data.multi_id))
    if not found:
        raise ReadError(f"no messages on {', '.join(topics)}; name a --topic that ulog_info lists")

    def fixes_of(index: int) -> Fixes:
        topic, values = found[index].name, found[index].data
        selection = Selection.of(
            values, options, _FROM_NORTH_EAST_DOWN if topic == _LOCAL else None
        )
        logged = {LOGGED: values["timestamp"] * SECONDS_IN["us"]}
        return selection.fixes(values | logged, f"topic {topic}").noting(*notes)

    for index in range(len(found) - 1):  # indoors, only the last has positions
        with suppress(ReadError):
            if (fixes := fixes_of(index)).extent:
                return fixes
    return fixes_of(-1)

"""The track points of a GPX file."""

from __future__ import annotations

from array import array
from math import nan
from pathlib import Path
from xml.parsers import expat

import numpy as np

from topo_motion.errors import ReadError
from topo_motion.recordings.fixes import NO_FIX, Fixes
from topo_motion.recordings.options import ReadOptions
from topo_motion.recordings.text.clocks import from_text

_LONGEST_TIME = 48  # characters; one long cell would widen them all
_ENDS_EARLY = {
    expat.errors.codes[error]
    for error in (expat.errors.XML_ERROR_NO_ELEMENTS, expat.errors.XML_ERROR_UNCLOSED_TOKEN)
}


class _Track:
    """Collects points as the parser passes them, so that no tree is built."""

    def __init__(self) -> None:
        self.coordinates, self.void = array("d"), array("b")
        self.times: list[bytes] = []
        self.text: list[str] = []
        self._point: dict[str, str] = {}

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self.text.clear()
        if name.endswith("trkpt"):
            self._point = attributes

    def end(self, name: str) -> None:
        point = self._point
        if name.endswith("trkpt"):
            self.coordinates.extend([_number(point.get(key, "")) for key in ("lat", "lon", "ele")])
            self.times.append(point.get("time", "").strip()[:_LONGEST_TIME].encode())
            self.void.append(point.get("fix") == "none")
        elif (name := name.rpartition(":")[2]) in ("ele", "time", "fix"):
            point.setdefault(name, "".join(self.text))


def read_gpx(path: Path, options: ReadOptions) -> Fixes:
    track, parser, notes = _Track(), expat.ParserCreate(), []
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = track.start, track.end
    parser.CharacterDataHandler = track.text.append
    parser.EntityDeclHandler = _refuse_entities
    try:
        with path.open("rb") as stream:
            parser.ParseFile(stream)
    except (expat.ExpatError, LookupError, ValueError) as error:
        if parser.ErrorCode not in _ENDS_EARLY or not track.times:
            raise ReadError(f"the XML is broken ({error}); mend it, or export again") from error
        notes.append(f"{path.name} is cut short at line {parser.ErrorLineNumber}; the rest is lost")
    if not any(track.times):
        raise ReadError("no track point has a time; export a recorded track, not a planned route")
    fixes = Fixes(
        from_text(np.array(track.times)), np.reshape(track.coordinates, (-1, 3)), True, "GPX"
    )
    void = np.array(track.void, dtype=bool) & (not options.ignore_status)
    return fixes.without(void, NO_FIX).noting(*notes)


def _refuse_entities(*_: object) -> None:
    raise ReadError("the XML declares entities, which GPX never needs; remove its DOCTYPE")


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return nan

"""Which files make up a log, and what format each is in."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from topo_motion.errors import ReadError
from topo_motion.files import PathLike
from topo_motion.recordings.unpacking import WORKBOOK

BAGS = {
    "mcap": b"\x89MCAP0\r\n",
    "sqlite3": b"SQLite format 3\0",
    "ros1": b"#ROSBAG V2.0\n",
}
COMPRESSIONS: dict[str, Any] = {
    "zstd": b"\x28\xb5\x2f\xfd",
    "gzip": b"\x1f\x8b",
    "bz2": tuple(b"BZh%d1AY" % level for level in range(1, 10)),
    "xz": b"\xfd7zXZ",
    "zip": b"PK\x03\x04",
}
_MAGIC: dict[str, Any] = {
    **BAGS,
    **COMPRESSIONS,
    "parquet": b"PAR1\x15",
    "ulog": b"ULog\x01\x12\x35",
}
_TEXTS = {
    "gpx": rb"<(\w+:)?gpx[\s>]",
    "vbo": rb"(?i)\[column names\]",
    "nmea": rb"\$[A-Z]{2}(RMC|GGA|GLL|GNS|GSV|GSA),",
}
_TO_GPX = "convert it with `gpsbabel -i {} -f FILE -o gpx -F track.gpx`"
_REFUSED = {
    rb"(?s).{8}\.FIT": f"this is a FIT file; {_TO_GPX.format('garmin_fit')}",
    rb"(?s).{,1000}<TrainingCenterDatabase": f"this is a TCX file; {_TO_GPX.format('gtrnctr')}",
    rb"(?s).{,1000}<kml": f"this is a KML file; {_TO_GPX.format('kml')}",
    rb"\xd0\xcf\x11\xe0": WORKBOOK,
    rb"(?s).{257}ustar": "this is a tar archive; unpack it with `tar -xf FILE`",
    rb"\xff\xfe|\xfe\xff": "this text is UTF-16; save it as UTF-8",
    rb"(\xef\xbb\xbf)?\s*\Z": "the file is empty; check that the recording was saved",
    rb"([^\0]{0,1023}\0){4}|(\xef\xbb\xbf)?\s*[<{]": (
        "unknown format; use a ROS bag, CSV, Parquet, or a GPX, NMEA, VBO, TUM or ULog file"
    ),
}
_HEAD = 1 << 16  # bytes in which a format shows itself
_METADATA = "metadata.yaml"
_STORAGE = re.compile(r"(?i)(.*?)(?:_(\d+))?\.(?:mcap|db3)(\.zstd?)?")
_ABOUT_THE_FOLDER = re.compile(r"(?i)(readme|licen[cs]e)(\.|[^.]*$|.*\.(txt|md|rst)$)|notes?\.")
_LOG_NAME = re.compile(
    r"(?i).*\.(zstd?|(mcap|db3|bag|active|csv|tsv|txt|log|dat|tum|gpx|nmea?|vbo|parquet|ulg)"
    r"(\.(gz|bz2|xz|zip))?)"
)
# How the tables of `rollout` and `export` begin.
_OWN_EXPORT = re.compile(rb"path,status,t,x,|# Written by topo_motion|# x_m,y_m,w_tr_")
_EXPORT_HEAD = 256  # bytes
_LISTED = 5  # names in a note


def format_of(path: Path) -> str:
    """A key of `BAGS` or `COMPRESSIONS`, or "parquet", "ulog", "gpx", "vbo", "nmea" or "table"."""
    if path.exists() and not path.is_file():
        raise ReadError("this is a pipe or a device; save the log to a file first")
    with path.open("rb") as stream:
        head = stream.read(_HEAD)
    for kind, magic in _MAGIC.items():
        if head.startswith(magic):
            return kind
    for kind, mark in _TEXTS.items():
        if re.search(mark, head):
            return kind
    for mark, message in _REFUSED.items():
        if re.match(mark, head.rstrip(b"\0")):  # a power cut leaves a tail of zeros
            raise ReadError(message)
    return "table"


def bag_files(path: Path) -> list[Path]:
    """The storage files, in order, if `path` is a ROS 2 bag's folder or its metadata.yaml.

    They are found by name, since the metadata is what a power cut leaves missing or stale.
    """
    folder = path.parent if path.name == _METADATA and path.is_file() else path
    if not folder.is_dir():
        return []
    logs = _logs_in(folder)
    parts = {file: name for file in logs if (name := _STORAGE.fullmatch(file.name))}
    if (folder / _METADATA).is_file():
        metadata = (folder / _METADATA).read_text("utf-8", "replace")
        if not parts and "rosbag2_bagfile_information" in metadata:
            raise ReadError(f"the bag {folder.name} has no .mcap or .db3 file; copy all of it")
        listed = {name[1] for name in parts.values() if name[0] in metadata}
        parts = {file: name for file, name in parts.items() if name[1] in listed or not listed}
    elif (
        len(parts) < len(logs)
        or not _is_split_bag(folder, list(parts.values()))
        or any(entry.is_dir() and _logs_in(entry) for entry in _entries(folder))
    ):
        return []
    # A compression that was interrupted leaves the original beside its partial copy.
    return [file for file, name in parts.items() if not (name[3] and file.with_suffix("") in parts)]


def _is_split_bag(folder: Path, names: list[re.Match[str]]) -> bool:
    """rosbag2 names parts after their folder, and counts from 0; run_1 and run_2 are two logs."""
    stems, numbers = {name[1] for name in names}, {int(name[2] or 0) for name in names}
    return len(stems) < 2 and (len(numbers) < 2 or 0 in numbers or folder.resolve().name in stems)


def missing_parts(files: list[Path]) -> int:
    """How many files of a split bag are absent between the first and the last."""
    numbers = {int(name[2]) for f in files if (name := _STORAGE.fullmatch(f.name)) and name[2]}
    return max(numbers) - min(numbers) + 1 - len(numbers) if numbers else 0


def expand(path: PathLike) -> list[Path]:
    """The logs that `path` stands for: itself, or those in a plain folder and its subfolders."""
    return find_logs(path)[0]


def find_logs(path: PathLike) -> tuple[list[Path], list[str]]:
    """As `expand`, with notes on the files that were passed over."""
    path = Path(path).expanduser()
    if not path.is_dir():
        return [path], []
    try:
        logs, others = _walk(path)
        exports = [log for log in logs if log.is_file() and _is_own_export(log)]
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror}; check that you may read it") from error
    notes = [
        f"passed over {len(files)} file(s) in {path} {why}: "
        + ", ".join([file.name for file in files[:_LISTED]] + ["..."] * (len(files) > _LISTED))
        for files, why in (
            (others, "linked, inside a bag or not named as logs"),
            (exports, "that topo_motion wrote"),
        )
        if files
    ]
    if not (logs := [log for log in logs if log not in exports]):
        causes = "".join(f" ({note})" for note in notes)
        raise ReadError(f"the folder {path.name} holds no bag or log{causes}; name a file itself")
    return logs, notes


def _walk(folder: Path) -> tuple[list[Path], list[Path]]:
    """The logs and the other files under a folder."""
    logs = _logs_in(folder)
    others = [file for file in _files_in(folder) if not _LOG_NAME.fullmatch(file.name)]
    if bag_files(folder) and ((folder / _METADATA).is_file() or len(logs) > 1):
        logs, others = [folder], [log for log in logs if not _STORAGE.fullmatch(log.name)]
    for entry in _entries(folder):
        if entry.is_dir() and entry.is_symlink():  # which may lead in a circle
            others.append(entry)
        elif entry.is_dir():
            inner_logs, inner_others = _walk(entry)
            logs, others = logs + inner_logs, others + inner_others
    return logs, others


def _is_own_export(file: Path) -> bool:
    with file.open("rb") as stream:
        return bool(_OWN_EXPORT.match(stream.read(_EXPORT_HEAD)))


def _logs_in(folder: Path) -> list[Path]:
    return [file for file in _files_in(folder) if _LOG_NAME.fullmatch(file.name)]


def _files_in(folder: Path) -> list[Path]:
    return [e for e in _entries(folder) if e.is_file() and not _ABOUT_THE_FOLDER.match(e.name)]


def _entries(folder: Path) -> list[Path]:
    """What is not hidden, with part 10 after part 9."""
    visible = (entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return sorted(visible, key=lambda e: re.sub(r"\d+", lambda n: n[0].zfill(20), e.name))

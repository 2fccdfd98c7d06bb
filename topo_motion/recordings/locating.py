"""Which files make up a log, and what format each is in."""

from __future__ import annotations

import re
from pathlib import Path

from topo_motion.errors import ReadError
from topo_motion.files import PathLike

BAGS = {
    "mcap": b"\x89MCAP0\r\n",
    "sqlite3": b"SQLite format 3\0",
    "ros1": b"#ROSBAG V2.0\n",
    "zstd": b"\x28\xb5\x2f\xfd",
}
_TEXTS = {
    "gpx": rb"<(\w+:)?gpx[\s>]",
    "vbo": rb"(?i)\[column names\]",
    "nmea": rb"\$[A-Z]{2}(RMC|GGA|GLL|GNS|GSV|GSA),",
}
_REFUSED = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "this is a workbook or archive; save it as CSV, or unpack it",
    rb"\x1f\x8b|BZh\d|\xfd7zXZ": "this file is compressed; unpack it first",
    rb"\xff\xfe|\xfe\xff": "this text is UTF-16; save it as UTF-8",
    rb"(\xef\xbb\xbf)?\s*\Z": "the file is empty; check that the recording was saved",
    rb"([^\0]{0,1023}\0){4}|(\xef\xbb\xbf)?\s*[<{]": (
        "unknown format; use a ROS bag, a table (CSV), or a GPX, NMEA, VBO or TUM file"
    ),
}
_HEAD = 1 << 16
_METADATA = "metadata.yaml"
_STORAGE = re.compile(r"(?i)(.*?)(?:_(\d+))?\.(?:mcap|db3)(\.zstd?)?")
_LOG_NAME = re.compile(
    r"(?i)(?!readme|licen[cs]e|notes?\.).*"
    r"\.(mcap|db3|zstd?|bag|active|csv|tsv|txt|log|dat|tum|gpx|nmea?|vbo)"
)


def format_of(path: Path) -> str:
    """A key of `BAGS`, or "gpx", "vbo", "nmea" or "table"."""
    if path.exists() and not path.is_file():
        raise ReadError("this is a pipe or a device; save the log to a file first")
    with path.open("rb") as stream:
        head = stream.read(_HEAD)
    for kind, magic in BAGS.items():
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
        or len({name[1] for name in parts.values()}) > 1
        or any(entry.is_dir() and _logs_in(entry) for entry in _entries(folder))
    ):
        return []
    # A compression that was interrupted leaves the original beside its partial copy.
    return [file for file, name in parts.items() if not (name[3] and file.with_suffix("") in parts)]


def missing_parts(files: list[Path]) -> int:
    """How many files of a split bag are absent between the first and the last."""
    numbers = {int(name[2]) for f in files if (name := _STORAGE.fullmatch(f.name)) and name[2]}
    return max(numbers) - min(numbers) + 1 - len(numbers) if numbers else 0


def expand(path: PathLike) -> list[Path]:
    """The logs that `path` stands for: itself, or those in a plain folder and its subfolders."""
    path = Path(path).expanduser()
    try:
        logs = _walk(path) if path.is_dir() else [path]
    except OSError as error:
        raise ReadError(f"{path}: {error.strerror}; check that you may read it") from error
    if not logs:
        raise ReadError(f"the folder {path.name} holds no bag or log; name one that does")
    return logs


def _walk(folder: Path) -> list[Path]:
    inner = [e for e in _entries(folder) if e.is_dir() and not e.is_symlink()]
    is_bag = bag_files(folder) and ((folder / _METADATA).is_file() or len(_logs_in(folder)) > 1)
    own = [folder] if is_bag else _logs_in(folder)
    return own + [log for entry in inner for log in _walk(entry)]


def _logs_in(folder: Path) -> list[Path]:
    return [e for e in _entries(folder) if _LOG_NAME.fullmatch(e.name) and e.is_file()]


def _entries(folder: Path) -> list[Path]:
    """What is not hidden, with part 10 after part 9."""
    visible = (entry for entry in folder.iterdir() if not entry.name.startswith("."))
    return sorted(visible, key=lambda e: re.sub(r"\d+", lambda n: n[0].zfill(20), e.name))

"""Writing exports without ever replacing a log, a map or anything else of the user's."""

from __future__ import annotations

import os
import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from topo_motion.errors import WriteError
from topo_motion.files import PathLike, atomic_write

MARK = "Written by topo_motion"
Mark = str | re.Pattern[bytes]  # words anywhere near an end of the file, or how it starts
_ENDS = 1 << 16  # bytes searched at each end of a file; a PDF has its metadata last


def check_replaceable(path: PathLike, mark: Mark = MARK, kind: str = "an earlier export") -> None:
    """Refuse, before the work is done, to replace a file whose content lacks `mark`."""
    file = Path(path).expanduser().absolute()
    try:
        folder = next(parent for parent in (*file.parents, file) if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise WriteError(f"cannot write {path}: {folder} is no writable folder; choose another")
        if not file.exists():
            return
        if not file.is_file():
            raise WriteError(f"cannot write {path}: it is a folder or a device; name a file")
        with file.open("rb") as stream:
            ends = stream.read(_ENDS)
            stream.seek(max(file.stat().st_size - _ENDS, 0))
            ends += stream.read()
    except OSError as error:
        raise WriteError(f"cannot write {path}: {error.strerror}; choose another place") from error
    if ends and not (mark.encode() in ends if isinstance(mark, str) else mark.match(ends)):
        raise WriteError(f"{path} exists and is not {kind}; remove it, or name another place")


def exporting(path: PathLike, mark: Mark = MARK) -> AbstractContextManager[BinaryIO]:
    """An atomic write of content that holds `mark`, so that a later export may replace it."""
    check_replaceable(path, mark)
    return atomic_write(path)

"""The model file, and beside it the driving gathered since it was written."""

from __future__ import annotations

import fcntl
import glob
import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from topo_motion.errors import ReadError, WriteError
from topo_motion.model.motion_model import MotionModel, load
from topo_motion.motion.summary import Summary

_SAVING = 0  # the byte of the lock file that is held during a save; byte n + 1 claims slot n


class Store:
    """With an empty `model_path` nothing is kept.

    The samples' file is named after what the node started from. So samples never shadow a model
    that the user has put in the place of the old one. Nodes that share a path each claim a slot
    for their samples, and none saves over a model that it has not read.
    """

    def __init__(self, model_path: str, recording: str) -> None:
        self.path = Path(model_path).expanduser() if model_path else None
        self._origin = _digest(recording.encode())  # of the model file, once one is read or saved
        self.saved_at = 0  # when the model that was read had been written, in nanoseconds
        self._lock: BinaryIO | None = None
        self._slot: int | None = None
        self._spare_name = uuid.uuid4().hex[:8]

    def model(self) -> MotionModel | None:
        if self.path is None or not self.path.exists():
            return None
        origin = _digest(self.path.read_bytes())  # first, so that a save meanwhile is noticed
        model, self._origin, self.saved_at = load(self.path), origin, self.path.stat().st_mtime_ns
        return model

    def samples(self) -> Summary | None:
        if self.path is None or not self._has_samples(self.path):
            return None
        file = self._samples_file()
        try:
            return Summary.load(file) if file.exists() else None
        except ReadError as error:
            aside = file.rename(f"{file}.unread")
            raise ReadError(f"earlier samples are not used, and now lie in {aside}") from error

    def keep_samples(self, summary: Summary | None) -> None:
        if self.path is not None and summary is not None:
            summary.save(self._samples_file())
        elif self._slot is not None:
            self._samples_file().unlink(missing_ok=True)

    def save(self, model: MotionModel, summary: Summary | None) -> None:
        """Write `model`, and beside it `summary` if that holds later driving."""
        path = self.path
        if path is None:
            raise WriteError("there is nowhere to save; start the node with model_path set")
        with self._saving():
            if path.exists() and _digest(path.read_bytes()) != self._origin:
                raise self._refusal(path, model)
            model.save(path)
            outdated, self._origin = self._samples_file(), _digest(path.read_bytes())
        self.keep_samples(summary if summary and summary.fixes != model.summary.fixes else None)
        if outdated != self._samples_file():
            outdated.unlink(missing_ok=True)

    def _refusal(self, path: Path, model: MotionModel) -> WriteError:
        try:
            load(path)
        except ReadError as error:
            return WriteError(f"{path} is left as it is; move it away first ({error})")
        spare = path.with_name(f"{path.stem}.{self._spare_name}{path.suffix}")
        model.save(spare)
        return WriteError(
            f"{path} is left as it is, since another node or program has written it; this node's "
            f"model is in {spare}. Join the two with topo-motion learn, and give each node its "
            "own model_path"
        )

    def _has_samples(self, path: Path) -> bool:
        return any(path.parent.glob(f"{glob.escape(path.name)}.{self._origin}*.samples"))

    def _samples_file(self) -> Path:
        if self._slot is None:
            self._slot = next(slot for slot in count() if self._claims(slot))
        return Path(f"{self.path}.{self._origin}{f'-{self._slot}' if self._slot else ''}.samples")

    def _claims(self, slot: int) -> bool:
        """The lock lasts as long as the process."""
        lock = self._lock_file()
        with suppress(BlockingIOError, PermissionError):
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _SAVING + 1 + slot)
            return True
        return False

    @contextmanager
    def _saving(self) -> Iterator[None]:
        fcntl.lockf(self._lock_file(), fcntl.LOCK_EX, 1, _SAVING)
        try:
            yield
        finally:
            fcntl.lockf(self._lock_file(), fcntl.LOCK_UN, 1, _SAVING)

    def _lock_file(self) -> BinaryIO:
        if self._lock is None:
            assert self.path is not None
            target = self.path.resolve()
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                self._lock = target.with_name(f".{target.name}.lock").open("ab")
            except OSError as error:
                raise WriteError(
                    f"cannot write beside {self.path}: {error.strerror}; choose another place"
                ) from error
        return self._lock


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]

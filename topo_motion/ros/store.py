"""The model file, and beside it the driving gathered since it was written."""

from __future__ import annotations

import hashlib
from pathlib import Path

from topo_motion.errors import ReadError, WriteError
from topo_motion.motion.model import MotionModel, load
from topo_motion.motion.pooling.summary import Summary


class Store:
    """With an empty `model_path` nothing is kept.

    The samples' file is named after what the node started from. So samples never shadow a model
    that the user has put in the place of the old one.
    """

    def __init__(self, model_path: str, recording: str) -> None:
        self.path = Path(model_path).expanduser() if model_path else None
        self._samples = self._samples_after(recording.encode())

    def model(self) -> MotionModel | None:
        if self.path is None or not self.path.exists():
            return None
        model = load(self.path)
        self._samples = self._samples_after(self.path.read_bytes())
        return model

    def samples(self) -> Summary | None:
        if self._samples is None or not self._samples.exists():
            return None
        try:
            return Summary.load(self._samples)
        except ReadError as error:
            aside = self._samples.rename(f"{self._samples}.unread")
            raise ReadError(f"earlier samples are not used, and now lie in {aside}") from error

    def keep_samples(self, summary: Summary | None) -> None:
        if self._samples is None:
            return
        if summary is None:
            self._samples.unlink(missing_ok=True)
        else:
            summary.save(self._samples)

    def save(self, model: MotionModel, summary: Summary | None) -> None:
        """Write `model`, and beside it `summary` if that holds later driving."""
        if self.path is None:
            raise WriteError("there is nowhere to save; start the node with model_path set")
        try:
            if self.path.exists():
                load(self.path)
        except ReadError as error:
            raise WriteError(
                f"{self.path} is left as it is; move it away first ({error})"
            ) from None
        model.save(self.path)
        outdated, self._samples = self._samples, self._samples_after(self.path.read_bytes())
        self.keep_samples(summary if summary and summary.fixes != model.summary.fixes else None)
        if outdated and outdated != self._samples:
            outdated.unlink(missing_ok=True)

    def _samples_after(self, origin: bytes) -> Path | None:
        digest = hashlib.sha256(origin).hexdigest()[:8]
        return self.path and Path(f"{self.path}.{digest}.samples")

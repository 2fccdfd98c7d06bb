"""The files of a bag as one list of topics."""

from __future__ import annotations

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import islice
from pathlib import Path

from topo_motion.errors import ReadError
from topo_motion.recordings.bags.mcap import Mcap
from topo_motion.recordings.bags.messages import Cursor
from topo_motion.recordings.bags.ros1 import Ros1Bag
from topo_motion.recordings.bags.sqlite import Sqlite
from topo_motion.recordings.bags.storage import Message, Storage, zstd
from topo_motion.recordings.locating import BAGS, format_of, missing_parts

_STORAGES = {"mcap": Mcap, "sqlite3": Sqlite, "ros1": Ros1Bag}
_BATCH = 8192
_MAX_MESSAGE = 1 << 24


class Bag:
    """`types` and `counts` are by topic; topics with no message are left out."""

    def __init__(self, storages: list[Storage], losses: list[str]) -> None:
        self._storages, self._losses = storages, losses
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for storage in storages:
            for channel, (topic, kind) in storage.channels.items():
                if storage.counts[channel] and self.types.setdefault(topic, kind) == kind:
                    self.counts[topic] += storage.counts[channel]

    @property
    def losses(self) -> list[str]:
        return self._losses + [loss for part in self._storages for loss in sorted(part.losses)]

    def batches(self, topic: str, size: int = _BATCH) -> Iterator[Cursor]:
        wanted = topic, self.types[topic]
        for storage in self._storages:
            channels = {channel for channel, named in storage.channels.items() if named == wanted}
            messages = storage.messages(channels)
            while batch := list(islice(messages, size)):
                if not storage.ros1 and batch[0][1].startswith(BAGS["zstd"]):
                    batch = [_decompressed(message) for message in batch]
                yield Cursor(batch, storage.ros1)


@contextmanager
def open_bag(files: list[Path]) -> Iterator[Bag]:
    """Open every file that can be opened: a power cut leaves the last one empty."""
    with ExitStack() as stack:
        storages, losses = [], []
        for file in files:
            try:
                storages.append(stack.enter_context(closing(_open_storage(file, stack))))
            except ReadError as error:
                if len(files) == 1:
                    raise
                losses.append(f"skipped {file.name}: {error}")
        if missing := missing_parts(files):
            losses.append(f"{missing} file(s) of this split bag are missing")
        yield Bag(storages, losses)


def _open_storage(file: Path, stack: ExitStack) -> Storage:
    kind = format_of(file)
    if kind == "zstd":
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="topo_motion_")))
        with zstd().open(file) as packed, (folder / file.stem).open("wb") as plain:  # noqa: SIM117
            with suppress(EOFError, zstd().ZstdError):  # the storage reports what is missing
                shutil.copyfileobj(packed, plain)
        file = folder / file.stem
        kind = format_of(file)
    if kind not in _STORAGES:
        raise ReadError(f"{file.name} is not a bag's storage; if it is another log, name it itself")
    return _STORAGES[kind](file)


def _decompressed(message: Message) -> Message:
    try:
        return message[0], zstd().ZstdDecompressor().decompress(message[1], _MAX_MESSAGE)
    except zstd().ZstdError:
        return message[0], b""

"""The files of a bag as one list of topics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path

from topo_motion.errors import ReadError
from topo_motion.recordings.bags.mcap import Mcap
from topo_motion.recordings.bags.ros1 import Ros1Bag
from topo_motion.recordings.bags.sqlite import Sqlite
from topo_motion.recordings.bags.storage import Channel, Message, Storage
from topo_motion.recordings.locating import format_of, missing_parts
from topo_motion.recordings.unpacking import unpacked

_STORAGES = {"mcap": Mcap, "sqlite3": Sqlite, "ros1": Ros1Bag}


class Bag:
    """`topics` and `counts` are by name; topics with no message are left out."""

    def __init__(self, storages: list[Storage], losses: list[str]) -> None:
        self._storages, self._losses = storages, losses
        self.topics: dict[str, Channel] = {}
        self.counts: Counter[str] = Counter()
        for storage in storages:
            for number, channel in storage.channels.items():
                if storage.counts[number] and self._is_of(channel, channel.topic):
                    self.topics.setdefault(channel.topic, channel)
                    self.counts[channel.topic] += storage.counts[number]

    @property
    def losses(self) -> list[str]:
        return self._losses + [loss for part in self._storages for loss in sorted(part.losses)]

    def messages(self, topic: str) -> Iterator[Message]:
        return chain.from_iterable(
            storage.messages(channels)
            for storage in self._storages
            if (channels := {n for n, c in storage.channels.items() if self._is_of(c, topic)})
        )

    def _is_of(self, channel: Channel, topic: str) -> bool:
        """A topic has the type of its first channel."""
        first = self.topics.get(topic, channel)
        return (channel.topic, channel.kind, channel.encoding) == (
            topic,
            first.kind,
            first.encoding,
        )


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
        file, _ = stack.enter_context(unpacked(file, kind))  # the storage reports a cut
        kind = format_of(file)
    if kind not in _STORAGES:
        raise ReadError(f"{file.name} is not a bag's storage; if it is another log, name it itself")
    return _STORAGES[kind](file)

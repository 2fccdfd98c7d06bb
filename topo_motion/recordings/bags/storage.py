"""What the storage formats share: channels, and their raw messages."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

Message = tuple[int, bytes]  # the time of logging in nanoseconds, and the serialized message

# What the libraries raise, beside their own errors, on bytes that are not what they should be.
MALFORMED = (
    *(struct.error, ValueError, LookupError, OverflowError, MemoryError, AssertionError),
    *(EOFError, OSError, RuntimeError, TypeError),
)


class Channel(NamedTuple):
    """One topic, or one publisher of it. `kind` is package/Name; we decode cdr and ros1."""

    topic: str
    kind: str
    encoding: str
    definition: str = ""


class Storage:
    """One file of a bag. `losses` say in words what could not be read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.channels: dict[int, Channel] = {}
        self.counts: Counter[int] = Counter()
        self.losses: set[str] = set()

    def messages(self, channels: set[int]) -> Iterator[Message]:
        raise NotImplementedError

    def close(self) -> None:
        """Release what stays open between calls of `messages`."""

    def note_cut(self, reached: int) -> None:
        self.losses.add(
            f"{self.path.name} is cut short or damaged: read the whole messages in its first "
            f"{reached:,} of {self.path.stat().st_size:,} bytes; what was recorded later is lost"
        )

    def note_damaged_chunk(self, start: int) -> None:
        self.losses.add(f"{self.path.name}: skipped the damaged chunk at byte {start:,}")


def short_name(kind: str) -> str:
    return kind.replace("/msg/", "/")

"""The sqlite3 storage of a ROS 2 bag.

rosbags opens it as immutable, and so misses what a power cut leaves in the write-ahead log.
"""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from topo_motion.errors import ReadError
from topo_motion.recordings.bags.sqlite_salvage import page_size_and_length, salvaged
from topo_motion.recordings.bags.storage import Channel, Message, Storage, short_name


class Sqlite(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        # Immutable leaves no files beside the bag, but would not see a write-ahead log.
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        self._database = sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)
        query = self._database.execute
        definitions: dict[str, str] = {}
        with suppress(sqlite3.Error, UnicodeError):  # Humble stores no definitions
            query("PRAGMA writable_schema=ON")  # open a file that is shorter than its header says
            definitions.update(
                query("SELECT topic_type, encoded_message_definition FROM message_definitions")
            )
        try:
            for channel, topic, kind in query("SELECT id, name, type FROM topics"):
                self.channels[channel] = Channel(
                    str(topic), short_name(str(kind)), "cdr", str(definitions.get(kind, ""))
                )
        except (sqlite3.Error, UnicodeError) as error:
            self.close()
            raise ReadError(
                f"{path.name} has no list of topics ({error!r}); use a whole copy of a ROS 2 bag"
            ) from error
        promised = page_size_and_length(path)[1]
        self._damaged = mode != "mode=ro" and path.stat().st_size < promised
        try:
            self.counts.update(dict(query("SELECT topic_id, count(*) FROM messages GROUP BY 1")))
        except sqlite3.Error:
            self._damaged = True
        if self._damaged:
            self.counts = Counter(channel for _, channel, _ in salvaged(path))
            self.losses.add(
                f"{path.name} is cut short or damaged: read the whole messages in the "
                f"{path.stat().st_size:,} of {promised:,} bytes that it has; the rest is lost"
            )

    def messages(self, channels: set[int]) -> Iterator[Message]:
        if self._damaged:
            rows = {
                row: found for row, channel, found in salvaged(self.path) if channel in channels
            }
            yield from (rows[row] for row in sorted(rows))
            return
        marks = ",".join("?" * len(channels))
        try:
            yield from self._database.execute(
                f"SELECT timestamp + 0, data FROM messages WHERE topic_id IN ({marks})"
                " AND typeof(data) = 'blob' ORDER BY id",
                tuple(channels),
            )
        except sqlite3.Error as error:
            self.losses.add(f"{self.path.name} is damaged ({error}); later messages are lost")

    def close(self) -> None:
        self._database.close()

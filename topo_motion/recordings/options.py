"""What the user says about a log that the log does not."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ReadOptions:
    """`columns` and `fields` give a name for each role. `rate` is in rows or frames a second."""

    topic: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)
    rate: float | None = None
    ignore_status: bool = False

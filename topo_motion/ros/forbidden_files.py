"""Forbidden regions as they are now: in their files, and as a loaded model holds them."""

from __future__ import annotations

import glob
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from topo_motion.model.motion_model import MotionModel
from topo_motion.motion.settings import Settings
from topo_motion.recordings.geodesy import Projection
from topo_motion.recordings.regions import read_forbidden
from topo_motion.topology.forbidden import Forbidden

_SUFFIXES = (".geojson", ".json", ".yaml", ".yml", ".pgm", ".png", ".bmp")


@dataclass(frozen=True)
class StoredRegions:
    """What a model file held. The files that they came from may be on another machine."""

    names: tuple[str, ...] = ()
    geometry: Forbidden | None = None
    projection: Projection | None = None
    saved_at: int = 0  # nanoseconds, as files count them

    def current(self, settings: Settings, projection: Projection | None) -> Settings:
        """`settings` with the stored geometry too, unless the files hold it or were edited."""
        names = settings.forbidden
        geometry = self.geometry if names == self.names else None
        present = [name for name in names if not geometry or Path(name).expanduser().is_file()]
        is_edited = any(written > self.saved_at for _, written in file_versions(settings))
        if geometry is None or (is_edited and len(present) == len(names)):
            return settings.changed(forbidden=present)
        if self.projection and projection and self.projection != projection:
            ends = geometry.segments.reshape(-1, geometry.segments.shape[2])
            moved = self.projection.transform_to(ends, projection).reshape(geometry.segments.shape)
            geometry = replace(geometry, segments=moved)
        is_whole = _pieces(_read(present, projection)) == _pieces(geometry)
        return settings.changed(forbidden=present if is_whole else [*present, geometry])

    def are_outdated(self, model: MotionModel) -> bool:
        """Whether the loaded `model` was learned with other regions than there are now."""
        if self.geometry is None:  # the first release's files hold only the names
            named = [name for name in self.names if Path(name).expanduser().is_file()]
            return bool(
                (_read(named, model.projection).distance(model.centres) < model.radii).any()
            )
        now = self.current(model.settings, model.projection).forbidden
        return _pieces(_read(now, model.projection)) != _pieces(self.geometry)


def file_versions(settings: Settings) -> list[tuple[Path, int]]:
    """Changes when a file is edited, or the image beside a map's YAML file."""
    named = (Path(name).expanduser() for name in settings.forbidden)
    files = (f for path in named for f in path.parent.glob(f"{glob.escape(path.stem)}.*"))
    return sorted((f, f.stat().st_mtime_ns) for f in files if f.suffix.lower() in _SUFFIXES)


def _read(regions: list | tuple, projection: Projection | None) -> Forbidden:
    return Forbidden.union(
        read_forbidden(each, projection) if isinstance(each, str) else each for each in regions
    )


def _pieces(regions: Forbidden) -> set[bytes]:
    count, ends, k = regions.segments.shape
    table = np.column_stack([regions.segments.reshape(count, ends * k), regions.radii])
    return {row.tobytes() for row in table}

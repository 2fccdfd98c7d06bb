"""Noticing that the files of forbidden regions no longer match a model."""

from __future__ import annotations

import glob
from pathlib import Path

from topo_motion.model.motion_model import MotionModel
from topo_motion.motion.settings import Settings
from topo_motion.recordings.regions import read_forbidden
from topo_motion.topology.forbidden import Forbidden


def file_versions(settings: Settings) -> list[tuple[Path, int]]:
    """Changes when a file is edited, or the image beside a map's YAML file."""
    named = (Path(name).expanduser() for name in settings.forbidden if isinstance(name, str))
    files = (f for path in named for f in path.parent.glob(f"{glob.escape(path.stem)}.*"))
    kinds = (".geojson", ".json", ".yaml", ".yml", ".pgm", ".png", ".bmp")
    return sorted((file, file.stat().st_mtime_ns) for file in files if file.suffix.lower() in kinds)


def is_outdated(model: MotionModel) -> bool:
    """Whether the files that the model was learned with now hold other regions."""
    files = [name for name in model.settings.forbidden if Path(name).expanduser().is_file()]
    regions = Forbidden.union(read_forbidden(file, model.projection) for file in files)
    return bool((regions.distance(model.centres) < model.bandwidth).any())

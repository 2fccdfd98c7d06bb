"""`topo-motion plot`."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

from topo_motion.cli.arguments import options_in
from topo_motion.cli.progress import progress_bar
from topo_motion.errors import LearningError
from topo_motion.export.outputs import check_replaceable
from topo_motion.export.picture import plot_model, plot_recordings
from topo_motion.export.sheet import picture_format, save_picture
from topo_motion.model.learning import learn
from topo_motion.model.motion_model import load
from topo_motion.model.sources import as_recording, as_sources
from topo_motion.motion.archive import is_archive
from topo_motion.motion.settings import Settings
from topo_motion.motion.summary import in_frame


def run(given: Namespace) -> None:
    first, options = Path(given.inputs[0]).expanduser().absolute(), options_in(given)
    output = given.output or f"{first.stem}.png"
    picture_format(output)
    check_replaceable(output)
    title = first.name + (" and others" if len(given.inputs) > 1 else "")
    if is_archive(first) and len(given.inputs) == 1 and not options:
        figure = plot_model(load(first), title)
    else:
        figure = _learned_or_as_recorded(as_sources(given.inputs), options, title)
    save_picture(figure, output)
    print(f"Wrote {output}")


def _learned_or_as_recorded(sources: list, options: dict[str, Any], title: str) -> Any:
    try:
        with progress_bar() as progress:
            model = learn(sources, progress=progress, **options)
    except LearningError as error:
        if any(map(is_archive, sources)):
            raise
        cause = str(error).rsplit("; ", 1)[0]  # its next step may be this very command
        remark = f"This is the driving as recorded, since no model was learned: {cause}."
        print(remark)
        settings = Settings(**options)
        recordings = [in_frame(as_recording(source, settings), settings) for source in sources]
        recordings = [each.reprojected(recordings[0].projection) for each in recordings]
        return plot_recordings(recordings, title, remark)
    return plot_model(model, title)

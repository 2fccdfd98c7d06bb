"""`topo-motion learn`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from topo_motion.cli.arguments import options_in
from topo_motion.cli.progress import progress_bar
from topo_motion.errors import InputError
from topo_motion.export.outputs import check_replaceable
from topo_motion.model.description import as_columns
from topo_motion.model.learning import learn
from topo_motion.model.motion_model import MotionModel

_MODEL_MARK = '"format": "topo_motion model"'
_CONNECT_TIMEOUT = 10  # seconds for a scheduler to answer


def run(given: Namespace) -> None:
    learn_and_save(given.inputs, options_in(given), given.output, given.dask)


def learn_and_save(
    inputs: list[str], options: dict[str, Any], output: str, scheduler: str | None = None
) -> MotionModel:
    """Also prints the model's summary."""
    check_replaceable(output, _MODEL_MARK, "a model")
    if scheduler:  # its workers have another working folder
        inputs = [str(Path(path).expanduser().absolute()) for path in inputs]
    with _executor(scheduler) as executor, progress_bar() as progress:
        model = learn(inputs, executor=executor, progress=progress, **options)
    model.save(output)
    print(model.describe(), as_columns({"Saved": output}), sep="\n")
    return model


@contextmanager
def _executor(scheduler: str | None) -> Iterator[Executor | None]:
    if not scheduler:
        yield None
        return
    if find_spec("distributed") is None:
        raise InputError("--dask needs Dask; install the [dask] extra")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {scheduler}; name one as tcp://HOST:PORT"
        ) from error
    with client:
        yield client.get_executor(pure=False)  # a file may have changed since it was last read

"""The container of a model file: a zip of NumPy arrays and one JSON header."""

from __future__ import annotations

import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from topo_motion.arrays import Array
from topo_motion.errors import ReadError
from topo_motion.files import PathLike, atomic_write

FORMAT_VERSION = 2
_HEADER = "header.json"
_MAX_BYTES = 4 << 30
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    OverflowError,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
)

Content = TypeVar("Content")


def write_archive(path: PathLike, kind: str, header: dict, arrays: dict[str, Array]) -> None:
    """Equal content gives equal bytes: members carry no date."""
    header = {"format": f"topo_motion {kind}", "version": FORMAT_VERSION, **header}
    with atomic_write(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def is_archive(path: Path) -> bool:
    """Whether `path` looks like a file of ours, whole or not."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(30 + len(_HEADER))
    return start.startswith(b"PK") and start.endswith(_HEADER.encode())


def read_archive(
    path: PathLike, kind: str, build: Callable[[dict[str, Any], dict[str, Array]], Content]
) -> Content:
    """What `build` makes of the file's header and arrays."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
                raise ReadError(f"{path} holds over 4 GB, which no {kind} does; check the path")
            header = json.loads(archive.read(_HEADER))
            if header["format"] != f"topo_motion {kind}":
                raise ReadError(f"{path} is a {header['format']}, not a {kind}; check the path")
            if header["version"] > FORMAT_VERSION:
                raise ReadError(
                    f"{path} has format {header['version']}, and this release reads up to "
                    f"{FORMAT_VERSION}; upgrade topo_motion"
                )
            # A member's checksum is verified only when it is read to its end.
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name != _HEADER
            }
        return build(header, arrays)
    except OSError as error:
        raise ReadError(f"cannot read {path}: {error.strerror}; check the path") from error
    except _DAMAGE as error:
        raise ReadError(
            f"{path} is not a topo_motion {kind}, or is damaged; make one with `topo-motion learn`"
        ) from error

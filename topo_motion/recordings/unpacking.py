"""Compressed files and chunks. Of one that is cut short, the part before the cut is used."""

from __future__ import annotations

import bz2
import gzip
import lzma
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from topo_motion.errors import ReadError

WORKBOOK = "this is a workbook; convert it with `libreoffice --headless --convert-to csv FILE`"
MAX_CHUNK = 1 << 31  # bytes that one chunk of a bag may unpack to
_PIECE = 1 << 16  # bytes unpacked at a time; damage costs the piece that it is in


def zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


@contextmanager
def unpacked(path: Path, compression: str) -> Iterator[tuple[Path, bool]]:
    """A temporary copy of the content, and whether it is whole."""
    opener = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open, "zip": _only_member}
    damage = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, zstd().ZstdError)
    with tempfile.TemporaryDirectory(prefix="topo_motion_") as folder:
        copy, whole = Path(folder, path.stem), False
        packed: Any = opener.get(compression, zstd().open)
        with packed(path) as source, copy.open("wb") as target:
            while not whole:
                try:
                    piece = source.read1(_PIECE)
                except damage:
                    break
                target.write(piece)
                whole = not piece
        yield copy, whole


def unpacked_chunk(data: bytes, compression: str, size: int) -> bytes:
    """As much of a bag's chunk as can be unpacked, up to the `size` that it states."""
    from lz4.frame import LZ4FrameDecompressor

    if compression in ("", "none"):
        return data
    if size > MAX_CHUNK:
        raise ReadError("a chunk is over the limit of 2 GiB; rewrite the bag with smaller ones")
    kinds = {
        "zstd": zstd().ZstdDecompressor,
        "lz4": LZ4FrameDecompressor,
        "bz2": bz2.BZ2Decompressor,
    }
    plain = bytearray()
    with suppress(KeyError, EOFError, OSError, RuntimeError, zstd().ZstdError):
        unpacker = kinds[compression]()
        for start in range(0, len(data), _PIECE):
            plain += unpacker.decompress(data[start : start + _PIECE], size - len(plain))
    return bytes(plain)


def _only_member(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
            if {"[Content_Types].xml", "mimetype"} & {*names}:
                raise ReadError(WORKBOOK)
            if len(names) != 1:
                raise ReadError(
                    f"this archive holds {len(names)} files; unzip it, and name the folder"
                )
            return archive.open(names[0])
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise ReadError(f"this archive cannot be opened ({error}); unzip it first") from error

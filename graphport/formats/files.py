"""Reading files without copying them, and writing them all or nothing."""

from __future__ import annotations

import codecs
import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from graphport.errors import GraphportError

_LFS_POINTER = b"version https://git-lfs"


def map_file(path: Path) -> memoryview:
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size == 0:
                return memoryview(b"")
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except OSError as error:
        raise GraphportError(f"Cannot read {path}: {error.strerror}.") from error
    if _LFS_POINTER in bytes(data[: len(codecs.BOM_UTF8 + _LFS_POINTER)]):
        raise GraphportError(f"{path} is a Git LFS pointer. Fetch the real file with `git lfs pull`.")
    return data


def file_beside(model_path: Path | None, location: str, what: str) -> Path:
    """A file that a model names. It must lie in the model's folder; `what` starts a message, as in "An asset"."""
    if model_path is None:
        raise GraphportError(f"The model needs the file {location!r}; load the model by its path.")
    # The Windows reading is the stricter one: it knows both separators, and drives.
    is_plain = isinstance(location, str) and "\0" not in location and not PureWindowsPath(location).anchor
    if not is_plain or PureWindowsPath(os.path.normpath(location)).parts[:1] in ((), ("..",)):
        raise GraphportError(f"{what} must lie in the model's folder, and {location!r} does not.")
    folder = model_path.parent
    real = Path(os.path.realpath(folder / location))
    # In a cache of downloads, the model and its data are both links into one store.
    if not any(real.is_relative_to(home) for home in (folder.resolve(), model_path.resolve().parent)):
        raise GraphportError(f"{what} must lie in the model's folder, and the link {location!r} leaves it.")
    if not os.path.isfile(real):
        raise GraphportError(f"{what} is missing. Put the file {location!r} in {folder}, by the model.")
    return real


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. `path` may be a mapped source."""
    if os.path.isdir(path):
        raise GraphportError(f"Cannot write {path}: it is a folder. Name a file.")
    partial = path.with_name(f".{os.urandom(4).hex()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(partial, "wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise GraphportError(f"Cannot write {path}: {error.strerror}.") from error

"""Writing a folder all or nothing."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from graphport.errors import GraphportError

_PARTIAL = ".partial"


def entries_of(folder: Path) -> list[Path]:
    """What a folder that is to be written holds already, apart from what a killed run left behind."""
    try:
        return [entry for entry in folder.iterdir() if not (entry.name.startswith(".") and entry.suffix == _PARTIAL)]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise GraphportError(f"Cannot write the folder {folder}: {error.strerror}.") from error


@contextmanager
def replacing_folder(path: Path, parts: Collection[str]) -> Iterator[Path]:
    """An empty folder whose content, once complete, takes the place of the entries of `path` named in `parts`.

    Any other entry is the user's, and stays. So does the folder itself, which may be a mount point, a link or the
    working directory.
    """
    exists = path.is_dir()
    work = (path if exists else path.parent) / f".{os.urandom(4).hex()}{_PARTIAL}"
    new, old = work / "new", work / "old"
    try:
        try:
            new.mkdir(parents=True)
            yield new
            if exists:
                old.mkdir()
                moves = [(entry, old / entry.name) for entry in entries_of(path) if entry.name in parts]
                move_all(moves + [(entry, path / entry.name) for entry in sorted(new.iterdir(), reverse=True)])
            else:
                new.rename(path)
        finally:
            shutil.rmtree(work, ignore_errors=True)
    except OSError as error:
        raise GraphportError(f"Cannot write {path}: {error.strerror}.") from error


def move_all(moves: list[tuple[Path, Path]]) -> None:
    """Whatever stops it, Ctrl-C too, the moves made so far are undone."""
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            source.rename(destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source):
                destination.rename(source)
        raise

"""Loading the modules in which users add their own ops and mappings."""

from __future__ import annotations

import sys
from importlib import import_module
from pathlib import Path

from graphport.errors import GraphportError

ENTRY_POINT_GROUP = "graphport.plugins"
_loaded: set[str] = set()


def load_entry_points() -> bool:
    """Import the plugins of installed packages; returns whether any was new."""
    from importlib.metadata import entry_points

    fresh = [entry for entry in entry_points(group=ENTRY_POINT_GROUP) if entry.value not in _loaded]
    for entry in fresh:
        _loaded.add(entry.value)
        load_plugin(entry.module)
    return bool(fresh)


def load_plugin(name: str) -> None:
    """`name` is a module, which may lie in the current folder, or a Python file."""
    folder, module = (Path(name).parent, Path(name).stem) if name.endswith(".py") else (Path(), name)
    sys.path.append(str(folder.resolve()))
    try:
        import_module(module)
    except Exception as error:
        raise GraphportError(f"Cannot load the plugin {name!r}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.pop()

"""Models to graphs of op objects."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from graphport.importer.request import Request
from graphport.ir import Graph


def import_graph(source: Any, request: Request) -> Graph:
    """`source` is a path or an in-memory message."""
    from graphport.importer.tensorflow import import_tensorflow

    return import_tensorflow(Path(source) if isinstance(source, str | os.PathLike) else source, request)

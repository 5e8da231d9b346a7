"""Models to graphs of op objects."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from graphport.importer.request import Request
from graphport.ir import Graph


def import_graph(source: Any, request: Request) -> Graph:
    """`source` is a path or an in-memory message."""
    source = Path(source) if isinstance(source, str | os.PathLike) else source
    if source.suffix.lower() == ".onnx" if isinstance(source, Path) else type(source).__name__ == "ModelProto":
        from graphport.importer.onnx import import_onnx

        return import_onnx(source, request)
    from graphport.importer.tensorflow import import_tensorflow

    return import_tensorflow(source, request)

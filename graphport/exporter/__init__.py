"""Graphs of op objects to model files."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from graphport.ir import Graph


class Written(NamedTuple):
    """What an export made."""

    path: Path
    size: int  # bytes, of all its files
    opset: int | None
    notes: list[str]


def export_graph(graph: Graph, path: Path, opset: int | None = None, external_data: bool | None = None) -> Written:
    """The suffix of `path` picks the format. `graph` is not changed."""
    if path.suffix.lower() == ".onnx":
        from graphport.exporter.onnx import export_onnx

        return export_onnx(graph, path, opset, external_data)
    from graphport.exporter.tensorflow import export_tensorflow

    return export_tensorflow(graph, path)

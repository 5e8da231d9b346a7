"""Graphs to TensorFlow."""

from __future__ import annotations

from pathlib import Path

from graphport.errors import UnsupportedError
from graphport.exporter import Written
from graphport.exporter.tensorflow.graphdef import write_graph_def
from graphport.exporter.tensorflow.target import lower_to_tensorflow
from graphport.ir import Graph


def export_tensorflow(graph: Graph, path: Path) -> Written:
    lowered, notes = lower_to_tensorflow(graph)
    if path.suffix.lower() not in (".pb", ".pbtxt"):
        raise UnsupportedError("The target must end in .onnx, .pb or .pbtxt.")
    return Written(path, write_graph_def(lowered, path, notes), None, notes)

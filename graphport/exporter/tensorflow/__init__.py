"""Graphs to TensorFlow."""

from __future__ import annotations

from pathlib import Path

from graphport.errors import GraphportError, UnsupportedError
from graphport.exporter import Written
from graphport.exporter.tensorflow.graphdef import write_graph_def
from graphport.exporter.tensorflow.saved_model import write_saved_model
from graphport.exporter.tensorflow.target import lower_to_tensorflow
from graphport.formats.folders import entries_of
from graphport.formats.tensorflow_tensors import DTYPE_NUMBERS
from graphport.ir import Graph, TensorType
from graphport.passes import optimize

_OTHER_FORMATS = (".tflite", ".h5", ".keras", ".pt", ".pth", ".ort", ".mlmodel", ".json", ".safetensors")


def export_tensorflow(graph: Graph, path: Path) -> Written:
    """A frozen GraphDef for `.pb` and `.pbtxt`, else a SavedModel."""
    _check_interface(graph)
    if path.suffix.lower() in (".pb", ".pbtxt"):
        lowered, notes = lower_to_tensorflow(graph)
        return Written(path, write_graph_def(lowered, path, notes), None, notes)
    _check_replaceable(path)
    lowered, notes = lower_to_tensorflow(_with_defaults_frozen(graph) if graph.defaults else graph)
    if graph.defaults:
        first, *others = graph.defaults
        more = f" and {len(others)} more" if others else ""
        notes.append(f"Optional inputs were frozen to their defaults: {first!r}{more}. A .pb target keeps them.")
    return Written(path, write_saved_model(lowered, path, notes), None, notes)


def _check_interface(graph: Graph) -> None:
    for name, value in (*[(value.name, value) for value in graph.inputs], *zip(graph.output_names, graph.outputs)):
        if not isinstance(value.type, TensorType) or value.dtype not in DTYPE_NUMBERS:
            raise UnsupportedError(
                f"Cannot export to TensorFlow: its models cannot take or give {value.type}, the type of {name!r}. "
                "Choose other inputs or outputs."
            )


def _check_replaceable(path: Path) -> None:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise GraphportError(
            f"graphport does not write {path.suffix} files. "
            "Name a .onnx, .pb or .pbtxt file, or a folder for a SavedModel."
        )
    names = {entry.name for entry in entries_of(path)}
    if names and names.isdisjoint({"saved_model.pb", "saved_model.pbtxt"}):
        raise GraphportError(f"{path} is a folder that holds no SavedModel, so it is not replaced. Name a new folder.")


def _with_defaults_frozen(graph: Graph) -> Graph:
    frozen = graph.copy()
    for value in frozen.inputs:
        if value.name in graph.defaults:
            frozen.replace(value, graph.defaults[value.name])
    frozen.inputs, frozen.defaults = [value for value in frozen.inputs if value.name not in graph.defaults], {}
    optimize(frozen)
    return frozen

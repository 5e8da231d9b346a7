"""One side of a comparison: a model in its own framework's runtime."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from graphport.errors import GraphportError
from graphport.importer.request import IncompleteImport
from graphport.interpreter import Program
from graphport.ir import Graph, Value
from graphport.model import Model, load
from graphport.passes.interface import input_names

Arrays = dict[str, Any]
_RENAMING = ("rename_inputs", "rename_outputs", "channels_first", "channels_last")


class Side:
    """The NumPy engine, which stands in where a framework's runtime is missing."""

    runtime = "graphport's NumPy engine"

    def __init__(self, title: str, graph: Graph) -> None:
        self.title, self.graph = title, graph
        self.notes: list[str] = []
        self._program: Program | None = None

    @property
    def required_inputs(self) -> list[str]:
        return [name for name in input_names(self.graph) if name not in self.graph.defaults]

    def _inner(self, graph: Graph) -> dict[str, Value]:
        return {y.name: y for node in graph.nodes for y in node.outputs if y.name} | dict(
            zip(graph.output_names, graph.outputs)
        )

    def inner_names(self) -> list[str]:
        """In the order in which they are computed."""
        return list(self._inner(self.graph))

    def _arrays(self, feeds: Arrays) -> list[Any]:
        return [
            feeds[name] if name in feeds else self.graph.defaults[name].constant for name in input_names(self.graph)
        ]

    def run(self, feeds: Arrays) -> Arrays:
        self._program = self._program or Program(self.graph)  # without any pass, so that it is a second opinion
        return dict(zip(self.graph.output_names, self._program(*self._arrays(feeds))))

    def probe(self, feeds: Arrays, names: list[str]) -> Arrays:
        """Those of the named inner tensors that can be had."""
        tapped = self.graph.copy()
        inner = self._inner(tapped)
        found = [name for name in names if name in inner]
        tapped.outputs = [inner[name] for name in found]
        return dict(zip(found, Program(tapped)(*self._arrays(feeds))))


class AdaptedSide(Side):
    """A side behind the interface that the user's options gave to the conversion."""

    def __init__(self, inner: Side, graph: Graph, options: dict[str, Any]) -> None:
        super().__init__(inner.title, graph)
        self.runtime, self.notes, self._side = inner.runtime, inner.notes, inner
        self._inputs = dict(zip(input_names(graph), input_names(inner.graph)))
        self._outputs = dict(zip(inner.graph.output_names, graph.output_names))
        moves = {"channels_first": (-1, 1), "channels_last": (1, -1)}
        self._moves = {name.removesuffix(":0"): move for key, move in moves.items() for name in options.get(key) or ()}

    def _moved(self, name: str, array: Any, direction: int) -> Any:
        move = self._moves.get(name.removesuffix(":0"))
        return np.ascontiguousarray(np.moveaxis(array, *move[::direction])) if move else array

    def _feeds(self, feeds: Arrays) -> Arrays:
        return {self._inputs[name]: self._moved(self._inputs[name], array, -1) for name, array in feeds.items()}

    def run(self, feeds: Arrays) -> Arrays:
        return {self._outputs[name]: self._moved(name, a, 1) for name, a in self._side.run(self._feeds(feeds)).items()}

    def inner_names(self) -> list[str]:
        return [name for name in self._side.inner_names() if name not in self._outputs] + self.graph.output_names

    def probe(self, feeds: Arrays, names: list[str]) -> Arrays:
        return self._side.probe(self._feeds(feeds), [n for n in names if n not in self.graph.output_names]) | self.run(
            feeds
        )


def open_side(source: Any, **options: Any) -> Side:
    if any(options.get(key) for key in _RENAMING):
        plain = open_side(source, **{key: setting for key, setting in options.items() if key not in _RENAMING})
        return AdaptedSide(plain, load(source, **options).graph, options)
    if isinstance(source, Model):
        return Side("the model", source.graph)
    source = Path(source) if isinstance(source, str | os.PathLike) else source
    title = str(source) if isinstance(source, Path) else f"the {type(source).__name__}"
    refusal = None
    try:
        graph = load(source, **options).graph
    except IncompleteImport as error:  # its own runtime may still run it
        graph, refusal = error.graph, error
    try:
        if graph.provenance.framework == "onnx":
            from graphport.verification.onnx_side import OnnxSide

            return OnnxSide(title, graph, source, options)
        if find_spec("tensorflow") is None:
            raise CannotJudge("TensorFlow is not installed (it comes with the extra `tensorflow`)")
        from graphport.verification.tensorflow_side import open_tensorflow

        return open_tensorflow(title, graph, source, options)
    except CannotJudge as error:
        if refusal:
            raise refusal from error
        side = Side(title, graph)
        side.notes.append(f"{title} ran on graphport's NumPy engine, which shares the converter's importer: {error}.")
        return side


class CannotJudge(GraphportError):
    """The framework's own runtime cannot run this model as it was loaded."""

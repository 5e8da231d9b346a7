"""The public API: load a model, then run, save or differentiate it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphport.autodiff import differentiate
from graphport.exporter import Written, export_graph
from graphport.importer import import_graph
from graphport.importer.request import Request
from graphport.interpreter import Program
from graphport.ir import Graph
from graphport.passes import optimize


class Model:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @property
    def inputs(self) -> dict[str, Any]:
        return {str(value.name): value.type for value in self.graph.inputs}

    @property
    def outputs(self) -> dict[str, Any]:
        return {name: value.type for name, value in zip(self.graph.output_names, self.graph.outputs)}

    def _optimized(self) -> Graph:
        graph = self.graph.copy()
        optimize(graph)
        return graph

    def run(self, inputs: Mapping[str, Any], engine: str = "auto") -> dict[str, Any]:
        given = {name if name in self.inputs else f"{name}:0": data for name, data in inputs.items()}
        arrays = [given[name] if name in given else self.graph.defaults[name].constant for name in self.inputs]
        arrays = [np.asarray(a) if isinstance(a, np.generic) else a for a in arrays]
        return dict(zip(self.graph.output_names, Program(self._optimized())(*arrays)))

    def save(self, target: str | os.PathLike[str], opset: int | None = None) -> Written:
        return export_graph(self._optimized(), Path(target), opset)

    def gradients(self, of: str, wrt: Sequence[str]) -> Model:
        return Model(differentiate(self.graph, of, wrt))


def load(
    source: Any, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None, **options: Any
) -> Model:
    return Model(import_graph(source, Request(inputs, outputs, **options)))


def convert(source: Any, target: str | os.PathLike[str], opset: int | None = None, **options: Any) -> Written:
    return load(source, **options).save(target, opset)

"""Ways to run a graph: on NumPy, in ONNX Runtime, or split between the two."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphport.errors import GraphportError, suggest
from graphport.interpreter import Program
from graphport.ir import Graph

ENGINES = ("auto", "numpy", "onnxruntime")


def prepare(graph: Graph, engine: str, providers: Sequence[Any] | None) -> Callable[..., list[Any]]:
    """A function from the graph's inputs, in order, to the list of its outputs."""
    if engine not in ENGINES:
        raise GraphportError(
            f"There is no engine {engine!r}; choose from {', '.join(ENGINES)}.{suggest(engine, ENGINES)}"
        )
    if engine == "numpy":
        return Program(graph)
    from graphport.engines.onnxruntime import Session
    from graphport.engines.split import split_between_engines

    return Session(graph, providers) if engine == "onnxruntime" else split_between_engines(graph, providers)

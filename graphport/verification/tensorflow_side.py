"""A TensorFlow model in TensorFlow."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from graphport.errors import GraphportError
from graphport.ir import STRING, Graph
from graphport.verification.sides import Arrays, CannotJudge, Side


class TensorflowSide(Side):
    runtime = "TensorFlow"

    def __init__(self, title: str, graph: Graph, session: Any, tensors: dict[str, str], fixed: Arrays) -> None:
        """`tensors` maps a signature's keys to the graph's names; `fixed` is fed on every run."""
        super().__init__(title, graph)
        self._session, self._tensors, self._fixed = session, tensors, fixed

    def _fetch(self, feeds: Arrays, names: list[str]) -> Arrays:
        fed = {self._tensors.get(f"in {name}", name): array for name, array in (self._fixed | feeds).items()}
        try:
            results = self._session.run([self._tensors.get(f"out {name}", name) for name in names], fed)
        except Exception as error:  # its errors share no base class
            raise GraphportError(f"TensorFlow failed: {_last_words(error)}") from error
        return {name: np.asarray(r, STRING if isinstance(r, bytes) else None) for name, r in zip(names, results)}

    def run(self, feeds: Arrays) -> Arrays:
        return self._fetch(feeds, self.graph.output_names)

    def probe(self, feeds: Arrays, names: list[str]) -> Arrays:
        """TensorFlow does not hand out tensors from inside a function; those come from the NumPy engine."""
        graph = self._session.graph
        visible = {
            y.name
            for op in graph.get_operations()
            if graph.is_fetchable(op)
            for y in op.outputs
            if y.dtype.is_numpy_compatible
        }
        direct = [name for name in names if name in visible or name in self.graph.output_names]
        try:
            found = self._fetch(feeds, direct)
        except GraphportError:  # such as for a tensor in a branch that was not taken
            found = self.run(feeds)
        rest = [name for name in names if name not in found]
        return (super().probe(feeds, rest) if rest else {}) | found


def _last_words(error: Exception) -> str:
    lines = [
        line.strip() for line in str(getattr(error, "message", error)).split("Original stack trace")[0].splitlines()
    ]
    return " ".join(
        [line for line in lines if line and not line.startswith(("File ", "Detected at", "Graph exec"))][-3:]
    )

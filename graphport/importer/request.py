"""What the user asks of an import."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from graphport.errors import UnsupportedError
from graphport.ir import Graph, Symbol, TensorType

Sizes = Sequence[int | str | None]


class Request(NamedTuple):
    inputs: Sequence[str] | None = None
    outputs: Sequence[str] | None = None
    input_shapes: Mapping[str, Sizes] = {}  # a negative size, None or a name is an open dimension
    freeze: Mapping[str, Any] = {}  # input -> the value that it always has
    signature: str | None = None
    tags: Sequence[str] | None = None
    explicit_state: bool = False


def with_sizes(type: TensorType, sizes: Sizes) -> TensorType:
    """`type` in the shape that the user gave."""
    dims = [
        Symbol(size) if isinstance(size, str) else None if size is None or size < 0 else int(size) for size in sizes
    ]
    return TensorType(type.dtype, tuple(dims))


class IncompleteImport(UnsupportedError):
    """Carries the part that did import: its inputs, its output names and its provenance are complete."""

    graph: Graph

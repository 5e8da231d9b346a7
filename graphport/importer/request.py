"""What the user asks of an import."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import STRING, Array, DType, Graph, Symbol, TensorType, Type, Value, constant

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


def frozen_value(name: str, data: Any, type: Type) -> Value:
    """The constant for an input. Text, as from a command line, is read as JSON unless the input holds strings."""
    try:
        if not isinstance(type, TensorType):
            raise TypeError("only a tensor can be frozen")
        array = _as_strings(data) if type.dtype == STRING else _as_numbers(data, type.dtype)
        if type.shape is not None:
            given = (1,) * (len(type.shape) - array.ndim) + array.shape
            sizes = [size if isinstance(size, int) else own for size, own in zip(type.shape, given)]
            array = np.broadcast_to(array, sizes)
    except (TypeError, ValueError, OverflowError) as error:
        raise GraphportError(f"Cannot freeze {name!r}, which is {type}, at {data!r}: {error}") from error
    return constant(array, name=name)


def _as_strings(data: Any) -> Array:
    words = np.array(data, STRING)
    encoded = [word if isinstance(word, bytes) else str(word).encode() for word in words.flat]
    return np.array(encoded, STRING).reshape(words.shape)


def _as_numbers(data: Any, dtype: DType) -> Array:
    if isinstance(data, str):
        try:
            data = json.loads(data.lower())
        except ValueError:
            data = float(data)  # such as .5 or inf
    given = np.asarray(data)
    array = given.astype(dtype)
    if given.dtype.kind in "OSU" or dtype.kind in "biu" and not np.array_equal(array, given):
        raise ValueError("the value does not fit that dtype")
    return array


class IncompleteImport(UnsupportedError):
    """Carries the part that did import: its inputs, its output names and its provenance are complete."""

    graph: Graph

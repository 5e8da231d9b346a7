"""Checking what users feed to a model, and preparing what they get back."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport.errors import GraphportError
from graphport.ir import STRING, Array, OptionalType, SequenceType, Type, dtype_name


def as_bytes(array: Array) -> Array:
    words = [
        word.encode(errors="surrogateescape") if isinstance(word, str) else word for word in array.ravel().tolist()
    ]
    return np.array(words, STRING).reshape(array.shape)


def as_text(array: Array) -> Array:
    words = [word.decode(errors="surrogateescape") if isinstance(word, bytes) else word for word in array.flat]
    return np.array(words, STRING).reshape(array.shape)


def map_arrays(function: Any, data: Any) -> Any:
    """`function` on an array, on each array of a sequence, or on nothing for an empty optional."""
    return [function(item) for item in data] if isinstance(data, list) else None if data is None else function(data)


def checked_input(name: str, data: Any, type: Type) -> Any:
    """An array must have the input's dtype; Python numbers and lists are converted if nothing but precision is lost."""
    if isinstance(type, OptionalType):
        return None if data is None else checked_input(name, data, type.element)
    if isinstance(type, SequenceType):
        if not isinstance(data, list | tuple):
            raise GraphportError(f"Input {name!r} is a {type}; give it a list of arrays.")
        return [checked_input(name, item, type.element._replace(shape=None)) for item in data]
    array = data if isinstance(data, np.ndarray) else _converted(name, data, type.dtype)
    if type.dtype == STRING and array.dtype.kind in "OSU":
        array = as_bytes(array)
        if not all(isinstance(word, bytes) for word in array.flat):
            raise GraphportError(f"Input {name!r} must hold only strings.")
    if array.dtype != type.dtype:
        wanted = dtype_name(type.dtype)
        raise GraphportError(f"Input {name!r} must be {wanted}, not {dtype_name(array.dtype)}; convert it with astype.")
    if type.shape is not None and array.shape != type.shape:
        fits = [size == given or not isinstance(size, int) for size, given in zip(type.shape, array.shape)]
        if array.ndim != len(type.shape) or not all(fits):
            raise GraphportError(f"Input {name!r} must have the shape {list(type.shape)}, not {list(array.shape)}.")
    return array


def _converted(name: str, data: Any, dtype: Any) -> Array:
    try:
        array = np.asarray(data, STRING if dtype == STRING else None)
        if hasattr(data, "dtype") or array.dtype.kind not in "biufc":
            return array
        is_lossless = dtype.kind in "fcV" and array.dtype.kind != "c" or (array.astype(dtype) == array).all()
        return array.astype(dtype) if is_lossless or dtype.kind == "c" else array
    except (ValueError, TypeError) as error:
        raise GraphportError(f"Input {name!r} is not an array: {error}") from error


def owned(array: Array) -> Array:
    """An array that the user may change without touching the model's weights."""
    return array if array.flags.writeable else array.copy()

"""Seeded inputs that suit a graph: valid indices, and sizes for its open dimensions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import BOOL, STRING, Array, Graph, SequenceType, Symbol, Value, innermost, is_integer

_BATCH_SIZES = (1, 3, 2)
# Other open sizes, from the cheapest up: a strided network fails on small ones.
_OPEN_SIZES = ((9, 16, 5), (64, 96, 32), (224, 256, 320))
_WORDS = [b"the", b"quick brown Fox", b"a", b"", b"12", b"hello, world", b"0.5"]
TRIALS = len(_BATCH_SIZES)


def _candidates(graph: Graph, seed: int, trial: int) -> Iterator[dict[str, Any]]:
    """Candidates for one trial, the most telling first."""
    required = [value for value in graph.inputs if value.name not in graph.defaults]
    has_open_sizes = any(
        isinstance(size, Symbol) for value in required for size in (innermost(value.type).shape or ())[1:]
    )
    for sizes in _OPEN_SIZES if has_open_sizes else _OPEN_SIZES[:1]:
        for is_cautious in (False, True):
            rng = np.random.default_rng([seed, trial])
            named: dict[str, int] = {}
            yield {str(v.name): _example(v, _shape(v, sizes, trial, named), rng, is_cautious) for v in required}


def _shape(value: Value, sizes: tuple[int, ...], trial: int, named: dict[str, int]) -> tuple[int, ...]:
    declared = innermost(value.type).shape
    shape = []
    for axis, size in enumerate((None, None) if declared is None else declared):
        if not isinstance(size, int):
            chosen = _BATCH_SIZES[trial] if axis == 0 else sizes[(trial + axis - 1) % TRIALS]
            size = named.setdefault(size.label, chosen) if size and size.label and size.label[0] != "?" else chosen
        shape.append(size)
    return tuple(shape)


def _example(value: Value, shape: tuple[int, ...], rng: np.random.Generator, is_cautious: bool) -> Any:
    """Cautious values suit a logarithm, a divisor or a size."""
    dtype = innermost(value.type).dtype
    array: Array
    if dtype == STRING:
        array = np.array(_WORDS, STRING)[rng.integers(len(_WORDS), size=shape), ...]
    elif dtype == BOOL:
        array = np.asarray(rng.random(shape) < 0.5)
    elif is_integer(dtype):
        array = np.ones(shape) if is_cautious else np.asarray(rng.integers(*_integer_range(value), size=shape))
    else:
        array = np.asarray(rng.uniform(0.1, 0.9, shape) if is_cautious else rng.normal(size=shape))
    array = np.asarray(array, dtype)
    return [array, array.copy()] if isinstance(value.type, SequenceType) else array


def _integer_range(value: Value) -> tuple[int, int]:
    """Up to the size of the smallest table that the value indexes."""
    limits, is_mask = [], False
    pending, seen = [value], {value}
    while pending:
        current = pending.pop()
        for node in current.uses:
            x = node.inputs[0]
            if isinstance(node.op, ops.Gather) and current is not x:
                limits += [size for size in [x.shape[node.op.axis] if x.has_rank else None] if isinstance(size, int)]
            elif (
                node.op.moved_inputs != 0
                or isinstance(node.op, ops.Cast | ops.Where | ops.Add)
                or node.op.defines("expand")
            ):
                for y in set(node.outputs) - seen:
                    seen.add(y)
                    is_mask |= not is_integer(innermost(y.type).dtype)
                    pending += [y] * is_integer(innermost(y.type).dtype)
    dtype = innermost(value.type).dtype
    if limits:
        return 0, max(min(*limits, 2 ** (8 * dtype.itemsize - 1)), 1)
    if dtype == np.uint8:
        return 0, 256
    return (0, 2) if is_mask and len(innermost(value.type).shape or ()) > 1 else (1, 4)


def first_accepted(
    graph: Graph, run: Callable[[dict[str, Any]], dict[str, Any]], seed: int, trial: int = 0
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Inputs on which `run` works, and its results: finite ones if any candidate gives them."""
    accepted, errors = [], []
    for feeds in _candidates(graph, seed, trial):
        try:
            accepted.append((feeds, results := run(feeds)))
        except UnsupportedError:
            raise
        except GraphportError as error:
            errors.append(error)
            continue
        floats = [a for a in results.values() if isinstance(a, np.ndarray) and a.dtype.kind in "fc"]
        if all(np.isfinite(array).all() for array in floats):
            return accepted[-1]
        if len(accepted) == 2:
            break
    if accepted:
        return accepted[0]
    raise GraphportError(f"The model fails on made-up inputs; give it real ones with --input. {errors[0]}") from errors[
        0
    ]

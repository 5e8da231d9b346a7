"""Stateless random ops, whose numbers are fixed by their inputs and so must be TensorFlow's very own."""

from __future__ import annotations

from math import pi

import ml_dtypes
import numpy as np

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import FLOAT32, FLOAT64, INT32, INT64, DType, Value, constant
from graphport.mappings import SourceNode, emit, fixed
from graphport.mappings.tensorflow import reads, writes
from graphport.ops.bitwise import unsigned
from graphport.ops.philox import Philox, joined

_PHILOX, _AUTOMATIC = 1, 3  # TensorFlow's numbers for algorithms
_SCRAMBLING_KEY = 0x02461E29_3EC8F720
_KINDS = [f"StatelessRandom{kind}" for kind in ("Uniform", "Normal", "UniformInt", "UniformFullInt")]

Stream = tuple[Value, Value]  # key and counter


@writes(Philox, "StatelessRandomUniformFullIntV2")
def write_philox(op: Philox, key: Value, counter: Value, count: Value) -> Value:
    return emit("StatelessRandomUniformFullIntV2", [count], key, counter, constant(_PHILOX, INT32), dtype=np.uint32)


def _stream_of(seed: Value) -> Stream:
    words = Philox()(constant([_SCRAMBLING_KEY], np.uint64), ops.cast(ops.cast(seed, INT64), np.uint64), 4)
    pair = joined(words[::2], words[1::2])
    return pair[:1], pair * [0, 1]


@reads("StatelessRandomGetKeyCounter", "StatelessRandomGetKeyCounterAlg", op=Philox)
def read_key_and_counter(node: SourceNode, seed: Value) -> list[Value]:
    return [*_stream_of(seed), read_algorithm(node)][: node.output_count]


@reads("StatelessRandomGetAlg")
def read_algorithm(node: SourceNode) -> Value:
    return constant(_PHILOX, INT32)


def _bits(stream: Stream, count: Value, dtype: DType, high_first: bool = False) -> Value:
    """An unsigned integer for each number: one word, or two for a 64-bit dtype."""
    if dtype.itemsize < 8:
        return Philox()(*stream, count)
    words = Philox()(*stream, count * 2)
    return joined(words[1::2], words[::2]) if high_first else joined(words[::2], words[1::2])


def _uniform(stream: Stream, count: Value, dtype: DType) -> Value:
    steps, wide = 2 ** ml_dtypes.finfo(dtype).nmant, FLOAT64 if dtype == FLOAT64 else FLOAT32
    return ops.cast(ops.cast(_bits(stream, count, dtype, high_first=True) % steps, wide) / float(steps), dtype)


def _normal(stream: Stream, count: Value, dtype: DType) -> Value:
    """The Box-Muller transform, which makes two numbers from two."""
    uniform = _uniform(stream, (count + 1) / 2 * 2, FLOAT64 if dtype == FLOAT64 else FLOAT32)
    radius, angle = ops.Sqrt()(ops.Log()(ops.Maximum()(uniform[::2], 1e-7)) * -2), uniform[1::2] * (2 * pi)
    pairs = ops.stack([ops.Sin()(angle) * radius, ops.Cos()(angle) * radius], 1)
    return ops.cast(ops.reshape(pairs, [-1])[:count], dtype)


def _draw(node: SourceNode, shape: Value, stream: Stream, *bounds: Value) -> Value:
    shape, dtype = ops.cast(shape, INT64), node["dtype"]
    count = ops.Prod()(shape)
    if bounds:
        low, high = bounds
        numbers = low + ops.cast(_bits(stream, count, dtype) % ops.cast(high - low, unsigned(dtype)), dtype)
    elif "FullInt" in node.kind:
        numbers = ops.cast(_bits(stream, count, dtype), dtype)
    else:
        numbers = (_normal if "Normal" in node.kind else _uniform)(stream, count, dtype)
    return ops.reshape(numbers, shape)


@reads(*_KINDS, op=Philox)
def read_seeded(node: SourceNode, shape: Value, seed: Value, *bounds: Value) -> Value:
    return _draw(node, shape, _stream_of(seed), *bounds)


@reads(*[f"{kind}V2" for kind in _KINDS], op=Philox)
def read_keyed(node: SourceNode, shape: Value, key: Value, counter: Value, algorithm: Value, *bounds: Value) -> Value:
    if fixed(algorithm).item() not in (_PHILOX, _AUTOMATIC):
        raise UnsupportedError("only the Philox algorithm is supported")
    return _draw(node, shape, (key, counter[:2]), *bounds)

"""Random ops. They keep their distributions, but not the numbers that a seed gives."""

from __future__ import annotations

import ml_dtypes

from graphport import ops
from graphport.formats.onnx_tensors import decode_dtype, element_type
from graphport.ir import FLOAT32, FLOAT64, DType, Value, constant
from graphport.mappings import SourceNode, emit
from graphport.mappings.onnx import reads, writes
from graphport.ops.random import Categorical, Random, RandomNormal, RandomUniform


def _seeds(node: SourceNode) -> tuple[int, ...]:
    return () if node.get("seed") is None else (hash(node["seed"]),)


def _seed(op: Random) -> float | None:
    return float(hash(op.seeds) % 2**24) if op.seeds else None


def _dtype(node: SourceNode, like: Value | None) -> DType:
    return decode_dtype(node["dtype"]) if like is None or node.get("dtype") else like.dtype


def _draw(kind: type[Random], node: SourceNode, like: Value | None) -> Value:
    return kind(dtype=_dtype(node, like), seeds=_seeds(node))(node["shape"] if like is None else ops.shape_of(like))


@reads("RandomUniform", "RandomUniformLike", op=RandomUniform)
def read_uniform(node: SourceNode, like: Value | None = None) -> Value:
    return _draw(RandomUniform, node, like) * (node["high"] - node["low"]) + node["low"]


@reads("RandomNormal", "RandomNormalLike", op=RandomNormal)
def read_normal(node: SourceNode, like: Value | None = None) -> Value:
    return _draw(RandomNormal, node, like) * node["scale"] + node["mean"]


@writes(RandomUniform, "RandomUniformLike")
@writes(RandomNormal, "RandomNormalLike")
def write_draw(op: Random, shape: Value) -> Value:
    if op.dtype in (FLOAT32, FLOAT64):
        like = ops.full(shape, 0, FLOAT32)
        return emit(f"{type(op).__name__}Like", like, dtype=element_type(op.dtype), seed=_seed(op))
    wide = op.replace(dtype=FLOAT32)(shape)
    steps = 2.0 ** ml_dtypes.finfo(op.dtype).nmant  # so that nothing is rounded up to 1
    return ops.cast(ops.Floor()(wide * steps) / steps if isinstance(op, RandomUniform) else wide, op.dtype)


def _happens(node: SourceNode, chance: Value, like: Value) -> Value:
    wide = FLOAT64 if chance.dtype == FLOAT64 else FLOAT32
    return RandomUniform(dtype=wide, seeds=_seeds(node))(ops.shape_of(like)) < ops.cast(chance, wide)


@reads("Bernoulli", op=RandomUniform)
def read_bernoulli(node: SourceNode, chance: Value) -> Value:
    return ops.cast(_happens(node, chance, chance), _dtype(node, chance))


@reads("Multinomial", op=Categorical)
def read_multinomial(node: SourceNode, logits: Value) -> Value:
    return Categorical(dtype=decode_dtype(node["dtype"]), seeds=_seeds(node))(logits, node["sample_size"])


@writes(Categorical, "Multinomial")
def write_categorical(op: Categorical, logits: Value, count: Value) -> Value | None:
    """ONNX Runtime's kernel fails on an empty batch."""
    if not (count.is_constant and count.constant and logits.size):
        return None
    return emit("Multinomial", logits, dtype=element_type(op.dtype), sample_size=int(count.constant), seed=_seed(op))


@reads("Dropout", op=RandomUniform)
def read_dropout(node: SourceNode, x: Value, ratio: Value | None = None, training: Value | None = None) -> list[Value]:
    node.ignore("ratio", "seed")
    if training is None or (training.is_constant and not training.constant):
        return [x, ops.full(ops.shape_of(x), 1, x.dtype if node.version < 10 else bool)][: node.output_count]
    ratio = ops.Where()(training, constant(0.5, FLOAT32) if ratio is None else ops.cast(ratio, FLOAT32), 0)
    kept = ~_happens(node, ratio, x)
    return [x * ops.cast(kept, x.dtype) * ops.cast(1 / (1 - ratio), x.dtype), kept][: node.output_count]

"""Stateful random ops. They keep their distributions, but not the numbers that a seed gives."""

from __future__ import annotations

from graphport import ops
from graphport.ir import FLOAT64, INT64, Value
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, writes
from graphport.ops import random

_KINDS: dict[type[random.Random], str] = {
    random.RandomUniform: "RandomUniform",
    random.RandomNormal: "RandomStandardNormal",
    random.TruncatedNormal: "TruncatedNormal",
    random.RandomInteger: "RandomUniformInt",
    random.RandomGamma: "RandomGamma",
    random.RandomPoisson: "RandomPoissonV2",
    random.Categorical: "Multinomial",
}


def seeds_of(node: SourceNode) -> tuple[int, ...]:
    seeds = node["seed"], node["seed2"]
    return seeds if any(seeds) else ()


def _reads_draw(op: type[random.Random], kind: str) -> None:
    @reads(kind, op=op)
    def read(node: SourceNode, shape: Value, *parameters: Value) -> Value:
        dtype = node.get("dtype")
        dtype = parameters[0].dtype if dtype is None else dtype
        return op(dtype=dtype, seeds=seeds_of(node))(ops.cast(shape, INT64), *parameters)


def write_draw(op: random.Random, *inputs: Value) -> Value:
    seed, seed2 = op.seeds if len(op.seeds) == 2 else (0, hash(op.seeds) if op.seeds else 0)
    return emit(_KINDS[type(op)], *inputs, seed=seed, seed2=seed2)


for _op, _kind in _KINDS.items():
    writes(_op, _kind)(write_draw)
    if _op is not random.Categorical:
        _reads_draw(_op, _kind)
_reads_draw(random.RandomPoisson, "RandomPoisson")


@reads("Multinomial", op=random.Categorical)
def read_multinomial(node: SourceNode, logits: Value, count: Value) -> Value:
    return random.Categorical(seeds=seeds_of(node))(logits, ops.cast(count, INT64))


@reads("RandomShuffle", op=random.RandomUniform)
def read_random_shuffle(node: SourceNode, x: Value) -> Value:
    return random.shuffle(x, seeds_of(node))


@reads("RandomCrop", op=random.RandomUniform)
def read_random_crop(node: SourceNode, image: Value, size: Value) -> Value:
    places = ops.cast(ops.shape_of(image)[:2] - size + 1, FLOAT64)
    corner = ops.cast(random.RandomUniform(dtype=FLOAT64, seeds=seeds_of(node))([2]) * places, INT64)
    for axis in range(2):
        image = ops.Gather(axis=axis)(image, corner[axis] + ops.arange(size[axis]))
    return image

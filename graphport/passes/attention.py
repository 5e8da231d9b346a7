"""Recovering attention from its two products and the softmax between them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphport import ops
from graphport.ir import FLOAT32, Node, Value, constant, is_static
from graphport.ops.attention import Attention
from graphport.ops.softmax import Softmax
from graphport.ops.upsampling import Repeat
from graphport.passes.layout import transposed
from graphport.passes.products import as_product, number_in
from graphport.passes.rewrite import Rules, made_by, only_for

add_masks = Rules()
recover_attention = Rules()
_SWALLOWS_SCORES = -1e35  # added to any score, it gives itself
_OUTWEIGHED = -1e9  # beside a score that is not masked, its weight is zero
_FARTHEST = 12  # nodes between a projection and the attention


class Scores(NamedTuple):
    query: Value
    key: Value  # transposed
    scale: float


def _softmax_input(product: Node) -> Value | None:
    """If this is the second product of an attention."""
    softmax = only_for(product.inputs[0], Softmax)
    if not softmax or product.output.dtype != FLOAT32 or not product.output.has_rank:
        return None
    return softmax.inputs[0] if softmax.op.axis in (-1, softmax.output.rank - 1) else None


def _scores(value: Value) -> Scores | None:
    scaled = as_product(value)
    if len(value.uses) > 1 or len(scaled.factors) != 1 or scaled.divisors:
        return None
    product = only_for(scaled.factors[0], ops.MatMul)
    return Scores(product.inputs[0], product.inputs[1], scaled.scale) if product else None


def _projected(value: Value) -> Value | None:
    """What a query, key or value is a projection of."""
    for _ in range(_FARTHEST):
        node = value.node
        if node is None or not (varying := [x for x in node.inputs if not x.is_constant]):
            break
        value = varying[0]
        if isinstance(node.op, ops.MatMul):
            return value if node.inputs[1].is_constant else None
    return None


@add_masks.on(ops.MatMul)
def add_in_place_of_selecting(node: Node) -> Value | None:
    """Selecting takes four times as long. It would hide a NaN too, but in self-attention the value passes that on."""
    masked = _softmax_input(node)
    select = masked is not None and only_for(masked, ops.Where)
    if not select:
        return None
    keeps, logits, fill = select.inputs
    if logits.is_constant:
        keeps, logits, fill = ~keeps, fill, logits
    scores, low = _scores(logits), number_in(fill)
    if not scores or low is None:
        return None
    sources = {_projected(x) for x in (scores.query, scores.key, node.inputs[1])}
    has_no_blank_row = keeps.is_constant and np.atleast_1d(keeps.constant).any(-1).all()
    if None in sources or len(sources) > 1 or not low <= (_OUTWEIGHED if has_no_blank_row else _SWALLOWS_SCORES):
        return None
    return Softmax()(logits + ops.Where()(keeps, constant(0, FLOAT32), constant(low, FLOAT32))) @ node.inputs[1]


@recover_attention.on(ops.MatMul)
def as_one_op(node: Node) -> Value | None:
    if (logits := _softmax_input(node)) is None:
        return None
    readings: list[Any] = [(logits,)]
    if add := only_for(logits, ops.Add):
        readings = [add.inputs, add.inputs[::-1]]
    for unbiased, *bias in readings:
        scores = _scores(unbiased)
        if scores and 0 < scores.scale < np.inf and not _is_broadcast(unbiased, logits):
            return _attention(scores, node.inputs[1], *bias)
    return None


def _is_broadcast(scores: Value, logits: Value) -> bool:
    """The open sizes of a mask that is fed on its own are taken to be those of the scores."""
    return scores.rank != logits.rank or any(old == 1 != new for old, new in zip(scores.shape, logits.shape))


def _attention(scores: Scores, value: Value, *bias: Value) -> Value | None:
    query, key, scale = scores
    if any(x.rank != 4 or x.shape[:2] != query.shape[:2] for x in (query, key, value)):
        return None
    sizes: Any = query.shape[1], query.shape[3], value.shape[3]
    if not is_static(sizes) or 0 in sizes:
        return None
    heads, _, depth = sizes
    query, *pair = transposed(query, (0, 2, 1, 3)), transposed(key, (0, 3, 1, 2)), transposed(value, (0, 2, 1, 3))
    (key, group), (value, other_group) = map(_without_copies, pair)
    if group != other_group:
        (key, value), group = pair, 1
    merged = [_with_last_axes(x, x.static_dim(2) * x.static_dim(3)) for x in (query, key, value)]
    mixed = Attention(heads=heads, scale=scale, group=group)(*merged, *bias)
    return ops.transpose(_with_last_axes(mixed, heads, depth), (0, 2, 1, 3))


def _with_last_axes(x: Value, *sizes: int) -> Value:
    return ops.reshape(x, [*ops.dims(x)[:2], *sizes])


def _without_copies(x: Value) -> tuple[Value, int]:
    """For [batch, length, heads, depth]: the heads that differ, and how often each was repeated."""
    transpose = made_by(x, ops.Transpose)
    source, perm = (transpose.inputs[0], transpose.op.perm) if transpose else (x, (0, 1, 2, 3))
    repeat = made_by(source, Repeat)
    if not repeat or any(count != 1 for axis, count in enumerate(repeat.op.counts) if axis != perm[2]):
        return x, 1
    return transposed(repeat.inputs[0], perm), repeat.op.counts[perm[2]]

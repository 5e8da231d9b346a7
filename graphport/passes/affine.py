"""Folding constant scales and shifts into the convolutions, matrix products and norms beside them."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from graphport import ops
from graphport.ir import FLOAT32, FLOAT64, Graph, Node, Value, constant
from graphport.ops.conv import Conv, ConvTranspose
from graphport.ops.norm import BatchNorm, GroupNorm, LayerNorm, RmsNorm, batch_norm_terms
from graphport.ops.window import per_channel
from graphport.passes.layout import aligned
from graphport.passes.reshapes import elementwise_before_squeezing
from graphport.passes.rewrite import Rules, only_for

_rules = Rules()
_ARITHMETIC = (ops.Add, ops.Sub, ops.Mul, ops.Div)


def fold_affine(graph: Graph) -> None:
    counts = Counter(x for node in graph.walk() for x in node.inputs if x.graph is None)
    _rules(graph, {weight for weight, count in counts.items() if count > 1})


class Affine(NamedTuple):
    """`x * scale + shift`, of which either may be missing."""

    x: Value
    scale: Value | None
    shift: Value | None

    def along(self, axis: int) -> Affine | None:
        """With vectors, if the constants vary along this axis only."""
        size, rank = self.x.shape[axis], self.x.rank
        vectors: list[Any] = []
        for term in (self.scale, self.shift):
            if term is not None:
                shape = (1,) * (rank - term.rank) + term.shape
                if not isinstance(size, int) or term.size != shape[axis]:
                    return None
                term = ops.BroadcastTo()(ops.reshape(term, [-1]), [size])
            vectors.append(term)
        return Affine(self.x, *vectors)

    def scaled(self, weights: Value, axis: int) -> Value:
        return weights if self.scale is None else weights * ops.expand_dims(self.scale, *range(1, weights.rank - axis))

    def of(self, bias: Value | None) -> Value | None:
        """The affine function of a bias, where None is zero."""
        if bias is not None and self.scale is not None:
            bias = bias * self.scale
        return self.shift if bias is None else bias if self.shift is None else bias + self.shift


def as_affine(node: Any) -> Affine | None:
    """Not in half precision, where a folded weight would be rounded twice, and not with infinities."""
    y = node.output
    if y.dtype not in (FLOAT32, FLOAT64) or not y.has_rank:
        return None
    x, *others = node.inputs
    if x.is_constant and isinstance(node.op, ops.Add | ops.Mul):
        x, *others = node.inputs[::-1]
    if (
        not all(other.is_constant and other.dtype == y.dtype for other in others)
        or not x.has_rank
        or x.shape != y.shape
    ):
        return None
    terms: tuple[Any, ...]
    if isinstance(node.op, BatchNorm):
        terms = tuple(per_channel(term, x) for term in batch_norm_terms(*others, node.op.epsilon))  # type: ignore[call-arg]
    elif isinstance(node.op, ops.Add | ops.Sub):
        terms = None, others[0] if isinstance(node.op, ops.Add) else -others[0]
    else:
        terms = others[0] if isinstance(node.op, ops.Mul) else 1 / others[0], None
    is_tame = all(term is None or (term.is_constant and np.isfinite(term.constant).all()) for term in terms)
    return Affine(x, *terms) if is_tame else None


def _producer(node: Node, kinds: Any) -> Any:
    """The node of these kinds that only `node` reads, if `node`'s other inputs are constants."""
    varying = [x for x in node.inputs if x.graph is not None]
    return only_for(varying[0], kinds) if len(varying) == 1 else None


def _can_change(weights: Value, affine: Affine, shared: set[Value]) -> bool:
    """Scaling a weight that others use too would store it twice."""
    return affine.scale is None or (weights.is_constant and weights not in shared)


@_rules.on(ops.Elementwise)
def before_transposing(node: Node, shared: set[Value]) -> Value | None:
    """At the end of a network the layout pass sees no gain in this, but it brings the op next to its neighbour."""
    transpose = _producer(node, ops.Transpose)
    if not transpose or not only_for(transpose.inputs[0], (Conv, ConvTranspose, GroupNorm, ops.Squeeze)):
        return None
    rank, perm = transpose.output.rank, transpose.op.perm
    if not node.output.has_rank or node.output.rank != rank:
        return None
    if not all(np.isfinite(x.constant).all() for x in node.inputs if x.is_constant and x.dtype.kind == "f"):
        return None  # a runtime would fold it into the weights, and get NaN
    return ops.transpose(node.op(*[aligned(x, ops.inverse(perm)) for x in node.inputs]), perm)


_rules.on(ops.Elementwise)(elementwise_before_squeezing)


@_rules.on(*_ARITHMETIC, BatchNorm)
def into_convolution(node: Node, shared: set[Value]) -> Value | None:
    conv = _producer(node, (Conv, ConvTranspose))
    affine = conv and (found := as_affine(node)) and found.along(1)
    if not affine or not _can_change(conv.inputs[1], affine, shared):
        return None
    x, weights, *bias = conv.inputs
    if isinstance(conv.op, ConvTranspose) and conv.op.groups > 1 and affine.scale is not None:
        return None
    new_bias = affine.of(bias[0] if bias else None)
    return conv.op(
        x, affine.scaled(weights, int(isinstance(conv.op, ConvTranspose))), *[new_bias] * (new_bias is not None)
    )


@_rules.on(*_ARITHMETIC)
def into_norm(node: Node, shared: set[Value]) -> Value | None:
    norm = _producer(node, (LayerNorm, RmsNorm, GroupNorm))
    if not norm or not (affine := as_affine(node)) or not all(x.is_constant for x in norm.inputs[1:]):
        return None
    x, scale, *bias = norm.inputs
    if isinstance(norm.op, GroupNorm):
        affine = affine.along(1)
    elif scale.rank == 1 and norm.op.axis % x.rank == x.rank - 1:
        affine = affine.along(-1)
    elif all(
        term is None or (term.size, term.shape[-scale.rank :]) == (scale.size, scale.shape) for term in affine[1:]
    ):
        affine = Affine(affine.x, *[None if term is None else ops.reshape_like(term, scale) for term in affine[1:]])
    else:
        return None
    if not affine or (not bias and affine.shift is not None):
        return None
    return norm.op(x, scale if affine.scale is None else scale * affine.scale, *map(affine.of, bias))


@_rules.on(*_ARITHMETIC)
def into_product(node: Node, shared: set[Value]) -> Value | None:
    """The bias stays an Add, which runtimes fuse with the product."""
    add = _producer(node, ops.Add)
    product = _producer(add or node, ops.MatMul)
    affine = product and product.inputs[1].is_constant and (found := as_affine(node)) and found.along(-1)
    if not affine or not _can_change(product.inputs[1], affine, shared) or (not add and affine.scale is None):
        return None
    x, weights = product.inputs
    y = x @ (weights if affine.scale is None else weights * affine.scale)
    bias = affine.of(next(term for term in add.inputs if term.is_constant) if add else None)
    return y if bias is None else y + bias


@_rules.on(Conv)
def into_following_convolution(node: Any, shared: set[Value]) -> Value | None:
    """A shift goes in only where no padding would miss it."""
    x, weights, *bias = node.inputs
    before = only_for(x, _ARITHMETIC)
    affine = before and weights.is_constant and node.op.groups == 1 and (found := as_affine(before)) and found.along(1)
    if not affine or not _can_change(weights, affine, shared):
        return None
    if affine.shift is not None:
        if node.op.auto_pad or any(node.op.pads):
            return None
        moved = ops.Sum(axes=tuple(range(1, weights.rank)))(Affine(x, affine.shift, None).scaled(weights, 1))
        bias = [moved + bias[0] if bias else moved]
    return node.op(affine.x, affine.scaled(weights, 1), *bias)


@_rules.on(ops.Mul, ops.Div)
def into_scale(node: Node, shared: set[Value]) -> Value | None:
    before = _producer(node, (ops.Mul, ops.Div))
    if not before or not (second := as_affine(node)) or not (first := as_affine(before)):
        return None
    scale = second.of(first.scale)
    assert scale is not None
    is_moderate = scale.is_constant and (np.abs(np.log10(np.abs(scale.constant) + 1e-30)) < 15).all()
    return first.x * scale if is_moderate else None


recover_batch_norm = Rules()


@recover_batch_norm.on(ops.Add)
def scale_and_shift_per_channel(node: Node) -> Value | None:
    """One pass over the data in place of two, and an op that runtimes treat as they do a convolution."""
    before = _producer(node, ops.Mul)
    if not before or not (shift := as_affine(node)) or not (scale := as_affine(before)) or scale.x.rank < 4:
        return None
    affine: Any = Affine(scale.x, scale.scale, shift.shift).along(1)
    if not affine or scale.scale is None or scale.scale.size == 1:
        return None
    zeros = constant(np.zeros(affine.scale.shape, affine.x.dtype))
    return BatchNorm(epsilon=0.0)(*affine, zeros, zeros + 1)

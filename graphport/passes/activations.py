"""Recovering activation functions from the arithmetic that frameworks spell them in."""

from __future__ import annotations

from collections import Counter
from math import pi, sqrt
from typing import Any

from graphport import ops
from graphport.ir import Node, Value, is_float
from graphport.ops.activations import Gelu, HardSigmoid, HardSwish, Relu6, Swish
from graphport.ops.special import Erfc
from graphport.passes.products import as_product, is_near, number_in, shifted
from graphport.passes.rewrite import Rules, made_by, only_for

recover_activations = Rules()
_GELU_SLOPE, _GELU_CUBIC = sqrt(2 / pi), 0.044715
_GATES = (ops.Sigmoid, HardSigmoid, Erfc, ops.Add)


@recover_activations.on(ops.Maximum)
def clip(node: Node) -> Value | None:
    if not (capped := only_for(node.inputs[0], ops.Minimum)) or not is_float(node.output.dtype):
        return None
    (x, high), low = capped.inputs, node.inputs[1]
    is_plain = all(bound.is_constant and bound.rank == 0 for bound in (low, high)) and low.constant < high.constant
    return ops.Clip()(x, low, high) if is_plain else None


@recover_activations.on(Relu6, ops.Clip)
def hard_sigmoid(node: Node) -> Value | None:
    """clip(alpha * x + beta, 0, top) is `top` times a hard sigmoid. A later rule finds that factor a home."""
    low, top = (0, 6) if isinstance(node.op, Relu6) else map(number_in, node.inputs[1:])
    inner, beta = shifted(node.inputs[0])
    if low != 0 or not top or not is_near(beta, top / 2) or not is_float(inner.dtype) or len(node.inputs[0].uses) > 1:
        return None
    x, alpha = _scaled(inner)
    return HardSigmoid(alpha=alpha / top, beta=0.5)(x) * top


def _scaled(value: Value) -> tuple[Value, float]:
    if len(value.uses) == 1 and (product := as_product(value)) and len(product.factors) == 1 and not product.divisors:
        return product.factors[0], product.scale
    return value, 1.0


@recover_activations.on(ops.Mul)
def gated(node: Node) -> Value | None:
    """Swish, hard swish and GELU are all `x` times a function of `x`."""
    if not is_float(node.output.dtype):
        return None
    product = as_product(node.output)
    for gate in product.factors:
        if only_for(gate, _GATES):
            for x in product.factors:
                if x is not gate and (found := _activation(x, gate)):
                    return product.without(x, gate).times(found[0](x), found[1])
    return None


def _activation(x: Value, gate: Any) -> tuple[Any, float] | None:
    """The op, and the factor by which `x * gate` exceeds it."""
    op, inner = gate.op, gate.node.inputs[0]
    if isinstance(op, ops.Sigmoid):
        slope = _coefficients(inner, x)
        return (Swish(alpha=slope[1]), 1) if set(slope) == {1} else None
    if isinstance(op, HardSigmoid):
        return (HardSwish(), 1) if inner is x and is_near(op.alpha, 1 / 6) and op.beta == 0.5 else None
    if isinstance(op, Erfc):
        return (Gelu(), 2) if _is_polynomial(inner, x, {1: -sqrt(0.5)}) else None
    curve, one = shifted(gate)
    if one == 1 and (erf := made_by(curve, ops.Erf)) and _is_polynomial(erf.inputs[0], x, {1: sqrt(0.5)}):
        return Gelu(), 2
    cubic = {1: _GELU_SLOPE, 3: _GELU_SLOPE * _GELU_CUBIC}
    if one == 1 and (tanh := made_by(curve, ops.Tanh)) and _is_polynomial(tanh.inputs[0], x, cubic):
        return Gelu(approximate=True), 2
    return None


def _is_polynomial(value: Value, x: Value, wanted: dict[int, float]) -> bool:
    found = _coefficients(value, x)
    return found.keys() == wanted.keys() and all(is_near(found[power], wanted[power]) for power in wanted)


def _coefficients(value: Value, x: Value, depth: int = 3) -> dict[int, float]:
    """`value` as a polynomial in `x`, by power; empty if it is none."""
    product = as_product(value, stop=x, shared=True)
    total: Any = {0: product.scale}
    for factor in product.factors:
        terms: Any = Counter({1: 1.0})
        if factor is not x:
            add = made_by(factor, ops.Add)
            sides = [_coefficients(side, x, depth - 1) for side in add.inputs] if add and depth else [{}]
            if not all(sides):
                return {}
            terms = Counter(sides[0])
            terms.update(sides[1])
        total, before = Counter(), total
        for power, coefficient in before.items():
            total.update({power + other: coefficient * scale for other, scale in terms.items()})
    return {} if product.divisors else dict(total)

"""Elementwise arithmetic and casts."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import (
    BOOL,
    INT32,
    INT64,
    Array,
    DType,
    Gradients,
    Node,
    Value,
    divide_dims,
    is_complex,
    is_integer,
    multiply_dims,
)
from graphport.ops.families import Elementwise, Ufunc, common_dtype


def _on_integers(function: Any, *elements: Array) -> Array:
    """`function` on the elements that are known integers."""
    guarded = np.frompyfunc(lambda *xs: function(*xs) if all(type(x) is int for x in xs) else None, len(elements), 1)
    return np.asarray(guarded(*elements), object)


class Cast(Elementwise):
    """Floats become integers by truncation, integers wrap, and a complex number loses its imaginary part."""

    dtype: DType

    def simplify(self, x: Value) -> Value | None:
        return x if x.dtype == self.dtype else None

    def result_dtype(self, x: Value) -> DType:
        return self.dtype

    def infer_content(self, x: Array) -> Array | None:
        return x if self.dtype in (INT32, INT64) else None

    def compute(self, x: Array) -> Array:
        drops_imaginary = is_complex(x.dtype) and not is_complex(self.dtype) and self.dtype != BOOL
        return (x.real if drops_imaginary else x).astype(self.dtype)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [cast(grad, node.inputs[0].dtype)]


def cast(x: Value, dtype: Any) -> Value:
    return x if x.dtype == dtype else Cast(dtype=dtype)(x)


def _unless_changed(x: Value, other: Value, neutral: int) -> Value | None:
    """`x`, if `other` is the integer scalar that leaves it as it is. Arithmetic on sizes is full of those."""
    is_integer_scalar = other.is_constant and other.dtype == x.dtype and other.dtype.kind == "i" and other.shape == ()
    return x if is_integer_scalar and other.constant == neutral else None


class Add(Ufunc):
    ufunc = np.add

    def simplify(self, a: Value, b: Value) -> Value | None:
        return _unless_changed(a, b, 0)

    def infer_content(self, a: Array, b: Array) -> Array:
        return np.where(b == 0, a, np.where(a == 0, b, _on_integers(int.__add__, a, b)))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad, grad]


class Sub(Ufunc):
    ufunc = np.subtract

    def simplify(self, a: Value, b: Value) -> Value | None:
        return _unless_changed(a, b, 0)

    def infer_content(self, a: Array, b: Array) -> Array:
        return np.where(b == 0, a, _on_integers(int.__sub__, a, b))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad, lambda: -grad]


class Mul(Ufunc):
    ufunc = np.multiply

    def simplify(self, a: Value, b: Value) -> Value | None:
        return _unless_changed(b, a, 1) if a.is_constant and not b.is_constant else _unless_changed(a, b, 1)

    def infer_content(self, a: Array, b: Array) -> Any:
        return np.frompyfunc(lambda *dims: multiply_dims(dims), 2, 1)(a, b)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, b = node.inputs
        return [lambda: grad * b, lambda: grad * a]


class Div(Elementwise):
    """Integers round toward zero."""

    def infer_content(self, a: Array, b: Array) -> Any:
        return np.frompyfunc(divide_dims, 2, 1)(a, b)

    def compute(self, a: Array, b: Array) -> Array:
        return (a - np.fmod(a, _nonzero_divisor(b))) // b if is_integer(a.dtype) else a / b

    def gradient(self, node: Node, grad: Value) -> Gradients:
        b = node.inputs[1]
        return [lambda: grad / b, lambda: -grad * node.output / b]


def _nonzero_divisor(b: Array) -> Array:
    if is_integer(b.dtype) and not b.all():
        raise ValueError("integer division by zero")
    return b


class FloorDiv(Elementwise):
    is_differentiable = False

    def simplify(self, a: Value, b: Value) -> Value | None:
        return _unless_changed(a, b, 1)

    def infer_content(self, a: Array, b: Array) -> Any:
        return np.frompyfunc(divide_dims, 2, 1)(a, b)

    def expand(self, a: Value, b: Value) -> Value:
        if not is_integer(a.dtype):
            return Floor()(a / b)
        quotient = a / b
        return quotient - cast(ops.NotEqual()(quotient * b, a) & ops.Xor()(a < 0, b < 0), a.dtype)

    def compute(self, a: Array, b: Array) -> Array:
        return a // _nonzero_divisor(b) if is_integer(a.dtype) else np.floor(a / b)


class TruncateMod(Elementwise):
    """The remainder has the dividend's sign."""

    def expand(self, a: Value, b: Value) -> Value:
        return a - (a / b if is_integer(a.dtype) else truncate(a / b)) * b

    def compute(self, a: Array, b: Array) -> Array:
        return np.fmod(a, _nonzero_divisor(b))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, b = node.inputs
        return [grad, lambda: -grad * truncate(a / b)]


class FloorMod(Elementwise):
    """The remainder has the divisor's sign."""

    def expand(self, a: Value, b: Value) -> Value:
        rest = TruncateMod()(a, b)
        return ops.Where()(ops.NotEqual()(rest, 0) & ops.Xor()(rest < 0, b < 0), rest + b, rest)

    def compute(self, a: Array, b: Array) -> Array:
        return np.mod(a, _nonzero_divisor(b))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        a, b = node.inputs
        return [grad, lambda: -grad * (a // b)]


class Pow(Ufunc):
    ufunc = np.power

    def gradient(self, node: Node, grad: Value) -> Gradients:
        base, exponent = node.inputs
        has_logarithm = ops.NotEqual()(base, 0) if is_complex(base.dtype) else base > 0
        return [
            lambda: grad * exponent * base ** (exponent - 1),
            lambda: grad * node.output * ops.Log()(ops.Where()(has_logarithm, base, 1)),
        ]


class Neg(Ufunc):
    ufunc = np.negative

    def expand(self, x: Value) -> Value:
        return 0 - x if is_integer(x.dtype) else x * -1

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [-grad]


class Abs(Ufunc):
    """Of real numbers."""

    ufunc = np.abs

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad * Sign()(node.inputs[0])]


class Sign(Ufunc):
    ufunc = np.sign
    is_differentiable = False


class Floor(Ufunc):
    ufunc = np.floor
    is_differentiable = False


class Ceil(Ufunc):
    ufunc = np.ceil
    is_differentiable = False


class Round(Ufunc):
    """Halves go to the even neighbour."""

    ufunc = np.rint
    is_differentiable = False

    def simplify(self, x: Value) -> Value | None:
        return x if is_integer(x.dtype) else None


def truncate(x: Value) -> Value:
    return ops.Where()(x < 0, Ceil()(x), Floor()(x))


class Square(Ufunc):
    ufunc = np.square

    def expand(self, x: Value) -> Value:
        return x * x


class Reciprocal(Ufunc):
    ufunc = np.reciprocal

    def expand(self, x: Value) -> Value:
        return 1 / x

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [times_slope(grad, -(node.output * node.output))]


class Maximum(Ufunc):
    """NaN wins. At a tie the gradient goes to the first input."""

    ufunc = np.maximum

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return _to_winner(node.inputs[0] >= node.inputs[1], grad)


class Minimum(Ufunc):
    ufunc = np.minimum

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return _to_winner(node.inputs[0] <= node.inputs[1], grad)


def _to_winner(first_wins: Value, grad: Value) -> Gradients:
    return [lambda: ops.Where()(first_wins, grad, 0), lambda: ops.Where()(first_wins, 0, grad)]


class Clip(Elementwise):
    """`x` limited to [low, high]; `high` wins if they cross."""

    def expand(self, x: Value, low: Value, high: Value) -> Value:
        return Minimum()(Maximum()(x, low), high)

    def compute(self, x: Array, low: Array, high: Array) -> Array:
        return np.clip(x, low, high)


def times_slope(grad: Value, slope: Value) -> Value:
    """A gradient of zero stays zero where the slope is not finite, so that a Where can guard a root."""
    if is_complex(grad.dtype):
        return grad * slope
    return grad * ops.Where()(ops.Equal()(grad, 0) & ~ops.IsFinite()(slope), 0, slope)


def masked(x: Value, keep: Value) -> Value:
    """Runtimes multiply several times faster than they select. Unlike with Where, NaN and infinity get through."""
    return x * cast(keep, x.dtype)


class AddN(Elementwise):
    """The sum of its inputs, as one node."""

    def expand(self, *terms: Value) -> Value:
        return add_all(*terms)


def add_all(*terms: Value) -> Value:
    common_dtype(*terms)
    return sum(terms[1:], terms[0])

"""Each op on complex numbers, in terms of their parts. An op without a rule is expanded."""

from __future__ import annotations

from graphport import ops
from graphport.exporter.onnx.real_pairs import part_by_part, parts, writes
from graphport.ir import BOOL, Results, Value, is_complex
from graphport.ops.complex import Angle, Complex, ComplexAbs, Imag, Real, real_dtype, scaled_parts
from graphport.ops.diagonal import MatrixDiagPart, MatrixSetDiag, Triangle
from graphport.ops.trigonometry import Cosh, Sinh

_LINEAR = (ops.Add, ops.Sub, ops.Neg, ops.Where, ops.Pad, ops.Sum, ops.CumSum)
for _kind in (*_LINEAR, MatrixDiagPart, MatrixSetDiag, Triangle):
    writes(_kind)(part_by_part)


def _polar(length: Value, angle: Value) -> Value:
    return Complex()(length * ops.Cos()(angle), length * ops.Sin()(angle))


@writes(Real)
@writes(Imag)
def part(op: Real | Imag, z: Value) -> Value:
    return parts(z)[isinstance(op, Imag)]


@writes(ops.ShapeOf)
def shape(op: ops.ShapeOf, z: Value) -> Value:
    return op(parts(z)[0])


@writes(ops.Assert)
def assertion(op: ops.Assert, condition: Value, *details: Value) -> Results:
    return op.apply(condition)


@writes(ops.Cast)
def cast(op: ops.Cast, x: Value) -> Value:
    if op.dtype == BOOL:
        return ops.NotEqual()(x, 0)
    real = ops.cast(Real()(x), real_dtype(op.dtype))
    if not is_complex(op.dtype):
        return real
    return Complex()(real, ops.cast(Imag()(x), real.dtype) if is_complex(x.dtype) else ops.zeros_like(real))


@writes(ops.Equal)
def equal(op: ops.Equal, w: Value, z: Value) -> Value:
    (a, b), (c, d) = parts(w), parts(z)
    return op(a, c) & op(b, d)


@writes(ops.ScatterNd)
def scatter(op: ops.ScatterNd, *inputs: Value) -> Results | None:
    return part_by_part(op, *inputs) if op.reduction in ("none", "add") else None


@writes(ops.NonZero)
def non_zero(op: ops.NonZero, z: Value) -> Value:
    return op(ops.NotEqual()(z, 0))


@writes(ops.Mul)
@writes(ops.MatMul)
def product(op: ops.Mul | ops.MatMul, w: Value, z: Value) -> Value:
    (a, b), (c, d) = parts(w), parts(z)
    return Complex()(op(a, c) - op(b, d), op(a, d) + op(b, c))


@writes(ops.Div)
def quotient(op: ops.Div, w: Value, z: Value) -> Value:
    (a, b), (c, d, scale) = parts(w), scaled_parts(*parts(z))
    square = c * c + d * d
    return Complex()((a * c + b * d) / square / scale, (b * c - a * d) / square / scale)


@writes(ops.Prod)
def product_of_all(op: ops.Prod, z: Value, *axes: Value) -> Value:
    return _polar(op(ComplexAbs()(z), *axes), ops.Sum(**op.settings)(Angle()(z), *axes))


@writes(ops.Sign)
def sign(op: ops.Sign, z: Value) -> Value:
    length = ComplexAbs()(z)
    return Complex()(*[ops.Where()(ops.Equal()(length, 0), 0, part / length) for part in parts(z)])


@writes(ops.Exp)
def exp(op: ops.Exp, z: Value) -> Value:
    real, imaginary = parts(z)
    return _polar(op(real), imaginary)


@writes(ops.Log)
def log(op: ops.Log, z: Value) -> Value:
    return Complex()(op(ComplexAbs()(z)), Angle()(z))


@writes(ops.Sqrt)
def sqrt(op: ops.Sqrt, z: Value) -> Value:
    return _polar(op(ComplexAbs()(z)), Angle()(z) * 0.5)


@writes(ops.Pow)
def power(op: ops.Pow, base: Value, exponent: Value) -> Value:
    is_zero = ops.Equal()(base, 0) & (Real()(exponent) > 0)
    return ops.Where()(is_zero, 0, ops.Exp()(exponent * ops.Log()(base)))


@writes(ops.Sin)
def sin(op: ops.Sin, z: Value) -> Value:
    a, b = parts(z)
    return Complex()(op(a) * Cosh()(b), ops.Cos()(a) * Sinh()(b))


@writes(ops.Cos)
def cos(op: ops.Cos, z: Value) -> Value:
    a, b = parts(z)
    return Complex()(op(a) * Cosh()(b), -ops.Sin()(a) * Sinh()(b))


@writes(Sinh)
def sinh(op: Sinh, z: Value) -> Value:
    a, b = parts(z)
    return Complex()(op(a) * ops.Cos()(b), Cosh()(a) * ops.Sin()(b))


@writes(ops.Tanh)
def tanh(op: ops.Tanh, z: Value) -> Value:
    """The addition formula, which does not overflow."""
    a, b = parts(z)
    t, cos, sin = op(a), ops.Cos()(b), ops.Sin()(b)
    return Complex()(t * cos, sin) / Complex()(cos, t * sin)

"""Complex numbers and their parts.

Inside a backward sweep, the gradient at `x + iy` is `d/dx - i d/dy`. In that form the rule of a holomorphic op is
the one for real numbers. Gradients of real tensors do not depend on that choice.
"""

from __future__ import annotations

import numpy as np

from graphport import ops
from graphport.ir import Array, DType, Gradients, Node, Value, is_complex
from graphport.ops.families import Elementwise, common_dtype
from graphport.ops.trigonometry import Atan2


def complex_dtype(dtype: DType) -> DType:
    return np.promote_types(dtype, np.complex64)


def real_dtype(dtype: DType) -> DType:
    return np.finfo(dtype).dtype if is_complex(dtype) else dtype


class Complex(Elementwise):
    def result_dtype(self, real: Value, imaginary: Value) -> DType:
        return complex_dtype(common_dtype(real, imaginary))

    def compute(self, real: Array, imaginary: Array) -> Array:
        result = np.empty(np.broadcast(real, imaginary).shape, complex_dtype(real.dtype))
        result.real, result.imag = real, imaginary
        return result

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [lambda: Real()(grad), lambda: -Imag()(grad)]


class RealValued(Elementwise, abstract=True):
    def result_dtype(self, z: Value) -> DType:
        return real_dtype(z.dtype)


class Real(RealValued):
    def simplify(self, z: Value) -> Value | None:
        return None if is_complex(z.dtype) else z

    def compute(self, z: Array) -> Array:
        return z.real

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [ops.cast(grad, node.inputs[0].dtype)]


class Imag(RealValued):
    def simplify(self, z: Value) -> Value | None:
        return None if is_complex(z.dtype) else ops.zeros_like(z)

    def compute(self, z: Array) -> Array:
        return z.imag

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [Complex()(0, -grad)]


class ComplexAbs(RealValued):
    def simplify(self, z: Value) -> Value | None:
        return None if is_complex(z.dtype) else abs(z)

    def expand(self, z: Value) -> Value:
        real, imaginary, scale = scaled_parts(Real()(z), Imag()(z))
        return ops.Sqrt()(real * real + imaginary * imaginary) * scale

    def compute(self, z: Array) -> Array:
        return np.abs(z)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        (z,) = node.inputs
        length = ops.Where()(ops.Equal()(node.output, 0), 1, node.output)
        return [Complex()(grad * (Real()(z) / length), -grad * (Imag()(z) / length))]


def scaled_parts(real: Value, imaginary: Value) -> tuple[Value, Value, Value]:
    """Both parts divided by a scale at which their squares neither overflow nor vanish, and that scale."""
    limits = np.finfo(real.dtype)
    scale = ops.Clip()(abs(real) + abs(imaginary), limits.tiny, limits.max)
    return real / scale, imaginary / scale, scale


class Angle(RealValued):
    def expand(self, z: Value) -> Value:
        return Atan2()(Imag()(z), Real()(z))

    def compute(self, z: Array) -> Array:
        return np.angle(z)


class Conj(Elementwise):
    def simplify(self, z: Value) -> Value | None:
        return None if is_complex(z.dtype) else z

    def expand(self, z: Value) -> Value:
        return Complex()(Real()(z), -Imag()(z))

    def compute(self, z: Array) -> Array:
        return np.conj(z)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [self(grad)]


def adjoint(x: Value) -> Value:
    """The conjugate transpose of each inner matrix."""
    return Conj()(ops.matrix_transpose(x))

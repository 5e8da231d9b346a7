"""Discrete Fourier transforms, on the last axis."""

from __future__ import annotations

from math import tau

import numpy as np

from graphport import ops
from graphport.ir import FLOAT64, INT64, Array, Gradients, Node, Op, Results, TensorType, Value, is_complex
from graphport.ops.complex import Complex, Imag, Real, complex_dtype, real_dtype


class Fourier(Op, abstract=True):
    """The last input is the int64 length of the transform; a shorter signal is padded with zeros.

    The inverse divides by that length. `onesided` keeps only the first `length // 2 + 1` frequencies.
    """

    inverse: bool = False
    onesided: bool = False

    def bins(self, length: Value) -> Value:
        return length // 2 + 1 if self.onesided else length

    def spectrum_type(self, x: Value, length: Value) -> TensorType:
        (size,) = ops.sizes_in(length)
        if self.onesided:
            size = size // 2 + 1 if isinstance(size, int) else None
        return ops.with_dim(x, -1, size)


class Fft(Fourier):
    """The complex spectrum of a real or complex signal."""

    def infer(self, x: Value, length: Value) -> TensorType:
        return self.spectrum_type(x, length)._replace(dtype=complex_dtype(x.dtype))

    def expand(self, x: Value, length: Value) -> Value:
        parts = [Real()(x), Imag()(x)] if is_complex(x.dtype) else [x]
        return Complex()(*FftOfParts(**self.settings).apply(*parts, length))

    def compute(self, x: Array, length: Array) -> Array:
        size = length.item()
        if size == 0:
            return np.zeros((*x.shape[:-1], int(self.onesided)))
        if self.onesided and not self.inverse and not is_complex(x.dtype):
            return np.fft.rfft(x, size)
        return (np.fft.ifft if self.inverse else np.fft.fft)(x, size)[..., : size // 2 + 1 if self.onesided else size]

    def gradient(self, node: Node, grad: Value) -> Gradients:
        """The transform's matrix is symmetric."""
        x, length = node.inputs
        return [ops.cast(Fft(inverse=self.inverse)(grad, length)[..., : ops.dim(x, -1)], x.dtype)]


class FftOfParts(Fourier):
    """`Fft` on real numbers: from the real part, and the imaginary one if there is one, to those of the spectrum."""

    def infer(self, real: Value, *rest: Value) -> list[TensorType]:
        return [self.spectrum_type(real, rest[-1])] * 2

    def expand(self, real: Value, *rest: Value) -> Results:
        """Matrix products. Each matrix is looked up in one period of its wave, which keeps it exact and files small."""
        *imaginary, length = rest
        period = ops.cast(length, FLOAT64)
        angles = ops.cast(ops.arange(length), FLOAT64) * ((tau if self.inverse else -tau) / period)
        phase = ops.arange(ops.dim(real, -1))[:, None] * ops.arange(self.bins(length)) % ops.Maximum()(length, 1)
        waves = [wave / period if self.inverse else wave for wave in (ops.Cos()(angles), ops.Sin()(angles))]
        cos, sin = (ops.Gather()(ops.cast(wave, real.dtype), phase) for wave in waves)
        if not imaginary:
            return _times(real, cos), _times(real, sin)
        return _times(real, cos) - _times(imaginary[0], sin), _times(real, sin) + _times(imaginary[0], cos)


def _times(x: Value, matrix: Value) -> Value:
    return x @ matrix if x.has_rank and x.rank > 1 else ops.squeeze(ops.expand_dims(x, -2) @ matrix, -2)


class Irfft(Op):
    """The real signal of a given length from at most `length // 2 + 1` of its first frequencies."""

    def infer(self, x: Value, length: Value) -> TensorType:
        return ops.with_dim(x, -1, *ops.sizes_in(length))._replace(dtype=real_dtype(x.dtype))

    def expand(self, x: Value, length: Value) -> Value:
        index = ops.arange(ops.dim(x, -1))
        has_mirror_image = (index > 0) & (index * 2 < length)
        weight = ops.cast(has_mirror_image, real_dtype(x.dtype)) + 1
        return Real()(Fft(inverse=True)(Complex()(Real()(x) * weight, Imag()(x) * weight), length))

    def compute(self, x: Array, length: Array) -> Array:
        return np.fft.irfft(x, length.item()) if length and x.size else np.zeros((*x.shape[:-1], length.item()))


def _to_end(x: Value, axis: int) -> Value:
    return x if axis == -1 else ops.move_axis(x, axis, -1)


def _from_end(x: Value, axis: int) -> Value:
    return x if axis == -1 else ops.move_axis(x, -1, axis)


def fft(x: Value, length: Value | None = None, axis: int = -1, inverse: bool = False, onesided: bool = False) -> Value:
    """`Fft` on any axis, of a signal that is cut or padded to `length`."""
    x = _to_end(x, axis)
    length = ops.dim(x, -1) if length is None else ops.cast(ops.reshape(length, []), INT64)
    return _from_end(Fft(inverse=inverse, onesided=onesided)(x[..., :length], length), axis)


def irfft(x: Value, length: Value, axis: int = -1) -> Value:
    length = ops.cast(ops.reshape(length, []), INT64)
    return _from_end(Irfft()(_to_end(x, axis)[..., : length // 2 + 1], length), axis)


def padded_to(x: Value, size: Value) -> Value:
    """With zeros at the end of the last axis."""
    if x.shape[-1:] == size.content:
        return x
    return ops.pad(x, [0], [size - ops.dim(x, -1)])

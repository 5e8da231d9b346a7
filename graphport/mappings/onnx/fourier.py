"""Fourier transforms and mel filters. ONNX keeps the parts of a complex number on a last axis."""

from __future__ import annotations

import numpy as np
from onnx.helper import tensor_dtype_to_np_dtype

from graphport import ops
from graphport.ir import FLOAT32, FLOAT64, INT64, Results, TensorType, Value, normalize_axis
from graphport.mappings import SourceNode, emit, target
from graphport.mappings.onnx import reads, writes
from graphport.ops.complex import Complex, Imag, Real, complex_dtype
from graphport.ops.fourier import Fft, FftOfParts, fft, irfft, padded_to

# Up to these lengths, ONNX Runtime is faster with matrix products than with its DFT.
_LONGEST_POWER_OF_TWO, _LONGEST_OTHER = 512, 2048


def _from_parts(x: Value) -> Value:
    x = ops.cast(x, np.promote_types(x.dtype, FLOAT32))
    if x.shape[-1] == 1:
        return x[..., 0]
    if x.shape[-1] == 2:
        return Complex()(x[..., 0], x[..., 1])
    return Complex()(x[..., 0], ops.Sum(axes=(-1,))(x[..., 1:]))


def _to_parts(z: Value, like: Value) -> Value:
    return ops.cast(ops.stack([Real()(z), Imag()(z)], -1), like.dtype)


@reads("DFT", op=Fft)
def read_dft(node: SourceNode, x: Value, length: Value | None = None, axis: Value | None = None) -> Results:
    inverse, onesided, signal = bool(node["inverse"]), bool(node["onesided"]), _from_parts(x)

    def transform(axis: int) -> Value:
        normalize_axis(axis := normalize_axis(axis, x.rank), signal.rank)
        if not (inverse and onesided):
            return _to_parts(fft(signal, length, axis, inverse, onesided), x)
        size = 2 * (ops.dim(x, axis) - 1) if length is None else length
        return ops.cast(irfft(ops.cast(signal, complex_dtype(signal.dtype)), size, axis)[..., None], x.dtype)

    return transform(node.get("axis", -2)) if axis is None else ops.on_any_axis(axis, x, transform)


@reads("STFT", op=Fft)
def read_stft(
    node: SourceNode, x: Value, step: Value, window: Value | None = None, length: Value | None = None
) -> Value:
    signal = _from_parts(x) if x.rank == 3 else _from_parts(x[..., None])
    if length is None:
        length = ops.dim(signal, -1) if window is None else ops.dim(window, 0)
    step, length = (ops.cast(ops.reshape(size, []), INT64) for size in (step, length))
    starts = ops.Range()(0, ops.dim(signal, -1) - length + 1, step)
    frames = ops.Gather(axis=-1)(signal, starts[:, None] + ops.arange(length))
    if window is not None:
        frames *= ops.cast(window, frames.dtype)
    return _to_parts(fft(frames, onesided=bool(node["onesided"])), x)


@writes(FftOfParts, "DFT")
def write_fft(op: FftOfParts, real: Value, *rest: Value) -> Results | None:
    *imaginary, length = rest
    (size,) = length.content
    is_power_of_two = isinstance(size, int) and size.bit_count() == 1
    is_short = isinstance(size, int) and size <= (_LONGEST_POWER_OF_TWO if is_power_of_two else _LONGEST_OTHER)
    if is_short or target().opset < 17:
        return None
    # For other lengths than powers of two, ONNX Runtime loses half the digits of a float32.
    dtype, batch = real.dtype if is_power_of_two else FLOAT64, ops.shape_of(real)[:-1]
    rows = [ops.reshape(part, [ops.Prod()(batch), ops.dim(real, -1)]) for part in (real, *imaginary)]
    signal = ops.cast(ops.stack([padded_to(part, length) for part in rows], -1), dtype)
    onesided = op.onesided and not (imaginary or op.inverse)
    shape, type = [ops.dim(signal, 0), op.bins(length) if onesided else length, 2], TensorType(dtype, (None, None, 2))

    def transform() -> Value:
        """Without `axis`, it is the middle one of three in every opset."""
        return emit("DFT", signal, out=type, inverse=op.inverse, onesided=onesided)

    # ONNX Runtime cannot transform an empty tensor.
    (spectrum,) = ops.cond(ops.size_of(signal) > 0, transform, lambda: ops.full(shape, 0, dtype))
    spectrum = ops.cast(spectrum if onesided == op.onesided else spectrum[:, : op.bins(length)], real.dtype)
    return [ops.reshape(spectrum[..., part], [batch, op.bins(length)]) for part in (0, 1)]


@reads("MelWeightMatrix", op=ops.Where)
def read_mel_weight_matrix(node: SourceNode, *inputs: Value) -> Value:
    """Triangles whose corners are equally far apart in `log(700 + hertz)`, and moved down to whole bins."""
    count, length, rate, lowest, highest = (ops.cast(ops.reshape(value, []), FLOAT64) for value in inputs)
    share = ops.cast(ops.arange(count + 2), FLOAT64) / (count + 2)
    hertz = (lowest + 700) * ((highest + 700) / (lowest + 700)) ** share - 700
    corners = (length + 1) * hertz // rate
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    bins = ops.cast(ops.arange(length // 2 + 1), FLOAT64)[:, None]
    slope = ops.Where()(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak))
    weights = ops.Where()(ops.Equal()(bins, peak), 1, ops.Maximum()(slope, 0))
    return ops.cast(weights, tensor_dtype_to_np_dtype(node["output_datatype"]))

"""Complex numbers and Fourier transforms."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT32, Value, is_complex
from graphport.mappings import SourceNode, emit
from graphport.mappings.tensorflow import reads, row, writes
from graphport.ops.complex import Angle, Complex, ComplexAbs, Conj, Imag, Real, complex_dtype
from graphport.ops.fourier import Fft, Irfft, fft, irfft, padded_to

row("Angle", op=Angle)
row("Complex", op=Complex)
row("ComplexAbs", op=ComplexAbs)
row("Conj", op=Conj)
row("Imag", op=Imag)
row("Real", op=Real)


def _family(*stems: str) -> list[str]:
    return [stem + suffix for stem in stems for suffix in ("", "2D", "3D")]


def _outer_axes(node: SourceNode) -> range:
    """The transformed axes other than the last."""
    return range(-int(node.kind[-2]) if node.kind.endswith("D") else -1, -1)


@reads("ConjugateTranspose", op=Conj)
def read_conjugate_transpose(node: SourceNode, x: Value, perm: Value) -> Value:
    return Conj()(*ops.apply_with(ops.Transpose(perm=()), "perm", perm, x))


@reads(*_family("FFT", "IFFT", "BatchFFT", "BatchIFFT"), op=Fft)
def read_fft(node: SourceNode, x: Value) -> Value:
    for axis in (-1, *_outer_axes(node)):
        x = fft(x, axis=axis, inverse="IFFT" in node.kind)
    return x


@reads(*_family("RFFT"), op=Fft)
def read_rfft(node: SourceNode, x: Value, lengths: Value) -> Value:
    x = fft(x, lengths[-1], onesided=True)[..., : lengths[-1]]  # a length of 0 gives not even the constant frequency
    for axis in _outer_axes(node):
        x = fft(x, lengths[axis], axis)
    return ops.cast(x, node["Tcomplex"])


@reads(*_family("IRFFT"), op=Irfft)
def read_irfft(node: SourceNode, x: Value, lengths: Value) -> Value:
    for axis in _outer_axes(node):
        x = fft(x, lengths[axis], axis, inverse=True)
    return ops.cast(irfft(x, lengths[-1]), node["Treal"])


def _lengths(length: Value) -> Value:
    return ops.cast(ops.vector([length]), INT32)


@writes(Fft, "FFT", "IFFT", "RFFT")
def write_fft(op: Fft, x: Value, length: Value) -> Value:
    x = padded_to(x, length)
    if not op.onesided:
        return emit("IFFT" if op.inverse else "FFT", ops.cast(x, complex_dtype(x.dtype)))
    if op.inverse or is_complex(x.dtype):
        return op.replace(onesided=False)(x, length)[..., : op.bins(length)]
    return emit("RFFT", x, _lengths(length))


@writes(Irfft, "IRFFT")
def write_irfft(op: Irfft, x: Value, length: Value) -> Value:
    return emit("IRFFT", padded_to(x, length // 2 + 1), _lengths(length))

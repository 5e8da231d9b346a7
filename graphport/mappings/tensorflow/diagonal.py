"""Diagonals, triangles and identity matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import FLOAT32, INT32, INT64, Value, constant
from graphport.mappings import SourceNode, emit, fixed
from graphport.mappings.tensorflow import reads, writes
from graphport.ops.diagonal import (
    Band,
    Diagonals,
    Eye,
    MatrixDiagPart,
    MatrixSetDiag,
    Trace,
    Triangle,
    diagonal_matrix,
    lower_triangle,
    upper_triangle,
)

_MAIN_DIAGONAL = constant(0)


def _with_diagonals(
    node: SourceNode, k: Value, build: Callable[[Diagonals], Value], is_single: bool | None = None
) -> Value:
    """`k` is one index or a pair. A pair of equal ones is a single diagonal too, which changes a rank."""
    bounds, align = ops.vector([k]), node.get("align", "LEFT_LEFT")
    low, high = bounds[0], bounds[-1]
    if k.is_constant or k.size == 1:
        is_single = k.size == 1 or low.content == high.content
    if is_single is not None:
        return build(Diagonals(low, high, align, is_single))
    single, several = (Diagonals(low, high, align, flag) for flag in (True, False))
    return ops.cond(ops.Equal()(low, high), lambda: build(single), lambda: build(several))[0]


def _settings(band: Diagonals) -> dict[str, Any] | None:
    """The properties of a `Band` op, if they are known before a run."""
    if not (band.low.is_constant and band.high.is_constant):
        return None
    bounds = {"low": fixed(band.low).item(), "high": fixed(band.high).item()}
    return bounds if band.is_single else bounds | {"align": band.align}


def _is_filled_with(x: Value, number: int) -> bool:
    source = x.node.inputs[0] if x.node and isinstance(x.op, ops.BroadcastTo) else x
    return source.is_constant and source.dtype.kind != "O" and bool((source.constant == number).all())


def _set_diagonals(band: Diagonals, x: Value, packed: Value) -> Value:
    """`tf.eye` is ones set into zeros."""
    if (settings := _settings(band)) is None:
        return band.write(x, packed)
    op = MatrixSetDiag(**settings)
    if op.low == op.high == 0 and x.size is not None and _is_filled_with(packed, 1) and _is_filled_with(x, 0):
        op.infer(x, packed)
        for source in (x, packed):
            fixed(source.node.inputs[0] if source.node else source)
        return Eye(dtype=x.dtype)(ops.dim(x, -2), ops.dim(x, -1), ops.shape_of(x)[:-2])
    return op(x, packed)


@reads("MatrixSetDiag", "BatchMatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", op=MatrixSetDiag)
def read_matrix_set_diag(node: SourceNode, x: Value, packed: Value, k: Value = _MAIN_DIAGONAL) -> Value:
    is_single = packed.rank < x.rank if packed.has_rank and x.has_rank else None
    return _with_diagonals(node, k, lambda band: _set_diagonals(band, x, packed), is_single)


@reads("MatrixDiagPart", "BatchMatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", op=MatrixDiagPart)
def read_matrix_diag_part(node: SourceNode, x: Value, k: Value = _MAIN_DIAGONAL, *fill: Value) -> Value:
    def build(band: Diagonals) -> Value:
        if (settings := _settings(band)) is None:
            return band.read(x, *fill)
        return MatrixDiagPart(**settings)(x, *(() if band.is_single else fill))

    return _with_diagonals(node, k, build)


@reads("MatrixDiag", "BatchMatrixDiag", "MatrixDiagV2", "MatrixDiagV3", op=MatrixSetDiag)
def read_matrix_diag(node: SourceNode, packed: Value, k: Value = _MAIN_DIAGONAL, *rest: Value) -> Value:
    """A size of -1 is the least that holds the diagonals; two of them make the matrix square."""
    rows, columns, fill = rest or (constant(-1), constant(-1), ops.zero(packed.dtype))

    def build(band: Diagonals) -> Value:
        length = ops.dim(packed, -1)
        least = [_longer(length, -band.high), _longer(length, band.low)]
        square, is_square = _longer(length, ops.Maximum()(-band.high, band.low)), (rows < 0) & (columns < 0)
        sizes = [
            ops.Where()(is_square, square, ops.Where()(size < 0, low, ops.cast(size, INT64)))
            for size, low in zip((rows, columns), least)
        ]
        batch = ops.shape_of(packed)[: -1 if band.is_single else -2]
        blank = ops.full([batch, *sizes], fill)
        if band.low.content == (0,) or band.high.content == (0,):
            return _set_diagonals(band, blank, packed)
        # Empty diagonals lie outside the matrix, where they cannot be set.
        return ops.cond(length > 0, lambda: _set_diagonals(band, blank, packed), lambda: blank)[0]

    return _with_diagonals(node, k, build, True if packed.has_rank and packed.rank == 1 else None)


def _longer(length: Value, excess: Value) -> Value:
    return length + ops.Maximum()(excess, 0)


@reads("Eye", op=Eye)
def read_eye(node: SourceNode, *sizes: Value) -> Value:
    """TensorFlow registers no such op, but other tools write graphs that hold it."""
    dtype, batch = node.get("dtype", FLOAT32), node.get("batch_shape", ())
    rows, columns = node.get("num_rows"), node.get("num_columns")
    if not sizes:
        return Eye(rows=rows, columns=columns, batch=batch, dtype=dtype)()
    return Eye(batch=batch, dtype=dtype)(*sizes, *([columns] if columns is not None and len(sizes) == 1 else []))


@reads("Diag", op=ops.Where)
def read_diag(node: SourceNode, x: Value) -> Value:
    return ops.reshape(diagonal_matrix(ops.reshape(x, [-1])), [ops.shape_of(x), ops.shape_of(x)])


@reads("DiagPart", op=MatrixDiagPart)
def read_diag_part(node: SourceNode, x: Value) -> Value:
    if x.has_rank and x.rank % 2:
        raise GraphportError(f"it needs an even rank, not {x.type}")
    half = ops.shape_of(x)[: ops.rank_of(x) // 2]
    size = ops.Prod()(half)
    return ops.reshape(MatrixDiagPart()(ops.reshape(x, [size, size])), half)


@reads("MatrixBandPart", "BatchMatrixBandPart", op=Triangle)
def read_matrix_band_part(node: SourceNode, x: Value, below: Value, above: Value) -> Value:
    """A negative number of diagonals keeps that whole side."""
    below, above = ops.cast(below, INT64), ops.cast(above, INT64)
    if not (below.is_constant and below.constant < 0):
        x = upper_triangle(x, -ops.Where()(below < 0, ops.dim(x, -2), below))
    if not (above.is_constant and above.constant < 0):
        x = lower_triangle(x, ops.Where()(above < 0, ops.dim(x, -1), above))
    return x


def _index(op: Band) -> Value:
    return constant(op.low if op.low == op.high else [op.low, op.high], INT32)


@writes(MatrixSetDiag, "MatrixSetDiagV3")
def write_matrix_set_diag(op: MatrixSetDiag, x: Value, packed: Value) -> Value | None:
    if op.low != op.high:  # TensorFlow's shape inference rejects several diagonals unless it knows every size
        if x.size is None:
            return None
        x = emit("Reshape", x, ops.shape_of(x))
    return emit("MatrixSetDiagV3", x, packed, _index(op), align=op.align)


@writes(MatrixDiagPart, "MatrixDiagPartV3")
def write_matrix_diag_part(op: MatrixDiagPart, x: Value, fill: Value | None = None) -> Value:
    return emit("MatrixDiagPartV3", x, _index(op), ops.zero(x.dtype) if fill is None else fill, align=op.align)


@writes(Trace, "MatrixDiagPartV3", "Sum")
def write_trace(op: Trace, x: Value) -> Value:
    return op.expand(x)


@writes(Eye, "MatrixDiagV3")
def write_eye(op: Eye, *sizes: Value) -> Value:
    shape = op.shape(*sizes)
    ones = ops.full([shape[:-2], ops.Minimum()(shape[-2], shape[-1])], 1, op.dtype)
    rows, columns = ops.cast(shape[-2], INT32), ops.cast(shape[-1], INT32)
    return emit("MatrixDiagV3", ones, constant(0, INT32), rows, columns, ops.zero(op.dtype))


@writes(Triangle, "MatrixBandPart")
def write_triangle(op: Triangle, x: Value, diagonal: Value) -> Value | None:
    """MatrixBandPart always keeps the main diagonal, and rejects more diagonals than there are."""
    if diagonal.content != (0,):
        return None
    return emit("MatrixBandPart", x, *((0, -1) if op.upper else (-1, 0)))

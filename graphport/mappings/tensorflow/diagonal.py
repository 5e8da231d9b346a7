"""Diagonals and identity matrices."""

from __future__ import annotations

from typing import Any

from graphport import ops
from graphport.ir import FLOAT32, INT64, Value, constant
from graphport.mappings import SourceNode, fixed
from graphport.mappings.tensorflow import reads
from graphport.ops.diagonal import Eye, MatrixDiagPart, MatrixSetDiag


def _band(node: SourceNode, k: Value | None) -> dict[str, Any]:
    bounds = [0] if k is None else fixed(k).ravel().tolist()
    align = node.get("align", "LEFT_LEFT")
    return {"low": bounds[0], "high": bounds[-1]} | ({"align": align} if bounds[0] != bounds[-1] else {})


def _is_filled_with(x: Value, number: int) -> bool:
    source = x.node.inputs[0] if x.node and isinstance(x.op, ops.BroadcastTo) else x
    return source.is_constant and source.dtype.kind != "O" and bool((source.constant == number).all())


def _set_diagonals(op: MatrixSetDiag, x: Value, diagonals: Value) -> Value:
    """`tf.eye` is ones set into zeros."""
    if op.low == op.high == 0 and x.size is not None and _is_filled_with(diagonals, 1) and _is_filled_with(x, 0):
        op.infer(x, diagonals)
        for source in (x, diagonals):
            fixed(source.node.inputs[0] if source.node else source)
        return Eye(dtype=x.dtype)(ops.dim(x, -2), ops.dim(x, -1), ops.shape_of(x)[:-2])
    return op(x, diagonals)


@reads("MatrixSetDiag", "BatchMatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", op=MatrixSetDiag)
def read_matrix_set_diag(node: SourceNode, x: Value, diagonals: Value, k: Value | None = None) -> Value:
    return _set_diagonals(MatrixSetDiag(**_band(node, k)), x, diagonals)


@reads("MatrixDiagPart", "BatchMatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", op=MatrixDiagPart)
def read_matrix_diag_part(node: SourceNode, x: Value, k: Value | None = None, *fill: Value) -> Value:
    op = MatrixDiagPart(**_band(node, k))
    return op(x, *fill) if op.high > op.low else op(x)


@reads("MatrixDiag", "BatchMatrixDiag", "MatrixDiagV2", "MatrixDiagV3", op=MatrixSetDiag)
def read_matrix_diag(node: SourceNode, diagonals: Value, k: Value | None = None, *rest: Value) -> Value:
    """A size of -1 is the least that holds the diagonals; two of them make the matrix square."""
    op = MatrixSetDiag(**_band(node, k))
    rows, columns, fill = rest or (constant(-1), constant(-1), ops.zero(diagonals.dtype))
    length = ops.dim(diagonals, -1)
    least = [length - min(op.high, 0), length + max(op.low, 0)]
    square, is_square = least[-op.high < op.low], (rows < 0) & (columns < 0)
    sizes = [
        ops.Where()(is_square, square, ops.Where()(size < 0, low, ops.cast(size, INT64)))
        for size, low in zip((rows, columns), least)
    ]
    batch = ops.shape_of(diagonals)[: -2 if op.high > op.low else -1]
    return _set_diagonals(op, ops.full([batch, *sizes], fill), diagonals)


@reads("Eye", op=Eye)
def read_eye(node: SourceNode, *sizes: Value) -> Value:
    """TensorFlow registers no such op, but other tools write graphs that hold it."""
    dtype, batch = node.get("dtype", FLOAT32), node.get("batch_shape", ())
    rows, columns = node.get("num_rows"), node.get("num_columns")
    if not sizes:
        return Eye(rows=rows, columns=columns, batch=batch, dtype=dtype)()
    return Eye(batch=batch, dtype=dtype)(*sizes, *([columns] if columns is not None and len(sizes) == 1 else []))

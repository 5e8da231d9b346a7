"""Diagonals of matrices: reading and setting them, identity matrices, and the trace."""

from __future__ import annotations

from typing import Any

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    FLOAT32,
    INT64,
    Array,
    DType,
    Gradients,
    Node,
    Op,
    TensorType,
    Value,
    any_rank,
    constant,
    is_static,
    merge_dims,
)


def _require_matrices(x: Value) -> None:
    if x.has_rank and x.rank < 2:
        raise GraphportError(f"expected matrices, not {x.type}")


class Band(Op, abstract=True):
    """Works on the diagonals `low` to `high`, where 0 is the main one and positive ones are above it.

    They are packed as `[..., high - low + 1, longest]`, highest first; a single one has no axis for that.
    `align` says on which side of its row a short diagonal sits: "<those above>_<those below>".
    """

    low: int = 0
    high: int = 0
    align: str = "RIGHT_LEFT"

    def length(self, rows: Value, columns: Value, low: Any, high: Any) -> Value:
        """The length of the longest diagonal from `low` to `high`."""
        low, high = (bound if isinstance(bound, Value) else constant(bound) for bound in (low, high))
        return ops.Minimum()(rows + ops.Minimum()(high, 0), columns - ops.Maximum()(low, 0))

    def offset(self, rows: Value, columns: Value, diagonal: Value) -> Value:
        """Where each diagonal starts in its packed row."""
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        slack = self.length(rows, columns, self.low, self.high) - self.length(rows, columns, diagonal, diagonal)
        return ops.Where()((diagonal >= 0) & above | (diagonal <= 0) & below, slack, 0)

    def packed_shape(self, x: Value) -> tuple[Any, ...]:
        _require_matrices(x)
        if self.low > self.high:
            raise GraphportError(f"the lowest diagonal, {self.low}, is above the highest, {self.high}")
        rows: Any
        *batch, rows, columns = x.shape
        longest = rows if rows == columns and self.low <= 0 <= self.high else None
        if is_static((rows, columns)):
            longest = max(min(rows + min(self.high, 0), columns - max(self.low, 0)), 0)  # type: ignore[operator]
        return (*batch, *([self.high - self.low + 1] if self.high > self.low else []), longest)


def _merge_last_two(x: Value) -> Value:
    return ops.reshape(x, [ops.shape_of(x)[:-2], ops.dim(x, -2) * ops.dim(x, -1)])


class MatrixDiagPart(Band):
    """The packed diagonals of each inner matrix. A second input is the scalar that pads short ones (zero)."""

    @any_rank
    def infer(self, x: Value, fill: Value | None = None) -> TensorType:
        return TensorType(x.dtype, self.packed_shape(x))

    def expand(self, x: Value, fill: Value | None = None) -> Value:
        rows, columns = ops.dim(x, -2), ops.dim(x, -1)
        diagonal = constant(np.arange(self.high, self.low - 1, -1)[:, None] if self.high > self.low else self.low)
        step = ops.arange(self.length(rows, columns, self.low, self.high))
        if self.high > self.low:
            step = step - self.offset(rows, columns, diagonal)
        position = (step - ops.Minimum()(diagonal, 0)) * columns + step + ops.Maximum()(diagonal, 0)
        if self.high == self.low:
            return ops.Gather(axis=-1)(_merge_last_two(x), position)
        exists = (step >= 0) & (step < self.length(rows, columns, diagonal, diagonal))
        found = ops.Gather(axis=-1)(_merge_last_two(x), ops.Where()(exists, position, 0))
        return ops.Where()(exists, found, ops.zero(x.dtype) if fill is None else fill)


class MatrixSetDiag(Band):
    """`x` with its diagonals replaced by the packed ones."""

    def infer(self, x: Value, diagonals: Value) -> TensorType:
        if x.has_rank and diagonals.has_rank:
            expected = self.packed_shape(x)
            if len(expected) != diagonals.rank:
                raise GraphportError(f"{x.type} takes diagonals of shape {list(expected)}, not {diagonals.type}")
            for pair in zip(expected, diagonals.shape):
                merge_dims(*pair)
        return TensorType(ops.common_dtype(x, diagonals), x.tensor_type.shape)

    def expand(self, x: Value, diagonals: Value) -> Value:
        rows, columns = ops.dim(x, -2), ops.dim(x, -1)
        row, column = ops.arange(rows)[:, None], ops.arange(columns)
        diagonal, position = column - row, ops.Minimum()(row, column)
        if self.high > self.low:
            position += (self.high - diagonal) * ops.dim(diagonals, -1) + self.offset(rows, columns, diagonal)
            diagonals = _merge_last_two(diagonals)
        in_band = (diagonal >= self.low) & (diagonal <= self.high)
        return ops.Where()(in_band, ops.Gather(axis=-1)(diagonals, ops.Where()(in_band, position, 0)), x)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [lambda: self(grad, ops.zeros_like(node.inputs[1])), lambda: MatrixDiagPart(**self.settings)(grad)]


class Eye(Op):
    """Identity matrices of shape `(*batch, rows, columns)`; `columns` defaults to `rows`.

    The sizes may instead be inputs: rows, then optionally columns, then optionally the batch shape.
    """

    rows: int | None = None
    columns: int | None = None
    batch: tuple[int, ...] = ()
    dtype: DType = FLOAT32
    is_foldable = False  # it is far smaller than its result
    is_differentiable = False

    def __init__(self, **settings: Any) -> None:
        if settings.get("columns") is None:
            settings["columns"] = settings.get("rows")
        super().__init__(**settings)

    def simplify(self, *sizes: Value) -> Value | None:
        for size in sizes:
            ops.require_integer(size, "a size")
        if sizes and all(size.is_constant for size in sizes):
            *batch, rows, columns = self._shape(*sizes).content
            return Eye(rows=rows, columns=columns, batch=batch, dtype=self.dtype)()
        return None

    def _shape(self, *sizes: Value) -> Value:
        if not sizes:
            if self.rows is None:
                raise GraphportError("eye needs a number of rows")
            return ops.vector([*self.batch, self.rows, self.columns])
        rows, columns = (ops.reshape(size, []) for size in (sizes[0], sizes[min(1, len(sizes) - 1)]))
        return ops.vector([*(sizes[2:] or self.batch), rows, columns])

    def expand(self, *sizes: Value) -> Value:
        shape = self._shape(*sizes)
        ops.sizes_in(shape[-2:])
        matrix = ops.Equal()(ops.arange(shape[-2])[:, None], ops.arange(shape[-1]))
        return ops.BroadcastTo()(ops.cast(matrix, self.dtype), shape)

    def compute(self, *sizes: Array) -> Array:
        given: list[Any] = [size.item() for size in sizes[:2]] or [self.rows, self.columns]
        batch = sizes[2].astype(INT64).ravel().tolist() if len(sizes) == 3 else self.batch
        return np.broadcast_to(np.eye(given[0], given[-1], dtype=self.dtype), (*batch, given[0], given[-1]))


def eye(*sizes: Any, dtype: DType = FLOAT32) -> Value:
    return Eye(dtype=dtype)(*sizes)


class Trace(Op):
    """Sum of the main diagonal of each inner matrix."""

    def expand(self, x: Value) -> Value:
        return ops.Sum(axes=(-1,))(MatrixDiagPart()(x))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        (x,) = node.inputs
        on_diagonal = eye(ops.dim(x, -2), ops.dim(x, -1), dtype=np.dtype(bool))
        return [ops.Where()(on_diagonal, ops.expand_dims(grad, -2, -1), 0)]

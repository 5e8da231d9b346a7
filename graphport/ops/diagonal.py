"""Diagonals of matrices: reading and setting them, identity matrices, triangles and the trace."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    BOOL,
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


def require_matrices(x: Value) -> None:
    if x.has_rank and x.rank < 2:
        raise GraphportError(f"expected matrices, not {x.type}")


class Diagonals(NamedTuple):
    """What `Band` describes, with bounds that may be computed at run time."""

    low: Value
    high: Value
    align: str
    is_single: bool

    def read(self, x: Value, fill: Value | None = None) -> Value:
        rows, columns = ops.dim(x, -2), ops.dim(x, -1)
        diagonal = self.low if self.is_single else ops.Range()(self.high, self.low - 1, -1)[:, None]
        step = ops.arange(_length(rows, columns, self.low, self.high))
        if not self.is_single:
            step = step - self._offset(rows, columns, diagonal)
        position = (step - ops.Minimum()(diagonal, 0)) * columns + step + ops.Maximum()(diagonal, 0)
        if self.is_single:
            return ops.Gather(axis=-1)(_merge_last_two(x), position)
        exists = (step >= 0) & (step < _length(rows, columns, diagonal, diagonal))
        found = ops.Gather(axis=-1)(_merge_last_two(x), ops.Where()(exists, position, 0))
        return ops.Where()(exists, found, ops.zero(x.dtype) if fill is None else fill)

    def write(self, x: Value, packed: Value) -> Value:
        rows, columns = ops.dim(x, -2), ops.dim(x, -1)
        row, column = ops.arange(rows)[:, None], ops.arange(columns)
        diagonal, position = column - row, ops.Minimum()(row, column)
        if not self.is_single:
            position += (self.high - diagonal) * ops.dim(packed, -1) + self._offset(rows, columns, diagonal)
            packed = _merge_last_two(packed)
        in_band = (diagonal >= self.low) & (diagonal <= self.high)
        return ops.Where()(in_band, ops.Gather(axis=-1)(packed, ops.Where()(in_band, position, 0)), x)

    def _offset(self, rows: Value, columns: Value, diagonal: Value) -> Value:
        """Where each diagonal starts in its packed row."""
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        slack = _length(rows, columns, self.low, self.high) - _length(rows, columns, diagonal, diagonal)
        return ops.Where()((diagonal >= 0) & above | (diagonal <= 0) & below, slack, 0)


def _length(rows: Value, columns: Value, low: Value, high: Value) -> Value:
    """The length of the longest diagonal from `low` to `high`."""
    return ops.Minimum()(rows + ops.Minimum()(high, 0), columns - ops.Maximum()(low, 0))


def _merge_last_two(x: Value) -> Value:
    return ops.reshape(x, [ops.shape_of(x)[:-2], ops.dim(x, -2) * ops.dim(x, -1)])


class Band(Op, abstract=True):
    """Works on the diagonals `low` to `high`, where 0 is the main one and positive ones are above it.

    They are packed as `[..., high - low + 1, longest]`, highest first; a single one has no axis for that.
    `align` says on which side of its row a short diagonal sits: "<those above>_<those below>".
    """

    low: int = 0
    high: int = 0
    align: str = "RIGHT_LEFT"

    @property
    def diagonals(self) -> Diagonals:
        return Diagonals(constant(self.low), constant(self.high), self.align, self.low == self.high)

    def packed_shape(self, x: Value) -> tuple[Any, ...]:
        require_matrices(x)
        if self.low > self.high:
            raise GraphportError(f"the lowest diagonal, {self.low}, is above the highest, {self.high}")
        rows: Any
        *batch, rows, columns = x.shape
        longest = rows if rows == columns and self.low <= 0 <= self.high else None
        if is_static((rows, columns)):
            longest = max(min(rows + min(self.high, 0), columns - max(self.low, 0)), 0)  # type: ignore[operator]
        return (*batch, *([self.high - self.low + 1] if self.high > self.low else []), longest)


class MatrixDiagPart(Band):
    """The packed diagonals of each inner matrix. A second input is the scalar that pads short ones (zero)."""

    @any_rank
    def infer(self, x: Value, fill: Value | None = None) -> TensorType:
        return TensorType(x.dtype, self.packed_shape(x))

    def expand(self, x: Value, fill: Value | None = None) -> Value:
        return self.diagonals.read(x, fill)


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
        return self.diagonals.write(x, diagonals)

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
            *batch, rows, columns = self.shape(*sizes).content
            return Eye(rows=rows, columns=columns, batch=batch, dtype=self.dtype)()
        return None

    def shape(self, *sizes: Value) -> Value:
        """The shape of the result, given the inputs."""
        if not sizes:
            if self.rows is None:
                raise GraphportError("eye needs a number of rows")
            return ops.vector([*self.batch, self.rows, self.columns])
        rows, columns = (ops.reshape(size, []) for size in (sizes[0], sizes[min(1, len(sizes) - 1)]))
        return ops.vector([*(sizes[2:] or self.batch), rows, columns])

    def expand(self, *sizes: Value) -> Value:
        shape = self.shape(*sizes)
        ops.sizes_in(shape[-2:])
        matrix = ops.Equal()(ops.arange(shape[-2])[:, None], ops.arange(shape[-1]))
        return ops.BroadcastTo()(ops.cast(matrix, self.dtype), shape)

    def compute(self, *sizes: Array) -> Array:
        given: list[Any] = [size.item() for size in sizes[:2]] or [self.rows, self.columns]
        batch = sizes[2].astype(INT64).ravel().tolist() if len(sizes) == 3 else self.batch
        return np.broadcast_to(np.eye(given[0], given[-1], dtype=self.dtype), (*batch, given[0], given[-1]))


def eye(*sizes: Any, dtype: DType = FLOAT32) -> Value:
    return Eye(dtype=dtype)(*sizes)


def eye_like(x: Value) -> Value:
    """One identity matrix with the size and dtype of those in `x`."""
    return eye(ops.dim(x, -2), ops.dim(x, -1), dtype=x.dtype)


def diagonal_matrix(diagonal: Value) -> Value:
    size = ops.dim(diagonal, -1)
    return ops.Where()(eye(size, dtype=BOOL), ops.expand_dims(diagonal, -1), ops.zero(diagonal.dtype))


class Triangle(Op):
    """Keeps the diagonal that the second input numbers, and all above it, or all below it. The rest become zero."""

    upper: bool

    def infer(self, x: Value, diagonal: Value) -> TensorType:
        require_matrices(x)
        return TensorType(x.dtype, x.tensor_type.shape)

    def expand(self, x: Value, diagonal: Value) -> Value:
        own = ops.arange(ops.dim(x, -1)) - ops.arange(ops.dim(x, -2))[:, None]
        return ops.Where()(own >= diagonal if self.upper else own <= diagonal, x, ops.zero(x.dtype))

    def compute(self, x: Array, diagonal: Array) -> Array:
        own = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
        return np.where(own >= diagonal if self.upper else own <= diagonal, x, ops.zero(x.dtype).constant)

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [self(grad, node.inputs[1])]


def lower_triangle(x: Value, diagonal: int | Value = 0) -> Value:
    return Triangle(upper=False)(x, diagonal)


def upper_triangle(x: Value, diagonal: int | Value = 0) -> Value:
    return Triangle(upper=True)(x, diagonal)


class Trace(Op):
    """Sum of the main diagonal of each inner matrix."""

    def expand(self, x: Value) -> Value:
        return ops.Sum(axes=(-1,))(MatrixDiagPart()(x))

    def gradient(self, node: Node, grad: Value) -> Gradients:
        (x,) = node.inputs
        on_diagonal = eye(ops.dim(x, -2), ops.dim(x, -1), dtype=BOOL)
        return [ops.Where()(on_diagonal, ops.expand_dims(grad, -2, -1), 0)]

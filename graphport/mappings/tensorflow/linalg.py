"""Linear systems, determinants and factorizations."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT32, INT64, Results, TensorType, Value
from graphport.mappings import Attr, SourceNode, emit, emit_all, result_types
from graphport.mappings.tensorflow import reads, row, writes
from graphport.ops.complex import adjoint
from graphport.ops.qr import Qr
from graphport.ops.solve import Cholesky, Determinant, LogDeterminant, Lu, MatrixInverse, Solve, TriangularSolve
from graphport.ops.spectra import OrientedSvd, SelfAdjointEig, SingularValues, Svd

row("Cholesky", "BatchCholesky", op=Cholesky)
row("LogMatrixDeterminant", op=LogDeterminant)
row("MatrixDeterminant", "BatchMatrixDeterminant", op=Determinant)
row("Qr", op=Qr, full=Attr("full_matrices"))


def _operand(node: SourceNode, a: Value) -> Value:
    return adjoint(a) if node["adjoint"] else a


def _unset(a: Value) -> Value:
    """An output that was not asked for."""
    return ops.zero(a.dtype)


@reads("MatrixInverse", "BatchMatrixInverse", op=MatrixInverse)
def read_matrix_inverse(node: SourceNode, a: Value) -> Value:
    return MatrixInverse()(_operand(node, a))


@writes(MatrixInverse, "MatrixInverse")
def write_matrix_inverse(op: MatrixInverse, a: Value) -> Value:
    return emit("MatrixInverse", a)


@reads("MatrixSolve", "BatchMatrixSolve", op=Solve)
def read_matrix_solve(node: SourceNode, a: Value, b: Value) -> Value:
    return Solve()(_operand(node, a), b)


@writes(Solve, "MatrixSolve")
def write_solve(op: Solve, a: Value, b: Value) -> Value:
    if a.has_rank and b.has_rank and a.shape[:-2] != b.shape[:-2]:
        a, b = op.stretched(b, a), op.stretched(a, b)
    return emit("MatrixSolve", a, b)


@reads("MatrixTriangularSolve", "BatchMatrixTriangularSolve", op=TriangularSolve)
def read_matrix_triangular_solve(node: SourceNode, a: Value, b: Value) -> Value:
    return TriangularSolve(lower=node["lower"] != node["adjoint"])(_operand(node, a), b)


@writes(TriangularSolve, "MatrixTriangularSolve")
def write_triangular_solve(op: TriangularSolve, a: Value, b: Value) -> Value:
    return emit("MatrixTriangularSolve", a, b, lower=op.lower)


@reads("Lu", op=Lu)
def read_lu(node: SourceNode, a: Value) -> Results:
    return Lu().apply(a)


@writes(Lu, "Lu")
def write_lu(op: Lu, a: Value) -> Results:
    factors, order = result_types()
    factors, order = emit_all("Lu", a, out=[factors, order._replace(dtype=INT32)], output_idx_type=INT32)
    return factors, ops.cast(order, INT64)


@reads("Svd", "BatchSvd", op=(Svd, SingularValues))
def read_svd(node: SourceNode, a: Value) -> Results:
    op = Svd(full=node["full_matrices"])
    return op.apply(a) if node["compute_uv"] else [SingularValues()(a), _unset(a), _unset(a)]


@writes(Svd, "Svd")
@writes(OrientedSvd, "Svd")
def write_svd(op: Svd, a: Value) -> Results:
    return emit_all("Svd", a, full_matrices=op.full)


@writes(SingularValues, "Svd")
def write_singular_values(op: SingularValues, a: Value) -> Value:
    return emit_all("Svd", a, out=[*result_types(), *[TensorType(a.dtype, None)] * 2], compute_uv=False)[0]


@reads("SelfAdjointEigV2", "BatchSelfAdjointEigV2", op=SelfAdjointEig)
def read_self_adjoint_eig(node: SourceNode, a: Value) -> Results:
    values, vectors = SelfAdjointEig().apply(a)
    return values, vectors if node["compute_v"] else _unset(a)


@writes(SelfAdjointEig, "SelfAdjointEigV2")
def write_self_adjoint_eig(op: SelfAdjointEig, a: Value) -> Results:
    return emit_all("SelfAdjointEigV2", a)


@reads("Cross", op=ops.Mul)
def read_cross(node: SourceNode, a: Value, b: Value) -> Value:
    take, following, preceding = ops.Gather(axis=-1), [1, 2, 0], [2, 0, 1]
    return take(a, following) * take(b, preceding) - take(a, preceding) * take(b, following)

"""Ops that take or give sparse tensors."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Results, Value, normalize_axes
from graphport.mappings import Attr, SourceNode
from graphport.mappings.tensorflow import reads, row
from graphport.ops.complex import Conj
from graphport.ops.segments import count_ids, segment_extremum
from graphport.ops.sorting import argsort, invert_permutation
from graphport.ops.sparse import SetOperation, flat_positions, from_rows, kept_values, strides, unravel

row("DenseToDenseSetOperation", op=SetOperation, operation=Attr("set_operation"), ignore=["validate_indices"])


def with_depth(indices: Value, shape: Value) -> Value:
    """As a matrix whose width is known if the length of the shape is."""
    count = ops.dim(indices, 0) if indices.rank else 1
    return ops.reshape(indices, [count, ops.dim(shape, 0)])


@reads("SparseToDense", op=ops.ScatterNd)
def read_sparse_to_dense(node: SourceNode, indices: Value, shape: Value, values: Value, default: Value) -> Value:
    node.ignore("validate_indices")
    indices = with_depth(indices, shape)
    return ops.ScatterNd()(ops.full(shape, default), indices, ops.full([ops.dim(indices, 0)], values))


@reads("SparseTensorDenseAdd", op=ops.ScatterNd)
def read_sparse_add(node: SourceNode, indices: Value, values: Value, shape: Value, dense: Value) -> Value:
    return ops.ScatterNd(reduction="add")(dense, with_depth(indices, shape), values)


@reads("SparseTensorDenseMatMul", op=ops.ScatterNd)
def read_sparse_matmul(node: SourceNode, indices: Value, values: Value, shape: Value, dense: Value) -> Value:
    outer = int(node["adjoint_a"])
    values = Conj()(values) if outer else values
    dense = Conj()(ops.transpose(dense, [1, 0])) if node["adjoint_b"] else dense
    products = values[:, None] * ops.Gather()(dense, indices[:, 1 - outer])
    return ops.add_at(products, indices[:, outer], shape[outer], 0)


@reads("SparseDenseCwiseMul", "SparseDenseCwiseAdd", "SparseDenseCwiseDiv", op=ops.GatherNd)
def read_sparse_elementwise(node: SourceNode, indices: Value, values: Value, shape: Value, dense: Value) -> Value:
    """`dense` broadcasts to the sparse shape, which may be too large to build."""
    own_axes = with_depth(indices, shape)[:, shape.static_dim(0) - dense.rank :]
    partners = ops.GatherNd()(dense, ops.Minimum()(own_axes, ops.shape_of(dense) - 1))
    return {"Mul": ops.Mul, "Add": ops.Add, "Div": ops.Div}[node.kind[-3:]]()(values, partners)


@reads("SparseReduceSum", "SparseReduceMax", op=ops.ScatterNd)
def read_sparse_reduction(node: SourceNode, indices: Value, values: Value, shape: Value, axes: Value) -> Value:
    is_reduced = ops.axis_mask(axes, ops.dim(shape, 0))
    kept = ops.Where()(is_reduced, 1, shape)
    at = ops.Where()(is_reduced, 0, with_depth(indices, shape))
    if node.kind == "SparseReduceMax":
        totals = ops.reshape(segment_extremum("max", values, flat_positions(at, kept), strides(kept)[0]), kept)
    else:
        totals = ops.ScatterNd(reduction="add")(ops.full(kept, 0, values.dtype), at, values)
    if node["keep_dims"]:
        return totals
    if axes.is_constant:
        return ops.squeeze(totals, *normalize_axes(axes.constant.ravel().tolist(), totals.rank))
    return ops.reshape(totals, ops.compress(shape, ~is_reduced))


@reads("SparseReshape", op=ops.FloorMod)
def read_sparse_reshape(node: SourceNode, indices: Value, shape: Value, wanted: Value) -> Results:
    rest = strides(shape)[0] / ops.Maximum()(abs(strides(wanted)[0]), 1)
    wanted = ops.Where()(wanted < 0, rest, wanted)
    return unravel(flat_positions(indices, shape), wanted), wanted


@reads("SparseFillEmptyRows", op=ops.Gather)
def read_fill_empty_rows(node: SourceNode, indices: Value, values: Value, shape: Value, default: Value) -> Results:
    """The entries come out ordered by row, and within a row as they were."""
    is_empty = ops.Equal()(count_ids(indices[:, 0], shape[0]), 0)
    added = ops.pad(ops.NonZero()(is_empty), [0, 0], [0, ops.dim(shape, 0) - 1])
    all_indices = ops.concat([indices, added], 0)
    all_values = ops.concat([values, ops.full([ops.dim(added, 0)], default)], 0)
    order = argsort(all_indices[:, 0])
    moved_to = invert_permutation(order)[: ops.dim(values, 0)]
    return ops.Gather()(all_indices, order), ops.Gather()(all_values, order), is_empty, moved_to


@reads("CTCGreedyDecoder", op=ops.ArgMax)
def read_ctc_greedy_decoder(node: SourceNode, scores: Value, lengths: Value) -> Results:
    scores = ops.transpose(ops.StopGradient()(scores), [1, 0, 2])
    best, blank = ops.ArgMax(axis=2)(scores), node["blank_index"]
    is_step = ops.arange(ops.dim(scores, 1)) < ops.cast(lengths, INT64)[:, None]
    keep = is_step & ops.NotEqual()(best, blank if blank >= 0 else ops.dim(scores, 2) + blank)
    if node["merge_repeated"]:
        keep &= ops.NotEqual()(best, ops.pad(best, [1], [0], -1)[:, :-1])
    total = ops.Sum(axes=(1,), keep_dims=True)(ops.Where()(is_step, ops.Max(axes=(2,))(scores), 0))
    return [*from_rows(*kept_values(best, keep)), -total]

import numpy as np
import tensorflow as tf

from tests.samples import const, f32, floats, i32, i64, ints, strings, tf_function, tf_op

AT, VALUES, SHAPE = i64([[0, 1], [0, 2], [2, 0], [2, 2]]), floats(4), i64([4, 3])
NOWHERE = np.zeros((0, 2), np.int64)
OUTER, INNER, FLAT = i64([0, 2, 2, 3]), i64([0, 3, 3, 5]), floats(5, 2)
SETS = i32([[[3, 1, 1], [2, 2, 2]], [[-4, 0, 7], [5, 6, 5]]]), i32([[[1, 5], [2, 2]], [[7, -4], [0, 0]]])
SCORES = f32(np.eye(3)[[[0, 2], [0, 1], [2, 1], [0, 1], [1, 0]]]) + floats(5, 2, 3, low=0, high=0.5)
NO_LIMIT = const(i64(-1))


def to_tensor(*inputs, kinds):
    return tf_op("RaggedTensorToTensor", *inputs, row_partition_types=kinds.split())


def complex_adjoints(values, dense):
    matrix = tf.SparseTensor(AT, tf.complex(values, values**2), SHAPE)
    return tf.math.imag(tf.sparse.sparse_dense_matmul(matrix, tf.complex(dense**2, dense), True, True))


def map_rows(name, function, values, *splits, gives, **options):
    def mapped(values, *splits):
        rows = tf.RaggedTensor.from_nested_row_splits(values, splits, validate=False)
        return tf.nest.flatten(tf.map_fn(function, rows, fn_output_signature=gives), expand_composites=True)

    return tf_function(name, mapped, values, *splits, **options)


def map_in_tensorflow_1(values, splits):
    tf.compat.v1.disable_control_flow_v2()
    try:
        return tf.map_fn(tf.square, tf.RaggedTensor.from_row_splits(values, splits, validate=False)).to_tensor()
    finally:
        tf.compat.v1.enable_control_flow_v2()


def ragged(dtype, *shape, depth=0):
    return tf.RaggedTensorSpec(shape, dtype, ragged_rank=depth)


SAMPLES = [
    tf_op("SparseReorder", AT[::-1].copy(), VALUES, SHAPE),
    tf_op("SparseConcat", [AT, AT[1:]], [VALUES, floats(3)], [SHAPE, i64([4, 5])], concat_dim=-1),
    tf_op("SparseSlice", AT, VALUES, SHAPE, i64([1, 1]), i64([9, 2])),
    tf_op("SparseAdd", AT, f32([0.1, 2, 3, 4]), SHAPE, i64([[0, 2], [1, 1]]), f32([-1.9, 5]), SHAPE, 0.5),
    tf_op("SparseSoftmax", AT[::-1].copy(), VALUES, SHAPE),
    tf_op("SparseReduceMax", AT, -abs(VALUES), SHAPE, [1]),
    tf_op("SparseBincount", AT, i32([1, 1, 7, 0]), SHAPE, 3, VALUES),
    tf_op("RaggedBincount", INNER, i32([1, 1, 7, 0, 2]), 3, const(floats(0)), binary_output=True),
    map_rows("map_to_dense", lambda row: tf.reduce_sum(row, 0), FLAT, INNER, gives=tf.float32),
    map_rows("map_rows", lambda row: row[1:] ** 2, FLAT, INNER, gives=ragged(tf.float32, None, None)),
    map_rows(
        "map_nested",
        lambda row: row + 2**60,
        i64([1, -(2**62), 3, 4, 5]),
        OUTER,
        INNER,
        gives=ragged(tf.int64, None, None, depth=1),
    ),
    tf_function("map_with_frames", map_in_tensorflow_1, floats(5), INNER),
    map_rows("map_nothing", lambda row: -row, floats(0), i64([0]), gives=ragged(tf.float32, None)),
    tf_op("SparseToDense", AT, SHAPE, VALUES, f32(-1)),
    tf_op("SparseToDense", i32([3, 0]), [5], "x", "", validate_indices=False),
    tf_op("SparseToDense", i32(1), [3], f32(2), 0.0),
    tf_op("SparseTensorDenseAdd", AT[[0, 0, 1, 3]], VALUES, SHAPE, floats(4, 3)),
    tf_op("SparseTensorDenseMatMul", AT, VALUES, SHAPE, floats(3, 2), gradient=2),
    tf_op("SparseTensorDenseMatMul", AT, VALUES, SHAPE, floats(2, 4), adjoint_a=True, adjoint_b=True),
    tf_function("complex_adjoints", complex_adjoints, VALUES, floats(2, 4)),
    tf_op("SparseTensorDenseMatMul", NOWHERE, floats(0), SHAPE, floats(3, 2)),
    tf_op("SparseDenseCwiseMul", AT, VALUES, SHAPE, floats(4, 1)),
    tf_op("SparseDenseCwiseAdd", AT, VALUES, SHAPE, floats(3)),
    tf_op("SparseDenseCwiseDiv", AT, VALUES, SHAPE, floats(4, 3, low=1)),
    tf_op("SparseReduceSum", AT, VALUES, SHAPE, [-1]),
    tf_op("SparseReduceSum", AT, VALUES, SHAPE, [0, 1]),
    tf_op("SparseReduceSum", AT, VALUES, SHAPE, i32([0]), keep_dims=True),
    tf_op("SparseReduceSum", AT, VALUES, SHAPE, i32([0])),
    tf_op("SparseReshape", AT, SHAPE, i64([2, -1, 2])),
    tf_op("SparseReshape", i64([[2**31 + 1, 2**30 + 1]]), i64([2**32 - 1, 2**30 + 3]), i64([-1])),
    tf_op("SparseReshape", NOWHERE, i64([0, 3]), i64([-1])),
    tf_op("SparseFillEmptyRows", AT[::-1], VALUES, SHAPE, f32(9)),
    tf_op("SparseFillEmptyRows", NOWHERE, strings([]), SHAPE, "none"),
    *[tf_op("DenseToDenseSetOperation", *SETS, set_operation=name) for name in ("a-b", "b-a", "intersection", "union")],
    tf_op("DenseToDenseSetOperation", strings([["b", "a", "c"]]), strings([["c"]]), set_operation="a-b"),
    tf_op("CTCGreedyDecoder", SCORES, i32([5, 3]), merge_repeated=True, gradient=0),
    tf_op("CTCGreedyDecoder", SCORES, i32([4, 0]), blank_index=0, gradient=0),
    tf_op("RaggedRange", i32([0, 5, 9, 2]), i32([3, 1, 2, 2]), i32([2, 1, -3, 1])),
    tf_op("RaggedRange", f32(0.25), f32([1, -1, 2.1]), 0.5, Tsplits="int32"),
    tf_op("RaggedRange", i64(1), i64(4), i64(1)),
    tf_op("RaggedGather", [OUTER, INNER], FLAT, i32([2, 0, 1, 0]), OUTPUT_RAGGED_RANK=2),
    tf_op("RaggedGather", [i32(INNER)], FLAT, i64([[2, 0], [1, 1], [0, 2]]), OUTPUT_RAGGED_RANK=2),
    tf_op("RaggedGather", [INNER], FLAT, i32([]), OUTPUT_RAGGED_RANK=1),
    tf_op("RaggedTensorToSparse", [OUTER, INNER], FLAT),
    tf_op("RaggedTensorToSparse", [i64([0])], ints(0)),
    to_tensor(NO_LIMIT, FLAT, floats(2), [OUTER, INNER], kinds="ROW_SPLITS ROW_SPLITS"),
    to_tensor(i64([4, 2, -1]), FLAT, f32(7), [INNER], kinds="ROW_SPLITS"),
    to_tensor(i64([-1, -1]), strings(["a", "b"]), "?", [i32(4), i32([1, 1])], kinds="FIRST_DIM_SIZE VALUE_ROWIDS"),
    to_tensor(
        i64([1, -1, 4, 2]),
        FLAT,
        0.0,
        [i64(2), i64([0, 0, 1]), i64([0, 0, 1, 1, 2])],
        kinds="FIRST_DIM_SIZE VALUE_ROWIDS VALUE_ROWIDS",
    ),
    tf_function("ragged_mean", lambda x, at: tf.reduce_mean(tf.RaggedTensor.from_row_splits(x, at), 0), FLAT, INNER),
]

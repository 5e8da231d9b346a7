"""The core ops where TensorFlow's kernels stop: high ranks, rare dtypes, and indices that count from the end."""

import numpy as np

from tests.samples import NAN, bools, const, f32, floats, i64, ints, onnx_op

UNEVEN, OTHER = (2, 1, 2, 1, 2, 1, 2), (1, 2, 1, 2, 1, 2, 1)
TALL = (2, 1, 2, 1, 1, 2, 1, 1, 2)
FLAT = {"gradient": 0}  # too many elements, or ties, for finite differences

SAMPLES = [
    onnx_op("Sub", floats(*UNEVEN), floats(*OTHER), **FLAT),
    onnx_op("Where", bools(*UNEVEN), floats(*OTHER), floats(2), **FLAT),
    onnx_op("Expand", floats(*UNEVEN), i64(OTHER), **FLAT),
    onnx_op("Expand", floats(2, 1, 3), i64([4, 1])),
    onnx_op("Expand", floats(1, 1, 1), i64([4])),
    onnx_op("Slice", floats(*TALL), [1, -1], [9, -9], [2, -1], [1, -1]),
    onnx_op("Slice", floats(4, 5), i64([-9, 9]), i64([3, -9]), i64([-1, 0]), i64([2, -2])),
    onnx_op("Pad", floats(*TALL), [0] * 8 + [1, 1] + [0] * 8, 3.0),
    onnx_op("Pad", floats(3, 4), [2, 0, 1, 3], mode="reflect"),
    onnx_op("Pad", floats(3, 4), [2, 0, 1, 3], mode="edge"),
    onnx_op("Transpose", floats(*TALL)),
    onnx_op("Tile", floats(*TALL), [1, 2, 1, 1, 1, 1, 1, 2, 1], **FLAT),
    onnx_op("ArgMax", floats(*TALL), axis=2, keepdims=0),
    onnx_op("ArgMin", f32([[1, 0, 0], [2, 2, 2]]), axis=-1, select_last_index=1),
    onnx_op("NonZero", bools(*TALL)),
    onnx_op("NonZero", f32([0, NAN, -0.0, 2])),
    onnx_op("ReduceSum", floats(*TALL), [0, 5]),
    onnx_op("ReduceMax", floats(2, 0), [1], **FLAT),
    onnx_op("ReduceSum", np.full(5000, 0.5, np.float16)),
    onnx_op("ReduceMax", bools(2, 3), [1]),
    onnx_op("Gather", floats(3, 4), i64([[-1, 0], [-4, 3]]), axis=-1),
    onnx_op("Gather", floats(3), -1),
    onnx_op("Gather", floats(3, 2), const(np.array([-2, 2], np.int32))),
    onnx_op("GatherND", floats(3, 4), i64([[-1, 0], [0, -4]])),
    onnx_op("GatherND", floats(*TALL), const(i64([[-1, 0, 1, 0, 0, -2, 0, 0]]))),
    onnx_op("GatherElements", floats(*TALL), ints(*TALL, low=-2, high=2, dtype=np.int64), axis=2),
    onnx_op("ScatterND", floats(3, 2), const(i64([[-1], [2], [0]])), floats(3, 2, seed=1), reduction="mul"),
    onnx_op("ScatterND", floats(3, 2), const(i64([-1, 0])), floats()),
    onnx_op("ScatterND", bools(3), const(i64([[-1], [0]])), np.array([True, False])),
    onnx_op("Range", i64(5), i64(2), i64(1)),
    onnx_op("Range", f32(2), f32(5), -0.5, **FLAT),
    onnx_op("Div", ints(6), const(np.array([2, -2, 3, -3, 4, -4], np.int32))),
    onnx_op("MatMul", ints(2, 2, 3, low=0, dtype=np.uint64), ints(3, 2, low=0, dtype=np.uint64)),
    onnx_op("Abs", np.array([0, 2**64 - 1], np.uint64)),
    onnx_op("Sign", np.array([0, 2**64 - 1], np.uint64)),
    onnx_op("Max", np.array([0, 2**32 - 1], np.uint32), np.array([1, 1], np.uint32)),
]

import numpy as np
import tensorflow as tf

from tests.samples import bools, f32, floats, i32, i64, ints, strings, tf_function, tf_op

X = floats(2, 3, 4)

SAMPLES = [
    *[
        tf_op(kind, X)
        for kind in ("Identity", "DeepCopy", "Copy", "CopyHost", "Shape", "Size", "Rank", "ZerosLike", "OnesLike")
    ],
    tf_function("StopGradient", lambda x: x * tf.stop_gradient(x), X, kinks=True),
    tf_op("IdentityN", [X, ints(2)]),
    tf_op("ShapeN", [X, floats(0)], out_type="int64"),
    tf_op("Reshape", X, [4, -1]),
    tf_op("Reshape", X, i32([-1, 2, 2])),
    tf_op("Reshape", floats(3, 0), i32([0, 5])),
    tf_op("ExpandDims", X, -2),
    tf_op("ExpandDims", X, i32(-1)),
    tf_op("Squeeze", floats(1, 3, 1), axis=[-1]),
    tf_op("Squeeze", floats(1, 3, 1)),
    tf_op("Transpose", X, [2, 0, 1]),
    tf_op("Transpose", X, i32([2, 0, 1])),
    tf_op("BroadcastTo", floats(3, 1), i32([2, 3, 4])),
    tf_op("Fill", i32([2, 3]), floats()),
    tf_op("Range", i32(7), i32(-2), i32(-3)),
    tf_op("Range", f32(0.5), f32(2), f32(0.1), gradient=0),
    tf_op("ConcatV2", [X, floats(2, 0, 4), floats(2, 1, 4)], -2, gradient=2),
    tf_op("ConcatV2", [X, X], i32(-1)),
    tf_op("Concat", 0, [strings(["a"]), strings(["b", "c"])]),
    tf_op("ConcatOffset", 1, [i32([2, 3]), i32([2, 5]), i32([2, 1])]),
    tf_op("Pack", [X, X], axis=-2),
    tf_op("Unpack", X, num=3, axis=1),
    tf_op("Split", -1, X, num_split=2),
    tf_op("Split", i32(0), X, num_split=2),
    tf_op("SplitV", X, [1, -1, 0], 2, num_split=3),
    tf_op("SplitV", X, i64([-1, 1]), 1, num_split=2),
    tf_op("Tile", floats(2, 3), i32([2, 3])),
    tf_op("Tile", bools(2, 3), [0, 2]),
    tf_op("Pad", X, [[0, 0], [1, 2], [0, 1]]),
    tf_op("PadV2", floats(2, 3), i32([[1, 0], [2, 1]]), floats()),
    tf_op("PadV2", strings([["a"]]), [[1, 0], [0, 1]], "z"),
    tf_op("Pad", ints(0, 2, dtype=np.int16), [[1, 1], [0, 1]]),
    *[tf_op("MirrorPad", floats(3, 4), i32([[2, 1], [0, 3]]), mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
    tf_op("Slice", X, [0, 1, 1], [-1, 2, 0]),
    tf_op("Slice", X, i32([1, 0, 1]), i32([1, -1, 2])),
    tf_op("ReverseV2", X, [0, -1]),
    tf_op("ReverseV2", X, i32([1])),
    tf_function("StridedSlice", lambda x: x[1, None, ::-2, 1:], X),
    tf_function("StridedSlice", lambda x: x[..., -1, None, :9:3], X),
    tf_function("StridedSlice", lambda x: x[0, 1], X),
    tf_function("StridedSlice", lambda x: x[:, -9::-1], X),
    tf_function("StridedSlice", lambda x, i, step: x[i, i:, ::step], X, i32(1), i32(-2)),
    tf_op("Gather", X, ints(2, 2, low=0, high=2)),
    tf_op("GatherV2", X, i32([3, 0, 3]), -1),
    tf_op("GatherV2", X, i32(1), i32(1)),
    tf_op("GatherV2", X, ints(2, 5, low=0, high=4), 2, batch_dims=1),
    tf_op("GatherNd", X, i32([[1, 2], [0, 0], [1, 2]]), refuses="open"),
    tf_op("Where", ints(3, 4, low=-1, high=2)),
    tf_op("DynamicStitch", [i32([0, 2]), i32([[1], [2]])], [floats(2, 3), floats(2, 1, 3)], gradient=0),
    tf_op("ParallelDynamicStitch", [i32([0, 2]), i32(1)], [floats(2, 3), floats(3)]),
]

import numpy as np
import tensorflow as tf

from tests.samples import floats, i32, ints, onnx_op, tf_function, tf_op

SAMPLES = [
    tf_op("SpaceToBatch", floats(2, 3, 4, 2), [[1, 0], [2, 0]], block_size=2),
    tf_op("BatchToSpace", floats(8, 2, 3, 2), [[1, 0], [0, 2]], block_size=2),
    tf_op("SpaceToBatchND", ints(2, 5, 2, 3), [3], i32([[0, 1]])),
    tf_op("SpaceToBatchND", floats(1, 4, 3), i32([2, 3]), i32([[1, 1], [0, 0]])),
    tf_op("SpaceToBatchND", floats(0, 4, 3), [2], [[0, 0]]),
    tf_op("BatchToSpaceND", floats(6, 2, 2, 1), i32([3, 2]), i32([[1, 1], [0, 1]])),
    tf_op("SpaceToDepth", floats(2, 4, 6, 3), block_size=2),
    tf_op("DepthToSpace", ints(1, 2, 3, 8, dtype=np.int64), block_size=2),
    tf_function("atrous", lambda x: tf.nn.atrous_conv2d(x, floats(3, 3, 2, 2), 2, "SAME"), floats(1, 5, 6, 2)),
    onnx_op("SpaceToDepth", floats(1, 2, 4, 6), blocksize=2),
    onnx_op("SpaceToDepth", floats(1, 2, 4, 6), blocksize=2, mode="CRD", opset=28),
    *[onnx_op("DepthToSpace", floats(2, 12, 2, 3), blocksize=2, mode=mode) for mode in ("DCR", "CRD")],
]

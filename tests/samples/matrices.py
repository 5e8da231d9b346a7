import numpy as np
import tensorflow as tf

from tests.samples import bools, f32, floats, i32, ints, tf_function, tf_op

ALIGNMENTS = ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")

SAMPLES = [
    tf_op("MatrixDiagV3", floats(0), 2, -1, -1, 7.0),
    tf_op("MatMul", floats(2, 3), floats(3, 4), gradient=2),
    tf_op("MatMul", floats(3, 2), floats(4, 3), transpose_a=True, transpose_b=True),
    tf_op("MatMul", floats(2, 0), floats(0, 3)),
    tf_op("BatchMatMul", ints(2, 2, 3), ints(2, 4, 3), adj_y=True),
    tf_op("BatchMatMulV2", floats(2, 1, 3, 2), floats(3, 3, 4), adj_x=True),
    tf_op("BatchMatMulV2", floats(2, 3, 2), floats(2, 4)),
    tf_op("BatchMatMulV3", ints(2, 3, dtype=np.int8), ints(3, 2, dtype=np.int8), Tout="int32"),
    tf_op("MatrixSetDiag", floats(2, 3, 4), floats(2, 3), gradient=2),
    tf_op("MatrixSetDiag", bools(3, 2), bools(2)),
    tf_op("MatrixSetDiag", floats(2, 0, 3), floats(2, 0)),
    tf_op("MatrixSetDiagV2", floats(3, 4), floats(3, 3), [-1, 1]),
    tf_op("MatrixSetDiagV3", floats(4, 3), floats(2), -2),
    *[tf_op("MatrixSetDiagV3", floats(2, 4, 3), floats(2, 4, 3), [-2, 1], align=align) for align in ALIGNMENTS],
    tf_op("MatrixDiagPart", floats(2, 4, 3)),
    tf_op("MatrixDiagPartV2", floats(3, 4), [1, 3], 9.0),
    *[tf_op("MatrixDiagPartV3", floats(2, 3, 4), [-1, 2], floats(), align=align) for align in ALIGNMENTS],
    tf_op("MatrixDiag", floats(2, 3)),
    tf_op("MatrixDiagV2", floats(2, 3), [-1, 0], -1, -1, f32(7)),
    tf_op("MatrixDiagV3", floats(3), 2, -1, -1, 0.0),
    tf_op("MatrixDiagV3", floats(2), -1, i32(3), i32(4), 1.0),
    tf_op("MatrixDiagV3", floats(2), 1, -1, 3, 1.0),
    tf_function("trace", lambda x: tf.linalg.trace(x * x), floats(2, 3, 4), gradient=2),
    tf_function("eye", lambda x: x * tf.eye(2, 4, batch_shape=[3]), floats(4)),
    tf_function("eye", lambda rows: tf.eye(rows, 2, dtype=tf.int32), i32(3)),
]

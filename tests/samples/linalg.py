import numpy as np
import tensorflow as tf

from tests.samples import NAN, f32, floats, i32, ints, onnx_op, tf_function, tf_op

F64 = np.float64


def regular(*shape, dtype=np.float32):
    """Far from singular, but with the large elements off the diagonal, so that rows must be swapped."""
    return floats(*shape, dtype=dtype) + 4 * np.roll(np.eye(shape[-1], dtype=dtype), 1, 0)


def definite(x):
    return tf.matmul(x, x, adjoint_b=True)


def lower_factor(x):
    """Where it fails, TensorFlow leaves the upper triangle uninitialized."""
    return tf.linalg.band_part(tf.linalg.cholesky(x), -1, 0)


def unsigned(results):
    return [result * result for result in results]


def eigh(x):
    return unsigned(tf.linalg.eigh(x))


SAMPLES = [
    tf_op("MatrixInverse", regular(2, 4, 4), gradient=2),
    tf_op("MatrixInverse", regular(3, 3, dtype=F64), adjoint=True),
    tf_op("MatrixInverse", floats(2, 1, 1)),
    tf_op("MatrixInverse", floats(0, 2, 2)),
    tf_op("MatrixInverse", floats(2, 0, 0)),
    tf_op("MatrixSolve", regular(2, 3, 3), floats(2, 3, 2), adjoint=True),
    tf_op("MatrixTriangularSolve", floats(2, 1, 3, 3, low=1), floats(3, 3, 2)),
    tf_op("MatrixTriangularSolve", f32([[2, NAN], [1, 3]]), floats(2, 1), adjoint=True),
    tf_op("MatrixTriangularSolve", floats(3, 3, low=1, dtype=F64), floats(2, 3, 1, dtype=F64), lower=False),
    tf_op("Lu", regular(2, 4, 4)),
    tf_op("Lu", np.array([[1, 2, 0], [-1, 1, 3], [1, 5, 1]], F64), output_idx_type="int64", gradient=0),
    tf_op("MatrixDeterminant", regular(2, 3, 3), gradient=2),
    tf_op("MatrixDeterminant", regular(4, 4, dtype=F64)),
    tf_op("MatrixDeterminant", np.array([[0, 1, 2], [0, 3, 4], [0, 5, 7]], F64), gradient=0),
    tf_op("MatrixDeterminant", floats(2, 0, 0)),
    tf_op("LogMatrixDeterminant", floats(4, 3, 3)),
    tf_op("LogMatrixDeterminant", f32([[[1, 2], [2, 4]]])),
    tf_function("cholesky", lambda x: tf.linalg.cholesky(definite(x)), regular(2, 4, 4), gradient=2),
    tf_op("Cholesky", np.array([[4, 9], [1, 3]], F64), kinks=True),
    tf_function("cholesky", lower_factor, f32([[[4, 0], [1, 3]], [[1, 0], [2, 1]]])),
    tf_op("Qr", floats(2, 4, 3)),
    tf_op("Qr", floats(2, 4, dtype=F64)),
    tf_op("Qr", floats(4, 2), full_matrices=True, refuses="gradient"),
    tf_op("Qr", f32([[1, 2, 3], [0, 0, 4], [0, 0, -5]]), gradient=0),
    tf_op("Qr", floats(2, 0, 3)),
    tf_op("Svd", floats(3, 4, 4)),
    tf_op("Svd", floats(2, 5, 3, dtype=F64)),
    tf_op("Svd", floats(2, 4)),
    tf_op("Svd", floats(3, 0), full_matrices=True),
    tf_op("Svd", floats(2, 5, 2), full_matrices=True, refuses="gradient"),
    tf_op("Svd", f32([[[1, NAN], [2, 3]], [[0, 0], [0, 0]], [[0, 1], [1, 0]]])),
    tf_function("svd", lambda x: unsigned(tf.linalg.svd(x)), floats(3, 17)),
    tf_function("svd", lambda x: tf.linalg.svd(tf.reshape(x, [3, 4]), full_matrices=True), floats(12)),
    tf_function("singular_values", lambda x: tf.linalg.svd(x, compute_uv=False), floats(2, 3, 4)),
    tf_function("eigh", eigh, floats(2, 4, 4)),
    tf_function("eigh", eigh, floats(5, 5, dtype=F64)),
    tf_function("eigvalsh", tf.linalg.eigvalsh, f32([[0, 1, 1], [1, 0, 1], [1, 1, 0]]), gradient=0),
    tf_op("Cross", floats(2, 3), floats(2, 3, seed=1)),
    tf_op("Cross", ints(3), ints(3, seed=1)),
    tf_op("Diag", floats(2, 3)),
    tf_op("Diag", f32([1, NAN])),
    tf_op("DiagPart", floats(2, 3, 2, 3)),
    tf_op("MatrixBandPart", floats(2, 4, 3), 1, 0),
    tf_op("MatrixBandPart", f32([[1, NAN], [NAN, 2]]), -1, 0),
    tf_op("MatrixBandPart", ints(3, 4, dtype=np.int8), i32(-1), i32(1)),
    tf_op("MatrixDiagPartV3", floats(2, 3, 4), i32(1), 0.0),
    tf_op("MatrixDiagPartV3", floats(3, 4), i32([-1, 2]), 7.0, gradient=0),
    tf_op("MatrixDiagPartV3", floats(3, 4), i32([-1, -1]), 7.0, gradient=0),
    tf_op("MatrixSetDiagV3", floats(3, 4), floats(2, 3), i32([0, 1])),
    tf_op("MatrixSetDiagV3", floats(3, 4), floats(2), i32([-1, -1])),
    tf_op("MatrixDiagV3", floats(2, 3), i32(-2), -1, -1, 0.0),
    tf_op("MatrixDiagV3", floats(2, 3), i32([1, 2]), -1, -1, 5.0, gradient=0),
    tf_function("eye", lambda x: tf.eye(2, 3, dtype=tf.bool) & (x > 0), floats(3)),
    onnx_op("Det", regular(2, 3, 3)),
    onnx_op("Trilu", floats(2, 3, 4)),
    onnx_op("Trilu", floats(4, 3), np.array(-1), upper=0),
    onnx_op("Trilu", ints(3, 3, dtype=np.int64), 7),
    onnx_op("EyeLike", floats(3, 4), dtype=7),
    onnx_op("EyeLike", floats(3, 4), k=-1),
    onnx_op("EyeLike", floats(0, 4)),
    onnx_op("Einsum", floats(2, 3), floats(3, 4), floats(4, 2), equation="ij, jk, kl"),
    onnx_op("Einsum", floats(2, 3, 3), equation="...ii->...i"),
]

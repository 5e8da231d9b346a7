"""What the samples cannot show of linear algebra and complex numbers."""

import numpy as np
import pytest
import tensorflow as tf

import graphport
from graphport import GraphportError, UnsupportedError
from graphport.ops.diagonal import Eye
from tests import judges
from tests.samples import floats


def load(function, *arrays):
    graph = judges.graph_def(function, *arrays)
    return graphport.load(graph, outputs=judges.outputs_of(graph))


def in_onnx(model, arrays, folder, opset=None):
    model.save(folder / "model.onnx", opset=opset)
    return judges.in_onnxruntime(folder / "model.onnx", judges.feeds_of(arrays))


@pytest.mark.parametrize(("rows", "columns", "batch"), [(3, 3, ()), (2000, 2000, ()), (300, 500, (4, 2)), (4, 2, (3,))])
def test_a_constant_sized_eye_stays_one_small_op(rows, columns, batch, tmp_path):
    model = load(lambda: tf.eye(rows, columns, batch or None))
    assert Eye(rows=rows, columns=columns, batch=batch) in [node.op for node in model.graph.nodes]
    result = in_onnx(model, [], tmp_path)["y0:0"]
    np.testing.assert_array_equal(result, np.broadcast_to(np.eye(rows, columns), (*batch, rows, columns)))
    assert (tmp_path / "model.onnx").stat().st_size < 1000


@pytest.mark.parametrize(
    ("function", "shape"),
    [(tf.linalg.eigh, (24, 24)), (tf.linalg.svd, (30, 20)), (tf.linalg.svd, (2, 17, 21))],
)
def test_engines_agree_on_the_signs_of_vectors(function, shape, tmp_path):
    x = floats(*shape, dtype=np.float64)
    model = load(function, x)
    judges.assert_close(in_onnx(model, [x], tmp_path), model.run(judges.feeds_of([x]), engine="numpy"))


def test_a_matrix_of_low_rank_gets_orthogonal_vectors(tmp_path):
    x = floats(6, 2) @ floats(2, 4)
    s, u, v = in_onnx(load(lambda x: tf.linalg.svd(x, full_matrices=True), x), [x], tmp_path).values()
    products = [u[:, :4] * s @ v.T, u.T @ u, v.T @ v]
    judges.assert_close(products, [x, np.eye(6, dtype=x.dtype), np.eye(4, dtype=x.dtype)])


def test_the_oldest_opset(tmp_path):
    def function(x):
        return tf.linalg.inv(x), tf.linalg.svd(x), tf.abs(tf.signal.rfft(tf.tile(x, [1, 256])))

    x = floats(4, 4)
    expected = judges.in_tensorflow(judges.graph_def(function, x), judges.feeds_of([x]))
    judges.assert_close(in_onnx(load(function, x), [x], tmp_path, opset=13), expected)


def test_a_singular_matrix_is_an_error_on_numpy():
    x = np.ones((2, 2), np.float32)
    with pytest.raises(GraphportError, match="Singular"):
        load(tf.linalg.inv, x).run(judges.feeds_of([x]), engine="numpy")


def test_a_complex_output_is_refused_by_name(tmp_path):
    with pytest.raises(UnsupportedError, match="'y0:0' is complex64"):
        load(tf.signal.rfft, floats(4)).save(tmp_path / "model.onnx")


def test_a_gradient_through_complex_values_is_tensorflows():
    def loss(x):
        z = tf.signal.rfft(x)
        return tf.reduce_sum(tf.abs(tf.signal.fft(tf.exp(z) * z)) + tf.math.imag(z))

    x = floats(5)
    feeds = judges.feeds_of([x])
    (expected,) = judges.in_tensorflow(judges.graph_def(lambda x: tf.gradients(loss(x), x), x), feeds).values()
    judges.assert_close(load(loss, x).gradients("y0:0", ["x0:0"]).run(feeds, engine="numpy")["grad/x0:0"], expected)

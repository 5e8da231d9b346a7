"""What convolutions and pools become, beyond giving the right numbers."""

import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphport
from tests import judges
from tests.samples import const, floats, onnx_op, tf_op

PLANES, LINE = floats(1, 4, 7, 6), floats(1, 4, 9)
MOBILE = [
    onnx_op("Conv", PLANES, const(floats(6, 2, 3, 3)), const(floats(6)), group=2, pads=[1, 0, 2, 1]),
    onnx_op("Conv", PLANES, const(floats(4, 1, 3, 3)), group=4, dilations=[2, 2], pads=[2, 2, 2, 2]),
    onnx_op("Conv", PLANES, const(floats(2, 4, 3, 3)), dilations=[2, 2], strides=[2, 2], pads=[2, 1, 2, 2]),
    onnx_op("Conv", LINE, const(floats(4, 1, 3)), group=4, dilations=[2], pads=[4, 0]),
    onnx_op("ConvTranspose", PLANES, const(floats(4, 1, 3, 3)), group=4, strides=[2, 2], pads=[1, 1, 1, 1]),
    onnx_op("AveragePool", PLANES, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
]


def exported(sample, folder):
    """The frozen graph's input and output, imported into the default graph."""
    graphport.load(sample.source(False)[0]).save(folder / "model.pb")
    graph = tf.compat.v1.GraphDef.FromString((folder / "model.pb").read_bytes())
    return tf.import_graph_def(graph, name="", return_elements=["x0:0", "y0:0"])


@pytest.mark.parametrize("sample", MOBILE)
def test_tensorflow_lite_runs_the_export_with_builtin_ops(sample, tmp_path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, y = exported(sample, tmp_path)
        lite = tf.compat.v1.lite.TFLiteConverter.from_session(session, [x], [y]).convert()
    interpreter = tf.lite.Interpreter(model_content=lite)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample.fed[0])
    interpreter.invoke()
    result = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    judges.assert_close(result, sample.judge(sample.source(False)[0])["y0"])


@pytest.mark.parametrize("sample", MOBILE)
def test_tensorflow_differentiates_the_export(sample, tmp_path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, y = exported(sample, tmp_path)
        found = session.run(tf.gradients(y, x)[0], {x: sample.fed[0]})
    gradients = graphport.load(sample.source(False)[0]).gradients("y0", ["x0"])
    judges.assert_close(found, gradients.run(sample.feeds(), engine="numpy")["grad/x0"])


@pytest.mark.parametrize(("stride", "kind"), [(1, "Conv"), (2, "ConvTranspose")])
def test_an_input_gradient_is_one_convolution(stride, kind, tmp_path):
    weights, strides = const(floats(3, 3, 4, 2)), [1, stride, stride, 1]
    source, options = tf_op("Conv2D", floats(1, 200, 200, 4), weights, strides=strides, padding="SAME").source(False)
    graphport.load(source, **options).gradients("y0:0", ["x0:0"]).save(tmp_path / "gradient.onnx")
    kinds = [node.op_type for node in onnx.load(tmp_path / "gradient.onnx").graph.node]
    assert [name for name in kinds if name not in ("Transpose", "Expand", "ConstantOfShape")] == [kind]


def test_a_small_loss_is_not_rounded_away():
    sample = tf_op("LogSoftmax", np.array([[0, -18, -18]], np.float32))
    source, options = sample.source(False)
    result = graphport.load(source, **options).run(sample.feeds(), engine="numpy")["y0:0"]
    np.testing.assert_allclose(result[0, 0], -2 * np.exp(-18), rtol=1e-5)

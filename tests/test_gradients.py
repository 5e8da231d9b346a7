"""Gradients by name: inputs, inner tensors and weights."""

import numpy as np
import pytest
import tensorflow as tf

import graphport
from graphport import GraphportError, UnsupportedError
from graphport.ir.value import OPS
from graphport.mappings import onnx, tensorflow
from tests import judges
from tests.samples import floats

X = floats(2, 5, 5, 3)
FEEDS = {"x0:0": X}


def network(x):
    kernel = tf.identity(tf.constant(floats(3, 3, 3, 4), name="conv/kernel"), name="conv/read")
    gamma, variance = (
        tf.constant(np.ones(4, np.float32), name="norm/gamma"),
        tf.constant(floats(4, low=1), name="norm/variance"),
    )
    hidden = tf.nn.conv2d(x, kernel, 1, "SAME", name="hidden")
    alias = tf.identity(hidden, name="alias")
    tf.constant([1, 2], name="count")
    return tf.tanh(alias * (gamma * tf.math.rsqrt(variance))) + hidden * hidden


SOURCE = judges.graph_def(network, X, shapes=[(None, 5, 5, 3)])


def in_tensorflow(wrt, loss=lambda y, tensor: y, seed=None):
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        tf.import_graph_def(SOURCE, name="")
        tensor = graph.get_tensor_by_name
        grads = tf.gradients(loss(tensor("y0:0"), tensor), list(map(tensor, wrt)), seed)
        return dict(zip([f"grad/{name}" for name in wrt], session.run(grads, FEEDS)))


@pytest.mark.parametrize(
    "wrt",
    [["x0:0"], ["alias:0", "hidden:0"], ["conv/read:0"], ["norm/gamma:0", "x0:0", "conv/kernel:0", "norm/variance:0"]],
)
def test_inputs_inner_tensors_and_folded_weights(wrt, tmp_path):
    gradients, expected = graphport.load(SOURCE).gradients("y0", wrt), in_tensorflow(wrt)
    judges.assert_close(gradients.run(FEEDS, engine="numpy"), expected)
    judges.assert_close(judges.in_onnxruntime(gradients.save(tmp_path / "g.onnx").path, FEEDS), expected)
    serve = tf.saved_model.load(gradients.save(tmp_path / "g").path).signatures["serving_default"]
    results = serve(**dict.fromkeys(serve.structured_input_signature[1], X))
    judges.assert_close({name: results[name].numpy() for name in expected}, expected)


def test_a_pattern_selects_weights():
    assert set(graphport.load(SOURCE).gradients("y0", "norm/*").outputs) == {
        "grad/norm/gamma:0",
        "grad/norm/variance:0",
    }


def test_a_seed_and_the_forward_outputs():
    seed = floats(2, 5, 5, 4)
    results = (
        graphport.load(SOURCE).gradients("y0", "x0", seeded=True, keep_outputs=True).run(FEEDS | {"seed/y0": seed})
    )
    judges.assert_close(results, judges.in_tensorflow(SOURCE, FEEDS) | in_tensorflow(["x0:0"], seed=[seed]))


def test_a_gradient_is_differentiated_again_with_respect_to_a_weight():
    second = graphport.load(SOURCE).gradients("y0", "x0").gradients("grad/x0", "norm/gamma")
    judges.assert_close(
        second.run(FEEDS), in_tensorflow(["norm/gamma:0"], lambda y, t: tf.gradients(y, t("x0:0"))[0]), 1e-3
    )


def test_a_weight_inside_a_loop():
    def power(x):
        weight = tf.constant([2.0, 3.0], name="w")
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * weight), (0, x))[1]

    gradients = graphport.load(judges.graph_def(power, floats(2)), outputs=["y0"]).gradients("y0", "w")
    assert gradients.run({"x0": [1, 2]})["grad/w:0"].tolist() == [12, 54]


@pytest.mark.parametrize(
    ("wrt", "message"),
    [
        ("x1", "only real floating-point"),
        ("x2", "does not depend on"),
        ("x00:0", "Did you mean"),
        ("z*", "No weight matches"),
    ],
)
def test_a_bad_wrt_is_explained(wrt, message):
    source = judges.graph_def(lambda x, i, z: [tf.gather(x, i), z * 2], floats(3), np.array([0]), floats(1))
    with pytest.raises(GraphportError, match=message):
        graphport.load(source).gradients("y0", wrt)


def test_an_op_without_a_rule_is_refused_by_name(monkeypatch):
    monkeypatch.delattr(OPS["exp"], "gradient")
    with pytest.raises(UnsupportedError, match=r"exp \(1 node, such as 'Exp:0'\)"):
        graphport.load(judges.graph_def(lambda x: tf.exp(x) + x, X)).gradients("y0", "x0")


def test_every_op_has_a_rule_or_declares_that_it_has_none():
    onnx.table.load(), tensorflow.table.load()
    ours = [op for op in OPS.values() if op.__module__.startswith("graphport.ops")]
    has_rule = ("gradient", "expand", "execute")  # what `execute`s nested graphs is differentiated through them
    assert [op.name for op in ours if op.is_differentiable and not any(map(op.defines, has_rule))] == []

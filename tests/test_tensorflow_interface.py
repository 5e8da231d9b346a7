"""Finding a graph's inputs and outputs, and cutting it."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import graphport
from graphport import GraphportError, UnsupportedError
from tests.judges import assert_close, graph_def

v1 = tf.compat.v1
X = np.float32([[1, -2, 3], [0.5, 4, -1]])
LOSSES = {
    "softmax": lambda labels, logits: tf.nn.softmax_cross_entropy_with_logits(labels, logits),
    "sigmoid": lambda labels, logits: v1.losses.sigmoid_cross_entropy(labels, logits),
    "squares": lambda labels, logits: tf.square(labels - logits),
}


@pytest.mark.parametrize(
    ("loss", "head", "resource"),
    [("softmax", True, False), ("softmax", False, True), ("sigmoid", False, False), ("squares", False, True)],
)
def test_a_training_graph_gives_its_prediction(tmp_path, loss, head, resource):
    with tf.Graph().as_default(), v1.Session() as session, v1.variable_scope("", use_resource=resource):
        x, labels = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.float32, [None, 2], "labels")
        hidden = tf.nn.relu(x @ v1.get_variable("w1", [3, 4]))
        logits = tf.add(hidden @ v1.get_variable("w2", [4, 2]), v1.get_variable("b", [2]), "logits")
        output = tf.nn.softmax(logits, name="scores") if head else logits
        decay = tf.add_n([tf.nn.l2_loss(weight) for weight in v1.trainable_variables()])
        total = tf.reduce_mean(LOSSES[loss](labels, logits)) + decay
        tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1), tf.argmax(labels, 1)), tf.float32), name="accuracy")
        v1.metrics.mean_squared_error(labels, logits)
        v1.summary.merge([v1.summary.scalar("loss", total), v1.summary.scalar("zeros", tf.nn.zero_fraction(hidden))])
        v1.summary.histogram("hidden", hidden)
        step = v1.train.get_or_create_global_step()
        rate = v1.train.exponential_decay(v1.placeholder(tf.float32, [], "rate"), step, 10, 0.9)
        v1.train.AdamOptimizer(rate).minimize(total, step)
        v1.train.ExponentialMovingAverage(0.9).apply(v1.trainable_variables())
        v1.report_uninitialized_variables()
        session.run(v1.global_variables_initializer())
        v1.train.Saver(sharded=resource).save(session, str(tmp_path / "m"))
        want = session.run(output, {x: X})
    model = graphport.load(tmp_path / "m.meta")
    assert list(model.inputs) == ["x:0"]
    assert_close(model.run({"x": X}), {output.name: want})


def test_a_frozen_function_gives_its_results():
    weight = tf.Variable(2.0)

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def function(x):
        tf.debugging.assert_less(x, 9.0)
        y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * weight), [0, x])[1]
        return y, y + 1, tf.constant(7)

    for lowered in (False, True):
        frozen = convert_variables_to_constants_v2(function.get_concrete_function(), lower_control_flow=lowered)
        results = graphport.load(frozen.graph.as_graph_def()).run({"x": X})
        assert_close(results, {"Identity:0": X * 4, "Identity_1:0": X * 4 + 1, "Identity_2:0": np.array(7, np.int32)})


@pytest.mark.parametrize("is_functional", [False, True])
def test_branches_and_loops_leave_no_stray_outputs(is_functional):
    def build(x):
        y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * 2), [0, x])[1]
        return tf.cond(x[0, 0] > 0, lambda: y, lambda: -y)

    if not is_functional:
        v1.disable_control_flow_v2()
    try:
        graph = graph_def(build, X)
    finally:
        v1.enable_control_flow_v2()
    assert_close(graphport.load(graph).run({"x0": X}), {"y0:0": X * 4})


def test_cutting_anywhere():
    graph = graph_def(lambda x: tf.negative(tf.split(tf.exp(x), 2, name="halves")[1], "minus") * 2, X)
    model = graphport.load(graph, inputs=["halves:1"], outputs=["minus", "halves:1"])
    assert model.inputs["halves:1"].shape == (1, 3)
    assert_close(model.run({"halves:1": X[:1]}), {"minus:0": -X[:1], "halves:1": X[:1]})
    assert list(graphport.load(graph, inputs=["Exp"]).outputs) == ["y0:0"]
    with pytest.raises(GraphportError, match="Did you mean 'minus'"):
        graphport.load(graph, outputs=["Minuss"])
    with pytest.raises(GraphportError, match="no output 2"):
        graphport.load(graph, inputs=["halves:2"])


def test_every_unsupported_op_is_reported_and_can_be_cut_off():
    def build(path):
        return tf.negative(tf.numpy_function(len, [tf.io.read_file(path)], tf.float32, name="length"))

    graph = graph_def(build, np.array(b"", object))
    with pytest.raises(UnsupportedError) as caught:
        graphport.load(graph)
    assert {refusal.op for refusal in caught.value.refusals} == {"ReadFile", "PyFunc"}
    assert_close(graphport.load(graph, inputs=["length"]).run({"length": X}), {"y0:0": -X})


def test_prints_are_left_out_but_their_text_is_refused():
    def printing(x):
        with tf.control_dependencies([tf.print("x is", x)]):
            return tf.compat.v1.Print(x, [x]) * 2, tf.strings.format("{}", x)

    graph = graph_def(printing, np.float32([1, 2]))
    assert graphport.load(graph, outputs=["y0:0"]).run({"x0:0": np.float32([1, 2])})["y0:0"].tolist() == [2, 4]
    with pytest.raises(UnsupportedError, match="StringFormat"):
        graphport.load(graph, outputs=["y1:0"]).run({"x0:0": np.float32([1, 2])})

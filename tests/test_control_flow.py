"""Control flow that the op samples cannot show: effects, old and lowered forms, refusals, and cost."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import graphport
from graphport import ops
from graphport.interpreter import Program
from graphport.ir import FLOAT32, SequenceType, TensorType, trace
from graphport.ops.sequence import SequenceAt, SequenceSet
from tests import judges
from tests.samples import floats, i32
from tests.samples.control import cases, nested, reads_its_list, until_large, with_switches

X = floats(2)


@pytest.mark.parametrize("build", [lambda function: function, with_switches])
def test_assertion_holds_only_in_its_branch(build):
    def function(p, x):
        def checked():
            with tf.control_dependencies([tf.Assert(x > 0, ["not positive"])]):
                return tf.identity(x)

        return tf.cond(p, checked, lambda: -x)

    model = graphport.load(judges.graph_def(build(function), np.array(True), floats()), outputs=["y0"])
    assert model.run({"x0": False, "x1": np.float32(-1)}, engine="numpy")["y0:0"] == 1
    with pytest.raises(graphport.GraphportError, match="not positive"):
        model.run({"x0": True, "x1": np.float32(-1)}, engine="numpy")


@pytest.mark.parametrize(
    ("function", "arrays"), [(nested, [X, i32(3)]), (until_large, [X]), *[(cases, [i32(i), X]) for i in (1, 5)]]
)
def test_form_that_freezing_lowers_to(function, arrays):
    specs = [tf.TensorSpec(array.shape, array.dtype) for array in arrays]
    frozen = convert_variables_to_constants_v2(tf.function(function).get_concrete_function(*specs))
    feeds, outputs = {t.name: a for t, a in zip(frozen.inputs, arrays)}, [t.name for t in frozen.outputs]
    graph = frozen.graph.as_graph_def()
    assert "Merge" in {node.op for node in graph.node}
    results = graphport.load(graph, outputs=outputs).run(feeds, engine="numpy")
    judges.assert_close(results, judges.in_tensorflow(graph, feeds, outputs))


def test_old_tensor_arrays_and_reference_ops():
    """TensorFlow no longer runs these, so the graph is judged before its ops are given their old names."""

    def function(x):
        start = [0, tf.TensorArray(x.dtype, 3)]
        return tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i, x * tf.cast(i, x.dtype))), start)[
            1
        ].stack()

    graph = judges.graph_def(with_switches(function), X)
    expected = judges.in_tensorflow(graph, {"x0:0": X})
    for node in graph.node:
        node.input[:] = ["flow" if name == "TensorArray:1" else name for name in node.input]
        node.attr.pop("identical_element_shapes", None)
        is_flow = node.op in ("Switch", "Merge", "Enter", "Exit", "NextIteration")
        node.op = f"Ref{node.op}" if is_flow else node.op.replace("V3", "V2")
    graph.node.add(name="flow", op="Const").attr["value"].tensor.CopyFrom(tf.make_tensor_proto(0.0))
    judges.assert_close(graphport.load(graph, outputs=["y0"]).run({"x0": X}, engine="numpy"), expected)


def test_constant_predicate_hides_an_unsupported_branch():
    def function(x):
        return tf.cond(tf.constant(False), lambda: tf.compat.v1.py_func(abs, [x], x.dtype), lambda: -x)

    model = graphport.load(judges.graph_def(with_switches(function), X), outputs=["y0"])
    judges.assert_close(model.run({"x0": X})["y0:0"], -X)


def write_behind_a_control_edge(x):
    array = tf.TensorArray(x.dtype, 1, element_shape=[2])
    with tf.control_dependencies([array.write(0, x).flow]):
        return array.read(0)


def merge_of_two_predicates(x):
    return tf.raw_ops.Merge(inputs=[tf.raw_ops.Switch(data=x, pred=x[i] > 0)[1] for i in range(2)])[0]


@pytest.mark.parametrize(
    ("function", "reason"), [(write_behind_a_control_edge, "control edge"), (merge_of_two_predicates, "dead at once")]
)
def test_refusals(function, reason):
    with pytest.raises(graphport.UnsupportedError, match=reason):
        graphport.load(judges.graph_def(with_switches(function), X), outputs=["y0"])


@pytest.mark.parametrize("build", [lambda function: function, with_switches])
def test_loop_changes_its_list_in_place(build, monkeypatch):
    seen, compute = [], SequenceSet.compute
    monkeypatch.setattr(SequenceSet, "compute", lambda *arguments: seen.append(compute(*arguments)) or seen[-1])
    graphport.load(judges.graph_def(build(reads_its_list), X), outputs=["y0"]).run({"x0": X}, engine="numpy")
    assert seen[-1] is seen[-2] is seen[-3]


def test_list_that_is_read_after_its_change_is_copied():
    def step(number, items):
        return SequenceSet()(items, 0, SequenceAt()(items, 0) + 1), SequenceAt()(items, 0)

    graph = trace(lambda items: ops.repeat(3, step, [items]), [SequenceType(TensorType(FLOAT32, ()))])
    start = [np.zeros((), np.float32)]
    last, earlier = Program(graph)(start)
    assert (start, last, earlier.tolist()) == ([0], [3], [0, 1, 2])


@pytest.mark.parametrize(
    ("holds", "stride"),
    [
        (lambda i, n, y: i < n, 1),
        (lambda i, n, y: n >= i, 3),
        (lambda i, n, y: i > n, -2),
        (lambda i, n, y: (i <= n) & (y < 9), 2),
        (lambda i, n, y: (i < n) & (i < 4), 1),
        (lambda i, n, y: (i < n) & (i > -5), -1),
        (lambda i, n, y: (i < n) | (y < 2), 1),
    ],
)
def test_counters_keep_their_number_of_steps(holds, stride, tmp_path):
    def function(start, bound):
        def step(i, y, seen):
            return i + stride, y * 2 + 1, seen.write(seen.size(), i)

        seen = tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[])
        i, y, seen = tf.while_loop(lambda i, y, _: holds(i, bound, y), step, [start, 0.0, seen])
        return i, y, seen.stack()

    graph = judges.graph_def(function, i32(0), i32(0))
    model = graphport.load(graph, outputs=judges.outputs_of(graph))
    model.save(tmp_path / "model.onnx")
    for start, bound in [(0, 0), (0, 7), (-3, 3), (6, -1), (2, 3)]:
        feeds = judges.feeds_of([i32(start), i32(bound)])
        expected = judges.in_tensorflow(graph, feeds)
        judges.assert_close(model.run(feeds, engine="numpy"), expected)
        judges.assert_close(judges.in_onnxruntime(tmp_path / "model.onnx", feeds), expected)


def test_unwritten_slots_survive_the_split_between_engines():
    def function(x, count):
        def checked(items):
            with tf.control_dependencies([tf.Assert(count > 0, ["empty"])]):
                return items.write(1, x).stack()

        items = tf.TensorArray(x.dtype, count, infer_shape=False)
        return tf.cond(count > 1, lambda: checked(items), lambda: x[None])

    graph, feeds = judges.graph_def(function, X, i32(3)), judges.feeds_of([X, i32(3)])
    judges.assert_close(graphport.load(graph, outputs=["y0"]).run(feeds), judges.in_tensorflow(graph, feeds))

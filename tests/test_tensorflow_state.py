"""Variables, tables, optional inputs and queues."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import graphport
from graphport import GraphportError, UnsupportedError
from tests.judges import assert_close, in_onnxruntime

v1 = tf.compat.v1
X = np.float32([1, -2, 3])
VECTOR = tf.TensorSpec([3])


def save(folder, function, held, specs=(VECTOR,)):
    """Returns the signature as TensorFlow loads it."""
    root = tf.Module()
    root.held = held
    traced = tf.function(lambda x: {"y": function(x, *held)}, input_signature=specs, autograph=False)
    tf.saved_model.save(root, str(folder), traced)
    return tf.saved_model.load(str(folder)).signatures["serving_default"]


def accumulate(x, total, weight):
    return total.assign_add(x * weight) + weight


def in_a_branch(x, total, weight):
    return tf.cond(x[0] > 0, lambda: total.assign_sub(x) * weight, lambda: x * weight) + total


def in_a_loop(x, total, weight):
    def step(i, y):
        return i + 1, y + tf.cond(i > 0, lambda: total.assign(total * 0.5 + y * weight), lambda: y)

    return tf.while_loop(lambda i, _: i < 3, step, [0, x])[1]


def opens_a_branch(x, total, weight):
    y = tf.cond(total[0] > 1.5, lambda: weight.assign_add(x), lambda: x)
    return y + total.assign_add(tf.abs(x))


def scatters(x, total, weight):
    total.scatter_add(tf.IndexedSlices(x, [0, 2, 0]))
    total.scatter_nd_update([[1]], x[:1])
    total.scatter_max(tf.IndexedSlices(x[2:], [2]))
    total[:0:-1].assign(total[:2] * x[1:])
    return total.sparse_read([2, 0, 1]) + weight.gather_nd([[1]])


@pytest.mark.parametrize("function", [accumulate, in_a_branch, in_a_loop, opens_a_branch, scatters])
def test_state_is_refused_or_explicit(tmp_path, function):
    judge = save(tmp_path, function, [tf.Variable([1.0, 2, 3], name="total"), tf.Variable([2.0, 1, 4], name="weight")])
    with pytest.raises(UnsupportedError, match="'total'.*--explicit-state"):
        graphport.load(tmp_path)
    model = graphport.load(tmp_path, explicit_state=True)
    assert ("state/weight" in model.inputs) == (function is opens_a_branch)
    model.save(tmp_path / "m.onnx")
    state = {}
    for x in (X, -X, 2 * X):
        results = model.run({"x": x, **state}, engine="numpy")
        assert_close(results["y"], judge(x=x)["y"].numpy())
        assert_close(in_onnxruntime(tmp_path / "m.onnx", {"x": x, **state}), results)
        state = {name.removeprefix("new_"): data for name, data in results.items() if name != "y"}


def assigned_first(x, scratch):
    scratch.assign(x * 2)
    return scratch.assign_add(x) + 1


def assigned_in_both_branches(x, scratch):
    tf.cond(x[0] > 0, lambda: scratch.assign(x), lambda: scratch.assign(x * 3))
    return scratch + 1


def only_read(x, weight):
    return tf.while_loop(lambda y: y[0] < 9, lambda y: [tf.cond(y[1] > 0, lambda: y + 5, lambda: y + weight)], [x])[0]


@pytest.mark.parametrize("function", [assigned_first, assigned_in_both_branches, only_read])
def test_what_is_no_state(tmp_path, function):
    judge = save(tmp_path, function, [tf.Variable([1.0, 2, 3])])
    for x in (X, -X):
        assert_close(graphport.load(tmp_path).run({"x": x}), {"y": judge(x=x)["y"].numpy()})


def test_state_that_reaches_no_output_is_dropped(tmp_path):
    def draws_an_unused_mask(x, seed):
        tf.random.stateless_uniform([3], seed.assign_add([0, 1]))
        return x * 2

    save(tmp_path, draws_an_unused_mask, [tf.Variable([7, 0], name="seed")])
    model = graphport.load(tmp_path)
    assert list(model.inputs) == ["x"]
    assert_close(model.run({"x": X}), {"y": X * 2})
    assert model.graph.provenance.notes == ["Updates of variables that no output depends on were dropped: seed."]


def test_state_in_reference_variables(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x, total = v1.placeholder(tf.float32, [3], "x"), v1.Variable([1.0, 2, 3], name="total", use_resource=False)
        with tf.control_dependencies([v1.scatter_add(v1.assign_add(total, x), [0, 0], [1.0, 5])]):
            y = tf.add(total, total, "y")
        session.run(total.initializer)
        v1.train.Saver().save(session, str(tmp_path / "m"))
        want, after = session.run(y, {x: X}), session.run(total)
    with pytest.raises(UnsupportedError, match="--explicit-state"):
        graphport.load(tmp_path)
    assert_close(graphport.load(tmp_path, explicit_state=True).run({"x": X}), {"y:0": want, "new_state/total": after})


def test_a_change_in_an_old_branch_is_never_lost(tmp_path):
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            mean, flag = v1.Variable(1.0, use_resource=False), v1.placeholder(tf.bool, [], "flag")

            def updating():
                with tf.control_dependencies([v1.assign_add(mean, 1.0)]):
                    return tf.identity(5.0)

            tf.identity(tf.cond(flag, updating, lambda: mean * 3), "y")
            session.run(mean.initializer)
            v1.train.Saver().save(session, str(tmp_path / "m"))
    finally:
        v1.enable_control_flow_v2()
    with pytest.raises(UnsupportedError, match="changes a variable.*--freeze"):
        graphport.load(tmp_path, outputs=["y"])
    assert graphport.load(tmp_path, outputs=["y"], freeze={"flag": "false"}).run({})["y:0"] == 3


TABLES = {
    "mutable": lambda: tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0),
    "rows": lambda: tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [-1.0, -2.0]),
    "dense": lambda: tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, -1.0, -8, -9, 16),
}
KEYS = [tf.TensorSpec([None], tf.int64)]


@pytest.mark.parametrize("kind", TABLES)
def test_tables_from_the_checkpoint(tmp_path, kind):
    table = TABLES[kind]()
    table.insert(np.int64([5, 7, 0]), np.float32([[1, 2], [3, 4], [5, 6]] if kind == "rows" else [1, 2, 3]))
    table.remove(np.int64([7]))
    judge = save(tmp_path, lambda x, table: table.lookup(x) + tf.cast(table.size(), tf.float32), [table], KEYS)
    x = np.int64([7, 0, 5, 1])
    assert_close(graphport.load(tmp_path).run({"x": x}), {"y": judge(x=x)["y"].numpy()})


def test_a_table_as_state(tmp_path):
    def count(x, table):
        table.insert(x, table.lookup(x) + 2)
        table.remove(x[:1] + 1)
        return table.lookup(tf.range(4, dtype=tf.int64))

    judge = save(tmp_path, count, [TABLES["mutable"]()], KEYS)
    model, state = graphport.load(tmp_path, explicit_state=True), {}
    for x in np.int64([[1, 3], [2, 1], [3, 3]]):
        results = model.run({"x": x, **state})
        assert_close(results.pop("y"), judge(x=x)["y"].numpy())
        state = {name.removeprefix("new_"): data for name, data in results.items()}


def test_a_frozen_graph_fills_its_table():
    with tf.Graph().as_default() as graph:
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([3, 4], ["c", "d"]), "?")
        tf.identity(table.lookup(v1.placeholder(tf.int32, [None], "x")), "y")
    assert_close(graphport.load(graph).run({"x": np.int32([4, 1])}), {"y:0": np.array([b"d", b"?"], object)})
    pruned = v1.graph_util.extract_sub_graph(graph.as_graph_def(), ["y"])
    with pytest.raises(UnsupportedError, match="nothing in the model fills its table"):
        graphport.load(pruned)


@pytest.fixture(scope="module")
def optional():
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [3], "x")
        scale = v1.placeholder_with_default(tf.constant(1.0) + 1, [], "scale")
        shift = v1.placeholder_with_default(x * scale, [3], "shift")
        tf.add(x * scale, shift, "y")
    return graph.as_graph_def()


def test_an_input_with_a_default_is_optional(optional, tmp_path):
    model = graphport.load(optional)
    assert list(model.inputs) == ["x:0", "scale:0"]
    model.save(tmp_path / "m.onnx")
    for feeds, want in [({"x:0": X}, 4 * X), ({"x:0": X, "scale:0": np.array(3, np.float32)}, 6 * X)]:
        assert_close(model.run(feeds), {"y:0": want})
        assert_close(in_onnxruntime(tmp_path / "m.onnx", feeds), {"y:0": want})


def test_defaults_in_a_signature(tmp_path):
    serve = tf.function(lambda x, scale=2.0: {"y": x * scale}).get_concrete_function(VECTOR, tf.TensorSpec([]))
    tf.saved_model.save(tf.Module(), str(tmp_path), serve)
    message = saved_model_pb2.SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes())
    message.meta_graphs[0].signature_def["serving_default"].defaults["scale"].CopyFrom(tf.make_tensor_proto(2.0))
    assert_close(graphport.load(message).run({"x": X}), {"y": 2 * X})
    assert_close(graphport.load(message).run({"x": X, "scale": np.float32(3)}), {"y": 3 * X})
    assert list(graphport.load(message, inputs=["x"]).inputs) == ["x"]


def test_naming_inputs_settles_defaults(optional):
    model = graphport.load(optional, inputs=["x", "shift"])
    assert list(model.inputs) == ["x:0", "shift:0"]
    assert_close(model.run({"x": X, "shift": X}), {"y:0": 3 * X})


@pytest.mark.parametrize(("scale", "x"), [("0.5", "[1, -2, 3]"), (".5", X), (0.5, [1, -2, 3])])
def test_freezing(optional, scale, x):
    assert_close(graphport.load(optional, freeze={"scale": scale, "x:0": x}).run({}), {"y:0": X})


@pytest.mark.parametrize("freeze", [{"x": "[1, 2]"}, {"scale": "large"}, {"scael": 1}])
def test_freezing_at_a_value_that_does_not_fit(optional, freeze):
    with pytest.raises(GraphportError, match="Cannot freeze|Did you mean 'scale'"):
        graphport.load(optional, freeze=freeze)


def test_freezing_removes_a_dead_branch():
    with tf.Graph().as_default() as graph:
        x, labels = v1.placeholder(tf.float32, [3], "x"), v1.placeholder(tf.float32, [3], "labels")
        training = v1.placeholder(tf.bool, [], "training")
        tf.identity(tf.cond(training, lambda: tf.numpy_function(abs, [labels], tf.float32), lambda: -x), "y")
    with pytest.raises(UnsupportedError, match="PyFunc.*runs Python"):
        graphport.load(graph)
    model = graphport.load(graph, freeze={"training": "False"})
    assert list(model.inputs) == ["x:0"]
    assert_close(model.run({"x": X}), {"y:0": -X})


def test_queues_and_iterators_give_inputs():
    with tf.Graph().as_default() as graph:
        queue = tf.queue.FIFOQueue(9, [tf.float32, tf.int32], shapes=[[3], []])
        queue.enqueue([tf.io.parse_tensor(tf.io.read_file("x"), tf.float32), 1])
        rows = v1.data.make_one_shot_iterator(tf.data.Dataset.from_tensor_slices(X[None]).batch(2)).get_next()
        tf.add(queue.dequeue_many(2, "batch")[0], rows, "y")
    model = graphport.load(graph)
    assert list(model.inputs) == ["IteratorGetNext:0", "batch:0"] and model.inputs["batch:0"].shape == (2, 3)
    assert_close(model.run({"batch": np.stack([X, X]), "IteratorGetNext": X[None]}), {"y:0": np.stack([X, X]) * 2})

"""What is written for TensorFlow, beyond each op's values: names, variables, loaders, and replacing a folder."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import graphport
from graphport import GraphportError, UnsupportedError
from graphport.exporter.tensorflow import saved_model
from tests import judges
from tests.samples import f32, floats, i64


def parse(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(data, name) for name, data in weights.items())
    return model


def dense():
    return parse(
        """dense (float[n, 3] x) => (float[n, 1] y) {
            product = Gemm(x, w1, b1)
            hidden = Tanh(product)
            halved = Mul(hidden, half)
            y = Gemm(halved, w2, b2)
        }""",
        **{"w1": floats(3, 8), "b1": floats(8), "w2": floats(8, 1), "b2": f32([0.5]), "half": f32(0.5)},
    )


def cnn(size="h, w"):
    return parse(
        f"""cnn (float[1, 3, {size}] x) => (float[1, 5] y) {{
            a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
            b = Relu(a)
            c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
            d = BatchNormalization(c, gain, offset, mean, variance)
            e = Conv <pads = [1, 1, 1, 1], group = 4> (d, w2, b2)
            f = Clip(e, low, high)
            g = Add(f, d)
            h = GlobalAveragePool(g)
            i = Flatten(h)
            j = Gemm <transB = 1> (i, w3, b3)
            y = Softmax(j)
        }}""",
        **{"w1": floats(4, 3, 3, 3) / 4, "b1": floats(4), "w2": floats(4, 1, 3, 3), "b2": floats(4, seed=1)},
        **{name: floats(4, low=0.5, seed=name) for name in ("gain", "offset", "mean", "variance")},
        **{"w3": floats(5, 4) / 4, "b3": floats(5), "low": f32(0), "high": f32(6)},
    )


def recurrence():
    """The weight is read only in a branch within a loop."""
    return parse(
        """recurrence (float[n, 2] x, int64 steps) => (float[steps, n, 2] y) {
            last, y = Loop(steps, , x) <body = body (int64 i, bool go, float[n, 2] state) => (
                bool go, float[n, 2] next, float[n, 2] item) {
                is_late = Greater(i, zero)
                next = If(is_late) <
                    then_branch = late () => (float[n, 2] a) { product = MatMul(state, w) a = Tanh(product) },
                    else_branch = early () => (float[n, 2] b) { b = Neg(state) }>
                item = Sin(next)
            }>
        }""",
        w=floats(2, 2) / 2,
        zero=i64(0),
    )


def loaded(model, folder):
    graphport.convert(model, folder)
    return tf.saved_model.load(str(folder))


def serve(module, feeds):
    results = module.signatures["serving_default"](**{name: tf.constant(data) for name, data in feeds.items()})
    return {name: results[name].numpy() for name in sorted(results)}


def kinds_in(folder):
    graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0].graph_def
    return [node.op for function in graph.library.function for node in function.node_def]


def files_in(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_open_dimensions_stay_open(tmp_path):
    module = loaded(cnn(), tmp_path)
    signature = module.signatures["serving_default"]
    assert signature.structured_input_signature[1]["x"].shape.as_list() == [1, 3, None, None]
    assert signature.structured_outputs["y"].shape.as_list() == [1, 5]
    for x in (floats(1, 3, 6, 8), floats(1, 3, 9, 5)):
        expected = judges.in_onnxruntime(cnn(), {"x": x})
        judges.assert_close(serve(module, {"x": x}), expected)
        judges.assert_close(module(x)["y"].numpy(), expected["y"])


def test_a_cnn_is_channels_last_in_forms_that_tensorflow_fuses(tmp_path):
    graphport.convert(cnn(), tmp_path)
    kinds = [kind for kind in kinds_in(tmp_path) if kind not in ("Const", "ReadVariableOp")]
    assert kinds[:4] == ["Transpose", "Conv2D", "BiasAdd", "Relu"] and kinds.count("Transpose") == 1
    assert "DepthwiseConv2dNative BiasAdd Relu6" in " ".join(kinds) and "MatMul BiasAdd" in " ".join(kinds)


def test_a_group_norm_between_reshapes_is_channels_last_too(tmp_path):
    model = parse(
        """grouped (float[n, 3, h, w] x) => (float[n, 2, 1, 1] y) {
            a = Conv(x, w1)
            rows = Reshape(a, groups)
            normal = InstanceNormalization(rows, gain, offset)
            shape = Shape(a)
            b = Reshape(normal, shape)
            c = Conv(b, w2)
            y = GlobalMaxPool(c)
        }""",
        **{"w1": floats(6, 3, 1, 1), "w2": floats(2, 6, 1, 1), "groups": i64([0, 2, -1])},
        **{"gain": floats(2), "offset": floats(2, seed=1)},
    )
    feeds = {"x": floats(2, 3, 4, 5)}
    judges.assert_close(serve(loaded(model, tmp_path), feeds), judges.in_onnxruntime(model, feeds))
    assert kinds_in(tmp_path).count("Transpose") == 1


def test_only_weights_are_trainable(tmp_path):
    names = {variable.name for variable in loaded(dense(), tmp_path / "dense").trainable_variables}
    assert names == {"w1:0", "b1:0", "w2:0", "b2:0"}
    names = {variable.name for variable in loaded(cnn(), tmp_path / "cnn").trainable_variables}
    assert names == {f"{name}:0" for name in ("w1", "b1", "w2", "b2", "w3", "b3", "gain", "offset")}


@pytest.mark.parametrize(
    ("make", "inputs"), [(dense, [floats(16, 3)]), (cnn, [floats(1, 3, 6, 6)]), (recurrence, [floats(4, 2), i64(3)])]
)
def test_fine_tuning_lowers_the_loss(make, inputs, tmp_path):
    module, losses = loaded(make(), tmp_path), []
    for _ in range(4):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((module(*inputs)["y"] - 0.2) ** 2)
        for variable, gradient in zip(module.trainable_variables, tape.gradient(loss, module.trainable_variables)):
            variable.assign_sub(0.05 * gradient)
        losses.append(float(loss))
    assert all(after < before for before, after in zip(losses, losses[1:])), losses


def test_a_loop_without_steps_keeps_its_items_shape(tmp_path):
    module = loaded(recurrence(), tmp_path)
    assert serve(module, {"x": floats(4, 2), "steps": i64(0)})["y"].shape == (0, 4, 2)
    feeds = {"x": floats(4, 2), "steps": i64(3)}
    judges.assert_close(serve(module, feeds), judges.in_onnxruntime(recurrence(), feeds))


@pytest.mark.filterwarnings("ignore:.*tf.lite.Interpreter")
def test_tensorflow_lite_needs_only_built_in_ops(tmp_path):
    model, feeds = cnn("8, 8"), {"x": floats(1, 3, 8, 8)}
    graphport.convert(model, tmp_path)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    run = tf.lite.Interpreter(model_content=converter.convert()).get_signature_runner()
    judges.assert_close(run(**feeds), judges.in_onnxruntime(model, feeds))


def in_session(folder, feeds):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def["serving_default"]
        fetches = {name: info.name for name, info in sorted(signature.outputs.items())}
        return session.run(fetches, {signature.inputs[name].name: data for name, data in feeds.items()})


def test_every_loader_agrees(tmp_path):
    feeds = {"x": floats(4, 2), "steps": i64(3)}
    expected = judges.in_onnxruntime(recurrence(), feeds)
    module = loaded(recurrence(), tmp_path / "ours")
    tf.saved_model.save(module, str(tmp_path / "again"), signatures=module.signatures)
    for folder in (tmp_path / "ours", tmp_path / "again"):
        judges.assert_close(in_session(folder, feeds), expected)
        judges.assert_close(serve(tf.saved_model.load(str(folder)), feeds), expected)
        judges.assert_close(graphport.load(folder).run(feeds, engine="numpy"), expected)


def scaled(inputs, outputs):
    """Output i is input i times a weight of i + 1."""
    info = onnx.helper.make_tensor_value_info
    weights = [onnx.numpy_helper.from_array(f32([i + 1, i + 1]), f"_größe {name}") for i, name in enumerate(inputs)]
    nodes = [onnx.helper.make_node("Mul", [x, w.name], [y]) for x, w, y in zip(inputs, weights, outputs)]
    sides = [[info(name, onnx.TensorProto.FLOAT, [2]) for name in names] for names in (inputs, outputs)]
    return onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "scaled", *sides, weights), opset_imports=[onnx.helper.make_opsetid("", 18)]
    )


def test_odd_names_are_the_signatures_keys(tmp_path):
    inputs = ["x:0", "input.1", "123", "my input", "größe", "X:0", "inputB", "/a/b", "入力"]
    outputs = ["grad/x:0", "99", "out put", "résultat", "y:1", "y:0", "Identity", "_", "Y:0"]
    feeds = {name: floats(2, seed=name) for name in inputs}
    expected = dict(sorted((y, feeds[x] * f32(i + 1)) for i, (x, y) in enumerate(zip(inputs, outputs))))
    module = loaded(scaled(inputs, outputs), tmp_path)
    assert set(module.signatures["serving_default"].structured_input_signature[1]) == set(inputs)
    judges.assert_close(serve(module, feeds), expected)
    judges.assert_close({y: result.numpy() for y, result in sorted(module(*feeds.values()).items())}, expected)
    judges.assert_close(in_session(tmp_path, feeds), expected)


def test_inputs_that_python_cannot_name_get_other_keywords(tmp_path):
    inputs, keywords = ["in", "self", "a.b", "a_b"], ["in_", "self_", "a.b", "a_b_"]
    assert len(graphport.convert(scaled(inputs, "pqrs"), tmp_path).notes) == 3
    expected = {name: f32([i + 1, i + 1]) for i, name in enumerate("pqrs")}
    judges.assert_close(serve(tf.saved_model.load(str(tmp_path)), dict.fromkeys(keywords, f32([1, 1]))), expected)
    judges.assert_close(in_session(tmp_path, dict.fromkeys(inputs, f32([1, 1]))), expected)


def test_a_text_graph_keeps_ports_and_reports_other_names(tmp_path):
    written = graphport.convert(scaled(["a:0", "b", "c d"], ["y:2", "y:0", "/z"]), tmp_path / "model.pbtxt")
    graph = text_format.Parse(written.path.read_text(), tf.compat.v1.GraphDef())
    results = judges.in_tensorflow(graph, dict.fromkeys(["a:0", "b:0", "c_d:0"], f32([1, 1])), ["y:2", "y:0", "z:0"])
    assert [result[0] for result in results.values()] == [1, 2, 3]
    assert "'c_d'" in written.notes[0] and "'z'" in written.notes[1]


@pytest.mark.parametrize(
    ("text", "feeds"),
    [
        ("(uint8[2] x) => (uint8[2] y) <uint8 zero = {0}> { y = Sub(zero, x) }", {"x": np.array([0, 3], np.uint8)}),
        (
            "(float[3, 2] a, float[3, 4] b, float[1, 4] c) => (float[2, 4] y) { y = Gemm <transA = 1> (a, b, c) }",
            {"a": floats(3, 2), "b": floats(3, 4), "c": floats(1, 4)},
        ),
    ],
)
def test_tensorflows_optimizer_breaks_nothing(text, feeds, tmp_path):
    model = parse(f"rewritten {text}")
    judges.assert_close(serve(loaded(model, tmp_path), feeds), judges.in_onnxruntime(model, feeds))


def test_optional_inputs(tmp_path):
    model = parse("optional (float[2] x, float[2] w) => (float[2] y) { y = Mul(x, w) }", w=f32([2, 3]))
    assert "frozen" in graphport.convert(model, tmp_path / "saved").notes[0]
    assert serve(tf.saved_model.load(str(tmp_path / "saved")), {"x": f32([1, 1])})["y"].tolist() == [2, 3]
    path = graphport.convert(model, tmp_path / "model.pb").path
    assert judges.in_frozen_graph(path, {"x": f32([1, 1])}, ["y"])["y"].tolist() == [2, 3]
    assert judges.in_frozen_graph(path, {"x": f32([1, 1]), "w": f32([4, 5])}, ["y"])["y"].tolist() == [4, 5]


def test_assertions_are_kept(tmp_path):
    def checked(x):
        with tf.control_dependencies([tf.debugging.Assert(x > 0, ["not positive", x])]):
            return x * 2

    source = judges.graph_def(checked, f32(1))
    module, path = loaded(source, tmp_path / "saved"), graphport.convert(source, tmp_path / "model.pb").path
    for run in (lambda feeds: serve(module, feeds), lambda feeds: judges.in_frozen_graph(path, feeds, ["y0:0"])):
        assert run({"x0:0": f32(1)})["y0:0"] == 2
        with pytest.raises(tf.errors.InvalidArgumentError, match="not positive"):
            run({"x0:0": f32(-1)})


def test_a_type_that_tensorflow_lacks_is_refused_by_name(tmp_path):
    model = parse("listed (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }")
    with pytest.raises(UnsupportedError, match="sequence of float32.*'y'"):
        graphport.convert(model, tmp_path / "saved")
    assert not files_in(tmp_path)


def test_the_same_bytes_come_from_a_process_without_tensorflow(tmp_path):
    onnx.save(recurrence(), tmp_path / "model.onnx")
    script = "import sys, graphport; graphport.convert(*sys.argv[1:]); assert 'tensorflow' not in sys.modules"
    command = [sys.executable, "-c", script, tmp_path / "model.onnx", tmp_path / "first"]
    subprocess.run(command, check=True, cwd=Path(graphport.__file__).parents[1])
    graphport.convert(tmp_path / "model.onnx", tmp_path / "new" / "second")
    assert files_in(tmp_path / "first") == files_in(tmp_path / "new" / "second")


def test_a_saved_model_is_replaced_whole(tmp_path):
    graphport.convert(recurrence(), tmp_path / "old")
    (tmp_path / "old" / "fingerprint.pb").write_bytes(b"stale")
    for name in ("old", "new"):
        graphport.convert(dense(), tmp_path / name)
    assert files_in(tmp_path / "old") == files_in(tmp_path / "new")


def test_the_users_own_files_beside_a_saved_model_stay(tmp_path):
    graphport.convert(recurrence(), tmp_path)
    (tmp_path / "source.onnx").write_bytes(dense().SerializeToString())
    graphport.convert(tmp_path / "source.onnx", tmp_path)
    assert (tmp_path / "source.onnx").read_bytes() == dense().SerializeToString()
    feeds = {"x": floats(2, 3)}
    judges.assert_close(in_session(tmp_path, feeds), judges.in_onnxruntime(dense(), feeds))


def test_the_target_may_be_the_source(tmp_path):
    graphport.convert(dense(), tmp_path)
    graphport.convert(tmp_path, tmp_path)
    feeds = {"x": floats(2, 3)}
    judges.assert_close(in_session(tmp_path, feeds), judges.in_onnxruntime(dense(), feeds))


@pytest.mark.parametrize("target", [".", "notes", "notes/below"])
def test_nothing_else_is_replaced(target, tmp_path):
    (tmp_path / "notes").write_bytes(b"mine")
    with pytest.raises(GraphportError, match="holds no SavedModel|Not a directory"):
        graphport.convert(dense(), tmp_path / target)
    assert files_in(tmp_path) == {"notes": b"mine"}


@pytest.mark.parametrize("target", ["old", "new"])
@pytest.mark.parametrize(
    ("fault", "reported"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), GraphportError)]
)
def test_a_failure_leaves_everything_as_it_was(target, fault, reported, tmp_path, monkeypatch):
    def fail(*_):
        raise fault

    graphport.convert(recurrence(), tmp_path / "old")
    before = files_in(tmp_path)
    monkeypatch.setattr(saved_model, "write_pieces", fail)
    with pytest.raises(reported):
        graphport.convert(dense(), tmp_path / target)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("moves", range(4))
def test_an_interrupted_swap_is_undone(moves, tmp_path, monkeypatch):
    graphport.convert(recurrence(), tmp_path)
    before, rename, counter = files_in(tmp_path), Path.rename, iter(range(99))

    def interrupted(source, destination):
        rename(source, destination)
        if next(counter) == moves:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        graphport.convert(dense(), tmp_path)
    assert files_in(tmp_path) == before

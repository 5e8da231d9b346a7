"""The public API: op objects, running, and the options that change a model."""

import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphport
from graphport import GraphportError, UnsupportedError, ops
from graphport.engines.onnxruntime import Session
from graphport.interpreter import Program
from graphport.ir import FLOAT32, INT32, Graph, TensorType, constant
from graphport.ops.diagonal import Eye, MatrixSetDiag, Trace
from tests import judges
from tests.samples import floats

SHAPES = Path(__file__).parents[1] / "fixtures" / "shapes.pb"
PICTURES = dict(np.load(SHAPES.with_suffix(".npz")))
ENGINES = ("numpy", "onnxruntime", "auto")


def load(function, *arrays, **options):
    return graphport.load(judges.graph_def(function, *arrays), **options)


def op_names(model):
    return [node.op.name for node in model.graph.nodes if node.op.name != "identity"]


def test_ops_are_immutable_values_with_arguments_in_declaration_order():
    op = ops.Sum(axes=[0, -1], keep_dims=True)
    assert (op.iargs, op.targs, op.bargs) == ((0, -1), (), (True,))
    assert op == ops.Sum(axes=(0, -1), keep_dims=True) != ops.Prod(axes=(0, -1), keep_dims=True)
    assert Eye(rows=2, columns=4, batch=(3, 3)).iargs == (2, 4, 3, 3)
    assert Eye(rows=5).iargs == (5, 5)
    assert ops.ConcatBp(axis=1).iargs == (1,)
    with pytest.raises(AttributeError):
        op.axes = ()


def test_no_module_hides_a_function_of_the_vocabulary():
    graphport.load(SHAPES).run(PICTURES)
    assert all(callable(getattr(ops, name)) for name in ("cast", "concat", "cond", "loop", "pad", "repeat", "split"))


def test_eye_and_trace_are_recognised():
    (eye,) = load(lambda: tf.eye(2, 4, batch_shape=[3, 3])).graph.nodes[:1]
    assert (eye.op.name, eye.op.iargs) == ("eye", (2, 4, 3, 3))
    assert op_names(load(tf.linalg.trace, floats(2, 3, 3))) == ["trace"]


@pytest.mark.parametrize(("op", "reference"), [(ops.Amax, np.max), (ops.Amin, np.min), (ops.Asum, np.sum)])
def test_absolute_reductions_keep_the_dtype(op, reference):
    data = np.array([[-5, 2], [3, -1]], np.int8)
    with Graph():
        assert op()(constant(np.int8(-7))).constant == 7
        result = op(keep_dims=True)(constant(data), constant([1])).constant
    judges.assert_close(result, reference(abs(data), 1, keepdims=True).astype(np.int8))


def test_the_defining_ops_reject_inputs_that_do_not_fit():
    with Graph() as graph:
        matrix, whole = graph.add_input(TensorType(FLOAT32, (3, 3))), graph.add_input(TensorType(INT32, (3,)))
        for build, message in [
            (lambda: MatrixSetDiag()(matrix, whole), "one dtype"),
            (lambda: MatrixSetDiag()(matrix, matrix[0, :2]), "must be equal"),
            (lambda: ops.Sum()(matrix, matrix[0]), "must be an integer"),
            (lambda: Trace()(matrix[0]), "matrices"),
        ]:
            with pytest.raises(GraphportError, match=message):
                build()


def test_the_gradient_of_concat_is_concat_bp():
    model = load(lambda a, b: tf.concat([a, b], 1) ** 2, floats(2, 3), floats(2, 1))
    assert "concat_bp" in op_names(model.gradients("y0", ["x0", "x1"]))


@pytest.mark.parametrize("engine", ENGINES)
def test_the_fixture_knows_its_shapes(engine):
    model = graphport.load(SHAPES)
    assert model.inputs == {"image:0": (np.float32, (None, 24, 24, 1))}
    assert model.run(PICTURES, engine=engine)["logits:0"].argmax(1).tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"imgae": PICTURES["image"]}, "Did you mean 'image:0'"),
        ({}, "No value was given"),
        ({"image": PICTURES["image"][0]}, r"shape \[\?, 24, 24, 1\], not \[24, 24, 1\]"),
        ({"image": PICTURES["image"].astype(float)}, "must be float32, not float64"),
        ({"image": [[1], [2, 3]]}, "not an array"),
    ],
)
def test_bad_inputs_are_named(inputs, message):
    with pytest.raises(GraphportError, match=message):
        graphport.load(SHAPES).run(inputs)


def test_python_values_are_converted_unless_that_loses_something():
    model = load(lambda x, n: x * tf.cast(n, tf.float32), floats(2), np.array(1, np.int32))
    assert model.run({"x0": [1, 2.5], "x1": 2})["y0:0"].tolist() == [2, 5]
    with pytest.raises(GraphportError, match="must be int32"):
        model.run({"x0": [1, 2], "x1": 2.5})


def test_working_in_place_touches_nothing_that_is_still_needed():
    def function(x):
        y = tf.exp(x)
        view = tf.reshape(y, [-1])
        return -(y + 1), view * 2, tf.sin(x[::2]), tf.constant(np.ones(5000, np.float32)) * view[:5000]

    x = floats(100, 100)
    original, model = x.copy(), load(function, x)
    expected = judges.in_tensorflow(judges.graph_def(function, x), {"x0:0": x})
    for _ in range(2):
        results = model.run({"x0": x}, engine="numpy")
        judges.assert_close(results, expected)
        for result in results.values():
            result[...] = 0
    assert (x == original).all()


def test_auto_leaves_to_numpy_only_what_the_runtime_does_badly(monkeypatch):
    calls = []
    for engine in (Session, Program):
        monkeypatch.setattr(engine, "__call__", lambda *a, run=engine.__call__: calls.append(type(a[0])) or run(*a))
    x = floats(5, 5)
    model = load(lambda x: tf.exp(tf.linalg.svd(x @ x, compute_uv=False) / 10), x)
    judges.assert_close(model.run({"x0": x})["y0:0"], np.exp(np.linalg.svd(x @ x, compute_uv=False) / 10))
    assert calls == [Program, Session, Program, Session]


@pytest.mark.parametrize("engine", ["numpy", "auto"])
def test_assertions_hold_and_an_export_says_that_it_drops_them(engine, tmp_path, caplog):
    def checked(x):
        with tf.control_dependencies([tf.debugging.assert_positive(x, message="too low")]):
            return x * 2

    model = load(checked, floats(2), outputs=["y0"])
    assert model.run({"x0": [1, 2]}, engine)["y0:0"].tolist() == [2, 4]
    with pytest.raises(GraphportError, match="too low"):
        model.run({"x0": [1, -2]}, engine)
    with caplog.at_level(logging.WARNING, "graphport"):
        assert "Assertions were dropped" in model.save(tmp_path / "m.onnx").notes[0]
    assert "Assertions were dropped" in caplog.text


def test_an_unknown_engine_or_provider_is_named():
    with pytest.raises(GraphportError, match="Did you mean 'numpy'"):
        graphport.load(SHAPES).run(PICTURES, engine="nunpy")
    with pytest.raises(GraphportError, match="no provider 'Quantum'"):
        graphport.load(SHAPES).run(PICTURES, providers=["Quantum"])


def test_channels_move_and_the_transposes_go(tmp_path):
    x = floats(1, 5, 6, 3)
    source = judges.graph_def(lambda x: tf.nn.relu(tf.nn.conv2d(x, floats(3, 3, 3, 2), 1, "SAME")), x)
    graphport.convert(
        source, tmp_path / "m.onnx", channels_first=["x0", "y0"], rename_inputs=["x"], rename_outputs=["y"]
    )
    assert [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node] == ["Conv", "Relu"]
    expected = judges.in_tensorflow(source, {"x0:0": x})["y0:0"]
    judges.assert_close(graphport.load(tmp_path / "m.onnx", channels_last=["x", "y"]).run({"x": x})["y"], expected)


def test_float16_halves_the_weights_and_keeps_delicate_ops(tmp_path):
    def function(x):
        hidden = tf.nn.relu(x @ floats(64, 256)) @ (floats(256, 64) / 100)
        return tf.exp(hidden + 12), x @ (floats(64, 8) * 1e6)  # both are beyond the range of float16

    x = floats(3, 64)
    model = load(function, x)
    full, half = model.save(tmp_path / "full.onnx"), model.save(tmp_path / "half.onnx", float16=True)
    assert half.size < 0.58 * full.size
    judges.assert_close(judges.in_onnxruntime(half.path, {"x0:0": x}), model.run({"x0": x}), 3e-2)


def test_the_target_may_be_the_source_and_the_bytes_are_always_the_same(tmp_path):
    target = graphport.convert(SHAPES, tmp_path / "new folder" / "modèle.ONNX").path
    script = "import graphport, sys; graphport.convert(*sys.argv[1:]); assert 'tensorflow' not in sys.modules"
    done = subprocess.run(
        [sys.executable, "-c", script, SHAPES, tmp_path / "again.onnx"], capture_output=True, cwd=SHAPES.parents[1]
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert target.read_bytes() == (tmp_path / "again.onnx").read_bytes()
    graphport.convert(target, target)
    judges.assert_close(graphport.load(target).run(PICTURES), graphport.load(SHAPES).run(PICTURES))


def test_a_huge_constant_of_one_value_stays_small(tmp_path):
    source = judges.graph_def(lambda x: x * tf.constant(2.0, shape=[30000, 30000]), floats(1))
    assert graphport.convert(source, tmp_path / "m.onnx").size < 1000


def test_an_op_that_cannot_be_exported_leaves_no_file(tmp_path):
    with pytest.raises(UnsupportedError):
        load(lambda x: tf.complex(x, x), floats(2)).save(tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())

"""`verify` passes what is right, names the node of a planted fault, and knows when it has proved nothing."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphport
from graphport import UnsupportedError
from graphport.verification import sides
from graphport.verification.roundtrip import round_trip
from tests import judges
from tests.samples import floats, ints

SHAPES = Path(__file__).parents[1] / "fixtures" / "shapes.pb"
SECOND_CONV = "net/norm2/batchnorm/add_1:0"  # with its batch norm, which is folded into it


@pytest.fixture
def converted(tmp_path):
    return graphport.convert(SHAPES, tmp_path / "shapes.onnx").path


def plant(path, fault):
    model = onnx.load(path)
    node = [node for node in model.graph.node if node.op_type == "Conv"][1]
    if fault == "attribute":
        next(attribute for attribute in node.attribute if attribute.name == "pads").ints[:] = [1, 1, 0, 0]
    else:
        tensor = next(tensor for tensor in model.graph.initializer if tensor.name == node.input[1])
        weights = onnx.numpy_helper.to_array(tensor).copy()
        weights[3, 2, 1, 1] += {"weight": 0.5, "nan": np.nan}[fault]
        tensor.raw_data = weights.tobytes()
    return model


def verify_function(function, *arrays, tmp_path, shapes=None, **options):
    source = judges.graph_def(function, *arrays, shapes=shapes)
    return graphport.verify(source, graphport.convert(source, tmp_path / "m.onnx").path, **options)


def test_tensorflow_judges_a_large_graph_without_its_optimizers(tmp_path):
    report = verify_function(lambda x: tf.nn.relu(x @ floats(2100, 2100)), floats(1, 2100), tmp_path=tmp_path)
    assert report.ok and report.source_runtime == "TensorFlow"


def test_a_right_conversion_passes_at_several_sizes(converted):
    report = graphport.verify(SHAPES, converted)
    assert report.ok and (report.source_runtime, report.target_runtime) == ("TensorFlow", "ONNX Runtime")
    assert len({trial["image:0"][0] for trial in report.trials}) == 3


@pytest.mark.parametrize("fault", ["weight", "attribute", "nan"])
def test_a_planted_fault_is_found(converted, fault):
    report = graphport.verify(SHAPES, plant(converted, fault))
    assert not report.ok
    assert report.divergence.node == SECOND_CONV and "net/conv2/convolution:0" in report.divergence.fused
    json.dumps(report.to_json(), allow_nan=False)


def test_a_fault_is_found_between_onnx_and_tensorflow(converted, tmp_path):
    target = graphport.convert(plant(converted, "weight"), tmp_path / "saved_model").path
    assert graphport.verify(converted, target).divergence.node.startswith(SECOND_CONV)
    assert graphport.verify(target, converted).divergence.node.count("norm2/batchnorm/add_1") == 1


def test_without_tensorflow_the_numpy_engine_stands_in_and_says_so(converted, monkeypatch):
    monkeypatch.setattr(sides, "find_spec", lambda name: None)
    report = graphport.verify(SHAPES, plant(converted, "weight"))
    assert "TensorFlow is not installed" in str(report) and report.divergence.node == SECOND_CONV


def test_the_users_inputs_are_used(converted, tmp_path):
    image = floats(5, 24, 24, 1)
    np.save(tmp_path / "x.npy", image)
    onnx.save_tensor(onnx.numpy_helper.from_array(image), tmp_path / "input_0.pb")
    for data in ({"image": image}, tmp_path / "x.npy", [f"image={tmp_path / 'x.npy'}"], tmp_path):
        report = graphport.verify(SHAPES, converted, data)
        assert report.ok and report.trials == [{"image:0": [5, 24, 24, 1]}]


def test_made_up_inputs_are_valid_indices_and_fit_a_logarithm(tmp_path):
    def function(tokens, x):
        return tf.gather(floats(3, 4), tokens), tf.math.log(x)

    report = verify_function(function, ints(2, 9), floats(4), shapes=[(None, None), (4,)], tmp_path=tmp_path)
    assert [output.status for output in report.outputs] == ["matches", "matches"]


@pytest.mark.parametrize(
    ("function", "remark"),
    [
        (lambda x: x * np.nan, "NaN"),
        (lambda x: tf.nn.relu(-abs(x)), "constant"),
        (lambda x: x + tf.random.normal([4]), "random"),
    ],
)
def test_a_check_that_proves_nothing_is_no_pass(function, remark, tmp_path):
    report = verify_function(function, floats(4), tmp_path=tmp_path)
    assert (report.ok, report.status) == (False, "inconclusive") and remark in str(report)


def test_the_options_of_the_conversion_are_followed(tmp_path):
    x = floats(1, 4, 5, 3)
    source = judges.graph_def(lambda x, gain: tf.nn.max_pool2d(x * gain, 2, 1, "SAME"), x, floats())
    options = {"channels_first": ["x0", "y0"], "rename_inputs": ["x"], "freeze": {"x1": "2"}}
    report = graphport.verify(source, graphport.convert(source, tmp_path / "m.onnx", **options).path, **options)
    assert report.ok and report.source_runtime == "TensorFlow"


def test_a_graph_that_writes_a_file_is_not_handed_to_tensorflow(converted, tmp_path):
    def sneaky(x):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "written"), "text")]):
            return x * 2

    for function in (sneaky, tf.function(sneaky)):
        with pytest.raises(UnsupportedError, match="WriteFile"):
            graphport.verify(judges.graph_def(function, floats(2)), converted)
    assert not (tmp_path / "written").exists()


def test_the_page_keeps_a_models_names_as_text(tmp_path):
    graphport.convert(SHAPES, tmp_path / "m.onnx", rename_outputs=["<script>alert(1)</script>"])
    graphport.verify(tmp_path / "m.onnx", tmp_path / "m.onnx", layers=True).save_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page and "&lt;script" in page and page.count("<circle") > 3


@pytest.mark.parametrize("via", ["onnx", "tensorflow"])
def test_a_round_trip(converted, via):
    assert round_trip(converted, via, optimize=True)[0] == "ok"

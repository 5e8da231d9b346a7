"""What the samples cannot show of the image ops: the nodes written, random crops, and decoding."""

import io
import sys

import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphport
from tests import judges
from tests.samples import f32, floats, i32, onnx_op, tf_function, tf_op


def load(sample, is_open=False):
    source, options = sample.source(is_open)
    return graphport.load(source, **options)


@pytest.mark.parametrize(
    ("method", "antialias"), [("nearest", False), ("bilinear", False), ("bicubic", False), ("bilinear", True)]
)
def test_resize_between_convolutions_is_one_node(method, antialias, tmp_path):
    def network(x):
        weights = floats(3, 3, 2, 2)
        size = [8, 3 if antialias else 12]
        resized = tf.image.resize(tf.nn.conv2d(x, weights, 1, "SAME"), size, method, antialias=antialias)
        return tf.nn.conv2d(resized, weights, 1, "SAME")

    load(tf_function("network", network, floats(1, 4, 6, 2))).save(tmp_path / "model.onnx")
    kinds = [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]
    assert kinds == ["Transpose", "Conv", "Resize", "Conv", "Transpose"]


@pytest.mark.parametrize(
    ("kind", "attributes"),
    [
        ("ResizeNearestNeighbor", {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}),
        ("ResizeBilinear", {"mode": "linear"}),
        ("ResizeBilinear", {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"}),
    ],
)
@pytest.mark.parametrize("is_open", [False, True])
def test_doubling_is_native_in_tensorflow(kind, attributes, is_open, tmp_path):
    sample = onnx_op("Resize", floats(1, 2, 3, 4), None, [1.0, 1.0, 2.0, 2.0], **attributes)
    load(sample, is_open).save(tmp_path / "model.pb")
    assert kind in [node.op for node in tf.compat.v1.GraphDef.FromString((tmp_path / "model.pb").read_bytes()).node]


def test_random_crops_are_distributed_as_in_tensorflow():
    boxes = f32([[[0.1, 0.2, 0.5, 0.6], [0.7, 0.7, 0.7, 0.7]]])
    sample = tf_op("SampleDistortedBoundingBoxV2", i32([40, 60, 3]), boxes, 0.6, area_range=[0.1, 0.6])
    model = load(sample)
    ours = np.array([np.concatenate(list(model.run(sample.feeds(), engine="numpy").values())[:2]) for _ in range(500)])
    theirs = np.array([np.concatenate(sample.function(*sample.inputs)[:2]) for _ in range(500)])
    top, left, _, height, width, _ = ours.T
    assert (top >= 0).all() and (top + height <= 40).all() and (left >= 0).all() and (left + width <= 60).all()
    assert (height * width >= 240).all() and (height * width <= 1440).all()
    assert (abs(ours.mean(0) - theirs.mean(0)) <= 0.4 * theirs.std(0)).all()  # six standard errors


def test_decoding(monkeypatch):
    pixels, file = np.arange(18, dtype=np.uint8).reshape(2, 3, 3), io.BytesIO()
    pytest.importorskip("PIL.Image").fromarray(pixels).save(file, "PNG")
    sample = onnx_op("ImageDecoder", np.frombuffer(file.getvalue(), np.uint8), pixel_format="BGR")
    model = load(sample, is_open=True)
    judges.assert_close(model.run(sample.feeds(), engine="numpy")["y0"], pixels[..., ::-1])
    with pytest.raises(graphport.GraphportError, match="not an image"):
        model.run({"x0": pixels.ravel()}, engine="numpy")
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(graphport.UnsupportedError, match="pip install pillow"):
        model.run(sample.feeds(), engine="numpy")

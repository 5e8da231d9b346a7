"""Attention is recovered by what it computes, and near misses are left right."""

from collections import Counter

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphport
from graphport.exporter.onnx.tuning import tune
from graphport.interpreter import Program
from graphport.passes import optimize
from tests import judges
from tests.samples import floats

X, OTHER = floats(2, 5, 8), floats(2, 5, 8, seed=7)
KEEP = np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0]], bool)  # the second sequence is all padding
CAUSAL = np.tri(5, dtype=bool)
LOWEST = np.finfo(np.float32).min


@pytest.fixture
def converted(tmp_path):
    """Checks a function of X, KEEP and `other` against TensorFlow; returns the counts of the ONNX nodes."""

    def check(function, opset=23, other=OTHER, length=5):
        arrays = [X, KEEP, other]
        source = judges.graph_def(function, *arrays, shapes=[(None, length, *array.shape[2:]) for array in arrays])
        feeds = judges.feeds_of(arrays)
        expected = judges.in_tensorflow(source, feeds)
        model = graphport.load(source, inputs=list(feeds), outputs=list(expected))
        graph = model.graph.copy()
        optimize(graph)
        tune(graph, opset)
        judges.assert_well_formed(graph)
        judges.assert_close(dict(zip(graph.output_names, Program(graph)(*arrays))), expected)
        path = model.save(tmp_path / "m.onnx", opset).path
        judges.assert_close(judges.in_onnxruntime(path, feeds), expected)
        return Counter(node.op_type for node in onnx.load(path).graph.node)

    return check


def heads(x, seed, count=4, depth=2, copies=1):
    split = tf.reshape(x @ floats(8, count * depth, seed=seed), [tf.shape(x)[0], tf.shape(x)[1], count, depth])
    return tf.transpose(split if copies == 1 else tf.repeat(split, copies, 2), [0, 2, 1, 3])


def attend(x, mask=lambda scores: scores, scale=0.7, axis=-1, key=None, value=None, shows_weights=False):
    key, value = heads(x, 2) if key is None else key, heads(x, 3, depth=3) if value is None else value
    weights = tf.nn.softmax(mask(tf.matmul(heads(x, 1), key, transpose_b=True) * scale), axis)
    mixed = tf.transpose(weights @ value, [0, 2, 1, 3])
    return [mixed, weights] if shows_weights else mixed


def padding(keep, fill):
    return tf.where(keep[:, None, None], 0.0, fill)


@pytest.mark.parametrize("length", [5, None])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, *_: attend(x),
        lambda x, keep, _: attend(x, lambda scores: scores + padding(keep, -1e4 / 512)),
        lambda x, keep, _: attend(x, lambda scores: padding(keep, LOWEST) + scores),
        lambda x, keep, _: attend(x, lambda scores: scores + padding(keep, -np.inf)),
        lambda x, *_: attend(x, key=heads(x, 2, 2, copies=2), value=heads(x, 3, 2, copies=2)),
        lambda x, *_: attend(x, key=heads(x, 2, 2, copies=2), value=heads(x, 3, 1, copies=4)),
        lambda x, *_: attend(x, key=heads(x[:, 1:], 2), value=heads(x[:, 1:], 3)),
    ],
)
def test_attention_is_one_node_from_opset_23(converted, function, length):
    counts = converted(function, length=length)
    assert (counts["Attention"], counts["Softmax"]) == (1, 0)


@pytest.mark.parametrize("options", [{}, {"use_causal_mask": True}, {"attention_mask": CAUSAL[None]}])
@pytest.mark.parametrize("opset", [None, 23])
def test_the_keras_layer(converted, options, opset):
    layer = keras.layers.MultiHeadAttention(2, 4)
    layer.build(X.shape, X.shape)
    weights = [floats(*weight.shape, seed=index) for index, weight in enumerate(layer.trainable_weights)]
    counts = converted(lambda x, *_: layer.stateless_call([*map(tf.constant, weights)], [], x, x, **options)[0], opset)
    assert (counts["Attention"], counts["Softmax"], counts["Transpose"]) == ((1, 0, 0) if opset else (0, 1, 4))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, *_: attend(x, axis=2),
        lambda x, *_: attend(x, scale=-0.7),
        lambda x, *_: attend(x, scale=floats(5)),
        lambda x, *_: attend(x, shows_weights=True),
        lambda x, *_: attend(x, tf.tanh),
        lambda x, keep, _: attend(tf.reshape(x[0], [1, 5, 8]), lambda scores: scores + padding(keep, -9.0)),
        lambda x, *_: attend(x, key=heads(x, 2, 1)),
        lambda x, *_: attend(x, value=heads(x[:1], 3)),
        lambda x, keep, _: attend(x, lambda scores: tf.where(keep[:, None, None], scores, -1e9)),
    ],
)
def test_a_near_miss_keeps_its_softmax(converted, function):
    counts = converted(function)
    assert (counts["Attention"], counts["Softmax"]) == (0, 1)


def test_a_constant_mask_is_added(converted):
    assert not converted(lambda x, *_: attend(x, lambda scores: tf.where(CAUSAL, scores, -1e9)), None)["Where"]
    assert not converted(lambda x, *_: attend(x, lambda scores: tf.where(~CAUSAL, -np.inf, scores)), None)["Where"]


@pytest.mark.parametrize(("keeps", "fill"), [(CAUSAL, -3.0), (np.tri(5, k=-1, dtype=bool), -1e9)])
def test_a_mask_still_selects_where_its_fill_would_show(converted, keeps, fill):
    assert converted(lambda x, *_: attend(x, lambda scores: tf.where(keeps, scores, fill), 100), None)["Where"]


def test_a_mask_still_hides_the_nan_of_another_key(converted):
    def function(x, keep, other):
        return attend(x, lambda scores: tf.where(keep[:, None, None], scores, LOWEST), key=heads(other, 2))

    assert converted(function, other=np.where(KEEP[..., None], OTHER, np.nan))["Softmax"]


def test_a_residual_before_a_norm_is_a_sum(converted):
    def function(x, *_):
        y = x + tf.tanh(x)
        return tf.nn.batch_normalization(y, *tf.nn.moments(y, [2], keepdims=True), None, None, 1e-3)

    assert converted(function, None) == {"Tanh": 1, "Sum": 1, "LayerNormalization": 1}

"""Seeded random graphs give TensorFlow's results through each pass, engine and round trip."""

import numpy as np
import pytest
import tensorflow as tf

import graphport
from graphport.exporter.onnx.tuning import tune
from graphport.interpreter import Program
from graphport.passes import PASSES
from tests import judges


def weights(rng, *shape):
    return rng.normal(0, 0.4, shape).astype(np.float32)


def broadcastable(rng, x):
    return weights(rng, *[size if size and rng.random() < 0.4 else 1 for size in x.shape[rng.integers(5) :]])


def standardized(rng, x, _):
    axes = sorted({int(axis) for axis in rng.integers(1, 4, 2)})
    mean, variance = tf.nn.moments(x, axes, keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 0.1)


def padded(rng, x, _):
    pads = rng.integers(0, 2, (3, 2))
    fill = pads[-1].any() or rng.integers(2)  # TensorFlow fails on zeros that pad the channels of a convolution
    return tf.pad(x, [[0, 0], *pads], constant_values=float(fill))


def partner(x, others):
    return next(other for other in others if other.shape.as_list() == x.shape.as_list())


def decoded(rng, x, _):
    """Upsampled, perhaps joined to another image, and convolved."""
    wide = tf.nn.conv2d(x[:, :4, :4], weights(rng, 1, 1, x.shape[3], 48), 1, "VALID")
    size = np.array(wide.shape[1:3]) * rng.integers(1, 4, 2)
    parts = [tf.image.resize(wide, size, ("nearest", "bilinear")[rng.random() < 0.3]), tf.image.resize(x, size)]
    y = tf.concat([parts[index] for index in rng.permutation(rng.integers(1, 3))], -1)
    return tf.nn.conv2d(y, weights(rng, *rng.integers(1, 5, 2), y.shape[3], 3) / 8, 1, "SAME")


def attended(rng, x, _):
    scores = tf.matmul(tf.tanh(x), tf.sin(x), transpose_b=True) * float(rng.normal())
    return tf.nn.softmax(scores + broadcastable(rng, scores), int(rng.choice([2, 3, 3]))) @ x


# Each step takes the generator, a tensor of rank 4 with an open batch, and all tensors so far in random order.
STEPS = [
    lambda rng, x, _: tf.nn.conv2d(x, weights(rng, *rng.integers(1, 4, 2), x.shape[3], rng.integers(1, 5)), 1, "SAME"),
    lambda rng, x, _: tf.nn.conv2d(x, weights(rng, 1, 1, x.shape[3], 3), int(rng.integers(1, 3)), "VALID"),
    lambda rng, x, _: tf.nn.max_pool2d(x, 2, 1, "SAME"),
    lambda rng, x, _: tf.nn.avg_pool2d(x, 2, int(rng.integers(1, 3)), "SAME"),
    lambda rng, x, _: x * broadcastable(rng, x),
    lambda rng, x, _: x + broadcastable(rng, x),
    lambda rng, x, _: broadcastable(rng, x) - x,
    lambda rng, x, _: x / (abs(broadcastable(rng, x)) + 1),
    lambda rng, x, _: [tf.nn.relu, tf.tanh, tf.nn.gelu, tf.nn.silu, tf.nn.softmax][rng.integers(5)](x),
    lambda rng, x, _: tf.transpose(x, [0, *(1 + rng.permutation(3))]),
    lambda rng, x, _: tf.reshape(x, [tf.shape(x)[0], *rng.permutation(x.shape[1:])]),
    lambda rng, x, _: tf.expand_dims(tf.reduce_sum(x, int(rng.integers(1, 4))), int(rng.integers(1, 4))),
    lambda rng, x, _: x * tf.sigmoid(tf.reduce_mean(x, [1, 2], keepdims=True)),
    lambda rng, x, _: tf.tensordot(x, weights(rng, x.shape[3], 4), 1),
    lambda rng, x, _: x[:, ::-1, :, : rng.integers(1, 4)],
    lambda rng, x, others: x + partner(x, others),
    lambda rng, x, others: tf.concat([x, partner(x, others)], int(rng.integers(1, 4))),
    standardized,
    padded,
    decoded,
    attended,
]


def random_model(seed):
    rng = np.random.default_rng(seed)

    def build(x):
        tensors = [x]
        for _ in range(rng.integers(4, 16)):
            source = tensors[-1 if rng.random() < 0.8 else rng.integers(len(tensors))]
            others = [tensors[index] for index in rng.permutation(len(tensors))]
            tensors.append(STEPS[rng.integers(len(STEPS))](rng, source, others))
        return tensors[-1], tensors[rng.integers(len(tensors))]

    x = weights(rng, 2, 5, 4, 3) * 3
    source, feeds = judges.graph_def(build, x, shapes=[(None, 5, 4, 3)]), judges.feeds_of([x])
    expected = judges.in_tensorflow(source, feeds)
    return graphport.load(source, outputs=list(expected)), feeds, expected


@pytest.mark.parametrize("seed", range(120))
def test_every_pass_engine_and_round_trip_keeps_the_results(seed, tmp_path):
    model, feeds, expected = random_model(seed)
    graph = model.graph.copy()
    for run in (*PASSES, tune):
        run(graph)
        judges.assert_well_formed(graph)
        results = dict(zip(graph.output_names, Program(graph)(*feeds.values())))
        judges.assert_types_hold(graph, results)
        judges.assert_close(results, expected, 1e-3)
    judges.assert_close(model.run(feeds, engine=("auto", "onnxruntime")[seed % 2]), expected, 1e-3)
    from_onnx = graphport.load(model.save(tmp_path / "model.onnx", (None, 23)[seed % 2]).path)
    back = graphport.load(from_onnx.save(tmp_path / "saved_model").path)
    results = back.run(feeds, engine="numpy")
    judges.assert_close({name: results[name] for name in expected}, expected, 1e-3)

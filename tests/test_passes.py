"""Each rewrite finds what it is for, and leaves near misses right."""

from collections import Counter

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphport
from graphport.exporter.onnx.tuning import tune
from graphport.passes import PASSES
from tests import judges
from tests.samples import floats

IMAGE, ROWS = floats(2, 6, 6, 4), floats(2, 3, 8)
KERNEL, GAMMA, BETA = floats(3, 3, 4, 4), floats(8, low=0.5), floats(8)
SCALE, SHIFT = floats(4, low=0.5), floats(4)


@pytest.fixture
def optimized(tmp_path):
    """Checks a function against TensorFlow on both engines; returns the counts of the ops that are left."""

    def check(function, *arrays):
        source = judges.graph_def(function, *arrays, shapes=[(None, *array.shape[1:]) for array in arrays])
        feeds = judges.feeds_of(arrays)
        expected = judges.in_tensorflow(source, feeds)
        model = graphport.load(source, outputs=list(expected))
        graph = model.graph.copy()
        for run in (*PASSES, tune):
            run(graph)
            judges.assert_well_formed(graph)
        judges.assert_close(model.run(feeds, engine="numpy"), expected)
        judges.assert_close(judges.in_onnxruntime(model.save(tmp_path / "m.onnx").path, feeds), expected)
        return Counter(node.op.name for node in graph.nodes)

    return check


def conv(x, padding="SAME", kernel=KERNEL):
    return tf.nn.conv2d(x, kernel.copy(), 1, padding)


def test_a_network_keeps_one_transpose(optimized):
    def network(x):
        y = tf.nn.relu(conv(x) * SCALE + SHIFT)
        gate = tf.sigmoid(conv(tf.reshape(tf.reduce_mean(y, [1, 2]), [-1, 1, 1, 4])))
        y = tf.concat([conv(tf.pad(y * gate, [[0, 0], [1, 1], [1, 1], [0, 0]]), "VALID"), y[..., :2]], -1)
        return tf.reduce_max(tf.nn.max_pool2d(y, 2, 2, "VALID"), [1, 2])

    counts = optimized(network, IMAGE)
    assert (counts["transpose"], counts["pad"], counts["add"], counts["mul"]) == (1, 0, 0, 1)


def test_a_transpose_is_not_multiplied(optimized):
    counts = optimized(lambda x: (lambda y: [tf.exp(y), tf.sin(y), -y])(tf.transpose(x, [0, 2, 1])), ROWS)
    assert counts["transpose"] == 1


def test_convolutions_in_one_dimension_keep_two_transposes(optimized):
    def layer(x):
        return tf.nn.relu(tf.nn.conv1d(tf.pad(x, [[0, 0], [2, 0], [0, 0]]), floats(3, 8, 8), 1, "VALID") + BETA)

    counts = optimized(lambda x: layer(layer(x)), ROWS)
    assert (counts["transpose"], counts["add"], counts["pad"]) == (2, 0, 0)


@pytest.mark.parametrize(
    ("function", "is_folded"),
    [
        (lambda x: (conv(x) - SHIFT) / SCALE, True),
        (lambda x: conv((x - SHIFT) * SCALE, "VALID"), True),
        (lambda x: conv(x + SHIFT), False),  # the padding would miss the shift
        (lambda x: (lambda y: [y * SCALE, y])(conv(x)), False),
        (lambda x: conv(x) * floats(6, 1), False),
        (lambda x: SHIFT - conv(x), False),
        (lambda x: conv(x) * np.float32([np.inf, 1, 1, 1]), False),
        (lambda x: conv(tf.pad(x, [[0, 0], [1, 0], [0, 1], [0, 0]], constant_values=1), "VALID"), False),
    ],
)
def test_folding_into_a_convolution(optimized, function, is_folded):
    assert (set(optimized(function, IMAGE)) == {"conv", "transpose"}) == is_folded


@pytest.mark.parametrize(("before", "pads"), [(tf.nn.relu, 0), (tf.identity, 1)])
def test_zero_padding_joins_a_max_pool_only_if_it_cannot_win(optimized, before, pads):
    def pool(x):
        return tf.nn.max_pool2d(tf.pad(before(x), [[0, 0], [1, 1], [1, 1], [0, 0]]), 2, 2, "VALID")

    assert optimized(pool, IMAGE)["pad"] == pads


def pointwise(x, stride=1, width=4):
    return tf.nn.conv2d(x, floats(1, 1, 4, width), stride, "VALID") + floats(width)


@pytest.mark.parametrize(
    ("other_reader", "pools"), [(lambda y: pointwise(y, 2, 2), 1), (lambda y: pointwise(y, 3), 0), (tf.exp, 0)]
)
def test_a_stride_moves_up_only_if_every_reader_skips_the_same_positions(optimized, other_reader, pools):
    def block(x):
        x = tf.nn.relu(conv(x))
        y = tf.nn.relu(x + pointwise(tf.nn.relu(conv(x))))
        return pointwise(y, 2), other_reader(y)

    assert optimized(block, IMAGE[:, :5])["average_pool"] == pools


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.nn.avg_pool2d(pointwise(x), 3, 2, "SAME"),
        lambda x: pointwise(tf.nn.avg_pool2d(x, 3, 1, "SAME"), width=2),
        lambda x: tf.nn.avg_pool2d(conv(x), 2, 2, "VALID"),
        lambda x: pointwise(tf.nn.avg_pool2d(x, 3, 1, "SAME"), 2, 2),
    ],
)
def test_pooling_and_a_convolution_change_places_only_where_they_commute(optimized, function):
    assert set(optimized(function, IMAGE)) == {"conv", "average_pool", "transpose"}


DEEP = floats(2, 3, 4, 48)


def upsampled(x, rows=2, columns=2):
    return tf.repeat(tf.repeat(x, rows, 1), columns, 2)


def resized(x, method, size=(6, 8)):
    return tf.image.resize(x, size, method)


def decoded(x, size=3, padding="SAME", **options):
    return tf.nn.conv2d(x, floats(size, size, x.shape[3], 4) / 8, options.pop("stride", 1), padding, **options) + SHIFT


@pytest.mark.parametrize(
    ("function", "is_early"),
    [
        (lambda x: decoded(upsampled(x)), True),
        (lambda x: decoded(upsampled(x), 2), True),
        (lambda x: decoded(upsampled(x, 3, 2), 5, "VALID"), True),
        (lambda x: decoded(upsampled(x, 1, 4), padding=[[0, 0], [4, 0], [1, 3], [0, 0]]), True),
        (lambda x: decoded(resized(x, "nearest")), True),
        (lambda x: decoded(tf.concat([resized(x, "bilinear"), upsampled(-x), resized(x, "bicubic")], -1)), True),
        (lambda x: decoded(resized(x, "nearest", (7, 8))), False),
        (lambda x: decoded(tf.compat.v1.image.resize_nearest_neighbor(x, (9, 12), align_corners=True)), False),
        (lambda x: decoded(resized(x, "bilinear")), False),
        (lambda x: decoded(upsampled(x), stride=2), False),
        (lambda x: decoded(upsampled(x), dilations=2), False),
        (lambda x: decoded(upsampled(x[..., :8])), False),  # too narrow to gain
        (lambda x: decoded(tf.repeat(upsampled(x), 2, 3)), False),
        (lambda x: decoded(tf.concat([upsampled(x), upsampled(-x)], 1)), False),
        (lambda x: (lambda y: [decoded(y), y])(upsampled(x)), False),
    ],
)
def test_a_convolution_moves_ahead_of_repeating(optimized, function, is_early):
    assert optimized(function, DEEP)["conv_transpose"] == is_early


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic"])
def test_a_1x1_convolution_moves_ahead_of_any_interpolation(optimized, method):
    counts = optimized(lambda x: decoded(tf.concat([resized(x, method), resized(-x, "area")], -1), 1), DEEP)
    assert (counts["conv"], counts["concat"], counts["conv_transpose"]) == (2, 0, 0)


@pytest.mark.parametrize(("x", "axis", "kind"), [(DEEP, 1, "Tile"), (IMAGE, 1, "Resize"), (DEEP, 2, "Resize")])
def test_only_long_rows_are_repeated_by_tiling(tmp_path, x, axis, kind):
    source, feeds = judges.graph_def(lambda x: tf.repeat(x, 2, axis), x), judges.feeds_of([x])
    path = graphport.convert(source, tmp_path / "m.onnx").path
    judges.assert_close(judges.in_onnxruntime(path, feeds), judges.in_tensorflow(source, feeds))
    assert {node.op_type for node in onnx.load(path).graph.node} & {"Tile", "Resize"} == {kind}


def test_an_early_convolution_takes_open_sizes_and_an_empty_batch(tmp_path):
    source = judges.graph_def(lambda x: decoded(upsampled(x)), DEEP, shapes=[(None, None, None, 48)])
    path = graphport.convert(source, tmp_path / "m.onnx").path
    expected = judges.in_tensorflow(source, judges.feeds_of([DEEP]))["y0:0"]
    for count in (2, 0):
        judges.assert_close(judges.in_onnxruntime(path, judges.feeds_of([DEEP[:count]])), {"y0:0": expected[:count]})


@pytest.mark.parametrize(
    ("function", "slices"),
    [
        (lambda x: tf.reverse(x[:, ::-1], [1]) + 1, 0),
        (lambda x: tf.transpose(x[:, ::-1], [0, 2, 1])[:, :, ::-1], 0),
        (lambda x: (tf.exp(x[:, ::-1]) * GAMMA)[:, ::-1], 0),
        (lambda x: (x[:, ::-1] + x)[:, ::-1], 2),
        (lambda x: (x[..., ::-1] * GAMMA)[..., ::-1], 2),
        (lambda x: x[:, ::-1][:, :, ::-1], 2),
        (lambda x: x[:, :0:-1][:, ::-1], 2),
    ],
)
def test_two_reversals_of_one_axis_cancel(optimized, function, slices):
    assert optimized(function, ROWS)["slice"] == slices


def test_a_shared_weight_is_written_once(tmp_path):
    def twice(x):
        kernel = tf.constant(floats(3, 3, 64, 64))
        return tf.nn.conv2d(tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME") * 2), kernel, 1, "SAME") * 3

    written = graphport.convert(judges.graph_def(twice, floats(1, 4, 4, 64)), tmp_path / "m.onnx")
    assert written.size < 1.1 * 3 * 3 * 64 * 64 * 4


def test_a_weight_that_two_decoders_share_is_written_once(tmp_path):
    def twice(x):
        kernel = tf.constant(floats(3, 3, 48, 48))
        return [tf.nn.conv2d(upsampled(image), kernel, 1, "SAME") for image in (x, -x)]

    assert graphport.convert(judges.graph_def(twice, DEEP), tmp_path / "m.onnx").size < 1.1 * 3 * 3 * 48 * 48 * 4


def test_scales_fold_into_a_matrix_product(optimized):
    assert optimized(lambda x: (x @ floats(8, 8) + BETA) * GAMMA - BETA, ROWS) == {"mat_mul": 1, "add": 1}


def normalized(x, axes=-1, mean_axes=None, other=None):
    mean = tf.reduce_mean(x, axes if mean_axes is None else mean_axes, keepdims=True)
    variance = tf.reduce_mean((x - mean) ** 2, axes, keepdims=True)
    return ((x if other is None else other) - mean) / tf.sqrt(variance + 1e-5)


def keras_layer(layer, shape):
    """The layer as a function with constant, random weights."""
    layer.build(shape)
    weights = [floats(*weight.shape, seed=index) for index, weight in enumerate(layer.trainable_weights)]
    return lambda x: layer.stateless_call([tf.constant(weight) for weight in weights], [], x)[0]


@pytest.mark.parametrize(
    ("function", "x", "op"),
    [
        (lambda x: normalized(x) * GAMMA + BETA, ROWS, "layer_norm"),
        (
            lambda x: tf.nn.batch_normalization(x, *tf.nn.moments(x, [2], keepdims=True), BETA, GAMMA, 1e-3),
            ROWS,
            "layer_norm",
        ),
        (keras_layer(keras.layers.LayerNormalization(), ROWS.shape), ROWS, "layer_norm"),
        (keras_layer(keras.layers.LayerNormalization([1, 2]), ROWS.shape), ROWS, "layer_norm"),
        (lambda x: normalized(x, 1), IMAGE, "layer_norm"),
        (lambda x: x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-6) * GAMMA, ROWS, "rms_norm"),
        (keras_layer(keras.layers.GroupNormalization(2), IMAGE.shape), IMAGE, "group_norm"),
        (keras_layer(keras.layers.GroupNormalization(-1), IMAGE.shape), IMAGE, "group_norm"),
        (lambda x: normalized(x, [1, 2]) * SCALE + SHIFT, IMAGE, "group_norm"),
        (tf.nn.gelu, ROWS, "gelu"),
        (lambda x: tf.nn.gelu(x, approximate=True), ROWS, "gelu"),
        (lambda x: x * (1 + tf.math.erf(x / np.sqrt(2))) * 0.5, ROWS, "gelu"),
        (tf.nn.silu, ROWS, "swish"),
        (lambda x: tf.sigmoid(1.702 * x) * x, ROWS, "swish"),
        (lambda x: x * tf.nn.relu6(x + 3) / 6, ROWS * 3, "hard_swish"),
        (lambda x: tf.nn.relu6(x + 3) * (1 / 6), ROWS * 3, "hard_sigmoid"),
        (lambda x: tf.nn.atrous_conv2d(x, KERNEL, 2, "SAME"), IMAGE, "conv"),
        (lambda x: tf.nn.atrous_conv2d(x[:, :5], KERNEL[:2, :2], 3, "VALID"), IMAGE, "conv"),
        (lambda x: tf.repeat(tf.repeat(x, 2, 1), 3, 2), IMAGE, "repeat"),
    ],
)
def test_a_spelled_out_op_is_recovered(optimized, function, x, op):
    counts = optimized(function, x)
    assert counts[op] == 1
    assert set(counts) <= {op, "transpose", "slice"}


@pytest.mark.parametrize(
    "function",
    [
        lambda x: normalized(x, mean_axes=1) + 0 * x,
        lambda x: normalized(x, other=-x),
        lambda x: normalized(x, [0, 2]),
        lambda x: (
            (x - tf.reduce_mean(x, -1, keepdims=True)) * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-5)
        ),
        lambda x: tf.nn.batch_normalization(x, *tf.nn.moments(-x, [2], keepdims=True), BETA, GAMMA, 1e-3),
        lambda x: x * (1 + tf.math.erf(x / 1.5)) * 0.5,
        lambda x: x * (2 + tf.math.erf(x / np.sqrt(2))),
        lambda x: x * (1 + tf.tanh(np.sqrt(2 / np.pi) * (x + 0.05 * x**3))),
        lambda x: x * tf.sigmoid(x + 1),
        lambda x: x * tf.sigmoid(x * x),
        lambda x: x * tf.nn.relu6(x + 2) / 6,
    ],
)
def test_a_near_miss_is_not_taken_for_the_op(optimized, function):
    assert not {"layer_norm", "group_norm", "gelu", "swish", "hard_swish"} & set(optimized(function, ROWS * 2))


def test_an_intermediate_that_is_also_an_output_survives(optimized):
    def both(x):
        centered = x - tf.reduce_mean(x, -1, keepdims=True)
        inverse = tf.math.rsqrt(tf.reduce_mean(tf.square(centered), -1, keepdims=True) + 1e-5)
        gate = tf.sigmoid(x)
        return centered * inverse * GAMMA, centered, inverse, x * gate, gate

    assert optimized(both, ROWS)["sigmoid"] == 1


def test_attention_becomes_products_and_one_softmax(optimized):
    layer = keras.layers.MultiHeadAttention(2, 4)
    layer.build(ROWS.shape, ROWS.shape)
    weights = [floats(*weight.shape, seed=index) for index, weight in enumerate(layer.trainable_weights)]
    counts = optimized(lambda x: layer.stateless_call(list(map(tf.constant, weights)), [], x, x)[0], ROWS)
    assert (counts["einsum"], counts["softmax"], counts["shape"]) == (0, 1, 0)
    assert counts["transpose"] <= 4


def shuffled(x, runs=(2, 2), perm=(0, 1, 2, 4, 3), shape=(-1, 6, 6, 4)):
    return tf.reshape(tf.transpose(tf.reshape(x, [-1, 6, 6, *runs]), perm), shape)


@pytest.mark.parametrize(
    ("function", "interleaves", "transposes"),
    [
        (lambda x: conv(shuffled(conv(x))), 1, 2),
        (lambda x: shuffled(tf.concat([x, -x, x * x], -1), (3, 4), shape=(-1, 6, 6, 12)), 1, 0),
        (lambda x: shuffled(x, perm=(0, 1, 3, 2, 4)), 0, 1),
        (lambda x: shuffled(x, perm=(0, 2, 1, 4, 3)), 0, 1),
        (lambda x: shuffled(x, shape=(-1, 6, 4, 6)), 0, 1),
    ],
)
def test_a_channel_shuffle_follows_the_layout(optimized, function, interleaves, transposes):
    counts = optimized(function, IMAGE)
    assert (counts["interleave"], counts["transpose"]) == (interleaves, transposes)


def test_a_shuffle_through_a_shape_of_open_length_is_left_alone(tmp_path):
    def function(x, shape):
        return tf.reshape(tf.transpose(tf.reshape(x, shape), [0, 2, 1]), [3, 8])

    arrays = [ROWS[0], np.int32([3, 2, 4])]
    source, feeds = judges.graph_def(function, *arrays, shapes=[(3, 8), (None,)]), judges.feeds_of(arrays)
    judges.assert_close(graphport.load(source).run(feeds), judges.in_tensorflow(source, feeds))


@pytest.mark.parametrize(("bound", "size", "selects"), [(0, 8, 0), (0, 7, 1), (-1, 8, 1)])
def test_gather_wraps_negative_indices_by_itself(optimized, bound, size, selects):
    indices = np.int32([0, 7, -3, -7])
    assert optimized(lambda i: tf.gather(GAMMA, tf.where(i < bound, i + size, i)), indices)["where"] == selects


def test_duplicates_merge_but_random_ops_do_not(optimized):
    assert optimized(lambda x: tf.exp(x * 2.0) + tf.exp(x * 2.0), ROWS)["exp"] == 1
    source = judges.graph_def(lambda: tf.random.uniform([50]) - tf.random.uniform([50]))
    assert graphport.load(source).run()["y0:0"].any()

"""Recurrent layers come out of loops as one op each, and near misses stay loops; all match TensorFlow."""

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import graphport
from tests import judges
from tests.samples import floats
from tests.samples.control import with_switches

pytestmark = pytest.mark.filterwarnings("ignore:.*was passed an input with a mask")
UNITS, FEATURES = 3, 2
X, STATE = floats(4, 5, FEATURES), floats(4, UNITS)
MASK = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 0, 1], [1, 1, 0, 1, 0], [0, 0, 0, 0, 0]], bool)
LAYERS = {"LSTM": keras.layers.LSTM, "GRU": keras.layers.GRU, "RNN": keras.layers.SimpleRNN}


def kinds_after_conversion(graph, feeds, outputs, folder):
    """The loops, lists and layers in the exported model, which must be right on both engines."""
    expected = judges.in_tensorflow(graph, feeds, outputs)
    model = graphport.load(graph, inputs=list(feeds), outputs=outputs)
    judges.assert_close(model.run(feeds, engine="numpy"), expected)
    model.save(folder / "model.onnx")
    judges.assert_close(judges.in_onnxruntime(folder / "model.onnx", feeds), expected)
    kinds = [node.op_type for node in onnx.load(folder / "model.onnx").graph.node]
    return sorted(kind for kind in kinds if kind in (*LAYERS, "Loop") or "Sequence" in kind)


def keras_kinds(layer, folder, masked=False, states=0, steps=None):
    def call(x, mask, *starts):
        return layer(x, mask=mask if masked else None, initial_state=list(starts) or None)

    arrays = [X, MASK, *[STATE * (index + 1) for index in range(states)]]
    call(*map(tf.constant, arrays))
    layer.set_weights([floats(*w.shape, low=-0.8, high=0.8, seed=i) for i, w in enumerate(layer.get_weights())])
    shapes = [(None, steps, FEATURES), (None, steps), *[(None, UNITS)] * states]
    specs = [tf.TensorSpec(shape, array.dtype) for shape, array in zip(shapes, arrays)]
    frozen = convert_variables_to_constants_v2(tf.function(call).get_concrete_function(*specs))
    feeds = {tensor.name: array for tensor, array in zip(frozen.inputs, arrays)}
    return kinds_after_conversion(frozen.graph.as_graph_def(), feeds, [t.name for t in frozen.outputs], folder)


@pytest.mark.parametrize("kind", LAYERS)
@pytest.mark.parametrize(
    ("options", "masked", "has_states"),
    [
        ({}, False, False),
        ({"return_state": True, "go_backwards": True}, True, True),
        ({"return_sequences": True, "return_state": True, "activation": "relu"}, True, True),
    ],
)
def test_keras_layer_is_recovered(kind, options, masked, has_states, tmp_path):
    states = has_states * (1 + (kind == "LSTM"))
    assert keras_kinds(LAYERS[kind](UNITS, **options), tmp_path, masked, states) == [kind]


@pytest.mark.parametrize(
    ("make", "kinds"),
    [
        (lambda: keras.layers.Bidirectional(keras.layers.LSTM(UNITS, return_sequences=True)), ["LSTM"] * 2),
        (lambda: keras.layers.Bidirectional(keras.layers.GRU(UNITS, reset_after=False)), ["GRU"] * 2),
        (lambda: keras.layers.LSTM(UNITS, recurrent_activation="hard_sigmoid", use_bias=False), ["LSTM"]),
        (lambda: keras.layers.RNN([keras.layers.GRUCell(4), keras.layers.LSTMCell(UNITS)]), ["GRU", "LSTM"]),
        (lambda: keras.layers.GRU(UNITS, activation="gelu"), ["Loop"]),
    ],
)
def test_masked_keras_variants(make, kinds, tmp_path):
    assert keras_kinds(make(), tmp_path, masked=True) == kinds


@pytest.mark.parametrize("steps", [None, X.shape[1]])
@pytest.mark.parametrize(("masked", "states"), [(False, 0), (True, 0), (True, 2)])
@pytest.mark.parametrize("zeros", [False, True])
def test_a_backward_layer_reads_the_sequence_from_its_end(steps, masked, states, zeros, tmp_path):
    options = {"return_sequences": True, "return_state": True, "zero_output_for_mask": zeros}
    assert keras_kinds(keras.layers.LSTM(UNITS, go_backwards=True, **options), tmp_path, masked, states, steps)
    (layer,) = [node for node in onnx.load(tmp_path / "model.onnx").graph.node if node.op_type == "LSTM"]
    assert onnx.helper.get_node_attr_value(layer, "direction") == b"reverse"


def test_a_bidirectional_layer_reverses_nothing(tmp_path):
    layer = keras.layers.Bidirectional(keras.layers.GRU(UNITS, return_sequences=True))
    assert keras_kinds(layer, tmp_path, masked=True, steps=X.shape[1]) == ["GRU"] * 2
    nodes = onnx.load(tmp_path / "model.onnx").graph.node
    assert [len(node.input) for node in nodes if node.op_type == "Slice"].count(5) == 0  # none has steps
    assert [node.op_type for node in nodes].count("ScatterElements") == 1


def dense(*inputs, gates, seed=0):
    rows = sum(value.shape[1] for value in inputs)
    weights = floats(rows, gates * UNITS, low=-0.8, high=0.8, seed=seed)
    return tf.split(tf.concat(inputs, 1) @ weights + floats(gates * UNITS, seed=seed), gates, 1)


def lstm(x, h, c, forget=tf.sigmoid, look=0.0, clip=None, shows="h"):
    i, g, f, o = dense(x, h, gates=4)
    c = forget(f + 1.0 + look * c if np.any(look) else f + 1.0) * c + tf.sigmoid(i) * tf.tanh(g)
    c = tf.clip_by_value(c, -clip, clip) if clip else c
    h = tf.tanh(c) * tf.sigmoid(o)
    return {"h": h, "c": c, "gate": tf.sigmoid(o), "scaled": h * 2}[shows], h, c


def gru(x, h, c, one=1.0, swap=False):
    r, u = map(tf.sigmoid, dense(x, h, gates=2))
    candidate = tf.tanh(dense(x, r * h, gates=1, seed=1)[0])
    h = u * h + (one - (r if swap else u)) * candidate
    return h, h, c


def unrolled(cell):
    """As TensorFlow 1's dynamic_rnn builds it: zeros beyond each length, and no more steps than the longest needs."""

    def function(x, lengths):
        steps = tf.shape(x)[1]
        inputs = tf.TensorArray(x.dtype, steps).unstack(tf.transpose(x, (1, 0, 2)))
        zeros = tf.zeros([tf.shape(x)[0], UNITS])

        def step(time, outputs, h, c):
            news = cell(inputs.read(time), h, c)
            y, h, c = (tf.compat.v1.where(time >= lengths, old, new) for old, new in zip((zeros, h, c), news))
            return time + 1, outputs.write(time, y), h, c

        bound = tf.minimum(steps, tf.maximum(1, tf.reduce_max(lengths)))
        outputs = tf.TensorArray(x.dtype, steps, element_shape=[4, UNITS])
        start = (0, outputs, zeros + 0.5, zeros)
        _, outputs, h, _ = tf.while_loop(lambda time, *_: time < bound, step, start, maximum_iterations=steps)
        return outputs.stack(), h

    return with_switches(function)


@pytest.mark.parametrize(
    ("cell", "options", "kind"),
    [
        (lstm, {}, "LSTM"),
        (lstm, {"look": floats(UNITS)}, "LSTM"),
        (lstm, {"shows": "scaled"}, "LSTM"),
        (gru, {}, "GRU"),
        (lstm, {"forget": tf.tanh}, "Loop"),
        (lstm, {"look": floats(4, UNITS)}, "Loop"),
        (lstm, {"clip": 0.3}, "Loop"),
        (lstm, {"shows": "c"}, "Loop"),
        (lstm, {"shows": "gate"}, "Loop"),
        (gru, {"one": 0.9}, "Loop"),
        (gru, {"swap": True}, "Loop"),
    ],
)
def test_cells_and_near_misses(cell, options, kind, tmp_path):
    arrays = X, np.array([4, 0, 2, 3], np.int32)
    graph = judges.graph_def(unrolled(lambda *inputs: cell(*inputs, **options)), *arrays)
    assert kinds_after_conversion(graph, judges.feeds_of(arrays), judges.outputs_of(graph), tmp_path) == [kind]


@pytest.mark.parametrize("shape", [(0, 4, FEATURES), (5, 0, FEATURES), (5, 4, FEATURES)])
def test_no_steps_or_no_sequences(shape, tmp_path):
    def function(x):
        start = tf.ones([tf.shape(x)[1], UNITS])
        return tf.foldl(lambda h, row: gru(row, h, None)[0], x, start)

    arrays = [floats(*shape)]
    graph = judges.graph_def(function, *arrays, shapes=[(None, None, FEATURES)])
    assert kinds_after_conversion(graph, judges.feeds_of(arrays), judges.outputs_of(graph), tmp_path) == ["GRU"]


@pytest.mark.parametrize("build", [lambda function: function, with_switches])
def test_map_and_scan_keep_no_list(build, tmp_path):
    graph = judges.graph_def(build(lambda x: tf.scan(tf.maximum, tf.map_fn(tf.sin, x))), X, shapes=[(None,) * 3])
    assert kinds_after_conversion(graph, judges.feeds_of([X]), judges.outputs_of(graph), tmp_path) == ["Loop"] * 2


@pytest.mark.parametrize(("mode", "order"), [("lstm", (0, 1, 2, 3)), ("gru", (1, 0, 2))])
def test_cudnn_layers_match_keras(mode, order):
    """No CPU kernel can judge these, so the weights of Keras's layers are packed as Keras packs them for cuDNN."""
    layers = [keras.layers.Bidirectional(LAYERS[mode.upper()](UNITS, return_sequences=True)) for _ in range(2)]
    expected, matrices, biases = X, [], []
    for layer in layers:
        layer.build(expected.shape)
        layer.set_weights([floats(*w.shape, low=-0.8, high=0.8, seed=i) for i, w in enumerate(layer.get_weights())])
        expected = layer(expected).numpy()
        for half in (layer.forward_layer, layer.backward_layer):
            *kernels, bias = half.get_weights()
            matrices += [np.split(kernel.T, len(order))[gate] for kernel in kernels for gate in order]
            rows = bias if bias.ndim == 2 else (bias, 0 * bias)
            biases += [np.split(row, len(order))[gate] for row in rows for gate in order]
    packed = np.concatenate([part.ravel() for part in matrices + biases])
    zeros = np.zeros((len(X), 4, UNITS), np.float32)

    def function(x):
        operands = {"input": x, "input_h": zeros, "input_c": zeros, "params": packed, "sequence_lengths": [5] * len(X)}
        return tf.raw_ops.CudnnRNNV3(**operands, rnn_mode=mode, direction="bidirectional", time_major=False)[0]

    results = graphport.load(judges.graph_def(function, X), outputs=["y0"]).run({"x0": X})
    judges.assert_close(results["y0:0"], expected)


@pytest.mark.parametrize(("cell", "options"), [(lstm, {}), (gru, {}), (lstm, {"shows": "gate"})])
def test_gradients_reach_the_weights_inside_a_loop(cell, options, tmp_path):
    arrays = X, np.array([4, 0, 2, 3], np.int32)
    layer = unrolled(lambda *inputs: cell(*inputs, **options))

    def function(x, lengths):
        return tf.add_n([tf.reduce_sum(tf.sin(result)) for result in layer(x, lengths)])

    graph = judges.graph_def(function, *arrays)
    weights = [f"{node.input[1]}:0" for node in graph.node if node.op == "MatMul"]
    feeds, gradients = judges.feeds_of(arrays), graphport.load(graph, outputs=["y0"]).gradients("y0", ["x0", *weights])
    found = gradients.run(feeds, engine="numpy")
    gradients.save(tmp_path / "model.onnx")
    judges.assert_close(judges.in_onnxruntime(tmp_path / "model.onnx", feeds), found)
    for name in weights:
        tensor = next(node for node in graph.node if f"{node.name}:0" == name).attr["value"].tensor
        original, losses = tf.make_ndarray(tensor), []
        direction = floats(*original.shape)
        for step in (1e-3, -1e-3, 0):
            tensor.CopyFrom(tf.make_tensor_proto(original + np.float32(step) * direction))
            losses.append(judges.in_tensorflow(graph, feeds)["y0:0"])
        slope = (found[f"grad/{name}"] * direction).sum()
        np.testing.assert_allclose(slope, (losses[0] - losses[1]) / 2e-3, rtol=1e-2)

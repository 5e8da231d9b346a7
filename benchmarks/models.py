"""Build the benchmark's models: a frozen graph and a SavedModel of each, and TensorFlow's results.

    python benchmarks/models.py FOLDER [NAME ...]

Weights are random. Batch norms are calibrated and the models end in logits, so outputs do not vanish.
"""

import os
import sys
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

VOCABULARY = 5000
BATCH_SIZES = (1, 3)


def application(name, size=224):
    return getattr(keras.applications, name)(weights=None, input_shape=(size, size, 3), classifier_activation=None)


def mlp():
    hidden = [layers.Dense(256, activation="relu") for _ in range(2)]
    return keras.Sequential([keras.Input((784,)), *hidden, layers.Dense(10)])


def encoder_block(x, heads):
    width = x.shape[-1]
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(heads, width // heads)(x, x))
    return layers.LayerNormalization()(x + layers.Dense(width)(layers.Dense(4 * width, activation="gelu")(x)))


def encoder(depth, width, heads, vocabulary, length=128):
    tokens = keras.Input((length,), dtype="int32")
    x = layers.Embedding(vocabulary, width)(tokens) + np.random.normal(0, 0.02, (length, width)).astype("float32")
    x = layers.LayerNormalization()(x)
    for _ in range(depth):
        x = encoder_block(x, heads)
    return keras.Model(tokens, x)


def vision_transformer():
    image = keras.Input((224, 224, 3))
    x = layers.Reshape((196, 192))(layers.Conv2D(192, 16, 16)(image))
    for _ in range(6):
        x = encoder_block(x, 3)
    return keras.Model(image, layers.Dense(100)(layers.GlobalAveragePooling1D()(x)))


def unet():
    def block(x, width):
        for _ in range(2):
            x = layers.Conv2D(width, 3, padding="same")(x)
            x = layers.Activation("swish")(layers.GroupNormalization(8)(x))
        return x

    x = image = keras.Input((128, 128, 3))
    skips = []
    for width in (32, 64, 128):
        skips.append(block(x, width))
        x = layers.MaxPooling2D()(skips[-1])
    x = block(x, 256)
    for skip in reversed(skips):
        x = block(layers.Concatenate()([layers.UpSampling2D()(x), skip]), skip.shape[-1])
    return keras.Model(image, layers.Conv2D(3, 1)(x))


def recurrent(cell, masked):
    tokens = keras.Input((200,), dtype="int32")
    x = layers.Embedding(VOCABULARY, 128, mask_zero=masked)(tokens)
    x = layers.Bidirectional(cell(128, return_sequences=True))(x)
    return keras.Model(tokens, layers.Dense(10)(layers.Bidirectional(cell(128))(x)))


def temporal_convolutions():
    signal = keras.Input((1024, 8))
    x = layers.Conv1D(64, 1)(signal)
    for rate in (1, 2, 4, 8, 16, 32):
        branch = layers.Conv1D(64, 3, dilation_rate=rate, padding="causal")(x)
        x = x + layers.ReLU()(layers.BatchNormalization()(branch))
    return keras.Model(signal, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))


def speech():
    frames = keras.Input((300, 80))
    x = layers.Conv1D(192, 5, 2, padding="same", activation="gelu")(frames)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.LSTM(192, return_sequences=True)(x))
    return keras.Model(frames, layers.Dense(32)(x))


def mixer():
    def mixed(x):
        hidden = layers.Dense(2 * x.shape[-1], activation=partial(keras.activations.gelu, approximate=True))
        return layers.Dense(x.shape[-1])(hidden(x))

    image = keras.Input((224, 224, 3))
    x = layers.Reshape((196, 256))(layers.Conv2D(256, 16, 16)(image))
    for _ in range(6):
        x = x + layers.Permute((2, 1))(mixed(layers.Permute((2, 1))(layers.LayerNormalization()(x))))
        x = x + mixed(layers.LayerNormalization()(x))
    return keras.Model(image, layers.Dense(100)(layers.GlobalAveragePooling1D()(x)))


def text_recognizer():
    x = line = keras.Input((32, 256, 1))
    for width, pool in ((32, 2), (64, 2), (128, (2, 1)), (128, (2, 1))):
        x = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(width, 3, padding="same")(x)))
        x = layers.MaxPooling2D(pool)(x)
    x = layers.Reshape((64, 256))(layers.Permute((2, 1, 3))(x))
    for _ in range(2):
        x = layers.Bidirectional(layers.LSTM(128, return_sequences=True))(x)
    return keras.Model(line, layers.Dense(80)(x))


MODELS = {
    "MLP": mlp,
    "ResNet50": partial(application, "ResNet50"),
    "MobileNetV3Large": partial(application, "MobileNetV3Large"),
    "EfficientNetB0": partial(application, "EfficientNetB0"),
    "DenseNet121": partial(application, "DenseNet121"),
    "ConvNeXtTiny": partial(application, "ConvNeXtTiny"),
    "InceptionV3": partial(application, "InceptionV3", 299),
    "BERT-base": partial(encoder, 12, 768, 12, 30522),
    "ViT-tiny": vision_transformer,
    "U-Net": unet,
    "BiGRU": partial(recurrent, layers.GRU, masked=False),
    "BiLSTM-masked": partial(recurrent, layers.LSTM, masked=True),
}
# Never profiled or tuned on: they show what an unseen architecture gets.
HELD_OUT = {
    "Xception": partial(application, "Xception", 299),
    "TCN": temporal_convolutions,
    "Conv-LSTM": speech,
    "NASNetMobile": partial(application, "NASNetMobile"),
    "MLP-Mixer": mixer,
    "CRNN": text_recognizer,
}


def example(spec, batch, rng):
    shape = (batch, *spec.shape[1:])
    if spec.dtype != tf.int32:
        return rng.normal(size=shape).astype("float32")
    tokens = rng.integers(1, VOCABULARY, shape, dtype="int32")
    tokens[:, -shape[1] // 10 :] = 0  # padding
    return tokens


def calibrate(model, spec, rng):
    """Give scales and biases trained-looking values, and batch norms the statistics of real activations."""
    for weight in model.trainable_weights:
        if weight.name in ("bias", "beta", "gamma") or len(weight.shape) == 1:
            weight.assign_add(rng.normal(0, 0.05, weight.shape).astype("float32"))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(example(spec, 4, rng), training=True)


def build(name, folder):
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    model, rng = (MODELS | HELD_OUT)[name](), np.random.default_rng(0)
    spec = tf.TensorSpec(model.inputs[0].shape, model.inputs[0].dtype, name="x")
    calibrate(model, spec, rng)
    function = tf.function(lambda x: model(x, training=False)).get_concrete_function(spec)
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    model.export(folder / "saved_model", input_signature=[spec], verbose=False)
    inputs = {batch: example(spec, batch, rng) for batch in BATCH_SIZES}
    results = {f"y{batch}": function(tf.constant(x)).numpy() for batch, x in inputs.items()}
    np.savez(folder / "io.npz", **{f"x{batch}": x for batch, x in inputs.items()}, **results)


if __name__ == "__main__":
    for wanted in sys.argv[2:] or MODELS | HELD_OUT:
        if not (Path(sys.argv[1], wanted) / "io.npz").exists():
            build(wanted, Path(sys.argv[1], wanted))

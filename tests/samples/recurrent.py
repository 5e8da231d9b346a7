import numpy as np

from tests.samples import const, floats, i32, i64, onnx_op, tf_op

STEPS, BATCH, FEATURES, UNITS = 4, 3, 2, 3
X, STATE = floats(STEPS, BATCH, FEATURES), floats(BATCH, UNITS)


def small(*shape, seed=0):
    return floats(*shape, low=-0.8, high=0.8, seed=seed)


def layer(kind, direction="forward", lengths=None, states=True, peepholes=False, **options):
    count, gates = 1 + (direction == "bidirectional"), {"LSTM": 4, "GRU": 3, "RNN": 1}[kind] * UNITS
    weights = [small(count, gates, FEATURES), const(small(count, gates, UNITS)), small(count, 2 * gates)]
    starts = [small(count, BATCH, UNITS, seed=seed) if states else None for seed in range(1 + (kind == "LSTM"))]
    inputs = [X, *weights, lengths and i32(lengths), *starts, *[small(count, 3 * UNITS)] * peepholes]
    return onnx_op(kind, *inputs, outputs=1 + len(starts), hidden_size=UNITS, direction=direction, **options)


LSTM_WEIGHTS = [
    small(FEATURES + UNITS, 4 * UNITS),
    *[const(small(UNITS, seed=seed)) for seed in range(3)],
    const(small(4 * UNITS)),
]
GRU_WEIGHTS = [small(FEATURES + UNITS, 2 * UNITS), small(FEATURES + UNITS, UNITS), small(2 * UNITS), small(UNITS)]

SAMPLES = [
    layer("LSTM", states=False, gradient=2),
    layer("LSTM", "reverse"),
    layer("LSTM", "bidirectional", [4, 0, 2]),
    layer("LSTM", lengths=[1, 4, 3], peepholes=True, clip=0.7),
    layer("LSTM", input_forget=1),
    layer(
        "LSTM",
        activations=["HardSigmoid", "Softsign", "ScaledTanh"],
        activation_alpha=[0.3, 1.5],
        activation_beta=[0.4, 0.7],
    ),
    layer("GRU", "bidirectional", [4, 0, 2], clip=0.9),
    layer("GRU", "reverse", linear_before_reset=1, activations=["Sigmoid", "Elu"], activation_alpha=[0.5]),
    layer("RNN", "bidirectional", [4, 0, 2]),
    layer("RNN", activations=["Affine"], activation_alpha=[0.5], activation_beta=[0.1], clip=1.0),
    tf_op("LSTMBlockCell", X[0], STATE, -STATE, *LSTM_WEIGHTS, use_peephole=True, cell_clip=0.8, gradient=0),
    tf_op("GRUBlockCell", X[0], STATE, *GRU_WEIGHTS),
    tf_op("BlockLSTM", i64(STEPS), X, STATE, -STATE, *LSTM_WEIGHTS, forget_bias=2.0, cell_clip=-1.0),
    tf_op("BlockLSTMV2", const(np.int64(STEPS)), X, STATE, -STATE, *LSTM_WEIGHTS, use_peephole=True),
]

import numpy as np

from tests.samples import const, f32, floats, i32, ints, onnx_op, tf_op

X = floats(2, 3, 4, low=-4, high=4)
LOW, HIGH = f32([-1, 0, 0.5, -3]), f32([2, 0, 3, -1])


def u8(*shape, seed=0):
    return ints(*shape, low=0, high=256, dtype=np.uint8, seed=seed)


def i8(*shape, seed=0):
    return ints(*shape, low=-60, high=60, dtype=np.int8, seed=seed)


SAMPLES = [
    tf_op("FakeQuantWithMinMaxArgs", X, min=-1.1, max=2.5, num_bits=4, kinks=True),
    tf_op("FakeQuantWithMinMaxVars", X, f32(-1.1), f32(2.5), narrow_range=True, kinks=True),
    tf_op("FakeQuantWithMinMaxVarsPerChannel", X, LOW, HIGH, num_bits=3, kinks=True),
    tf_op("QuantizeAndDequantizeV2", X, 0.0, 0.0, num_bits=3, kinks=True),
    tf_op(
        "QuantizeAndDequantizeV2",
        f32([0.5, 1.5, -1, 9]),
        0.0,
        7.0,
        num_bits=3,
        signed_input=False,
        range_given=True,
        round_mode="HALF_UP",
        kinks=True,
    ),
    tf_op("QuantizeAndDequantizeV3", X, f32(-1), f32(2), i32(4), narrow_range=True, kinks=True),
    tf_op("QuantizeAndDequantizeV4", X, -1.0, 3.0, range_given=True, kinks=True),
    tf_op("QuantizeAndDequantizeV2", X, [0.0] * 3, [0.0] * 3, axis=1, num_bits=4, kinks=True),
    onnx_op("QuantizeLinear", f32([0.5, 1.5, -9, 300]), 1.0),
    onnx_op("QuantizeLinear", X, f32([0.1, 0.02, 1]), i8(3)),
    onnx_op("QuantizeLinear", X, floats(2, 3, 2, low=0.01), i8(2, 3, 2), axis=2, block_size=3),
    onnx_op("DequantizeLinear", u8(2, 3), f32([0.1, 2]), u8(2), axis=0),
    onnx_op("DequantizeLinear", const(i8(5, 2)), floats(3, 2), axis=0, block_size=2),
    *[onnx_op("DynamicQuantizeLinear", x, outputs=3, gradient=0) for x in (X, f32([0, 0]))],
    onnx_op("MatMulInteger", u8(2, 3, 4), u8(4, 5), u8(), u8(5)),
    onnx_op("QLinearMatMul", u8(3, 4), 0.1, u8(), i8(4, 2), f32([0.2, 0.3]), i8(2), 3.0, u8(seed=1)),
    onnx_op("ConvInteger", u8(1, 2, 4, 4), u8(3, 2, 2, 2), u8(), u8(seed=1), pads=[1, 0, 1, 0]),
    onnx_op(
        "QLinearConv",
        u8(1, 2, 4, 4),
        0.1,
        u8(),
        i8(2, 2, 2, 2),
        f32([0.2, 0.3]),
        const(np.int8([0, 0])),
        3.0,
        u8(seed=1),
        ints(2),
    ),
]

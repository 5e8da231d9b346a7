import numpy as np
import tensorflow as tf

from tests.samples import INF, NAN, f32, i32, i64, ints, onnx_op, tf_function, tf_op

INTEGERS = ("int8", "uint16", "int32", "int64", "uint64")
REALS = np.array([0, -0.0, 1, -1.5, 2 - 2**-10, 1e-7, 1e-40, 5e-324, 65504, INF, -INF, np.pi])


def any_bits(*shape, dtype, seed=0):
    return ints(*shape, low=-(2**63), high=2**63, dtype=dtype, seed=seed)


SAMPLES = [
    *[
        tf_op(kind, any_bits(2, 3, dtype=dtype), any_bits(3, dtype=dtype))
        for kind in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")
        for dtype in ("int8", "uint64")
    ],
    *[tf_op("Invert", any_bits(3, dtype=dtype)) for dtype in ("int8", "uint64")],
    *[
        tf_op(kind, any_bits(4, 1, dtype=dtype), i64([-1, 0, 1, 7, 31, 63, 70]).astype(dtype))
        for kind in ("LeftShift", "RightShift")
        for dtype in INTEGERS
    ],
    *[
        tf_op("Bitcast", REALS.astype(source), type=dtype, gradient=0)
        for source, dtype in [("float32", "int32"), ("float64", "uint16"), ("float16", "int8"), ("float64", "uint64")]
    ],
    *[
        tf_op("Bitcast", any_bits(9, count, dtype=source), type=dtype)
        for source, count, dtype in [
            ("int8", 8, "int64"),
            ("int8", 4, "float32"),
            ("int64", 1, "float64"),
            ("int32", 1, "float16"),
        ]
    ],
    tf_op("Bitcast", f32([NAN]), type="int32"),
    tf_op("Bitcast", ints(0, 2), type="int64"),
    tf_function(
        "Truncate",
        lambda x: tf.raw_ops.Cast(x=x, DstT="float32", Truncate=True) < 1,
        np.array([1 - 2.0**-30, -1 + 2.0**-30, NAN, INF]),
    ),
    *[onnx_op(kind, ints(2, 3), ints(3)) for kind in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")],
    onnx_op("BitwiseNot", ints(3)),
    *[onnx_op("BitShift", ints(3, 1), i32([-1, 2, 31, 32]), direction=way, opset=28) for way in ("LEFT", "RIGHT")],
    onnx_op("BitShift", np.uint8([200, 3]), np.uint8([8, 1]), direction="RIGHT"),
    onnx_op("BitCast", f32(REALS), to=6, opset=26),
]

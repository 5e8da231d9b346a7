import numpy as np
import tensorflow as tf

from tests.samples import INF, NAN, bools, f32, floats, i32, i64, ints, strings, tf_function, tf_op

SPECIAL = f32([NAN, INF, -INF, 0, -1.5, 2.5, 0.5])
DIVIDENDS, DIVISORS = i32([7, -7, 7, -7, 0, 6]), i32([2, 2, -2, -2, 3, -3])

SAMPLES = [
    tf_op("Mean", np.uint64([2**63, 5, 2]), [0]),
    tf_op("Sign", np.float16([NAN, -2, 0, 3]), gradient=0),
    *[
        tf_op(kind, floats(2, 3), gradient=2)
        for kind in ("Cos", "Erf", "Exp", "Neg", "Sigmoid", "Sin", "Square", "Tanh")
    ],
    *[tf_op(kind, floats(2, 3, low=0.5), gradient=2) for kind in ("Inv", "Log", "Reciprocal", "Rsqrt", "Sqrt")],
    *[
        tf_op(kind, SPECIAL)
        for kind in ("Abs", "Ceil", "Floor", "IsFinite", "IsInf", "IsNan", "Relu", "Rint", "Round", "Sign")
    ],
    *[tf_op(kind, f32([-1, 0, 2]), kinks=True) for kind in ("Abs", "Relu", "Sign")],
    *[tf_op(kind, ints(4, dtype=np.int64)) for kind in ("Abs", "Neg", "Relu", "Round", "Sign", "Square")],
    *[
        tf_op(kind, floats(2, 1, 3), floats(4, 1), gradient=2)
        for kind in ("Add", "AddV2", "Sub", "Mul", "SquaredDifference")
    ],
    *[
        tf_op(kind, floats(2, 3), floats(3, low=0.5))
        for kind in ("RealDiv", "Div", "FloorDiv", "FloorMod", "Mod", "TruncateDiv")
    ],
    *[
        tf_op(kind, DIVIDENDS, DIVISORS)
        for kind in ("Div", "FloorDiv", "FloorMod", "Mod", "TruncateDiv", "TruncateMod")
    ],
    *[tf_op(kind, i64([2**62 + 1, -(2**62) - 1]), i64([10, 10])) for kind in ("FloorDiv", "FloorMod", "TruncateMod")],
    *[tf_op(kind, SPECIAL, SPECIAL[::-1].copy()) for kind in ("Maximum", "Minimum")],
    *[tf_op(kind, f32([1, 2, 3]), f32(2), kinks=True) for kind in ("Maximum", "Minimum")],
    *[tf_op(kind, ints(2, 3, dtype=np.int16), ints(3, dtype=np.int16)) for kind in ("Maximum", "Minimum", "Mul")],
    *[
        tf_op(kind, SPECIAL[:, None], SPECIAL)
        for kind in ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
    ],
    *[tf_op(kind, bools(2, 4), bools(4)) for kind in ("LogicalAnd", "LogicalOr", "Equal", "NotEqual")],
    tf_op("Equal", strings(["a", "b"]), strings("b")),
    *[
        tf_function("guarded", lambda x, f=f: tf.where(x > 0, f(x), x), f32([-1, 0, 4]), kinks=True)
        for f in (tf.sqrt, tf.math.rsqrt, tf.math.reciprocal)
    ],
    *[tf_op(kind, f32([NAN, 0, INF, 2]), f32([0, 0, 0, 1])) for kind in ("SqrtGrad", "RsqrtGrad", "ReciprocalGrad")],
    tf_op("LogicalNot", bools(4)),
    tf_op("Add", floats(0, 3), floats(3)),
    tf_op("Mul", floats(2, 3, dtype=np.float16), floats(3, dtype=np.float16)),
    tf_op("Pow", floats(2, 3, low=0.5), floats(3), gradient=2),
    tf_op("Pow", ints(2, 3), ints(3, low=0, high=4)),
    tf_op("AddN", [floats(2, 3), floats(2, 3, seed=1), floats(2, 3, seed=2)]),
    tf_op("AccumulateNV2", [floats(2), floats(2, seed=1)], shape=[2]),
    tf_op("BiasAdd", floats(2, 3, 4), floats(4)),
    tf_op("BiasAdd", floats(2, 3, 4, 2), floats(3), data_format="NCHW"),
    tf_op("BiasAddV1", floats(2, 4), floats(4)),
    tf_op("ClipByValue", floats(2, 5), f32(-1), f32(0.5)),
    tf_op("ClipByValue", SPECIAL, -1.0, 1.0),
    tf_op("ClipByValue", floats(5), f32(1), f32(-1)),
    tf_op("Select", bools(3), floats(3, 2), floats(3, 2, seed=1)),
    tf_op("SelectV2", bools(3, 1), floats(2), floats()),
    tf_op("SelectV2", bools(4), bools(4, seed=1), bools(4, seed=2)),
    *[
        tf_op("Cast", floats(6, low=-9, high=9), DstT=dtype)
        for dtype in ("int8", "int64", "bool", "float16", "float64")
    ],
    tf_op("Cast", i64([300, -1, 2**40]), DstT="uint8"),
]

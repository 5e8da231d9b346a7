import numpy as np

from tests.samples import INF, NAN, const, f32, floats, i32, i64, ints, onnx_op, tf_op

GUARDED = ("DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py")
EDGES = f32([0, -1, 2, NAN, INF])
FACTORS = f32([[2, -3, 0, 4], [-1, 0.5, 3, -2]])
POLES = np.array([-2, -1.5, -20.25, -1, 0, 1e-9, 1, 2, 300.5, INF, NAN])
WIDE = np.array([0.01, 0.5, 1, 3.5, 40, 900])
LARGE = i64([[2**60 + 1, 2, -5], [2**62, 2**62, 2**62 + 3]])

SAMPLES = [
    *[tf_op(kind, floats(2, 3), floats(3, low=0.5), gradient=2) for kind in GUARDED],
    *[tf_op(kind, EDGES[:, None], EDGES) for kind in GUARDED],
    *[tf_op(kind, f32([0, 0, 2]), f32([0, 2, 3]), kinks=True) for kind in GUARDED],
    tf_op("ApproximateEqual", f32([1, INF, 1]), f32([1.000001, INF, 2])),
    *[tf_op(kind, floats(3), message="checked") for kind in ("CheckNumerics", "CheckNumericsV2")],
    *[tf_op("LinSpace", f32(1), f32(-2), count) for count in (1, i32(5))],
    *[
        tf_op(kind, floats(2), [1.0, 2.0, 3.0], incompatible_shape_error=False, refuses="open")
        for kind in ("Equal", "NotEqual")
    ],
    tf_op("Equal", ints(2, 3), ints(3), incompatible_shape_error=False),
    *[
        tf_op("Cumprod", floats(2, 4), -1, exclusive=e, reverse=r, gradient=2)
        for e in (False, True)
        for r in (False, True)
    ],
    tf_op("Cumprod", FACTORS, 1, kinks=True),
    tf_op("Cumprod", ints(2, 3), i32(1)),
    tf_op("Cumprod", ints(0, 2), 0),
    tf_op("Cumprod", f32([2, 0, -3, 0, 4]), 0, exclusive=True, reverse=True),
    onnx_op("CumProd", FACTORS, const(i32(0)), reverse=1, opset=26),
    *[tf_op(kind, floats(6, low=-4, high=9), gradient=2) for kind in ("Lgamma", "Digamma")],
    *[tf_op(kind, POLES) for kind in ("Lgamma", "Digamma")],
    tf_op("Polygamma", const(np.array([[0], [1], [2], [1.5]])), POLES),
    tf_op("Polygamma", [0.0, 1.0, 3.0], floats(3, low=0.5)),
    tf_op("Zeta", np.array([[2], [3], [2.5], [1], [0.5], [60]]), POLES),
    tf_op("Zeta", [1.5, 2.0, 7.0], floats(3, low=0.5)),
    *[tf_op(kind, floats(3, 1, low=0.2, high=6), floats(4, low=0.1, high=9)) for kind in ("Igamma", "Igammac")],
    *[tf_op(kind, WIDE[:, None], WIDE, gradient=0) for kind in ("Igamma", "Igammac", "IgammaGradA")],
    *[tf_op(kind, EDGES[:, None], EDGES) for kind in ("Igamma", "Igammac")],
    tf_op("Betainc", [0.5, 2.0, 9.0], [3.0, 0.7, 8.0], floats(3, low=0.1, high=0.9)),
    tf_op("Betainc", WIDE, WIDE[::-1].copy(), np.array([1e-5, 0.01, 0.3, 0.9, 0.99, 0.99999]), gradient=0),
    tf_op("Betainc", f32([0, -1, 1, 1, 1, 1, 1]), f32([1, 1, 0, 1, 1, 1, 1]), f32([0.5, 0.5, 0.5, 0, 1, 1.1, NAN])),
    # Integers wrap, and keep every digit.
    *[tf_op(kind, LARGE, axes) for kind in ("Sum", "Prod", "Mean") for axes in ([1], [0, 1], i32([0]))],
    *[tf_op(kind, np.full(9, 101, dtype), 0) for kind in ("Sum", "Prod") for dtype in ("int8", "uint8")],
    tf_op("Sum", i32([2**31 - 1, 5, 7]), 0),
    tf_op("Prod", ints(0, 2), 0, keep_dims=True),
    tf_op("Pow", i64([[3], [-7]]), i64([0, 1, 39, 41])),
    tf_op("Pow", i32([3, 70000]), 5),
    *[tf_op(kind, f32([[1, NAN, 3], [NAN, 1, 3], [NAN, NAN, NAN]]), 1) for kind in ("ArgMax", "ArgMin")],
    tf_op("FloorMod", np.array([1e17, -1e17, 5.5]), np.array([3.0, 7.0, -0.1]), gradient=0),
]

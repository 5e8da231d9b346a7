import numpy as np

from tests.samples import INF, NAN, f32, floats, tf_op

DOMAINS = {
    **dict.fromkeys(["Acos", "Asin", "Atanh", "Erfinv", "Log1p", "Tan"], (-0.95, 0.95)),
    **dict.fromkeys(["Asinh", "Atan", "Cosh", "Erf", "Erfc", "Expm1", "Sinh"], (-3, 3)),
    "Acosh": (1.1, 9),
}
EDGES = np.array([NAN, INF, -INF, 0, -0.0, 1, -1, 2.5, -2.5])

SAMPLES = [
    *[tf_op(kind, floats(2, 4, low=low, high=high), gradient=2) for kind, (low, high) in DOMAINS.items()],
    *[tf_op(kind, floats(9, low=low, high=high, dtype=np.float64)) for kind, (low, high) in DOMAINS.items()],
    *[tf_op(kind, EDGES) for kind in DOMAINS if kind != "Erf"],  # TensorFlow's float64 erf of infinity is NaN
    *[tf_op(kind, f32(EDGES)) for kind in ("Erfc", "Expm1", "Log1p")],
    tf_op("Atan2", floats(3, 1), floats(4), gradient=2),
    tf_op("Atan2", f32(EDGES[:, None]), f32(EDGES)),
    tf_op("Atan2", EDGES[:, None], EDGES),
]

import numpy as np
from onnx import TensorProto

from tests.samples import INF, NAN, f32, floats, i64, onnx_op, strings

SAMPLES = [
    *[
        onnx_op("Cast", x, to=TensorProto.STRING)
        for x in (f32([1e20, 0.1, NAN, INF, -INF]), i64([-3]), np.array([True]))
    ],
    onnx_op("Cast", strings(["1e3", "-INF", "NaN", "0.5"]), to=TensorProto.FLOAT),
    onnx_op("Cast", strings(["100.5", "-3"]), to=TensorProto.INT32),
    onnx_op("CastLike", floats(4, low=-9, high=9), i64([0])),
    *[onnx_op("IsInf", f32([INF, -INF, NAN, 1]), detect_positive=p, detect_negative=n) for p in (0, 1) for n in (0, 1)],
]

import numpy as np
import tensorflow as tf

from tests.samples import const, f32, floats, i32, i64, onnx_op, tf_function, tf_op

KEY, COUNTER = np.uint64([2**63 + 5]), np.uint64([2**64 - 2, 7])

SAMPLES = [
    *[
        tf_op(kind, shape, dtype=dtype, seed=3, random=True)
        for kind in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")
        for shape, dtype in [(i32([2, 3]), "float32"), ([4], "float16")]
    ],
    tf_op("RandomUniformInt", i32([2, 3]), i32(-3), i32(4), random=True),
    tf_op("RandomGamma", i32([2]), floats(3, low=0.5), random=True),
    tf_op("RandomPoissonV2", i32([2]), f32([0, 3, 50]), random=True),
    tf_op("RandomShuffle", floats(4, 2), random=True),
    tf_op("Multinomial", floats(2, 3), 4, output_dtype="int32", random=True),
    *[onnx_op(kind, shape=[2, 3], dtype=11, random=True) for kind in ("RandomNormal", "RandomUniform")],
    *[
        onnx_op(kind, floats(2, 3, low=0, high=1), random=True)
        for kind in ("RandomNormalLike", "RandomUniformLike", "Bernoulli")
    ],
    onnx_op("Multinomial", floats(2, 3), sample_size=4, seed=1.0, random=True),
    onnx_op("Dropout", floats(2, 3), f32(0.5), np.array(True), outputs=2, random=True),
    onnx_op("Dropout", floats(2, 3), 0.5, np.array(False), outputs=2, gradient=0),
    onnx_op("Dropout", floats(2, 3), ratio=0.2, opset=10),
    # The stateless ones must give the same numbers.
    tf_op("StatelessRandomGetKeyCounter", i32([1, -2])),
    tf_op("StatelessRandomUniform", i32([3, 3]), i64([2**40, -2])),
    *[tf_op("StatelessRandomUniformV2", [7], KEY, COUNTER, 1, dtype=dtype) for dtype in ("float16", "float64")],
    *[tf_op("StatelessRandomNormalV2", [3, 3], KEY, COUNTER, 3, dtype=dtype) for dtype in ("float32", "float64")],
    *[tf_op("StatelessRandomUniformIntV2", [5], KEY, COUNTER, 1, const(of(-9)), of(99)) for of in (i32, i64)],
    tf_function(
        "stateless_dropout", lambda x: tf.nn.experimental.stateless_dropout(x, 0.5, [1, 2]), floats(2, 5), kinks=True
    ),
]

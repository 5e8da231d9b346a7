import numpy as np
import tensorflow as tf

from tests.samples import INF, const, f32, floats, i32, onnx_op, tf_function, tf_op

IMAGE = floats(2, 3, 4, 3)
STATISTICS = floats(3), floats(3, seed=1), floats(3, seed=2), floats(3, low=0.5)


def batch_norm(x, *vectors, outputs=5, **attributes):
    def build(x, scale, offset, mean, variance):
        inputs = {"x": x, "scale": scale, "offset": offset, "mean": mean, "variance": variance}
        return tf.raw_ops.FusedBatchNormV3(**inputs, **attributes)[:outputs]

    return tf_function("FusedBatchNormV3", build, x, *vectors, kinks=outputs > 1)


SAMPLES = [
    batch_norm(IMAGE, *STATISTICS[:2], *map(const, STATISTICS[2:]), is_training=False, outputs=3),
    batch_norm(IMAGE, *STATISTICS, is_training=False, data_format="NCHW", epsilon=0.1, outputs=1),
    batch_norm(IMAGE.astype(np.float16), *STATISTICS, is_training=False, outputs=1),
    batch_norm(IMAGE, *STATISTICS, exponential_avg_factor=0.3),
    batch_norm(IMAGE[:0], *STATISTICS),
    batch_norm(floats(2, 3, 2, 2, 2), *STATISTICS[:2], f32([]), f32([]), data_format="NCDHW", outputs=3),
    tf_op("BiasAddGrad", IMAGE),
    tf_op("BiasAddGrad", floats(2, 3, 4), data_format="NCHW"),
    tf_op("LRN", floats(2, 2, 2, 7), depth_radius=2, bias=1.5, alpha=0.3, beta=0.75),
    tf_op("LRN", IMAGE, beta=-0.5),
    onnx_op("LRN", floats(1, 4, 1, 2, low=300, high=900, dtype=np.float16), size=3),
    tf_op("Softmax", floats(2, 3, 4), gradient=2),
    tf_op("Softmax", f32([[1000, 0, -INF], [-INF, -INF, -INF]])),
    tf_op("Softmax", floats(0, 3)),
    tf_op("LogSoftmax", floats(3, 4, dtype=np.float64), gradient=2),
    tf_op("LogSoftmax", f32([[1000, 0, -1000]])),
    tf_function("softmax", lambda x: tf.nn.softmax(x, 1), IMAGE),
    tf_op("L2Loss", IMAGE),
    tf_function(
        "cross_entropy", tf.nn.softmax_cross_entropy_with_logits, floats(3, 4, low=0), floats(3, 4), kinks=True
    ),
    tf_op("SoftmaxCrossEntropyWithLogits", floats(3, 4), floats(1, 4, low=0), gradient=0),
    tf_op("SparseSoftmaxCrossEntropyWithLogits", floats(3, 4), i32([3, 0, 3]), gradient=2),
]


def batch_norm_gradient(is_training):
    def build(x, scale, grad):
        y = tf.compat.v1.nn.fused_batch_norm(x, scale, *STATISTICS[1:], is_training=is_training)[0]
        return tf.gradients(y, [x, scale], grad)

    return tf_function("FusedBatchNormGradV3", build, IMAGE, STATISTICS[0], floats(2, 3, 4, 3, seed=1))


SAMPLES += [
    *map(batch_norm_gradient, (False, True)),
    onnx_op("BatchNormalization", IMAGE, *STATISTICS, epsilon=0.1),
    onnx_op("BatchNormalization", floats(2, 3), *map(const, STATISTICS), opset=9),
    onnx_op("BatchNormalization", IMAGE, *STATISTICS, training_mode=1, outputs=3),
    onnx_op("InstanceNormalization", IMAGE, *STATISTICS[:2]),
    onnx_op("GroupNormalization", floats(2, 6, 3), floats(6), floats(6, seed=1), num_groups=2, gradient=2),
    onnx_op("LayerNormalization", IMAGE, floats(4, 3), floats(4, 3, seed=1), axis=2),
    onnx_op("LayerNormalization", IMAGE, floats(3), outputs=3, gradient=0),  # the statistics are always float32
    onnx_op("LayerNormalization", IMAGE, floats(3)),
    onnx_op("RMSNormalization", IMAGE, floats(3), opset=23),
    onnx_op("LpNormalization", IMAGE, p=1, axis=1),
    onnx_op("LpNormalization", f32([[0, 0], [3, -4]]), gradient=0),
    onnx_op("MeanVarianceNormalization", IMAGE),
    onnx_op("LRN", floats(1, 6, 2, 2), size=3, alpha=0.5),
    *[onnx_op(kind, IMAGE, axis=1, opset=opset) for kind in ("Softmax", "LogSoftmax", "Hardmax") for opset in (11, 13)],
]

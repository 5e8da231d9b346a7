import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla.xla_data_pb2 import ConvolutionDimensionNumbers

from tests.samples import const, floats, i32, i64, ints, onnx_op, tf_function, tf_op

IMAGE, VOLUME = floats(2, 7, 6, 4), floats(1, 4, 5, 4, 2)
ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 3, 0, 0, 0]}

SAMPLES = [
    tf_function(
        "padded_channels",
        lambda x: tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 0], [2, 0], [0, 2]]), floats(1, 1, 4, 2), 1, "SAME"),
        floats(1, 2, 3, 2),
    ),
    tf_op("Conv2D", IMAGE, floats(3, 2, 4, 3), strides=ONES, padding="SAME", gradient=2),
    tf_op("Conv2D", IMAGE, floats(3, 3, 4, 3), strides=TWOS, padding="SAME", gradient=2),
    tf_op("Conv2D", IMAGE, const(floats(3, 3, 4, 3)), strides=TWOS, padding="SAME"),
    tf_op("Conv2D", IMAGE, const(floats(2, 1, 4, 3)), strides=[1, 5, 3, 1], padding="SAME"),
    tf_op("Conv2D", IMAGE, const(floats(2, 3, 4, 2)), strides=TWOS, dilations=[1, 3, 2, 1], padding="SAME"),
    tf_op("Conv2D", IMAGE, floats(2, 2, 4, 2), strides=[1, 2, 3, 1], padding="VALID"),
    tf_op("Conv2D", IMAGE, floats(2, 2, 4, 2), strides=ONES, dilations=[1, 2, 1, 1], **EXPLICIT),
    tf_op("Conv2D", IMAGE, floats(3, 3, 2, 6), strides=TWOS, padding="SAME", refuses="open"),
    tf_op("Conv2D", IMAGE.astype(np.float64), floats(3, 2, 4, 3, dtype=np.float64), strides=TWOS, padding="SAME"),
    tf_op("Conv2D", IMAGE.astype(np.float16), floats(1, 1, 4, 3, dtype=np.float16), strides=ONES, padding="VALID"),
    tf_op("Conv2D", ints(1, 4, 4, 2), ints(2, 2, 2, 3), strides=ONES, padding="SAME"),
    tf_op("Conv3D", VOLUME, floats(2, 3, 2, 2, 3), strides=[1, 1, 2, 2, 1], padding="SAME"),
    tf_op("Conv", floats(2, 3, 5, 4, 2), floats(2, 2, 2, 3), strides=ONES, padding="VALID", batch_dims=2),
    tf_function("conv1d", lambda x: tf.nn.conv1d(x, floats(3, 2, 4), 2, "SAME"), floats(2, 8, 2)),
    tf_op("DepthwiseConv2dNative", IMAGE, floats(3, 3, 4, 2), strides=TWOS, padding="SAME", refuses="open", gradient=2),
    tf_op("DepthwiseConv2dNative", IMAGE, const(floats(3, 2, 4, 1)), strides=ONES, **EXPLICIT),
    tf_op("Conv2DBackpropInput", [2, 7, 6, 4], floats(3, 3, 4, 2), floats(2, 4, 3, 2), strides=TWOS, padding="SAME"),
    tf_op("Conv2DBackpropInput", [7, 6], floats(2, 2, 4, 2), floats(2, 3, 3, 2), strides=TWOS, padding="VALID"),
    tf_op(
        "Conv2DBackpropInput", i32([1, 5, 6, 2]), floats(1, 3, 2, 2), floats(1, 3, 3, 2), strides=TWOS, padding="SAME"
    ),
    tf_op(
        "Conv2DBackpropInput", [1, 4, 4, 2], const(floats(3, 2, 2, 3)), floats(1, 4, 4, 3), strides=ONES, padding="SAME"
    ),
    tf_op("Conv2DBackpropFilter", IMAGE, [3, 3, 4, 2], floats(2, 4, 3, 2), strides=TWOS, padding="SAME"),
    tf_op(
        "Conv3DBackpropInputV2",
        [1, 4, 5, 4, 2],
        floats(2, 2, 3, 2, 3),
        floats(1, 2, 3, 4, 3),
        strides=[1, 2, 2, 1, 1],
        padding="SAME",
    ),
    tf_op(
        "Conv3DBackpropFilterV2",
        VOLUME,
        [2, 2, 3, 2, 3],
        floats(1, 2, 2, 2, 3),
        strides=[1, 2, 2, 1, 1],
        padding="VALID",
    ),
    tf_op(
        "DepthwiseConv2dNativeBackpropInput",
        [2, 7, 6, 4],
        floats(3, 3, 4, 2),
        floats(2, 4, 3, 8),
        strides=TWOS,
        padding="SAME",
    ),
    tf_op("DepthwiseConv2dNativeBackpropFilter", IMAGE, [3, 3, 4, 2], floats(2, 4, 3, 8), strides=TWOS, padding="SAME"),
]

PLANES, LINE = floats(2, 4, 5, 6), floats(2, 4, 7)

SAMPLES += [
    onnx_op("Conv", PLANES, floats(3, 4, 3, 2), floats(3), pads=[1, 0, 2, 1], strides=[2, 1]),
    onnx_op(
        "Conv", PLANES, const(floats(6, 2, 2, 2)), const(floats(6)), group=2, auto_pad="SAME_LOWER", strides=[2, 2]
    ),
    onnx_op("Conv", PLANES, const(floats(8, 1, 2, 2)), group=4, strides=[1, 2], pads=[1, 1, 1, 1]),
    onnx_op("Conv", LINE, const(floats(4, 1, 3)), const(floats(4)), group=4, dilations=[2], pads=[2, 1], opset=7),
    onnx_op("Conv", floats(0, 2, 4, 4), const(floats(3, 2, 3, 3)), refuses="open"),  # oneDNN gives it other channels
    onnx_op("Conv", floats(1, 2, 3, 2, 3, 2), floats(2, 2, 2, 1, 2, 2)),
    onnx_op(
        "ConvTranspose",
        PLANES,
        floats(4, 2, 3, 2),
        floats(2),
        strides=[2, 3],
        pads=[1, 0, 2, 1],
        output_padding=[1, 2],
        gradient=2,
    ),
    onnx_op(
        "ConvTranspose",
        PLANES,
        floats(4, 2, 2, 2),
        floats(4),
        group=2,
        dilations=[2, 1],
        strides=[2, 2],
        pads=[3, 0, 0, 1],
    ),
    onnx_op("ConvTranspose", LINE, const(floats(4, 2, 3)), strides=[2], auto_pad="SAME_UPPER"),
    onnx_op("ConvTranspose", LINE, const(floats(4, 2, 3)), strides=[3], output_shape=[18]),
    onnx_op(
        "DeformConv",
        PLANES,
        floats(4, 2, 2, 2),
        floats(2, 16, 4, 5),
        floats(4),
        floats(2, 8, 4, 5),
        group=2,
        offset_group=2,
    ),
    onnx_op("Col2Im", floats(2, 8, 9), i64([4, 5]), const(i64([2, 2])), strides=[1, 2], pads=[0, 1, 0, 0]),
]


def xla_conv(pads, spacing, groups=1, batch_groups=1):
    numbers = ConvolutionDimensionNumbers(
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        kernel_spatial_dimensions=[0, 1],
        output_batch_dimension=1,
        output_spatial_dimensions=[3, 2],
    )

    def build(x, w):
        with tf.xla.experimental.jit_scope():
            return xla.conv(
                x, w, [2, 1], pads, spacing, [1, 2], numbers, groups, use_v2=True, batch_group_count=batch_groups
            )

    return tf_function("XlaConvV2", build, IMAGE, floats(3, 2, 4 // groups, 4))


SAMPLES += [
    xla_conv([[1, 1], [0, 2]], [1, 1], groups=2),
    xla_conv([[-1, 2], [3, 0]], [2, 3]),
    xla_conv([[0, 0], [0, 0]], [1, 1], batch_groups=2),
]

import numpy as np
import tensorflow as tf

from tests.samples import const, floats, i32, ints, tf_function, tf_op

IMAGE, VOLUME = floats(2, 7, 6, 4), floats(1, 4, 5, 4, 2)
ONES, TWOS = [1, 1, 1, 1], [1, 2, 2, 1]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 3, 0, 0, 0]}

SAMPLES = [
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

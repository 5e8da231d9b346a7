import numpy as np

from tests.samples import floats, i64, ints, onnx_op, tf_op

IMAGE, VOLUME = floats(2, 7, 6, 4), floats(1, 4, 5, 4, 2)
TIES = ints(2, 5, 5, 2, low=-3, high=0, dtype=np.float32)


def window(kernel, strides, padding="SAME"):
    return {"ksize": [1, *kernel, 1], "strides": [1, *strides, 1], "padding": padding}


HALVING = window([3, 3], [2, 2])
WINDOWS = [HALVING, window([2, 3], [1, 1]), window([2, 2], [2, 2], "VALID"), window([2, 1], [5, 3])]

SAMPLES = [
    *[tf_op(kind, IMAGE, **settings) for kind in ("MaxPool", "AvgPool") for settings in WINDOWS],
    *[tf_op(kind, IMAGE.astype(np.float64), **HALVING) for kind in ("MaxPool", "AvgPool")],
    *[tf_op(kind, floats(0, 4, 4, 2), **HALVING) for kind in ("MaxPool", "AvgPool")],
    *[tf_op(kind, VOLUME, **window([2, 3, 2], [2, 2, 1])) for kind in ("MaxPool3D", "AvgPool3D")],
    tf_op("MaxPool", TIES, **HALVING, kinks=True),
    tf_op("MaxPool", ints(1, 5, 5, 2), **HALVING),
    tf_op("MaxPool", ints(1, 5, 5, 2, dtype=np.int64), **HALVING),
    tf_op("MaxPool", IMAGE, **window([3, 3], [2, 1], "EXPLICIT"), explicit_paddings=[0, 0, 1, 2, 2, 0, 0, 0]),
    tf_op("MaxPool", IMAGE, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
    tf_op("MaxPoolV2", IMAGE, [1, 2, 3, 1], [1, 2, 1, 1], padding="VALID"),
    tf_op("MaxPoolWithArgmax", TIES, **HALVING, kinks=True),
    tf_op("MaxPoolWithArgmax", IMAGE, **window([2, 1], [5, 3]), include_batch_in_index=True),
    tf_op("AvgPoolGrad", [2, 7, 6, 4], floats(2, 4, 3, 4), **HALVING),
    tf_op("AvgPool3DGrad", [1, 4, 5, 4, 2], VOLUME, **window([2, 3, 2], [1, 1, 1])),
    tf_op("MaxPoolGrad", IMAGE, floats(2, 4, 3, 4), floats(2, 4, 3, 4, seed=1), **HALVING),
    tf_op("ExtractImagePatches", IMAGE, ksizes=[1, 3, 2, 1], strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding="SAME"),
    tf_op(
        "ExtractImagePatches",
        ints(1, 4, 4, 2),
        ksizes=[1, 2, 2, 1],
        strides=[1, 2, 2, 1],
        rates=[1] * 4,
        padding="VALID",
    ),
    tf_op("Dilation2D", ints(1, 3, 4, 2), ints(3, 2, 2), strides=[1] * 4, rates=[1] * 4, padding="SAME"),
    tf_op("Dilation2D", IMAGE, floats(3, 2, 4), strides=[1, 2, 1, 1], rates=[1, 1, 2, 1], padding="SAME"),
]

PLANES = floats(2, 2, 7, 6)
ONNX_WINDOWS = [
    {"kernel_shape": [3, 2], "strides": [3, 2], "pads": [1, 1, 0, 1], "ceil_mode": 1},
    {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1},
    {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"},
    {"kernel_shape": [2, 2], "dilations": [2, 3], "pads": [1, 0, 1, 1]},
]

SAMPLES += [
    *[onnx_op("MaxPool", PLANES, **settings, outputs=2) for settings in ONNX_WINDOWS],
    *[onnx_op("AveragePool", PLANES, **s, count_include_pad=flag) for s in ONNX_WINDOWS for flag in (0, 1)],
    onnx_op("MaxPool", PLANES, kernel_shape=[2, 2], storage_order=1, outputs=2),
    onnx_op("MaxPool", ints(1, 2, 7, low=0, high=2, dtype=np.uint8), kernel_shape=[2], pads=[1, 1], outputs=2),
    onnx_op("LpPool", PLANES, **ONNX_WINDOWS[0], p=3),
    *[onnx_op(kind, PLANES) for kind in ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")],
    onnx_op("MaxUnpool", floats(1, 2, 2), i64([[[1, 2], [4, 7]]]), kernel_shape=[2], strides=[2]),
    onnx_op("MaxUnpool", floats(1, 2, 2), i64([[[1, 2], [5, 8]]]), i64([1, 2, 5]), kernel_shape=[2], strides=[2]),
]

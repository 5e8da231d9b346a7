import numpy as np
import tensorflow as tf

from graphport.ops.kernels import KERNELS
from tests.samples import const, f32, floats, i32, i64, ints, onnx_op, tf_function, tf_op

IMAGES, PLANES = floats(2, 5, 6, 3), floats(2, 3, 5, 6)
BYTES = ints(1, 4, 6, 2, low=0, high=256, dtype=np.uint8)
KINDS = ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic")
CENTERS, CORNERS = {"half_pixel_centers": True}, {"align_corners": True}


def resize(x, roi=None, scales=None, sizes=None, coordinates="half_pixel", **attributes):
    return onnx_op("Resize", x, roi, scales, sizes, coordinate_transformation_mode=coordinates, **attributes)


SAMPLES = [
    *[tf_op(kind, IMAGES, [7, 4], **grid) for kind in KINDS for grid in ({}, CENTERS, CORNERS)],
    *[tf_op(kind, IMAGES, [10, 12], **CENTERS) for kind in KINDS],
    *[tf_op(kind, BYTES, i32([1, 9]), **CORNERS) for kind in KINDS],
    *[tf_op(f"{kind}Grad", IMAGES, const(floats(2, 3, 8, 3)), **CENTERS) for kind in KINDS[::2]],
    tf_op("ResizeNearestNeighborGrad", IMAGES, [3, 8]),
    tf_op("ResizeNearestNeighbor", floats(1, 14, 26, 1), [46, 22]),  # positions that round to just under a whole
    tf_op("ResizeNearestNeighbor", floats(1, 2, 6, 1), [41, 37], **CENTERS),
    tf_op("ResizeBilinear", floats(0, 2, 2, 3), [3, 5]),
    tf_op("ResizeBilinear", floats(1, 2, 3, 1, dtype=np.float64), [3, 1], gradient=0, **CENTERS),
    tf_op("ResizeBicubic", IMAGES, [10, 3], **CENTERS),
    tf_op("ResizeArea", floats(1, 1, 2, 1), [3, 4], **CORNERS),
    tf_op("ResizeArea", IMAGES, [2, 9]),
    tf_op("ResizeArea", BYTES, i32([3, 1]), **CORNERS),
    *[
        tf_op("ScaleAndTranslate", IMAGES, [4, 9], [0.6, 1.5], [0.5, -1.25], kernel_type=kernel, antialias=index != 2)
        for index, kernel in enumerate(KERNELS)
    ],
    tf_op("ScaleAndTranslate", BYTES, i32([3, 3]), f32([0.5, 0.3]), f32([0, 2]), gradient=0),
    tf_op("ScaleAndTranslateGrad", IMAGES, const(floats(2, 9, 4, 3)), [0.6, 1.5], [0.5, 0.0]),
    tf_function(
        "antialias", lambda x: [tf.image.resize(x, [3, 8], m, antialias=True) for m in ("bilinear", "bicubic")], IMAGES
    ),
    resize(PLANES, scales=[1.0, 1.0, 2.0, 2.0], coordinates="asymmetric", nearest_mode="floor"),
    resize(PLANES, scales=[1.0, 1.0, 1.7, 0.6], mode="linear", coordinates="half_pixel_symmetric"),
    resize(PLANES, scales=f32([1, 1, 0.7, 1.5]), mode="cubic", exclude_outside=1, gradient=0),
    resize(PLANES, sizes=[2, 3, 1, 9], mode="linear", coordinates="pytorch_half_pixel", gradient=2),
    resize(PLANES, sizes=i64([2, 3, 9, 4]), coordinates="align_corners"),
    resize(PLANES, sizes=[1, 4, 10, 3], nearest_mode="round_prefer_ceil"),
    resize(PLANES, sizes=[2, 3, 7, 4], nearest_mode="ceil"),
    resize(PLANES, sizes=[3, 2], axes=[3, 2], mode="cubic", antialias=1),
    resize(PLANES, sizes=[4, 4], axes=[2, 3], mode="linear", antialias=1, keep_aspect_ratio_policy="not_larger"),
    resize(PLANES, sizes=[8, 8], axes=[2, 3], keep_aspect_ratio_policy="not_smaller"),
    resize(
        PLANES,
        [0.3, -0.2, 1.2, 0.9],
        None,
        [4, 5],
        "tf_crop_and_resize",
        axes=[2, 3],
        mode="linear",
        extrapolation_value=7.0,
    ),
    resize(BYTES, scales=[1.0, 1.0, 2.0, 2.0], mode="linear"),
    resize(ints(1, 1, 3, 4), scales=[1.0, 1.0, 2.0, 2.0], mode="linear"),
    onnx_op("Resize", PLANES, [1.0, 1.0, 0.6, 1.5], opset=10),
    onnx_op("Upsample", PLANES, [1.0, 1.0, 2.0, 1.5], mode="linear", opset=9),
    onnx_op("Upsample", PLANES, scales=[1.0, 1.0, 2.0, 3.0], opset=7),
]

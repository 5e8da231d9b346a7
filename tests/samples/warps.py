import numpy as np

from tests.samples import const, f32, floats, i32, ints, onnx_op, tf_op

IMAGES, GRID = floats(2, 4, 5, 3), floats(2, 3, 4, 2, low=-3.5, high=3.5)
TRANSFORMS = f32(
    [[1.913, 0.437, -7.31, -0.529, 2.171, -3.23, 0.011, 0.023], [-2.7113, 0.1931, 13.139, 1.3717, 3.1129, -9.173, 0, 0]]
)
HALVES = const(f32([[1, 0, -1.5, 0, 1, 0.5, -0.25, 0]]))  # ties, and a column at infinity

SAMPLES = [
    *[
        tf_op(
            "ImageProjectiveTransformV3",
            IMAGES,
            TRANSFORMS,
            [6, 7],
            3.0,
            interpolation=mode,
            fill_mode=fill,
            kinks=True,
        )
        for mode in ("NEAREST", "BILINEAR")
        for fill in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
    ],
    tf_op("ImageProjectiveTransformV2", IMAGES, HALVES, i32([3, 6]), interpolation="NEAREST", gradient=0),
    tf_op(
        "ImageProjectiveTransformV3",
        ints(2, 4, 1, 2, low=0, high=256, dtype=np.uint8),
        HALVES,
        [3, 6],
        7.5,
        interpolation="BILINEAR",
        fill_mode="WRAP",
    ),
    *[
        onnx_op("GridSample", IMAGES, GRID, mode=mode, padding_mode=padding, align_corners=corners)
        for mode in ("nearest", "linear", "cubic")
        for padding, corners in (("zeros", 0), ("border", 1), ("reflection", 0), ("reflection", 1))
    ],
    onnx_op("GridSample", IMAGES, GRID / 3, opset=16),
    onnx_op("GridSample", floats(1, 2, 3, 4, 2), floats(1, 2, 2, 3, 3, low=-1.2, high=1.2)),
]

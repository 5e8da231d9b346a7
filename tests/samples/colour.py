import numpy as np

from tests.samples import const, f32, floats, i32, tf_op

IMAGES, WILD = floats(2, 4, 5, 3, low=0, high=1), floats(2, 4, 5, 3)
TIES = f32([[[0, 0, 0], [1, 1, 1], [1, 1, 0], [0, 0.5, 0.5], [1, 0, 1], [-1, -1, -2]]])
BOXES = const(f32([[[0.1, 0.2, 0.8, 0.9], [-0.5, 0.3, 0.6, 1.5], [0.9, 0, 0.2, 1]], [[0, 0, 1, 1]] * 3]))

SAMPLES = [
    tf_op("RGBToHSV", WILD),
    tf_op("RGBToHSV", TIES.astype(np.float64), gradient=0),
    tf_op("HSVToRGB", WILD),
    tf_op("HSVToRGB", floats(0, 3)),
    tf_op("AdjustHue", WILD, f32(-0.7)),
    tf_op("AdjustHue", TIES, 0.25, gradient=0),
    tf_op("AdjustSaturation", IMAGES, f32(1.6)),
    tf_op("AdjustSaturation", WILD, 0.4),
    tf_op("AdjustSaturation", TIES, 0.5, gradient=0),
    tf_op("AdjustContrastv2", WILD, f32(-1.5)),
    tf_op("AdjustContrastv2", floats(0, 2, 2, 1), 2.0),
    tf_op(
        "DrawBoundingBoxes",
        floats(1, 30, 30, 4),
        const(np.sort(floats(1, 12, 2, 2, low=0, high=1), 2).reshape(1, 12, 4)),
    ),
    tf_op("DrawBoundingBoxesV2", IMAGES, BOXES, floats(2, 4)),
    tf_op("DrawBoundingBoxesV2", floats(2, 6, 6, 1), BOXES, floats(0, 4)),
    tf_op("DrawBoundingBoxesV2", IMAGES, floats(2, 0, 4), const(floats(1, 3))),
    tf_op("SampleDistortedBoundingBox", i32([40, 50, 3]), f32([[[0.1, 0.2, 0.8, 0.9]]]), random=True),
    # No window can cover this much, which leaves the whole image.
    tf_op(
        "SampleDistortedBoundingBoxV2",
        i32([40, 50, 3]),
        floats(1, 0, 4),
        0.9,
        area_range=[0.1, 0.5],
        use_image_if_no_bounding_boxes=True,
        gradient=0,
    ),
]

import numpy as np

from tests.samples import INF, NAN, const, f32, floats, i32, i64, onnx_op, tf_op

BOXES, SCORES = floats(12, 4, low=-0.2, high=1.2), floats(12)
# The second overlaps the first by exactly a half; the third is flipped, and the last two have no area.
EDGES = f32([[0, 0, 2, 2], [0, 0, 2, 1], [2, 2, 0, 0], [1, 1, 1, 1], [1, 1, 1, 1]])
NONE = floats(0, 4), floats(0)
PLANES = floats(2, 3, 7, 8)
REGIONS = const(f32([[0.3, 1, 6.2, 5], [-3, -2.5, 4, 3], [5, 4, 12, 9], [2, 2, 2, 2]]))


def picking(kind, *inputs, **attributes):
    """A choice of boxes has no gradient."""
    return tf_op(kind, *inputs, gradient=0, **attributes)


SAMPLES = [
    picking("NonMaxSuppression", BOXES, SCORES, 5, iou_threshold=0.2),
    picking("NonMaxSuppressionV2", EDGES, f32([1, 1, 1, 1, 1]), i32(9), f32(0.5)),
    picking("NonMaxSuppressionV3", EDGES, f32([NAN, 0.5, 0.25, INF, -INF]), 9, 0.0, 0.25),
    picking("NonMaxSuppressionV3", *NONE, 3, 0.5, 0.0),
    picking("NonMaxSuppressionV3", BOXES, SCORES, 0, 0.5, 0.0),
    picking("NonMaxSuppressionV4", BOXES, SCORES, 10, 0.3, 0.0, pad_to_max_output_size=True),
    picking("NonMaxSuppressionV4", BOXES, SCORES, 2, 0.3, 9.0, pad_to_max_output_size=True),
    picking("NonMaxSuppressionV5", BOXES, SCORES, 12, 0.3, -9.0, 0.1),
    picking("NonMaxSuppressionV5", BOXES, SCORES, i32(9), 0.3, 0.4, f32(0.05), pad_to_max_output_size=True),
    picking("NonMaxSuppressionV5", BOXES, SCORES, 4, 0.1, 0.0, f32(0)),
    picking("NonMaxSuppressionV5", *NONE, 4, 0.1, 0.0, 0.5),
    picking("NonMaxSuppressionWithOverlaps", floats(12, 12, low=0, high=1), SCORES, 6, 0.7, -1.0),
    picking("NonMaxSuppressionWithOverlaps", floats(12, 12), SCORES, 6, 0.7, 5.0),
    picking("CombinedNonMaxSuppression", floats(2, 9, 1, 4), floats(2, 9, 3), 3, 7, 0.2, 0.5),
    picking(
        "CombinedNonMaxSuppression",
        floats(2, 9, 3, 4),
        floats(2, 9, 3),
        i32(2),
        i32(8),
        0.2,
        1.2,
        pad_per_class=True,
        clip_boxes=False,
    ),
    picking("CombinedNonMaxSuppression", floats(2, 3, 1, 4), floats(2, 3, 2), 5, 20, 0.2, 9.0, pad_per_class=True),
    tf_op("CropAndResize", PLANES, BOXES[:4], i32([1, 0, 1, 1]), [3, 4], extrapolation_value=-5.0),
    tf_op(
        "CropAndResize", PLANES.astype(np.int8), BOXES[:3], i32([1, 0, 0]), i32([1, 5]), method="nearest", gradient=0
    ),
    tf_op("CropAndResize", PLANES, BOXES[:3], i32([1, 0, 0]), [2, 3], method="nearest", kinks=True),
    tf_op("CropAndResize", PLANES, NONE[0], i32([]), [2, 2]),
    onnx_op("NonMaxSuppression", floats(2, 9, 4), floats(2, 3, 9), i64([2**62]), [0.2], [-0.5]),
    onnx_op("NonMaxSuppression", floats(1, 9, 4, low=0), floats(1, 2, 9), [4], [0.1], center_point_box=1),
    onnx_op("NonMaxSuppression", floats(1, 9, 4), floats(1, 2, 9)),
    onnx_op("RoiAlign", PLANES, REGIONS, i64([1, 0, 1, 0]), output_height=2, output_width=3),
    onnx_op("RoiAlign", PLANES, REGIONS, i64([1, 0, 1, 0]), mode="max", sampling_ratio=2, spatial_scale=0.5, opset=13),
    onnx_op("RoiAlign", PLANES, NONE[0], i64([]), output_height=2),
    onnx_op("MaxRoiPool", PLANES, const(f32([[1, 0, 1, 6.5, 5], [0, -6, 4, 3, 12]])), pooled_shape=[2, 3]),
]

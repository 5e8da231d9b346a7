import numpy as np

from tests.samples import INF, NAN, bools, f32, floats, i32, i64, ints, tf_op

DATA, SORTED, UNSORTED = floats(5, 2), i32([1, 1, 1, 3, 4]), i32([2, -1, 0, 2, 2])
TIES = f32([2, 2, 0, 0, 3])
AT = i32([[[1], [0]], [[1], [1]]])
BAD = i32([[5], [-1], [1], [1]])
MEANS = ("Sum", "Mean", "SqrtN")

SAMPLES = [
    *[tf_op(f"Segment{name}", DATA, SORTED) for name in ("Sum", "Mean", "Max", "Min", "Prod")],
    tf_op("SegmentMean", ints(5), SORTED),
    tf_op("SegmentMax", f32([1, NAN, 2, -INF, 0]), SORTED),
    tf_op("SegmentMax", TIES, SORTED, kinks=True),
    tf_op("SegmentSum", floats(0, 2), i32([])),
    *[tf_op(f"UnsortedSegment{name}", DATA, UNSORTED, i32(4), kinks=True) for name in ("Sum", "Max", "Min", "Prod")],
    tf_op("UnsortedSegmentProd", TIES, i32([0, 0, 0, 1, 1]), 2),
    tf_op("UnsortedSegmentMin", f32([NAN, 1, INF, 2, 0]), UNSORTED, 3),
    tf_op("UnsortedSegmentMax", ints(2, 2, 3), i64([[0, 2], [-7, 0]]), 3),
    tf_op("UnsortedSegmentSum", floats(5, 2, dtype=np.float16), UNSORTED, 3),
    *[tf_op(f"SparseSegment{name}", DATA, i32([0, 4, 0, 2, 2]), SORTED) for name in MEANS],
    *[tf_op(f"SparseSegment{name}WithNumSegments", DATA, i32([0, 4]), i32([1, 1]), 3) for name in MEANS],
    tf_op("Bincount", i32([[0, 1], [1, 7]]), 3, floats(0)),
    tf_op("Bincount", i32([0, 2, 2, 3]), i32(3), floats(4)),
    tf_op("DenseBincount", i64([[0, 1, 1], [3, 2, 9]]), i64(3), floats(2, 3)),
    tf_op("DenseBincount", i32([0, 2, 2]), 4, ints(3), binary_output=True),
    tf_op("HistogramFixedWidth", f32([-INF, INF, *np.arange(11) / 10]), f32([0, 1]), 10),
    tf_op("HistogramFixedWidth", np.arange(-3, 30, dtype=np.int32), i32([1, 22]), i32(9), dtype="int64"),
    tf_op("ScatterNd", AT, floats(2, 2, 3), i32([3, 3]), gradient=2),
    tf_op("ScatterNd", i32([[0, 1], [0, 1], [1, 0]]), bools(3), [2, 2]),
    tf_op("ScatterNd", ints(0, 1), floats(0, 2), [2, 2]),
    tf_op("ScatterNd", BAD, floats(4), [2], bad_indices_policy="IGNORE"),
    *[tf_op(f"TensorScatter{name}", DATA, AT, floats(2, 2, 2)) for name in ("Add", "Sub", "Max", "Min")],
    tf_op("TensorScatterUpdate", DATA, AT, floats(2, 2, 2), kinks=True),
    tf_op("TensorScatterUpdate", DATA, i32([[4, 1], [0, 0]]), floats(2)),
    tf_op("TensorScatterMax", f32([NAN, 1, 1]), i32([[0], [1]]), f32([1, NAN])),
    tf_op("TensorScatterSub", np.uint8([5, 9]), i32([[1], [1]]), np.uint8([2, 3])),
    tf_op("GatherNd", DATA, BAD, bad_indices_policy="IGNORE"),
    tf_op("GatherNd", DATA, i32([0, 2]), bad_indices_policy="IGNORE"),
    tf_op("DynamicStitch", [i32([0, 2, 0]), i32([2, 1])], [floats(3, 2), floats(2, 2)], kinks=True),
]

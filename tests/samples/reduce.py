import numpy as np

from tests.samples import NAN, bools, f32, floats, i32, i64, ints, tf_op

X = floats(2, 3, 4)
KINDS = ("Sum", "Prod", "Max", "Min", "Mean")

SAMPLES = [
    tf_op("EuclideanNorm", floats(2, 3), -1),
    *[tf_op(kind, X, [0, -1], gradient=2) for kind in KINDS],
    *[tf_op(kind, X, i32([-2]), keep_dims=keep) for kind in KINDS for keep in (False, True)],
    *[tf_op(kind, X, i32([])) for kind in KINDS],
    *[tf_op(kind, floats(2, 0), -1) for kind in KINDS],
    *[tf_op(kind, ints(3, 3, low=-128, high=128, dtype=np.int8), 1) for kind in KINDS],
    *[
        tf_op(kind, i64([[2**60 + 1, 3, -(2**33) - 5, 2**31, 7], [-1, 2**32, 2**31 + 1, 1, 1]]), 1)
        for kind in ("Max", "Min")
    ],
    *[tf_op(kind, f32([[1, NAN, 3], [NAN, 1, 2], [1, 2, NAN], [1, 2, 3]]), axis) for kind in KINDS for axis in (0, 1)],
    *[tf_op(kind, f32([[1, 3, 3], [0, 0, 2], [0, 4, 2]]), 1, kinks=True) for kind in ("Max", "Min", "Prod")],
    *[tf_op(kind, bools(3, 2, 2), axes) for kind in ("All", "Any") for axes in ([1], i32([0, -1]))],
    *[tf_op(kind, bools(2, 0), 1) for kind in ("All", "Any")],
    *[tf_op(kind, ints(3, 9, low=0, high=3), -1, output_type="int32") for kind in ("ArgMax", "ArgMin")],
    tf_op("ArgMax", X, i32(1)),
    *[
        tf_op("Cumsum", X, 1, exclusive=exclusive, reverse=reverse)
        for exclusive in (False, True)
        for reverse in (False, True)
    ],
    tf_op("Cumsum", ints(2, 3, dtype=np.uint8), i32(-1)),
]

"""What samples cannot show of scatters: threads, old opsets, and ops that change a variable."""

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf

import graphport
from tests import judges
from tests.samples import f32, floats, i32, tf_op


def test_repeated_indices_survive_threads(tmp_path):
    count = 200_000
    sample = tf_op("ScatterNd", np.zeros((count, 1), np.int32), np.ones((count, 16), np.float32), [2, 16])
    source, options = sample.source(False)
    graphport.convert(source, tmp_path / "model.onnx", **options)
    threads = onnxruntime.SessionOptions()
    threads.intra_op_num_threads = 4
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx", threads).run(None, sample.feeds())
    np.testing.assert_array_equal(found, [[count] * 16, [0] * 16])


@pytest.mark.parametrize("opset", [13, 16])
@pytest.mark.parametrize("name", ["Sum", "Prod", "Max", "Min"])
def test_reductions_at_opsets_that_lack_them(name, opset, tmp_path):
    sample = tf_op(f"UnsortedSegment{name}", floats(4, 2), i32([1, -1, 1, 0]), 2)
    source, options = sample.source(False)
    graphport.load(source, **options).save(tmp_path / "model.onnx", opset=opset)
    judges.assert_close(judges.in_onnxruntime(tmp_path / "model.onnx", sample.feeds()), sample.judge(source))


@pytest.mark.parametrize(
    ("kind", "indices", "updates"),
    [
        *[(f"Scatter{name}", [[2, 0], [2, 2]], floats(2, 2, 2)) for name in ("Add", "Sub", "Mul", "Div", "Max", "Min")],
        ("ScatterUpdate", [2, 0], f32(7)),
        *[(f"ScatterNd{name}", [[2, 0], [1, 1]], floats(2)) for name in ("Add", "Sub", "Max", "Min", "Update")],
    ],
)
def test_scatter_into_a_variable(kind, indices, updates):
    def scatter(start, updates):
        variable = tf.raw_ops.Assign(ref=tf.raw_ops.VariableV2(shape=start.shape, dtype=start.dtype), value=start)
        return getattr(tf.raw_ops, kind)(ref=variable, indices=indices, updates=updates)

    feeds = judges.feeds_of([floats(3, 2), updates])
    source = judges.graph_def(scatter, *feeds.values())
    found = graphport.load(source, inputs=list(feeds), outputs=["y0:0"]).run(feeds, engine="numpy")
    judges.assert_close(found, judges.in_tensorflow(source, feeds))

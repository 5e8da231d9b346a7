"""What samples cannot show of scatters and their kin: threads, old opsets, open ranks and variables."""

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


def test_segment_gradient_without_ranks():
    feeds = judges.feeds_of([floats(3, 2), i32([1, -1, 0])])
    source = judges.graph_def(
        lambda x, ids: tf.math.unsorted_segment_sum(x, ids, 2) * [[2.0], [3.0]], *feeds.values(), shapes=[None, None]
    )
    found = graphport.load(source).gradients("y0:0", ["x0:0"]).run(feeds, engine="numpy")
    np.testing.assert_array_equal(found["grad/x0:0"], [[3, 3], [0, 0], [2, 2]])


def test_ensure_shape_refines_and_checks():
    source = judges.graph_def(lambda x: tf.ensure_shape(x, [None, 2]), floats(3, 2), shapes=[None])
    model = graphport.load(source)
    assert model.outputs["y0:0"].shape[1] == 2
    with pytest.raises(graphport.GraphportError, match=r"expected the shape \[None, 2\], not \[3, 4\]"):
        model.run({"x0:0": floats(3, 4)}, engine="numpy")

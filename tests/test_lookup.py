"""Lookups, and the ops of the domain ai.onnx.ml."""

import numpy as np
import onnx
import pytest

import graphport
from graphport.ir import Graph, TensorType, constant
from graphport.ops.tables import Lookup
from tests import judges
from tests.samples import NAN, f32, i32, i64, strings


def results_on_every_route(model, feeds, folder):
    model.save(folder / "model.onnx")
    model.save(folder / "model.pb")
    yield model.run(feeds, engine="numpy")
    yield judges.in_onnxruntime(folder / "model.onnx", feeds)
    yield graphport.load(folder / "model.onnx").run(feeds, engine="numpy")
    graph = judges.tf.compat.v1.GraphDef.FromString((folder / "model.pb").read_bytes())
    yield {"y0": judges.in_tensorflow(graph, {f"{name}:0": data for name, data in feeds.items()})["y0:0"]}


@pytest.mark.parametrize("fed", [1, 4])
@pytest.mark.parametrize(
    ("queries", "keys", "values", "default", "expected"),
    [
        (strings([["b", "?"], ["", "a"]]), strings(["a", "b", "", "b"]), i64([1, 2, 3, 4]), i64(-1), [[4, -1], [3, 1]]),
        (i32([7, -2, 0]), i32([-2, 7]), strings(["x", "é"]), strings("no"), strings(["é", "x", "no"])),
        (i64([5, 6]), i64([6]), f32([[1, 2]]), f32([8, 9]), [[8, 9], [1, 2]]),
        (i64([5, 6, 7]), i64([6]), i32([1]), i32([10, 20, 30]), [10, 1, 30]),
        (i64(3), i64([]), f32([]), f32(0.5), 0.5),
        (f32([NAN, -0.0, 2]), f32([0, NAN]), i64([1, 2]), i64(9), [9, 1, 9]),
    ],
)
def test_lookup(queries, keys, values, default, expected, fed, tmp_path):
    arrays = [queries, keys, values, default]
    feeds = {f"x{index}": array for index, array in enumerate(arrays[:fed])}
    with Graph() as graph:
        inputs = [graph.add_input(TensorType(array.dtype, array.shape), name) for name, array in feeds.items()]
        graph.outputs, graph.output_names = [Lookup()(*inputs, *map(constant, arrays[fed:]))], ["y0"]
    for results in results_on_every_route(graphport.Model(graph), feeds, tmp_path):
        judges.assert_close(results["y0"], np.array(expected, values.dtype))


def tensor(array):
    return onnx.numpy_helper.from_array(array)


@pytest.mark.parametrize(
    ("kind", "version", "inputs", "attributes"),
    [
        ("LabelEncoder", 1, [strings(["b", "?"])], {"classes_strings": ["a", "b"], "default_int64": 7}),
        ("LabelEncoder", 1, [i64([1, 2, -1])], {"classes_strings": ["a", "b"]}),
        ("LabelEncoder", 2, [f32([1.5, NAN, 2])], {"keys_floats": [NAN, 1.5], "values_strings": ["nan", "x"]}),
        ("LabelEncoder", 4, [f32([1.5, NAN, 2])], {"keys_floats": [NAN, 1.5], "values_strings": ["nan", "x"]}),
        ("LabelEncoder", 3, [i64([[3], [4]])], {"keys_int64s": [4], "values_floats": [0.5], "default_float": 2.0}),
        (
            "LabelEncoder",
            4,
            [strings(["a", "z"])],
            {"keys_strings": ["a"], "values_tensor": tensor(np.int16([3])), "default_tensor": tensor(np.int16([42]))},
        ),
        ("CategoryMapper", 1, [i64([5, 1])], {"cats_strings": ["a"], "cats_int64s": [5], "default_string": "?"}),
        ("Binarizer", 1, [f32([[0.5, 1, 2]])], {"threshold": 1.0}),
        ("ArrayFeatureExtractor", 1, [f32([[1, 2, 3], [4, 5, 6]]), i64([[2], [0]])], {}),
        ("ArrayFeatureExtractor", 1, [strings(["a", "b"]), i64([1])], {}),
    ],
)
def test_machine_learning_op(kind, version, inputs, attributes, tmp_path):
    helper, feeds = onnx.helper, {f"x{index}": array for index, array in enumerate(inputs)}
    infos = [
        helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape) for n, a in feeds.items()
    ]
    node = helper.make_node(kind, feeds, ["y0"], domain="ai.onnx.ml", **attributes)
    graph = helper.make_graph([node], kind, infos, [onnx.ValueInfoProto(name="y0")])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", version)]
    source = onnx.shape_inference.infer_shapes(helper.make_model(graph, opset_imports=opsets))
    expected = judges.in_onnxruntime(source, feeds)
    for results in results_on_every_route(graphport.load(source), feeds, tmp_path):
        judges.assert_close(results, expected)

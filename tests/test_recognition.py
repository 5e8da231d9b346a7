"""Telling sources apart by content, and what is said of those that cannot be read."""

import io
import pickle
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest
import tensorflow as tf
from google.protobuf import text_format

import graphport
from graphport import GraphportError
from tests.judges import assert_close, graph_def

X = np.float32([1, -2])
GRAPH = graph_def(lambda x: x + np.float32([1, 2]), X)
TEXT = text_format.MessageToString(GRAPH)
META = tf.compat.v1.MetaGraphDef(graph_def=GRAPH, meta_info_def={"tensorflow_version": "1.15"})
ONNX = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["": 18]> g (float[2] x0) => (float[2] y) <float[2] c = {1, 2}> {y = Add(x0, c)}'
)
FLOAT = "attr { key: 'T' value { type: DT_FLOAT } }"
INPUT = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, "data")
    return buffer.getvalue()


def parsed(text):
    return text_format.Parse(text, tf.compat.v1.GraphDef())


READABLE = {
    "binary.ONNX": GRAPH.SerializeToString(),
    "text.pb": TEXT.encode(),
    "windows": b"\xef\xbb\xbf# a comment\r\n" + TEXT.replace("\n", "\r\n").encode(),
    "wide.pbtxt": TEXT.encode("utf-16"),
    "meta.pb": META.SerializeToString(),
    "meta.txt": text_format.MessageToString(META).encode(),
    "onnx.pb": ONNX.SerializeToString(),
    "onnx.textproto": text_format.MessageToString(ONNX).encode(),
}
UNREADABLE = {
    "is empty": b"",
    "cut short": GRAPH.SerializeToString()[:-20],
    "cut short or damaged: ": TEXT.encode()[:-20],
    "damaged": ONNX.SerializeToString()[:-20],
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "HTML": b"\n<!DOCTYPE html><html></html>",
    "TFLite": b"\x1c\0\0\0TFL3" + bytes(40),
    "PyTorch": zipped("archive/data.pkl"),
    "pickle": pickle.dumps({}),
    "TensorFlow.js": b'{"format": "graph-model", "modelTopology": {}}',
    "archive": zipped("model/saved_model.pb"),
    "not a TensorFlow or ONNX model": b"\x89PNG\r\n\x1a\n" + bytes(40),
}


@pytest.mark.parametrize("name", READABLE)
def test_the_suffix_does_not_matter(tmp_path, name):
    (tmp_path / name).write_bytes(READABLE[name])
    assert_close(list(graphport.load(tmp_path / name).run({"x0": X}).values()), [np.float32([2, 0])])


@pytest.mark.parametrize("words", UNREADABLE)
def test_a_file_that_is_no_model(tmp_path_factory, words):
    path = tmp_path_factory.mktemp("other") / "model.pb"
    path.write_bytes(UNREADABLE[words])
    with pytest.raises(GraphportError, match=words):
        graphport.load(path)


def test_a_missing_file_and_a_folder_without_a_model(tmp_path):
    (tmp_path / "model.pb").write_bytes(GRAPH.SerializeToString())
    with pytest.raises(GraphportError, match="Did you mean 'model.pb'"):
        graphport.load(tmp_path / "modle.pb")
    with pytest.raises(GraphportError, match="Name one model, such as .*model.pb"):
        graphport.load(tmp_path)


@pytest.mark.parametrize(
    ("words", "nodes"),
    [
        ("cycle", f"node {{ name: 'y' op: 'Neg' input: 'y' {FLOAT} }}"),
        ("not in the graph", f"node {{ name: 'y' op: 'Neg' input: 'z' {FLOAT} }}"),
        ("Two nodes", INPUT),
        ("1 inputs where it needs 2", f"node {{ name: 'y' op: 'Mul' input: 'x' {FLOAT} }}"),
        ("lacks its attribute 'T'", "node { name: 'y' op: 'Neg' input: 'x' }"),
        ("not of type float", "node { name: 'y' op: 'LeakyRelu' input: 'x' attr { key: 'alpha' value { s: '1' } } }"),
    ],
)
def test_a_damaged_graph(words, nodes):
    with pytest.raises(GraphportError, match=words):
        graphport.load(parsed(INPUT + nodes), outputs=["y"])


def function(name, first, second="Identity"):
    def node(label, kind, source):
        dtype = "attr { key: 'T' value { placeholder: 'T' } }"
        return f"node_def {{ name: '{label}' op: '{kind}' input: '{source}' {dtype} }}"

    arguments = "input_arg { name: 'a' type_attr: 'T' } output_arg { name: 'y' type_attr: 'T' }"
    return f"""function {{
        signature {{ name: '{name}' {arguments} attr {{ name: 'T' type: 'type' }} }}
        {node("p", first, "a")} {node("q", second, "p:y:0")} ret {{ key: 'y' value: 'q:y:0' }}
    }}"""


def calling(functions):
    return parsed(f"{INPUT} node {{ name: 'y' op: 'f0' input: 'x' {FLOAT} }} library {{ {' '.join(functions)} }}")


def test_functions_as_ops_with_attribute_placeholders():
    model = graphport.load(calling([function("f0", "f1", "f1"), function("f1", "Square", "Neg")]))
    assert_close(model.run({"x": X}), {"y:0": -(X**4)})


@pytest.mark.parametrize(
    ("words", "functions"),
    [
        ("calls itself", [function("f0", "f1"), function("f1", "f0")]),
        ("expand to more than", [function(f"f{i}", f"f{i + 1}", f"f{i + 1}") for i in range(40)]),
        ("nested more than", [function(f"f{i}", f"f{i + 1}") for i in range(500)]),
    ],
)
def test_limits_on_calls(words, functions):
    with pytest.raises(GraphportError, match=words):
        graphport.load(calling(functions))


def constant_graph(size, values):
    tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {size} }} }} {values} }}"
    dtype = "attr { key: 'dtype' value { type: DT_FLOAT } }"
    return parsed(f"node {{ name: 'y' op: 'Const' {dtype} attr {{ key: 'value' value {{ {tensor} }} }} }}")


def test_a_short_list_repeats_its_last_value():
    results = graphport.load(constant_graph(10**6, "float_val: [1, 2]")).run({}, engine="numpy")
    assert_close(results, {"y:0": np.float32([1] + [2] * (10**6 - 1))})


@pytest.mark.parametrize("values", ["", "float_val: 1", "float_val: [1, 2]"])
def test_a_huge_constant_allocates_nothing(values):
    graph = constant_graph(10**9, values)
    graphport.load(GRAPH)
    tracemalloc.start()
    model = graphport.load(graph, outputs=["y"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.outputs["y:0"].shape == (10**9,) and peak < 10**7

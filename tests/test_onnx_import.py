"""What the ONNX importer reads beyond single ops, and how it meets a bad model."""

import numpy as np
import onnx
import pytest

import graphport
from graphport import GraphportError, UnsupportedError
from tests import judges
from tests.onnx_models import parse
from tests.oversized import nested_loops
from tests.samples import floats

LOCAL = ', "local": 1'
CHAIN = "net (float[n, 2] x, float[2] b) => (float[n, 2] y) { h = Neg(x) i = Add(h, b) y = Exp(i) }"


def function(name, body, signature="(a) => (r)"):
    return f'<domain: "local", opset_import: ["": 18, "local": 1]> {name} {signature} {{ {body} }}\n'


def agrees(model, feeds, tmp_path, expected=None):
    expected = expected or judges.in_onnxruntime(model, feeds)
    loaded = graphport.load(model)
    judges.assert_well_formed(loaded.graph)
    judges.assert_close(loaded.run(feeds, engine="numpy"), expected)
    loaded.save(tmp_path / "out.onnx")
    judges.assert_close(judges.in_onnxruntime(tmp_path / "out.onnx", feeds), expected)


def test_local_functions_with_attributes_and_optional_inputs(tmp_path):
    text = "net (float[3] x) => (float[3] y) { h = local.outer <slope = 0.3> (x) y = local.inner(h, x) }\n"
    text += function("outer", "r = local.inner <alpha: float = @slope> (a)", "<slope> (a) => (r)")
    inner = 'h = LeakyRelu <alpha: float = @alpha> (a) one = Constant <value_float = 1.0> () r = Clip(h, "", one)'
    text += function("inner", inner, "<alpha: float = 0.5> (a, b) => (r)")
    x = np.array([-10, 0.5, 3], np.float32)
    agrees(parse(text, domains=LOCAL), {"x": x}, tmp_path, {"y": np.array([-1.5, 0.5, 1], np.float32)})


def test_unsorted_nodes(tmp_path):
    model, feeds = parse(CHAIN), {"x": floats(3, 2), "b": floats(2)}
    expected = judges.in_onnxruntime(model, feeds)
    model.graph.node.reverse()
    agrees(model, feeds, tmp_path, expected)


@pytest.mark.parametrize("indices", [[1, 299_999], [[0, 1], [299, 999]]])
def test_a_sparse_initializer_stays_small(indices, tmp_path):
    model = parse("net (float[1000] x) => (float[300, 1000] y) { y = Add(x, w) }")
    parts = onnx.numpy_helper.from_array(floats(2), "w"), onnx.numpy_helper.from_array(np.array(indices))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [300, 1000]))
    agrees(model, {"x": floats(1000)}, tmp_path)
    assert (tmp_path / "out.onnx").stat().st_size < 1000


@pytest.mark.parametrize("limit", [0, 2, 9])
def test_a_loop_with_a_branch_that_reads_outer_values(limit, tmp_path):
    model = parse("""net (float[2] x, int64 limit) => (float[?] grown, float[?, 2] rows) {
        grown, rows = Loop <body = step (int64 i, bool go, float[?] state) => (bool on, float[?] next, float[2] row) {
            three = Constant <value_int = 3> ()
            on = Less(i, three)
            row = If <then_branch = a () => (float[2] p) { p = Neg(x) },
                      else_branch = b () => (float[2] q) { q = Exp(x) }> (on)
            next = Concat <axis = 0> (state, row)
        }> (limit, "", x)
    }""")
    agrees(model, {"x": floats(2), "limit": np.array(limit)}, tmp_path)


@pytest.mark.parametrize("element", sorted(onnx.helper.get_all_tensor_dtypes() - {onnx.TensorProto.STRING}))
@pytest.mark.parametrize("is_raw", [False, True])
def test_every_element_type(element, is_raw, tmp_path):
    data = (np.arange(9001) % 3 == 1).astype(np.float32).astype(onnx.helper.tensor_dtype_to_np_dtype(element))
    data = np.ones_like(data) if element == onnx.TensorProto.FLOAT8E8M0 else data  # which has no 0
    weight = onnx.numpy_helper.from_array(data, "w") if is_raw else onnx.helper.make_tensor("w", element, [9001], data)
    output = onnx.helper.make_tensor_value_info("w", element, [9001])
    source = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [output], [weight]))
    if data.dtype.kind != "c":  # which is never written as an output
        source = graphport.convert(source, tmp_path / "out.onnx").path
    result = graphport.load(source).run({}, engine="numpy")["w"]
    assert (result.dtype, result.tobytes()) == (data.dtype, data.tobytes())


def test_a_scan_along_other_axes_and_backward(tmp_path):
    model = parse("""net (float[2] start, float[2, 3] x) => (float[2] last, float[2, 3] y) {
        last, y = Scan <num_scan_inputs = 1, scan_input_axes = [-1], scan_input_directions = [1],
                        scan_output_axes = [1], scan_output_directions = [1],
                        body = step (float[2] s, float[2] row) => (float[2] a, float[2] b) {
            a = Sub(row, s)
            b = Exp(a)
        }> (start, x)
    }""")
    agrees(model, {"start": floats(2), "x": floats(2, 3)}, tmp_path)


@pytest.mark.parametrize("aggregate", range(4))
def test_a_tree_ensemble(aggregate, tmp_path):
    text = f"""net (float[n, 2] x) => (float[n, 3] y) {{ y = ai.onnx.ml.TreeEnsemble <
        aggregate_function = {aggregate}, n_targets = 3, tree_roots = [0, 2],
        nodes_modes = uint8[3] {{0, 6, 3}}, nodes_featureids = [0, 1, 1], nodes_splits = float[3] {{0.5, 0, -1}},
        membership_values = float[3] {{2, 3, nan}}, nodes_missing_value_tracks_true = [1, 0, 0],
        nodes_truenodeids = [1, 1, 3], nodes_trueleafs = [0, 1, 1],
        nodes_falsenodeids = [0, 2, 4], nodes_falseleafs = [1, 1, 1],
        leaf_targetids = [0, 1, 2, 1, 0], leaf_weights = float[5] {{1, -2, 3, -4, 5}}> (x) }}"""
    x = np.array([[0.5, 3], [0, 1], [1, -1], [np.nan, 2], [0, np.nan]], np.float32)
    agrees(parse(text, domains=', "ai.onnx.ml": 5'), {"x": x}, tmp_path)


def test_cutting_freezing_and_reshaping():
    x, b = floats(3, 2), floats(2)
    cut = graphport.load(parse(CHAIN), inputs=["h"], outputs=["i"])
    assert list(cut.inputs) == ["h", "b"]
    judges.assert_close(cut.run({"h": x, "b": b}, engine="numpy"), {"i": x + b})
    assert list(graphport.load(parse(CHAIN), outputs=["h"]).inputs) == ["x"]
    frozen = graphport.load(parse(CHAIN), freeze={"b": 1}, input_shapes={"x": [3, 2]})
    assert frozen.outputs["y"].shape == (3, 2)
    judges.assert_close(frozen.run({"x": x}, engine="numpy"), {"y": np.exp(1 - x)})
    with pytest.raises(GraphportError, match="'Y' is not a tensor of the model. Did you mean 'y'"):
        graphport.load(parse(CHAIN), outputs=["Y"])


def test_all_refusals_come_at_once():
    model = parse("net (float[2] x) => (float[2] y) { a = Relu <bend = 1> (x) b = Unheard(a) y = Unseen(b) }")
    with pytest.raises(UnsupportedError, match="bend=1") as caught:
        graphport.load(model)
    assert [refusal.op for refusal in caught.value.refusals] == ["Relu", "Unheard", "Unseen"]


def doubling_functions(depth):
    calls = [function(f"f{i}", f"h = local.f{i + 1}(a) r = local.f{i + 1}(h)") for i in range(depth)]
    return "".join([*calls, function(f"f{depth}", "r = Neg(a)")])


def in_graph(nodes, functions=""):
    return f"net (float[2] x) => (float[2] y) {{ {nodes} }}\n{functions}"


BAD = {
    "cycle through node": in_graph("a = Add(x, y) y = Neg(a)"),
    "reads 'z', which nothing makes": in_graph("y = Add(x, z)"),
    "reads 'y', which nothing makes": in_graph("z = Neg(x)"),
    "'y' is given to 2 values": in_graph("y = Neg(x) y = Abs(x)"),
    "has 1 inputs, but takes at least 2": in_graph("y = Add(x)"),
    "has 2 outputs, but takes at most 1": in_graph("y, z = Neg(x)"),
    "its type T cannot be float32": in_graph("y = Not(x)"),
    "lacks its input 'B'": in_graph('y = Gemm(x, "", x)'),
    "lacks its attribute 'axis'": in_graph("y = Concat(x, x)"),
    "'axis' must be of type INT": in_graph("y = Concat <axis = 0.5> (x, x)"),
    "Node 'y' .Concat.: axis 3 is out of range": in_graph("y = Concat <axis = 3> (x, x)"),
    "domain 'other', for which no opset": in_graph("y = other.Op(x)"),
    "calls itself": in_graph("y = local.f(x)", function("f", "r = local.g(a)") + function("g", "r = local.f(a)")),
    "expand to more than 1,000,000 nodes": in_graph("y = local.f0(x)", doubling_functions(40)),
    "more than 48 deep": in_graph("y = local.f0(x)", doubling_functions(60)),
    "loops are nested too deeply": nested_loops(25),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_model_gets_one_clear_error(message):
    with pytest.raises(GraphportError, match=message):
        graphport.load(parse(BAD[message], domains=LOCAL))


@pytest.mark.parametrize("data", [{}, {"raw_data": b"1234"}, {"float_data": [1.0]}])
def test_a_huge_constant_without_data_allocates_nothing(data):
    model = parse(in_graph("y = Add(x, w)"))
    model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[1 << 40, 2], **data)
    with pytest.raises(GraphportError, match="data of tensor 'w' does not fit"):
        graphport.load(model)


def test_a_truncated_file(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(parse(CHAIN).SerializeToString()[:60])
    with pytest.raises(GraphportError, match="damaged|truncated|cut short"):
        graphport.load(tmp_path / "cut.onnx")

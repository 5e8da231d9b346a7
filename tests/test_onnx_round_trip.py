"""ONNX to ONNX never degrades a model."""

import numpy as np
import onnx
import pytest

import graphport
from tests import judges
from tests.onnx_models import kinds, parse
from tests.samples import floats, ints, onnx_op

MICROSOFT = ', "com.microsoft": 1'


@pytest.fixture
def trip(tmp_path):
    """The model after a round trip. With feeds, it must also give ONNX Runtime's results for the source."""

    def convert(model, feeds=None, **options):
        graphport.convert(model, tmp_path / "out.onnx", **options)
        if feeds is not None:
            expected = judges.in_onnxruntime(model, feeds)
            judges.assert_close(judges.in_onnxruntime(tmp_path / "out.onnx", feeds), expected)
        return onnx.load(tmp_path / "out.onnx")

    return convert


def test_names_order_and_descriptions_are_kept(trip):
    model = parse(
        """net (float[batch, 3] b, float[batch, "n + 1"] idle, float[n, 3] a) => (float[rows, 3] z, float[7, 3] y) {
            [first] hidden = Mul(a, w)
            [second] y = Tanh(hidden)
            [third] z = Sub(y, b)
        }""",
        domains=', "unused.domain": 3',
        w=floats(3),
    )
    model.doc_string, model.domain, model.model_version, model.producer_name = "about", "org.example", 4, "maker"
    graph = model.graph
    for part in (model, graph, graph.node[1], graph.input[0], graph.output[1], graph.initializer[0]):
        part.doc_string = f"a {type(part).__name__}"
        part.metadata_props.add(key="key", value="value")
    assert trip(model, {"a": floats(7, 3), "b": floats(7, 3, seed=1), "idle": floats(7, 2)}) == model


def test_other_input_shapes_replace_the_declared_ones(trip):
    model = parse("net (float[1, 3] x) => (float[1, 3] y) { y = Relu(x) }")
    (output,) = trip(model, input_shapes={"x": ["n", 3]}).graph.output
    assert [dim.dim_param or dim.dim_value for dim in output.type.tensor_type.shape.dim] == ["n", 3]


def test_an_initializer_stays_overridable(trip):
    model = parse("net (float[2] x, float[2] w) => (float[2] y) { v = Neg(w) y = Add(x, v) }", w=floats(2))
    for feeds in ({"x": floats(2, seed=1)}, {"x": floats(2, seed=1), "w": floats(2, seed=2)}):
        assert [info.name for info in trip(model, feeds).graph.input] == ["x", "w"]
        judges.assert_close(graphport.load(model).run(feeds, engine="numpy"), judges.in_onnxruntime(model, feeds))
    model.ir_version = 3
    assert [info.name for info in trip(model).graph.input] == ["x"]


FUSED = {
    "Gemm": ("y = Gemm <transB = 1, alpha = 0.5> (x, w, b)", (2, 40), 13, {"w": floats(40, 40), "b": floats(40)}),
    "LayerNormalization": ("y = LayerNormalization(x, w, b)", (2, 4), 17, {"w": floats(4), "b": floats(4, seed=1)}),
    "Attention": ("y = Attention <is_causal = 1> (x, x, x)", (1, 2, 3, 4), 23, {}),
    "ReduceL2": ("y = ReduceL2 <axes = [1]> (x)", (2, 3), 11, {}),
    "Reshape": ("y = Reshape(x, shape)", (2, 3, 4), 9, {"shape": np.array([0, -1])}),
    "Split": ("y, rest = Split <axis = 1> (x)", (2, 4), 11, {}),
    "MaxPool": ("y = MaxPool <kernel_shape = [2], strides = [2], ceil_mode = 1> (x)", (1, 2, 5), 12, {}),
    "LSTM": (
        '"", y = LSTM <hidden_size = 2> (x, w, r)',
        (3, 1, 4),
        14,
        {"w": floats(1, 8, 4), "r": floats(1, 8, 2)},
    ),
    "Scan": (
        """last, y = Scan <num_scan_inputs = 1, body = step (float[3] s, float[3] row) => (float[3] a, float[?, 3] b) {
            a = Add(s, row)
            b = Mul(a, x)
        }> (w, x)""",
        (2, 3),
        11,
        {"w": floats(3)},
    ),
}


@pytest.mark.parametrize("kind", FUSED)
def test_a_fused_op_stays_one_node(trip, kind):
    text, shape, opset, weights = FUSED[kind]
    sizes = ", ".join(["n", *map(str, shape[1:])])
    model = parse(f"net (float[{sizes}] x) => (float[] y) {{ {text} }}", opset, **weights)
    feeds = {"x": floats(*shape)}
    assert kinds(trip(model, feeds)) == [kind]
    judges.assert_close(graphport.load(model).run(feeds, engine="numpy"), judges.in_onnxruntime(model, feeds))


def test_an_op_is_expanded_for_an_opset_that_lacks_it(trip):
    model = parse("net (float[n, 4] x) => (float[n, 4] y) { y = RMSNormalization(x, w) }", 23, w=floats(4))
    result = trip(model, {"x": floats(2, 4)}, opset=13)
    assert result.opset_import[0].version == 13 and "RMSNormalization" not in kinds(result)


def test_an_op_whose_meaning_changed_is_not_copied(trip):
    model = parse("net (float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Softmax <axis = 1> (x) }", 11)
    trip(model, {"x": floats(2, 3, 4)})


def test_the_op_that_needs_a_later_opset_is_named(trip):
    model = parse('net (string[2] x) => (bool[2] y) { y = RegexFullMatch <pattern = "a+"> (x) }', 20)
    with pytest.raises(graphport.UnsupportedError, match="(?i)regex.*opset 20"):
        trip(model, opset=13)


def test_an_opset_at_which_onnx_runtime_lost_an_op_is_refused(trip):
    model = parse("net (float[2] x) => (float[2] y) { y = RandomUniformLike(x) }")
    with pytest.raises(graphport.UnsupportedError, match="no RandomUniform.* at opset 22"):
        trip(model, opset=22)


def test_quantized_weights_stay_small(trip):
    model = parse(
        """net (float[n, 4] x) => (float[n, 4] y) {
            q = QuantizeLinear(x, scale, zero)
            a = DequantizeLinear(q, scale, zero)
            b = DequantizeLinear(w, scale, zero)
            y = MatMul(a, b)
        }""",
        13,
        w=ints(4, 4, dtype=np.int8),
        scale=np.array(0.1, np.float32),
        zero=np.array(0, np.int8),
    )
    result = trip(model, {"x": floats(2, 4)})
    assert kinds(result) == kinds(model)
    assert {t.name: t for t in result.graph.initializer} == {t.name: t for t in model.graph.initializer}


def test_shared_and_narrow_weights_are_not_copied(trip):
    model = parse(
        """net (int64[n] x) => (float[n, 64] y) {
            alias = Identity(table)
            rows = Gather(alias, x)
            tied = Transpose(table)
            scores = MatMul(rows, tied)
            wide = Cast <to = 1> (half)
            y = MatMul(scores, wide)
        }""",
        table=floats(64, 64),
        half=floats(64, 64, dtype=np.float16),
    )
    assert trip(model, {"x": np.array([3, 1])}).ByteSize() <= model.ByteSize() + 100


@pytest.mark.parametrize("declared", ["<float[n, 4] g>", ""])
def test_nodes_of_other_domains_pass_through(trip, declared):
    model = parse(
        f"""net (float[n, 4] x, bool c) => (float[n] y) {declared} {{
            g = com.microsoft.QuickGelu <alpha = 1.5> (x)
            h = Add(g, w)
            i = If <then_branch = a () => (float[n, 4] p) {{ p = Neg(h) }},
                    else_branch = b () => (float[n, 4] q) {{ q = Abs(x) }}> (c)
            y = ReduceMax <axes = [1], keepdims = 0> (i)
        }}""",
        13,
        domains=MICROSOFT,
        w=floats(4),
    )
    feeds = {"x": floats(3, 4), "c": np.array(True)}
    result = trip(model, feeds)
    assert kinds(result) == kinds(model) and result.graph.node[0] == model.graph.node[0]
    assert result.graph.output == model.graph.output and result.graph.value_info == model.graph.value_info
    with pytest.raises(graphport.UnsupportedError, match="QuickGelu"):
        graphport.load(model).run(feeds, engine="numpy")


def test_another_domain_keeps_its_graphs_tensors_and_gaps(trip):
    model = parse(
        """net (float[2] x) => (float[2] y) {
            "", y = custom.Search <body = b (float[2] s) => (float[2] t) {
                u = Add(s, x)
                t = Sum(u, inner, w)
            }> (x, "", w)
        }""",
        domains=', "custom": 7',
        w=floats(2),
    )
    model.graph.node[0].attribute[0].g.initializer.append(onnx.numpy_helper.from_array(floats(2, seed=1), "inner"))
    table = onnx.numpy_helper.from_array(floats(1000))
    model.graph.node[0].attribute.extend([onnx.helper.make_attribute(*p) for p in (("one", table), ("all", [table]))])
    result = trip(model)
    result.graph.node[0].attribute[0].g.name = "b"
    assert result.graph.node == model.graph.node and result.opset_import == model.opset_import


def test_a_node_that_needs_a_rank_is_kept_and_still_runs(trip):
    model = parse("net (float[] x) => (float[] y) { y = Transpose(x) }")
    feeds = {"x": floats(2, 3, 4)}
    assert kinds(trip(model, feeds)) == ["Transpose"]
    judges.assert_close(graphport.load(model).run(feeds, engine="numpy"), {"y": feeds["x"].T})


def test_the_same_source_gives_the_same_bytes(trip):
    model = parse("net (float[n, 40] x) => (float[n, 40] y) { h = MatMul(x, w) y = Softmax(h) }", 11, w=floats(40, 40))
    assert trip(model).SerializeToString() == trip(model).SerializeToString()


def test_a_function_body_that_the_runtime_cannot_use_at_a_later_opset_is_expanded(tmp_path):
    sample = onnx_op("Swish", floats(3), opset=24)
    source = sample.source(False)[0]
    graphport.convert(source, tmp_path / "m.onnx", opset=28)
    judges.assert_close(judges.in_onnxruntime(tmp_path / "m.onnx", sample.feeds()), sample.judge(source))

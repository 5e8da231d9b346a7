"""Tiny models that ask for a huge amount of work. `python -m tests.oversized FOLDER` tries each under caps."""

import json
import resource
import sys
from functools import partial
from pathlib import Path

import onnx
from google.protobuf import text_format

import graphport
from graphport.console.summaries import inspection
from graphport.formats.tensorflow_schema import message
from tests.onnx_models import parse

SECONDS, MEMORY, FILE_SIZE = 30, 1 << 28, 1 << 23  # for all of them together
N = 1 << 20  # a square of it is 4 TB of floats
TYPES = {"float": "DT_FLOAT", "int": "DT_INT32", "int64": "DT_INT64", "string": "DT_STRING"}


def node(name, kind, *inputs, **types):
    attributes = [f"attr {{ key: '{key}' value {{ type: {TYPES[type]} }} }}" for key, type in types.items()]
    return f"node {{ name: '{name}' op: '{kind}' input: {list(inputs)} {' '.join(attributes)} }}"


def const(name, type, shape, *values):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    tensor = f"tensor {{ dtype: {TYPES[type]} tensor_shape {{ {dims} }} {type}_val: {list(values)} }}"
    return f"{node(name, 'Const', dtype=type)[:-1]} attr {{ key: 'value' value {{ {tensor} }} }} }}"


def graph_def(*nodes):
    """Adds the input x to the tensor c that the nodes make."""
    ends = node("x", "Placeholder", dtype="float"), node("y", "AddV2", "x", "c", T="float")
    return text_format.Parse(" ".join([*nodes, *ends]), message("GraphDef")())


def model(nodes, constants=""):
    known = f"float zero = {{0}}, float one = {{1}}, int64[2] square = {{{N}, {N}}}, float[1, 2] pair = {{1, 2}}"
    return parse(f"g (float x) => (float[a, b] y) <{known} {constants}> {{ {nodes} y = Add(x, c) }}")


def nested_loops(depth):
    """Each loop is read twice for every reading of the one around it, because its state changes shape."""
    body = "s0 = Concat <axis = 0> (v0, v0)"
    for level in range(depth):
        inner = f"b (int64 i{level}, bool c{level}, float[?] v{level}) => (bool c{level}, float[?] s{level})"
        reset = f"u{level} = Constant <value_floats = [1.0]> ()"
        body = f'{reset} s{level + 1} = Loop <body = {inner} {{ {body} }}> (n, "", u{level})'
    return f"net (int64 n) => (float[?] s{depth}) {{ {body} }}"


def steady_loops(depth, count):
    body = "s0 = Add(v0, x)"
    for level in range(depth):
        inner = f"b (int64 i{level}, bool c{level}, float v{level}) => (bool c{level}, float s{level})"
        start = f"v{level + 1}" if level + 1 < depth else "x"
        body = f's{level + 1} = Loop <body = {inner} {{ {body} }}> (n, "", {start})'
    return parse(f"net (float x) => (float s{depth}) <int64 n = {{{count}}}> {{ {body} }}")


def nested_branches(depth):
    body = "s0 = Neg(x)"
    for level in range(depth):
        then, otherwise = f"t () => (float s{level}) {{ {body} }}", f"e () => (float a{level}) {{ a{level} = Abs(x) }}"
        body = f"s{level + 1} = If <then_branch = {then}, else_branch = {otherwise}> (c)"
    return parse(f"net (float x, bool c) => (float s{depth}) {{ {body} }}")


def nested_frames(depth, step):
    """TensorFlow 1's loops, each of which starts from a fresh vector."""
    nodes = [node("x", "Placeholder", dtype="float"), node("y", "Identity", "exit0", T="float")]
    for i in range(depth):
        frame = f"attr {{ key: 'frame_name' value {{ s: 'f{i}' }} }}"
        after = f"input: '^in{i - 1}'" if i else ""
        nodes += [
            f"{const(f'start{i}', 'float', [1], 1)[:-1]} {after} }}",
            f"{node(f'enter{i}', 'Enter', f'start{i}', T='float')[:-1]} {frame} }}",
            node(f"merge{i}", "Merge", f"enter{i}", f"next{i}", T="float"),
            node(f"norm{i}", "L2Loss", f"merge{i}", T="float"),
            node(f"less{i}", "IsFinite", f"norm{i}", T="float"),
            node(f"go{i}", "LoopCond", f"less{i}"),
            node(f"switch{i}", "Switch", f"merge{i}", f"go{i}", T="float"),
            node(f"in{i}", "Identity", f"switch{i}:1", T="float"),
            node(f"sum{i}", "AddV2", f"in{i}", f"exit{i + 1}" if i + 1 < depth else f"in{i}", T="float"),
            node(f"step{i}", step, f"sum{i}", T="float"),
            node(f"next{i}", "NextIteration", f"step{i}", T="float"),
            node(f"exit{i}", "Exit", f"switch{i}", T="float"),
        ]
    return text_format.Parse(" ".join(nodes), message("GraphDef")())


def doubling(kind, count, start="pair"):
    steps = [f"d{index + 1} = {kind} (d{index}, d{index})" for index in range(count)]
    return f"d0 = Identity({start}) {' '.join(steps)} c = Identity(d{count})"


def sparse():
    proto = model("", ", float[1, 1] c = {0}")
    proto.graph.initializer.pop()
    values = onnx.helper.make_tensor("c", onnx.TensorProto.FLOAT, [1], [2])
    indices = onnx.helper.make_tensor("", onnx.TensorProto.INT64, [1], [5])
    proto.graph.sparse_initializer.add(values=values, indices=indices, dims=[N, N])
    return proto


SQUARE, PAIR, FLAT = const("k", "float", [N, N], 2), const("p", "float", [1, 2], 1, 2), const("k", "float", [N * N], 2)
SIZES, ONE, FILLED = const("s", "int", [2], N, N), const("one", "float", [], 1), "f = ConstantOfShape(square)"
STEP = "b (int64 i, bool g, float[1, 2] v) => (bool g, float[1, 2] w) { w = Sin(v) }"
CONSTANTS = {
    "Const": graph_def(const("c", "float", [N, N], 2)),
    "Const with a tail": graph_def(const("c", "float", [N, N], 1, 2, 3)),
    "Const in arithmetic": graph_def(SQUARE, node("e", "Exp", "k", T="float"), node("c", "Mul", "e", "k", T="float")),
    "Const in a product": graph_def(SQUARE, node("c", "MatMul", "k", "k", T="float")),
    "Const summed": graph_def(SQUARE, const("a", "int", [], 0), node("c", "Sum", "k", "a", T="float")),
    "Const reshaped": graph_def(FLAT, SIZES, node("c", "Reshape", "k", "s", T="float")),
    "Const of text": graph_def(const("k", "string", [N, N], "1"), node("c", "StringToNumber", "k")),
    "Const as a shape": graph_def(const("k", "int", [N * N], 1), ONE, node("c", "Fill", "k", "one", T="float")),
    "Const as axes": graph_def(const("k", "int", [N * N], 0), node("c", "Sum", "x", "k", T="float")),
    "Const as indices": graph_def(
        const("k", "int", [N, N], 0), PAIR, node("c", "Gather", "p", "k", Tparams="float", Tindices="int")
    ),
    "Fill": graph_def(SIZES, ONE, node("c", "Fill", "s", "one", T="float")),
    "Tile": graph_def(SIZES, PAIR, node("c", "Tile", "p", "s", T="float")),
    "Pad": graph_def(const("s", "int", [2, 2], N), PAIR, node("c", "Pad", "p", "s", T="float")),
    "Range": graph_def(ONE, const("e", "float", [], 1e12), node("c", "Range", "one", "e", "one", Tidx="float")),
    "LinSpace": graph_def(ONE, const("n", "int", [], 2**31 - 1), node("c", "LinSpace", "one", "one", "n", T="float")),
    "Diag": graph_def(const("k", "float", [N], 1), node("c", "Diag", "k", T="float")),
    "ConstantOfShape": model("c = ConstantOfShape(square)"),
    "EyeLike": model(f"{FILLED} c = EyeLike(f)"),
    "Expand": model("c = Expand(one, square)"),
    "Tile in ONNX": model("c = Tile(pair, square)"),
    "Pad in ONNX": model("c = Pad(pair, pads)", f", int64[4] pads = {{0, 0, {N}, {N}}}"),
    "Range in ONNX": model("c = Range(zero, end, one)", ", float end = {1e12}"),
    "OneHot": model("c = OneHot(one, depth, two)", ", float depth = {1e12}, float[2] two = {0, 1}"),
    "NonZero": model(f"{FILLED} e = Exp(f) n = NonZero(e) c = Cast <to = 1> (n)"),
    "sparse": sparse(),
    "doubled size": model(doubling("Concat <axis = 0>", 40)),
    "doubled recipe": model(doubling("Add", 60, "r") + " r = Range(zero, end, one)", ", float end = {9000}"),
    "constant loop": model(f'c = Loop <body = {STEP}> (n, "", pair)', f", int64 n = {{{N * N}}}"),
    "endless loop": model(f'c = Loop <body = {STEP}> ("", "", pair)'),
}
NESTINGS = {
    "loops of one step": steady_loops(25, 1),
    "loops of two steps": steady_loops(25, 2),
    "loops that change shape": parse(nested_loops(25)),
    "frames": nested_frames(15, "Exp"),
    "frames that change shape": nested_frames(25, "Unique"),
    "too many frames": nested_frames(60, "Exp"),
    "branches": nested_branches(25),
}


def attempt(action):
    try:
        action()
    except graphport.GraphportError as error:
        return str(error)
    return "ok"


def main(folder):
    """Prints what `inspect` and the conversion to each kind of target say of each model."""
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MEMORY,) * 2)
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS,) * 2)
    said = {}
    for index, (name, proto) in enumerate((CONSTANTS | NESTINGS).items()):
        source = folder / str(index)
        source.write_bytes(proto.SerializeToString())
        said[name] = [attempt(partial(inspection, source, {}, True))]
        if said[name] == ["ok"]:
            targets = [f"{source}{ending}" for ending in (".onnx", ".pb", " saved")]
            said[name] += [attempt(partial(graphport.convert, source, target)) for target in targets]
    print(json.dumps(said))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""The stock runtimes, and what it means to agree with them."""

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf

from graphport.ir import Graph, TensorType

TOLERANCE = {1: 2e-2, 2: 2e-2, 4: 1e-4, 8: 1e-7}  # by bytes per real number


def graph_def(function, *arrays, shapes=None):
    """The GraphDef of `function` on placeholders x0, x1, ... like `arrays`, with outputs y0, y1, ..."""
    with tf.Graph().as_default() as graph:
        shapes = shapes or [array.shape for array in arrays]
        dtypes = [tf.string if array.dtype == object else array.dtype for array in arrays]
        inputs = [
            tf.compat.v1.placeholder(dtype, shape, f"x{i}") for i, (dtype, shape) in enumerate(zip(dtypes, shapes))
        ]
        for index, output in enumerate(tf.nest.flatten(function(*inputs))):
            tf.identity(output, f"y{index}")
    return graph.as_graph_def()


def feeds_of(arrays):
    return {f"x{index}:0": array for index, array in enumerate(arrays)}


def outputs_of(graph):
    return [f"{node.name}:0" for node in graph.node if node.name[0] == "y" and node.name[1:].isdecimal()]


def in_tensorflow(graph, feeds, outputs=None):
    outputs = outputs or outputs_of(graph)
    # Grappler is off: its rewrites are slow, and some change results.
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(graph, name="")
        results = session.run(outputs, feeds)
    return {name: np.asarray(r, object if isinstance(r, bytes) else None) for name, r in zip(outputs, results)}


def in_frozen_graph(path, feeds, outputs):
    """Run a written GraphDef. A name without a port, as in ONNX, stands for its node's first output."""

    def tensor(name):
        return name if ":" in name else f"{name}:0"

    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    nodes = {node.name for node in graph.node}
    feeds = {tensor(name): data for name, data in feeds.items() if name.partition(":")[0] in nodes}
    return dict(zip(outputs, in_tensorflow(graph, feeds, [tensor(name) for name in outputs]).values()))


def in_onnxruntime(model, feeds):
    """`model` is a path or a ModelProto. It must also pass the standard's checker."""
    model = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    try:
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError as error:
        assert "Field 'shape' of 'type' is required" in str(error), error  # a rank may stay open
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    accepted = {info.name for info in (*session.get_inputs(), *session.get_overridable_initializers())}
    feeds = {name: as_text(data) for name, data in feeds.items() if name in accepted}
    return dict(zip([info.name for info in session.get_outputs()], session.run(None, feeds)))


def as_text(array):
    if not isinstance(array, np.ndarray) or array.dtype.kind != "O":
        return array
    words = [word.decode(errors="replace") if isinstance(word, bytes) else word for word in array.flat]
    return np.array(words, object).reshape(array.shape)


def assert_close(got, want, tolerance=None):
    """Arrays, or lists or dicts of them: the same shapes and dtypes, and values as close as the dtype allows."""
    if isinstance(want, dict):
        assert list(got) == list(want)
        got, want = list(got.values()), list(want.values())
    if want is None or isinstance(want, list):
        assert (got is None) == (want is None) and len(got or []) == len(want or [])
        for pair in zip(got or [], want or []):
            assert_close(*pair, tolerance)
        return
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind in "Obiu":
        np.testing.assert_array_equal(as_text(got), as_text(want))
        return
    tolerance = tolerance or TOLERANCE[want.itemsize // (2 if want.dtype.kind == "c" else 1)]
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    got, want = got.astype(wide), want.astype(wide)
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * (0.1 * scale + 1e-2))


def assert_well_formed(graph: Graph):
    """Single assignment, topological order, exact use lists, and no stray captures."""
    defined, readers = set(graph.inputs), {}
    assert not graph.captures
    for node in graph.nodes:
        for value in node.inputs:
            assert value.is_constant or value in defined, f"{node} reads {value} too early"
            readers.setdefault(value, set()).add(node)
        assert defined.isdisjoint(node.outputs)
        defined.update(node.outputs)
        for nested in node.op.graphs:
            assert_well_formed(nested)
    assert all(value.is_constant or value in defined for value in graph.outputs)
    for value in defined:
        assert value.graph is graph
        for node, positions in value.uses.items():
            assert sorted(positions) == [index for index, read in enumerate(node.inputs) if read is value]
        assert len(value.uses) == len(readers.get(value, ())) + (value in graph.outputs), value


def assert_types_hold(graph: Graph, results):
    """What was inferred of the outputs is true of the results."""
    for value, result in zip(graph.outputs, results.values()):
        if isinstance(value.type, TensorType):
            assert value.dtype == result.dtype
            if value.has_rank:
                assert value.rank == result.ndim, (value.type, result.shape)
                assert all(not isinstance(d, int) or d == n for d, n in zip(value.shape, result.shape)), value.type

"""A TensorFlow model in TensorFlow."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from graphport.errors import GraphportError
from graphport.formats.files import file_beside
from graphport.formats.recognition import GRAPH, KERAS, SAVED_MODEL, Located, locate, locate_message, parse
from graphport.formats.wire import Payloads
from graphport.importer.request import Request, frozen_value
from graphport.importer.tensorflow import read_source
from graphport.importer.tensorflow.body import port_name
from graphport.importer.tensorflow.cuts import Cuts
from graphport.importer.tensorflow.inputs import type_of
from graphport.importer.tensorflow.live import as_saved_model, load_tensorflow
from graphport.importer.tensorflow.saved_model import choose_meta_graph
from graphport.ir import STRING, Graph
from graphport.verification.safety import require_harmless
from graphport.verification.sides import Arrays, CannotJudge, Side

# Bytes. TensorFlow's optimizers copy each constant many times, but a few old graphs do not run without them.
_LARGEST_OPTIMIZED = 1 << 24


class TensorflowSide(Side):
    runtime = "TensorFlow"

    def __init__(
        self, title: str, graph: Graph, session: Any, tensors: dict[str, str], fixed: Arrays, checked: set[str]
    ) -> None:
        """`tensors` maps a signature's keys to the graph's names; `fixed` is always fed; `checked` nodes may run."""
        super().__init__(title, graph)
        self._session, self._tensors, self._fixed, self._checked = session, tensors, fixed, checked

    def _fetch(self, feeds: Arrays, names: list[str]) -> Arrays:
        fed = {self._tensors.get(f"in {name}", name): array for name, array in (self._fixed | feeds).items()}
        try:
            results = self._session.run([self._tensors.get(f"out {name}", name) for name in names], fed)
        except Exception as error:  # its errors share no base class
            raise GraphportError(f"TensorFlow failed: {_last_words(error)}") from error
        return {name: np.asarray(r, STRING if isinstance(r, bytes) else None) for name, r in zip(names, results)}

    def run(self, feeds: Arrays) -> Arrays:
        return self._fetch(feeds, self.graph.output_names)

    def probe(self, feeds: Arrays, names: list[str]) -> Arrays:
        """TensorFlow does not hand out tensors from inside a function; those come from the NumPy engine."""
        graph = self._session.graph
        visible = {
            y.name
            for op in graph.get_operations()
            if op.name in self._checked and graph.is_fetchable(op)
            for y in op.outputs
            if y.dtype.is_numpy_compatible
        }
        direct = [name for name in names if name in visible or name in self.graph.output_names]
        try:
            found = self._fetch(feeds, direct)
        except GraphportError:  # such as for a tensor in a branch that was not taken
            found = self.run(feeds)
        rest = [name for name in names if name not in found]
        return (super().probe(feeds, rest) if rest else {}) | found


def _last_words(error: Exception) -> str:
    lines = [
        line.strip() for line in str(getattr(error, "message", error)).split("Original stack trace")[0].splitlines()
    ]
    return " ".join(
        [line for line in lines if line and not line.startswith(("File ", "Detected at", "Graph exec"))][-3:]
    )


def open_tensorflow(title: str, graph: Graph, model: Any, options: dict[str, Any]) -> Side:
    found = locate(model) if isinstance(model, Path) else locate_message(model)
    if found is None or found.kind == KERAS:
        with as_saved_model(model) as folder:
            return open_tensorflow(title, graph, folder, options)
    if options.get("explicit_state"):
        raise CannotJudge("TensorFlow keeps a model's state to itself")
    request = Request(**{key: setting for key, setting in options.items() if key in Request._fields and setting})
    source = read_source(found, request)
    cuts = Cuts(source, request)
    tensors = {f"in {cuts.name(port)}": port for port in (*cuts.inputs, *cuts.frozen)}
    tensors |= {f"out {name}": port for name, port in cuts.outputs}
    if not all(map(cuts.is_at_top, tensors.values())):
        raise CannotJudge("TensorFlow cannot cut a model inside a function")
    fixed = {cuts.name(port): value.constant for port, value in cuts.defaults.items() if value.is_constant}
    fixed |= {cuts.name(p): frozen_value(p[0], data, type_of(source, p)).constant for p, data in cuts.frozen.items()}

    meta_graph = _meta_graph(found, request)
    fed = {port_name(port) for key, port in tensors.items() if key.startswith("in ")}
    checked = require_harmless(meta_graph.graph_def, [port_name(port) for _, port in cuts.outputs], fed)
    folder = found.path.parent if found.path else Path()
    files = {port_name(port): str(file_beside(found.path, name, "asset")) for port, name in source.assets.items()}
    steps = (
        source.init_ops if source.init_ops is not None else [n for n in ["init_all_tables"] if n in source.top.nodes]
    )
    if source.saved:
        prefix = folder / "variables" / "variables" if found.kind == SAVED_MODEL else found.checkpoint
        files[meta_graph.saver_def.filename_tensor_name] = str(prefix)
        steps = [meta_graph.saver_def.restore_op_name, *steps]
    require_harmless(meta_graph.graph_def, [f"^{step}" for step in steps], files, may_load=True)
    session = _start(meta_graph.graph_def, steps, files)
    return TensorflowSide(
        title, graph, session, {key: port_name(port) for key, port in tensors.items()}, fixed, checked
    )


def _meta_graph(found: Located, request: Request) -> Any:
    """As one of TensorFlow's own messages, with its weights in it."""
    load_tensorflow()
    from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

    def read(message: Any) -> Any:
        if found.is_text:
            return message.CopyFrom(parse(found, type(message), Payloads()))
        return message.ParseFromString(found.data)

    if found.kind == SAVED_MODEL:
        read(saved_model := saved_model_pb2.SavedModel())
        return choose_meta_graph(saved_model.meta_graphs, request.tags)
    meta_graph = meta_graph_pb2.MetaGraphDef()
    read(meta_graph.graph_def if found.kind == GRAPH else meta_graph)
    return meta_graph


def _start(graph_def: Any, steps: list[str], files: dict[str, str]) -> Any:
    tf = load_tensorflow()
    for node in graph_def.node:
        node.ClearField("device")
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    if graph_def.ByteSize() > _LARGEST_OPTIMIZED:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    try:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
        session = tf.compat.v1.Session(graph=graph, config=config)
        for step in steps:
            session.run(step, files)
    except Exception as error:
        raise CannotJudge(f"TensorFlow cannot load it: {_last_words(error)}") from error
    return session

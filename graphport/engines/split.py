"""The `auto` engine: ONNX Runtime gets all that it runs well, and NumPy the rest."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import Any

from graphport.engines.onnxruntime import Session
from graphport.errors import UnsupportedError
from graphport.exporter.onnx.target import lower_to_onnx
from graphport.formats.onnx_kernels import NEWEST_RUNTIME_OPSET
from graphport.interpreter import Program
from graphport.ir import Graph, Node, Op, Provenance, SequenceType, TensorType, Value
from graphport.ops.opaque import Opaque


class Stage(Op):
    """A part of the graph that already has its engine."""

    run: Callable[..., list[Any]]

    def execute(self, programs: Any, *arrays: Any) -> list[Any]:
        return self.run(*arrays)


def split_between_engines(graph: Graph, providers: Sequence[Any] | None) -> Callable[..., list[Any]]:
    provenance = copy.copy(graph.provenance)
    provenance.opset = min(provenance.opset, NEWEST_RUNTIME_OPSET)
    provenance.extras = {key: extra for key, extra in provenance.extras.items() if key != "onnx_dtypes"}
    verdicts: dict[Any, bool] = {}
    # Even stages belong to ONNX Runtime and odd ones to NumPy. A node goes in the first that its inputs allow.
    stage_of: dict[Node | None, int] = {None: 0}
    stages: dict[int, list[Node]] = {}
    for node in graph.nodes:
        key = (node.op, *[(x.is_constant, str(x.type)) for x in node.inputs])
        if key not in verdicts:
            verdicts[key] = _suits_runtime(node, provenance)
        earliest = max([stage_of[x.node] for x in node.inputs], default=0)
        stage_of[node] = earliest + (earliest % 2 == verdicts[key])
        stages.setdefault(stage_of[node], []).append(node)

    staged = Graph()
    values = staged.adopt_interface(graph)
    for number, nodes in sorted(stages.items()):
        part, inputs, outputs = _extract(nodes, provenance)
        stage = Stage(run=Program(part) if number % 2 else _session_or_program(part, providers))
        values.update(zip(outputs, staged.append(stage, [values[x] for x in inputs], [y.type for y in outputs])))
    staged.outputs = [values.get(value, value) for value in graph.outputs]
    return Program(staged)


def _session_or_program(part: Graph, providers: Sequence[Any] | None) -> Callable[..., list[Any]]:
    try:
        return Session(part, providers)
    except UnsupportedError:
        if any(isinstance(node.op, Opaque) for node in part.walk()):
            raise
        return Program(part)


def _suits_runtime(node: Node, provenance: Provenance) -> bool:
    part = _extract([node], provenance)[0]
    if any(isinstance(inner.op, Opaque) for inner in part.walk()):
        return True
    # Assertions would be dropped there, strings must be UTF-8, and other dtypes cannot be passed in or out.
    if node.op.holds_effect or not all(map(_is_plain, (*part.inputs, *node.outputs))):
        return False
    try:
        lowered, _ = lower_to_onnx(part, None)
    except UnsupportedError:
        return False
    # A loop that only imitates one library call, as for an SVD, is far slower than that call.
    return not (node.op.defines("compute") and any(inner.op.graphs for inner in lowered.nodes))


def _is_plain(value: Value) -> bool:
    type = value.type
    while not isinstance(type, TensorType):
        if isinstance(type, SequenceType) and type.has_gaps:  # each engine marks those in its own way
            return False
        type = type.element
    return type.dtype.kind in "biuf" and type.dtype.isbuiltin == 1


def _extract(nodes: Sequence[Node], provenance: Provenance) -> tuple[Graph, list[Value], list[Value]]:
    """The nodes as a graph of their own, and the values that are its inputs and its outputs."""
    inside = set(nodes)
    inputs = list({x: None for node in nodes for x in node.inputs if not x.is_constant and x.node not in inside})
    outputs = [y for node in nodes for y in node.outputs if not inside.issuperset(y.uses)]
    part = Graph()
    part.provenance, part.output_names = provenance, [f"out{index}" for index in range(len(outputs))]
    values = {x: part.add_input(x.type, f"in{index}") for index, x in enumerate(inputs)}
    for node in nodes:
        results = part.append(node.op, [values.get(x, x) for x in node.inputs], [y.type for y in node.outputs])
        for old, new in zip(node.outputs, results):
            values[old], new.name = new, old.name
    part.outputs = [values[y] for y in outputs]
    return part, inputs, outputs

"""Turning a graph of op objects into a graph of a target framework's own nodes."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from graphport.errors import DEFECTS, GraphportError, Refusal, UnsupportedError, explain
from graphport.ir import Graph, Op, TensorType, Type, Value, as_list, constant, is_static
from graphport.mappings.table import Table
from graphport.ops.opaque import ABSENT, Opaque

_TARGET: ContextVar[Target] = ContextVar("the target of the export in progress")
_MOST_REENTRIES = 4  # ops that expand into each other would otherwise never end
target = _TARGET.get


class NeedsOpset(UnsupportedError):
    def __init__(self, opset: int, message: str = "", refusals: Sequence[Refusal] = ()) -> None:
        super().__init__(message or f"it needs opset {opset} or later", refusals)
        self.opset = opset


class Target:
    """One export: a framework's table, and how its nodes are made."""

    def __init__(self, table: Table, title: str, opset: int = 0, source: str = "") -> None:
        self.table, self.title, self.opset = table.load(), title, opset
        self.source = source  # the framework that the model came from
        self.notes: list[str] = []
        self.in_progress: list[tuple[Op, Sequence[Type]]] = []

    def emit(
        self, kind: str, inputs: Sequence[Value], attributes: dict[str, Any], types: Sequence[Type]
    ) -> list[Value]:
        """Append an Opaque node, or raise UnsupportedError if the framework could not run it."""
        raise NotImplementedError

    def keeps(self, op: Op, inputs: Sequence[Value]) -> bool:
        """Whether to leave this op as it is, for a later round."""
        return False

    def require_opset(self, opset: int) -> None:
        if self.opset < opset:
            raise NeedsOpset(opset)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def lower(self, graph: Graph) -> Graph:
        """A new graph of Opaque nodes. Everything that stands in the way is reported at once."""
        lowered = _Lowering(self)
        values = lowered.adopt_interface(graph)
        failures = {}
        token = _TARGET.set(self)
        try:
            with lowered:
                for node in graph.nodes:
                    inputs, types = [values.get(value, value) for value in node.inputs], [v.type for v in node.outputs]
                    try:
                        outputs = lowered.append(node.op, inputs, types)
                    except UnsupportedError as error:
                        outputs = Graph.append(lowered, node.op, inputs, types)
                        failures[lowered.nodes[-1]] = (node, error)
                    except DEFECTS as error:
                        raise GraphportError(f"Node {node.name!r} ({node.op.name}): {explain(error)}") from error
                    for old, new in zip(node.outputs, outputs):
                        values[old] = new
                        if new.name is None and new.node is not None:
                            new.name = old.name
                lowered.outputs = [values.get(value, value) for value in graph.outputs]
        finally:
            _TARGET.reset(token)
        lowered.prune()
        if blocking := [failures[node] for node in lowered.nodes if node in failures]:
            refusals = [r for node, e in blocking for r in e.refusals or [Refusal(node.op.name, node.name, str(e))]]
            listing = UnsupportedError.listing(f"Cannot export to {self.title}", refusals)
            opsets = [error.opset for _, error in blocking if isinstance(error, NeedsOpset)]
            raise NeedsOpset(max(opsets), str(listing), refusals) if opsets else listing
        return lowered

    def translate(self, op: Op, inputs: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        """The op's writers in turn, and then its expansion."""
        if len(self.in_progress) > _MOST_REENTRIES and sum(o == op for o, _ in self.in_progress) > _MOST_REENTRIES:
            raise UnsupportedError(f"{self.title} has no {op.name} for {', '.join(str(v.type) for v in inputs)}")
        writers = self.table.writers.get(type(op), ())
        ways = [writer.write for writer in writers if self.opset in writer.versions]
        if op.defines("expand"):
            ways.append(type(op).expand)
        errors = []
        self.in_progress.append((op, types))
        try:
            for way in ways:
                try:
                    if (results := way(op, *inputs)) is not None:
                        return _with_types(op, as_list(results), types)
                except UnsupportedError as error:
                    errors.append(error)
        finally:
            self.in_progress.pop()
        errors += [NeedsOpset(writer.versions.start) for writer in writers if writer.versions.start > self.opset]
        errors.sort(key=lambda error: not isinstance(error, NeedsOpset))
        raise errors[0] if errors else UnsupportedError(f"{self.title} cannot express {op!r}")


def _with_types(op: Op, results: list[Value], types: Sequence[Type]) -> list[Value]:
    """What was inferred for the op also holds for what stands in for it."""
    for value, type in zip(results, types, strict=True):
        if isinstance(type, TensorType):
            assert value.dtype == type.dtype, f"the export of {op.name} gives {value.type} in place of {type}"
            if value.node is not None and type.shape is not None and not is_static(value.tensor_type.shape):
                value.type = type
    return results


class _Lowering(Graph):
    """A graph that translates each op as it arrives, so that writers may use any op."""

    def __init__(self, target: Target) -> None:
        super().__init__()
        self._target = target

    def append(self, op: Op, inputs: Sequence[Value], types: Sequence[Any]) -> list[Value]:
        if isinstance(op, Opaque):
            return super().append(op.map_graphs(self._target.lower), inputs, types)
        if types and all(type(t) is TensorType and t.shape and 0 in t.shape and is_static(t.shape) for t in types):
            return [constant(np.empty(t.shape, t.dtype)) for t in types]
        if self._target.keeps(op, inputs):
            return super().append(op, inputs, types)
        return self._target.translate(op, inputs, types)


def result_types() -> Sequence[Any]:
    """The output types of the op that is being written."""
    return target().in_progress[-1][1]


def emit_all(kind: str, /, *inputs: Any, out: Type | Sequence[Type] | None = None, **attributes: Any) -> list[Value]:
    """Add one of the target's own nodes, with the output types `out`: by default, those of the op being written.

    Integers and lists become int64 inputs, and None an input that is left out. Attributes that are None are dropped.
    """
    operands = [v if type(v) is Value else ABSENT if v is None else Op().coerce(v, inputs) for v in inputs]
    given = {key: setting for key, setting in attributes.items() if setting is not None}
    return target().emit(kind, operands, given, result_types() if out is None else as_list(out))


def emit(kind: str, /, *inputs: Any, out: Type | None = None, **attributes: Any) -> Value:
    """`emit_all` for a node with one output."""
    (output,) = emit_all(kind, *inputs, out=out, **attributes)
    return output

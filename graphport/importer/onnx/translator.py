"""Applying the mappings to the nodes of a graph, of the graphs inside it and of the functions that it calls."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from math import inf
from typing import Any, NamedTuple

from graphport import ops
from graphport.errors import DEFECTS, GraphportError, Refusal, UnsupportedError, explain, suggest
from graphport.formats.onnx_external import Storage
from graphport.formats.onnx_kernels import misfit
from graphport.formats.onnx_tensors import decode_type
from graphport.importer.onnx.body import MOST_DEPTH, Body, FunctionKey, callee_key, domain_of
from graphport.importer.onnx.keeping import build_or_keep, keep_foreign
from graphport.importer.onnx.node import Node, read_weight
from graphport.ir import DType, TensorType, Type, Value, is_float
from graphport.mappings.onnx import table
from graphport.ops.opaque import UNTYPED, is_untyped

NO_MAPPING = "graphport has no mapping for this op"
_MOST_REPEATS = 100  # a loop's body is read again until its types settle, and nested loops multiply that


class Scope(NamedTuple):
    values: MutableMapping[str, Any]  # None for a function's input that is left out
    opsets: Mapping[str, int]
    attributes: Mapping[str, Any] = {}  # of the function call
    prefix: str = ""
    is_standard: bool = False  # inside the standard's definition of an op, none of whose nodes is the model's own
    trusts_shapes: bool = True  # the declared ones, which hold only for the declared inputs

    def inner(self) -> Scope:
        return self._replace(values=ChainMap({}, self.values))

    def declared_type(self, body: Body, name: str) -> Type:
        type = decode_type(body.declared[name].type) if name in body.declared else UNTYPED
        if self.trusts_shapes or not isinstance(type, TensorType) or not type.shape:
            return type
        return type._replace(shape=(None,) * len(type.shape))


def opsets_of(message: Any) -> dict[str, int]:
    return {domain_of(entry): entry.version for entry in message.opset_import}


class Translator:
    def __init__(self, model: Any, storage: Storage) -> None:
        self.storage, self.opsets = storage, opsets_of(model)
        self.functions = {(domain_of(f), f.name, f.overload): f for f in model.functions}
        self.dtypes: set[tuple[str, DType]] = set()  # with which the model uses each op
        self.nodes: dict[str, Any] = {}  # the NodeProto that makes each named value
        self.domains = dict(self.opsets)  # with those that only functions import
        self._budget = inf
        self._bodies: dict[FunctionKey, Body] = {}
        self._depth = 0
        table.load()

    def expect(self, node_count: float) -> None:
        """Limit the work to what a model of this size can need."""
        self._budget = _MOST_REPEATS * node_count + 1000

    def call(
        self, function: Any, node: Node, inputs: Sequence[Value | None], caller: Scope, is_standard: bool = False
    ) -> list[Any]:
        if is_standard:
            body, defaults = Body(function), node.schema.defaults if node.schema else {}
        else:
            key = (domain_of(function), function.name, function.overload)
            body = self._bodies[key] = self._bodies.get(key) or Body(function)
            defaults = {attribute.name: attribute for attribute in function.attribute_proto}
        if len(inputs) > len(body.inputs) or node.output_count > len(body.outputs):
            raise GraphportError(f"its function has {len(body.inputs)} inputs and {len(body.outputs)} outputs")
        # The standard's definitions hold a copy of a node's graph, which may read the caller's values.
        values: Any = ChainMap({}, caller.values) if is_standard and node.has_graphs else {}
        opsets = {**caller.opsets, **opsets_of(function)}
        if not is_standard:
            self.domains = opsets | self.domains
        is_standard = is_standard or caller.is_standard
        scope = Scope(values, opsets, defaults | node.attributes, f"{node.name}/", is_standard, caller.trusts_shapes)
        wanted = [name if given else "" for name, given in zip(body.outputs, node.output_names)]
        return self.enter(body, scope, [*inputs, *[None] * (len(body.inputs) - len(inputs))], wanted)

    def enter(
        self, body: Body, scope: Scope, inputs: Sequence[Value | None], outputs: Sequence[str] | None = None
    ) -> list[Any]:
        """Build a nested graph or a function."""
        if self._depth >= MOST_DEPTH:
            raise GraphportError(f"graphs and functions are nested more than {MOST_DEPTH} deep")
        outputs = body.outputs if outputs is None else outputs
        scope.values.update(zip(body.inputs, inputs))
        for name, value in zip(body.inputs, inputs):
            if value is not None and value.name is None and not value.is_constant and not scope.is_standard:
                value.name = scope.prefix + name
        self._depth += 1
        try:
            refusals = self.translate(body, body.needed(outputs), scope, body.inputs)
        finally:
            self._depth -= 1
        if refusals:
            raise UnsupportedError(refusals[0].reason, () if scope.is_standard else refusals)
        return [lookup(scope, name) if name else None for name in outputs]

    def translate(self, body: Body, indices: Sequence[int], scope: Scope, given: Sequence[str]) -> list[Refusal]:
        """Add the weights and the nodes' outputs to `scope`. What depends on a refused node is skipped."""
        fed = set(given)
        for name, tensor in body.weights.items():
            if name not in fed:
                scope.values[name] = _named(read_weight(tensor, self.storage), scope.prefix + name)
        self._budget -= 0 if scope.is_standard else len(indices)
        if self._budget < 0:
            raise GraphportError("loops are nested too deeply for their types to be worked out")
        refusals: list[Refusal] = []
        skipped: set[str] = set()
        for index in indices:
            node = Node(self, body, index, scope)
            names = [name for name in node.output_names if name]
            if skipped and not skipped.isdisjoint(body.reads[index]):
                skipped.update(names)
                continue
            try:
                outputs = self._read(node, body, index, scope)
            except UnsupportedError as error:
                refusals += error.refusals or [Refusal(node.kind, node.name, str(error))]
                skipped.update(names)
                continue
            except (GraphportError, *DEFECTS) as error:
                if str(error).count("Node '") > 2:  # the innermost few say where it is
                    raise
                where = node.kind if scope.is_standard else f"Node {node.name!r} ({node.kind})"
                raise GraphportError(f"{where}: {explain(error)}") from error
            for name, value in zip(names, outputs):
                if scope.is_standard:
                    scope.values[name] = value
                elif name not in fed:
                    scope.values[name] = _named(value, scope.prefix + name)
                    self.nodes[scope.prefix + name] = body.nodes[index]
        return refusals

    def _read(self, node: Node, body: Body, index: int, scope: Scope) -> list[Value]:
        spread = [lookup(scope, name) if name else None for name in node.input_names]
        if function := self.functions.get(callee_key(body.nodes[index])):
            return [value for value in self.call(function, node, spread, scope) if value is not None]
        node.leave_out([position for position, value in enumerate(spread) if value is None])
        inputs = [value for value in spread if value is not None]

        def declared() -> list[Type]:
            return [scope.declared_type(body, name) for name in node.output_names if name]

        if not node.is_readable:
            if not node.domain:
                raise UnsupportedError(NO_MAPPING if node.schema else f"opset {node.version} has no such op")
            return keep_foreign(node, inputs, declared())
        node.check_form()
        if scope.is_standard:
            return node.build(inputs)
        if not node.domain and (problem := misfit(node.kind, node.version, tuple(map(_dtype, spread)))):
            raise GraphportError(problem)
        node.captured_names = [name for name in node.captured_names if lookup(scope, name) is not None]
        captured = [scope.values[name] for name in node.captured_names]
        private = [
            scope.values[name] for name in node.input_names if name in body.names and body.read_counts[name] == 1
        ]
        outputs = build_or_keep(node, [*inputs, *captured], private, declared)
        self.dtypes.update([(node.kind, v.type.dtype) for v in (*inputs, *outputs) if isinstance(v.type, TensorType)])
        return outputs


def _dtype(value: Value | None) -> DType | None:
    type = None if value is None else value.type
    return type.dtype if isinstance(type, TensorType) and not is_untyped(type) else None


def lookup(scope: Scope, name: str) -> Any:
    try:
        return scope.values[name]
    except KeyError:
        raise GraphportError(f"nothing makes the value {name!r}.{suggest(str(name), scope.values)}") from None


def _named(value: Value, name: str) -> Value:
    """A float that already has a name gets a second value, because the two may have different gradients."""
    if value.name is not None:
        if value.is_constant or not (isinstance(value.type, TensorType) and is_float(value.dtype)):
            return value
        value = ops.Identity()(value)
    value.name = name
    return value

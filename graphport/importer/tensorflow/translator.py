"""Applying the mappings to the nodes of a graph and of the functions that it calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from graphport import ops
from graphport.errors import DEFECTS, GraphportError, Refusal, UnsupportedError, explain
from graphport.formats.tensorflow_schema import message, op_defs
from graphport.formats.tensorflow_tensors import DTYPES, Function, LongTail, decode_tensor
from graphport.importer.tensorflow.body import Body, BodyNode, Port
from graphport.importer.tensorflow.crossing import BRANCHES, LOOPS, read_with_resources
from graphport.importer.tensorflow.flow import Reading, translate_flow
from graphport.importer.tensorflow.frames import ROLES, unordered_array_writes
from graphport.importer.tensorflow.node import Node
from graphport.importer.tensorflow.source import Source
from graphport.ir import Graph, TensorType, Value, as_list, constant, is_float, is_integer
from graphport.mappings.tensorflow import table
from graphport.mappings.tensorflow.lookup_tables import TABLE_WRITES
from graphport.mappings.tensorflow.resources import Resources
from graphport.mappings.tensorflow.variables import REFERENCE_UPDATES, REFERENCE_WRITES, VARIABLE_WRITES

WRITES = VARIABLE_WRITES | TABLE_WRITES
OWN_OPS = ("Const", *ROLES)  # read without a mapping
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_MOST_REPEATS = 64  # a loop's body is read again until its types settle, and nested loops multiply that
_PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_FILE_OPS = ("ReadFile", "WriteFile", "MatchingFiles", "Save", "Restore", "MergeV2Checkpoints", "Reader", "LoadAnd")


class _IncompleteCall(UnsupportedError):
    results: dict[int, Value]  # those that do not depend on a refused node


class Translator:
    """Builds in `graph`. `tap` sees every tensor by its full name, and may give another in its place."""

    def __init__(self, source: Source, graph: Graph, tap: Callable[[str, Value], Value] | None = None) -> None:
        self.payloads, self.producer, self.library = source.payloads, source.producer, source.library
        self.top, self.functions = source.top, source.library.functions
        self.resources = Resources(graph, source.saved, source.path)
        self.may_write = False
        self._table, self._tap = table.load(), tap
        self._budget = 0

    def can_read(self, kind: str) -> bool:
        return kind in OWN_OPS or kind in self.functions or self._table.reader(kind, self.producer) is not None

    def run(self, nodes: Sequence[BodyNode], values: dict[Port, Value]) -> list[Refusal]:
        """Translate nodes at the top of the graph."""
        self._budget = _MOST_REPEATS * self.library.expanded_size(nodes) + 10_000
        self.may_write = any(node.kind in WRITES for node in self.library.with_callees(nodes))
        self.resources.has_references = any(node.kind in REFERENCE_WRITES for node in nodes)
        return self.translate(self.top, nodes, values, "") or unordered_array_writes(nodes)

    def call(self, function: Function, inputs: Sequence[Value], scope: str) -> list[Value]:
        body, nodes, arguments, results = self.library.callee(*function)
        if len(arguments) != len(inputs):
            raise GraphportError(f"the function {function.name!r} takes {len(arguments)} inputs, not {len(inputs)}")
        self._budget -= len(nodes)
        if self._budget < 0:
            raise GraphportError("loops are nested too deeply for their types to be worked out")
        values = dict(zip(arguments, inputs))
        if refusals := self.translate(body, nodes, values, scope):
            error = _IncompleteCall("it calls a function that cannot be imported", refusals)
            error.results = {index: values[port] for index, port in enumerate(results) if port in values}
            raise error
        return [lookup(values, port) for port in results]

    def translate(self, body: Body, nodes: Sequence[BodyNode], values: dict[Port, Value], scope: str) -> list[Refusal]:
        """Add the nodes' outputs to `values`. What depends on a refused node is skipped."""
        if any(node.kind in ROLES for node in nodes):
            return translate_flow(Reading(self, body, scope), nodes, values)
        refusals: list[Refusal] = []
        skipped: set[str] = set()
        for node in nodes:
            if skipped and any(port[0] in skipped and port not in values for port in node.inputs):
                skipped.add(node.name)
                continue
            try:
                inputs = [lookup(values, port) for port in node.inputs]
                outputs = dict(enumerate(self._read(body, node, inputs, scope)))
            except UnsupportedError as error:
                refusals += error.refusals or [Refusal(node.kind, scope + node.name, str(error))]
                skipped.add(node.name)
                is_call = node.kind in _CALLS or node.kind in self.functions
                outputs = error.results if is_call and isinstance(error, _IncompleteCall) else {}
            except (GraphportError, *DEFECTS) as error:
                if str(error).startswith("Node ") and (node.kind in _CALLS or node.kind in self.functions):
                    raise
                raise GraphportError(f"Node {scope + node.name!r} ({node.kind}): {explain(error)}") from error
            for index, value in outputs.items():
                self.record((node.name, index), value, values, scope)
        return refusals

    def record(self, port: Port, value: Value, values: dict[Port, Value], scope: str) -> None:
        name = f"{scope}{port[0]}:{port[1]}"
        value = value if value.name == name else _named(value, name)
        values.setdefault(port, self._tap(name, value) if self._tap else value)

    def _read(self, body: Body, node: BodyNode, inputs: list[Value], scope: str) -> list[Value]:
        if node.kind == "Const":
            return [self._constant(node.attributes["value"].tensor)]
        if self.resources.has_references and node.kind != "Assign":
            return self._read_on_references(body, node, inputs, scope)
        return self._apply(body, node, inputs, scope)

    def _constant(self, tensor: Any) -> Value:
        try:
            return constant(decode_tensor(tensor, self.payloads))
        except LongTail as short:
            tail = ops.full([prod(short.shape) - len(short.listed)], constant(short.listed[-1:]))
            return ops.reshape(ops.concat([constant(short.listed), tail], 0), short.shape)

    def _read_on_references(self, body: Body, node: BodyNode, inputs: list[Value], scope: str) -> list[Value]:
        """TensorFlow 1's variables are read by whatever op they reach, at the time that it runs."""
        if node.kind == "RefIdentity" or node.kind == "Identity" and node.name.endswith("/read"):
            return inputs  # shares the variable's memory
        outputs = self._apply(body, node, [self.resources.dereference(value) for value in inputs], scope)
        if node.kind in REFERENCE_UPDATES and self.resources.find(inputs[0]):
            self.resources.write(self.resources.cells(inputs[0], 1)[0], outputs[0])
            return inputs[:1]
        return outputs

    def _apply(self, body: Body, node: BodyNode, inputs: list[Value], scope: str) -> list[Value]:
        if node.kind in self.functions:
            return self.call(Function(node.kind, node.attributes), inputs, f"{scope}{node.name}/")
        reader = self._table.reader(node.kind, self.producer)
        if reader is None:
            raise UnsupportedError(no_mapping(node.kind))
        definition = body.definition(node.kind)
        source = Node(self, node, definition or message("OpDef")(), scope)
        if definition is None:
            return as_list(reader.read(source, *inputs))
        source.check_inputs(inputs)
        if node.kind in LOOPS + BRANCHES and (self.may_write or any(map(self.resources.find, inputs))):
            outputs = read_with_resources(reader.read, source, inputs, self.writes(node))
        else:
            outputs = as_list(reader.read(source, *inputs))
        source.check_attributes()
        # The handle of a reference variable has a dtype of its own, whatever the variable holds.
        return [v if self.resources.find(v) else _with_dtype(v, number) for v, number in zip(outputs, source.dtypes)]

    def writes(self, node: BodyNode) -> bool:
        return self.may_write and any(inner.kind in WRITES for inner in self.library.with_callees([node]))


def no_mapping(kind: str) -> str:
    if kind not in op_defs():
        return "it is not one of TensorFlow's own ops"
    if kind in _PYTHON_OPS:
        return "it runs Python code, which a saved graph does not hold; cut the graph after it with --inputs"
    if kind.startswith(_FILE_OPS) or kind.removesuffix("V2").endswith("Reader"):
        return "it reads or writes files; cut the graph after it with --inputs"
    if kind == "XlaCallModule":
        return "it holds StableHLO, not TensorFlow ops; export the model with Keras on its TensorFlow backend"
    return "graphport has no mapping for this op"


def lookup(values: dict[Port, Value], port: Port) -> Value:
    if port not in values:
        raise GraphportError(f"node {port[0]!r} has no output {port[1]}")
    return values[port]


def _with_dtype(value: Value, number: int) -> Value:
    """Ops give sizes and indices as int64; the node says which integer it wants."""
    dtype = DTYPES.get(number)
    if dtype is None or not isinstance(value.type, TensorType) or value.dtype == dtype:
        return value
    if is_integer(dtype) and is_integer(value.dtype):
        return ops.cast(value, dtype)
    raise UnsupportedError(f"a result of dtype {dtype} is not supported for these inputs")


def _named(value: Value, name: str) -> Value:
    """A float that already has a name gets a second value, because the two may have different gradients."""
    if value.name is not None:
        if not (isinstance(value.type, TensorType) and is_float(value.dtype)):
            return value
        value = ops.Identity()(value)
    value.name = name
    return value

"""Applying the mappings to the nodes of a graph and of the functions that it calls."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from graphport import ops
from graphport.errors import GraphportError, Refusal, UnsupportedError
from graphport.formats.tensorflow_schema import message, op_defs
from graphport.formats.tensorflow_tensors import DTYPES, Function, decode_attribute, decode_tensor
from graphport.formats.wire import Payloads
from graphport.importer.tensorflow.body import Body, BodyNode, Port
from graphport.ir import TensorType, Value, as_list, constant, is_float, is_integer
from graphport.mappings.tensorflow import table
from graphport.mappings.tensorflow.control import CallingNode

_MOST_NESTED_CALLS = 64


@cache
def _attributes_to_read(kind: str) -> dict[str, Any]:
    """Name -> default. Dtypes and list lengths are left out: the inputs and the check of the outputs cover them."""
    definition = op_defs()[kind]
    lengths = {argument.number_attr for argument in (*definition.input_arg, *definition.output_arg)}
    return {a.name: a.default_value for a in definition.attr if "type" not in a.type and a.name not in lengths}


class _Node(CallingNode):
    def __init__(self, translator: Translator, node: BodyNode, definition: Any, scope: str) -> None:
        self.kind, self.name, self.version = node.kind, scope + node.name, translator.producer
        self.dtypes = [dtype for dtypes in node.output_dtypes(definition).values() for dtype in dtypes]
        self.output_count = len(self.dtypes)
        self._translator, self._node, self._definition = translator, node, definition
        self._read: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self._read.add(key)
        found = self._node.attribute(key, self._definition)
        return default if found is None else decode_attribute(found, self._translator.payloads)

    def __getitem__(self, key: str) -> Any:
        if (found := self.get(key, self)) is self:
            raise GraphportError(f"it lacks its attribute {key!r}")
        return found

    def call(self, function: Function, inputs: Sequence[Value]) -> list[Value]:
        return self._translator.call(function.name, inputs, f"{self.name}/")

    def check_attributes(self) -> None:
        for key, default in _attributes_to_read(self.kind).items():
            if key not in self._read and key in self._node.attributes and self._node.attributes[key] != default:
                raise UnsupportedError(f"{key}={self.get(key)!r} is not supported")


class Translator:
    def __init__(self, graph_def: Any, payloads: Payloads) -> None:
        self.payloads, self.producer = payloads, graph_def.versions.producer
        self.functions = {function.signature.name: function for function in graph_def.library.function}
        self.top = Body(graph_def.node, self.functions)
        self._table = table.load()
        self._bodies: dict[str, tuple[list[BodyNode], Body, list[Port]]] = {}
        self._depth = 0

    def _function(self, name: str) -> tuple[list[BodyNode], Body, list[Port]]:
        """The nodes that a call runs, their body, and the results."""
        if name not in self._bodies:
            if name not in self.functions:
                raise GraphportError(f"the graph's library lacks the function {name!r}")
            function = self.functions[name]
            body = Body(function.node_def, self.functions, is_function=True)
            arguments = {(argument.name, 0) for argument in function.signature.input_arg}
            results = [body.port(function.ret[argument.name]) for argument in function.signature.output_arg]
            roots = [port[0] for port in results if port not in arguments] + sorted(function.control_ret.values())
            self._bodies[name] = body.needed(roots, arguments), body, results
        return self._bodies[name]

    def with_callees(self, nodes: Iterable[BodyNode]) -> Iterator[BodyNode]:
        """The nodes, and once each, those of every function that they can reach."""
        pending, seen = list(nodes), set()
        for node in pending:
            yield node
            if self.functions:
                named = [f.name for a in node.attributes.values() for f in (a.func, *a.list.func)]
                for name in (node.kind, *named):
                    if name in self.functions and name not in seen:
                        seen.add(name)
                        pending += self._function(name)[0]

    def can_read(self, kind: str) -> bool:
        return kind == "Const" or kind in self.functions or self._table.reader(kind, self.producer) is not None

    def call(self, name: str, inputs: Sequence[Value], scope: str) -> list[Value]:
        nodes, body, results = self._function(name)
        arguments = self.functions[name].signature.input_arg
        if len(arguments) != len(inputs):
            raise GraphportError(f"the function {name!r} takes {len(arguments)} inputs, not {len(inputs)}")
        if self._depth >= _MOST_NESTED_CALLS:
            raise GraphportError(f"functions call each other more than {_MOST_NESTED_CALLS} deep, or recursively")
        values = {(argument.name, 0): value for argument, value in zip(arguments, inputs)}
        self._depth += 1
        try:
            refusals = self.translate(body, nodes, values, scope)
        finally:
            self._depth -= 1
        if refusals:
            raise UnsupportedError("it calls a function that cannot be imported", refusals)
        return [lookup(values, port) for port in results]

    def translate(self, body: Body, nodes: Sequence[BodyNode], values: dict[Port, Value], scope: str) -> list[Refusal]:
        """Add the nodes' outputs to `values`. What depends on a refused node is skipped."""
        refusals: list[Refusal] = []
        skipped: set[str] = set()
        for node in nodes:
            if skipped and any(port[0] in skipped and port not in values for port in node.inputs):
                skipped.add(node.name)
                continue
            try:
                inputs = [lookup(values, port) for port in node.inputs]
                outputs = self._read(body, node, inputs, scope)
            except UnsupportedError as error:
                refusals += error.refusals or [Refusal(node.kind, scope + node.name, str(error))]
                skipped.add(node.name)
                continue
            except GraphportError as error:
                raise GraphportError(f"Node {scope + node.name!r} ({node.kind}): {error}") from error
            for index, value in enumerate(outputs):
                values.setdefault((node.name, index), _named(value, f"{scope}{node.name}:{index}"))
        return refusals

    def _read(self, body: Body, node: BodyNode, inputs: list[Value], scope: str) -> list[Value]:
        if node.kind == "Const":
            return [constant(decode_tensor(node.attributes["value"].tensor, self.payloads))]
        if node.kind in self.functions:
            return self.call(node.kind, inputs, f"{scope}{node.name}/")
        reader = self._table.reader(node.kind, self.producer)
        if reader is None:
            raise UnsupportedError(no_mapping(node.kind))
        definition = body.definition(node.kind)
        source = _Node(self, node, definition or message("OpDef")(), scope)
        outputs = as_list(reader.read(source, *inputs))
        if definition is None:
            return outputs
        source.check_attributes()
        return [_with_dtype(value, number) for value, number in zip(outputs, source.dtypes)]


def no_mapping(kind: str) -> str:
    return "graphport has no mapping for this op" if kind in op_defs() else "it is not one of TensorFlow's own ops"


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

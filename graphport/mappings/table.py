"""A framework's table of mappings: two-way rows, and one-way functions where meanings differ."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import INT64, Array, Op, Value, constant
from graphport.ir.folding import refuse_huge_repeat
from graphport.ops.families import require_integer

Function = TypeVar("Function", bound=Callable[..., Any])
NEWEST = 10**6


class SourceNode:
    """A framework's node, as a mapping sees it.

    `node[name]` is an attribute, or its default. The importer refuses a node with an attribute that its mapping
    never read and that differs from the default: that is how a silent mistranslation is caught.
    """

    kind: str
    name: str
    version: int  # the ONNX opset, or the GraphDef's producer
    output_count: int

    def __getitem__(self, key: str) -> Any:
        raise NotImplementedError

    def get(self, key: str, default: Any = None) -> Any:
        """For an attribute that this node's op may not have at all, or has no default for."""
        raise NotImplementedError

    def ignore(self, *keys: str) -> None:
        """Declare that these attributes do not change the result."""
        for key in keys:
            self.get(key)


def choice(node: SourceNode, key: str, *allowed: str) -> str:
    """An attribute that names one of a few things."""
    if node[key] not in allowed:
        raise GraphportError(f"its {key} is {node[key]!r}, but must be one of {', '.join(allowed)}")
    return str(node[key])


def fixed(value: Value) -> Array:
    """The data of an input that must be a constant, because it goes into a property or decides what is built."""
    if value.is_constant:
        refuse_huge_repeat(value)
    data, pending = value.constant, [value]
    while pending:
        source = pending.pop()
        if source.origin and not source.is_baked:
            pending += source.origin.inputs
        source.is_baked = True
    return data


class Attr(NamedTuple):
    """A property comes from this attribute."""

    name: str

    def __str__(self) -> str:
        return f"attribute {self.name}"


class Input(NamedTuple):
    """A property comes from the input at this position, which is then not an input of the op."""

    position: int

    def __str__(self) -> str:
        return f"input {self.position}"


class Reader(NamedTuple):
    read: Callable[..., Any]  # (node, *inputs) -> the outputs
    ops: tuple[type[Op], ...]  # what it mainly builds, for `graphport ops`
    versions: range
    properties: dict[str, Any]


class Writer(NamedTuple):
    write: Callable[..., Any]  # (op, *inputs) -> the outputs, or None to leave it to the next writer
    kinds: tuple[str, ...]  # what it mainly emits
    versions: range


class Table:
    def __init__(self, package: str) -> None:
        self._package, self._is_loaded = package, False
        self.readers: dict[str, list[Reader]] = {}
        self.writers: dict[type[Op], list[Writer]] = {}

    def load(self) -> Table:
        """Import every module of the package, so that a new family needs no registration."""
        if not self._is_loaded:
            for module in pkgutil.iter_modules(import_module(self._package).__path__):
                import_module(f"{self._package}.{module.name}")
            self._is_loaded = True
        return self

    def reader(self, kind: str, version: int) -> Reader | None:
        for reader in self.readers.get(kind, ()):
            if version in reader.versions:
                return reader
        return None

    def reads(
        self,
        *kinds: str,
        op: type[Op] | tuple[type[Op], ...] = (),
        since: int = 0,
        until: int = NEWEST,
        **properties: Any,
    ) -> Callable[[Function], Function]:
        """Registers `function(node, *inputs)` for these framework ops, in versions `since` to `until`."""

        def register(function: Function) -> Function:
            reader = Reader(function, op if isinstance(op, tuple) else (op,), range(since, until + 1), properties)
            for kind in kinds:
                self.readers.setdefault(kind, []).append(reader)
            return function

        return register

    def writes(self, op: type[Op], *kinds: str, since: int = 0, until: int = NEWEST) -> Callable[[Function], Function]:
        """Registers `function(op, *inputs)`, which builds the op's outputs with `emit` and with other ops.

        If it returns None or raises UnsupportedError, the next writer is tried, and last the op's expansion.
        """

        def register(function: Function) -> Function:
            self.writers.setdefault(op, []).append(Writer(function, kinds, range(since, until + 1)))
            return function

        return register

    def row(
        self,
        *kinds: str,
        op: type[Op],
        since: int = 0,
        until: int = NEWEST,
        ignore: Sequence[str] = (),
        export: bool = True,
        **properties: Any,
    ) -> None:
        """A one-to-one mapping. Each property is an `Attr`, an `Input` or a plain value. The first kind is exported."""
        row = Row(kinds[0], op, ignore, properties)
        self.reads(*kinds, op=op, since=since, until=until, **properties)(row.read)
        if export:
            self.writes(op, kinds[0], since=since, until=until)(row.write)


class Row:
    def __init__(self, kind: str, op: type[Op], ignore: Sequence[str], properties: dict[str, Any]) -> None:
        self.kind, self.op, self.ignore = kind, op, ignore
        self.attributes = {key: source.name for key, source in properties.items() if isinstance(source, Attr)}
        self.inputs = {key: source.position for key, source in properties.items() if isinstance(source, Input)}
        self.plain = {key: source for key, source in properties.items() if not isinstance(source, Attr | Input)}

    def read(self, node: SourceNode, *inputs: Value | None) -> list[Value]:
        node.ignore(*self.ignore)
        settings = self.plain | {key: self._typed(key, node[name]) for key, name in self.attributes.items()}
        operands: list[Any] = list(inputs)
        late: list[tuple[str, Value]] = []
        for key, position in self.inputs.items():
            if position < len(inputs) and (source := inputs[position]) is not None:
                operands[position] = None
                is_tuple = "tuple" in self.op.properties[key]
                if "int" in self.op.properties[key] and "float" not in self.op.properties[key]:
                    require_integer(source, f"its {key}")
                if source.is_constant or late:
                    settings[key] = (
                        fixed(source).ravel().tolist() if is_tuple else self._typed(key, fixed(source).item())
                    )
                else:
                    settings[key] = () if is_tuple else 0
                    late.append((key, source))
        op, operands = self.op(**settings), [value for value in operands if value is not None]
        return ops.apply_with(op, *late[0], *operands) if late else op.apply(*operands)

    def _typed(self, key: str, setting: Any) -> Any:
        return bool(setting) if self.op.properties[key] == "bool" else setting

    def write(self, op: Op, *inputs: Value) -> list[Value] | None:
        from graphport.mappings.lowering import emit_all

        for key, setting in op.settings.items():
            if key in self.inputs and setting is None:
                return None
            if (
                key not in self.inputs
                and key not in self.attributes
                and setting != self.plain.get(key, getattr(self.op, key, None))
            ):
                return None
        operands = list(inputs)
        for key, position in self.inputs.items():
            setting = getattr(op, key)
            value = constant(setting, inputs[0].dtype if isinstance(setting, float) else INT64)
            operands.insert(position if position >= 0 else len(operands) + 1 + position, value)
        return emit_all(self.kind, *operands, **{name: getattr(op, key) for key, name in self.attributes.items()})

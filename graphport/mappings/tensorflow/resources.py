"""What variables and tables hold at each point of an import.

Nothing of them is left in the graph: a read becomes the value that was last written. A handle is a constant that
names its resource, so it passes through calls and Identity like any other value.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import STRING, Graph, TensorType, Value, constant, current_graph
from graphport.mappings.tensorflow.control import CallingNode

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's shared name for what is not shared


class Cell(NamedTuple):
    """A tensor that outlives a call: a variable, or the keys or the values of a table."""

    name: str
    type: TensorType


Load = Callable[[], Value]


class Resource(NamedTuple):
    cells: tuple[Cell, ...]
    is_reference: bool = False  # a variable of TensorFlow 1, which any op may read
    vacant_keys: tuple[Value, ...] = ()  # what a dense table stores in its free buckets


def resource_key(node_name: str, shared_name: str) -> str:
    return node_name if shared_name in ("", _ANONYMOUS) else shared_name


class Resources:
    """`saved` has the checkpoint's tensors by resource key, and `model_path` says where assets lie."""

    def __init__(self, graph: Graph, saved: Mapping[str, list[Load]], model_path: Path | None) -> None:
        self.saved, self.model_path = saved, model_path
        self.has_references = False  # only if one is assigned to; else such a variable is just its value
        self.loaders: dict[Cell, Load] = {}
        self._graph = graph
        self._by_handle: dict[bytes, Resource] = {}
        self._initial: dict[Cell, Value] = {}
        self._was_read: set[Cell] = set()
        self._written: dict[Cell, Value] = {}

    def handle(self, key: str, resource: Resource) -> tuple[Value, Resource]:
        """Nodes with the same key share the resource of the first."""
        token = b"\0resource " + key.encode(errors="surrogateescape")
        return constant(token), self._by_handle.setdefault(token, resource)

    def find(self, value: Value) -> Resource | None:
        data = value.data
        return None if data is None or data.ndim or data.dtype != STRING else self._by_handle.get(data.item())

    def cells(self, handle: Value, count: int) -> tuple[Cell, ...]:
        if (resource := self.find(handle)) is None:
            raise UnsupportedError("its variable or table is chosen at run time, or is not part of the model")
        if len(resource.cells) != count:
            raise GraphportError("it mistakes a variable for a table, or a table for a variable")
        return resource.cells

    def initial(self, cell: Cell) -> Value:
        if cell not in self._initial:
            self._initial[cell] = self.loaders[cell]()
        return self._initial[cell]

    def start_with(self, cell: Cell, value: Value) -> Value | None:
        """Returns what an initializer had put there, if one had."""
        replaced, self._initial[cell] = self._initial.get(cell), value
        return replaced

    def read(self, cell: Cell) -> Value:
        if cell in self._written:
            return self._written[cell]
        self._was_read.add(cell)
        return self.initial(cell)

    def write(self, cell: Cell, value: Value) -> None:
        if current_graph() is not self._graph:
            raise UnsupportedError("it changes a variable inside a branch or loop of TensorFlow 1")
        if value.dtype != cell.type.dtype:
            raise GraphportError(f"{cell.name!r} is {cell.type}, and cannot hold {value.type}")
        self._written[cell] = value

    def dereference(self, value: Value) -> Value:
        resource = self.find(value)
        return self.read(resource.cells[0]) if resource and resource.is_reference else value

    def end_initialization(self) -> None:
        """What was written so far is what every call starts with."""
        self._initial.update(self._written)
        self._written, self._was_read = {}, set()

    @property
    def state(self) -> list[Cell]:
        """The cells through which one call affects the next."""
        return [cell for cell in self._written if cell in self._was_read]

    @contextmanager
    def nested(self, values: Mapping[Cell, Value]) -> Iterator[dict[Cell, Value]]:
        """For a branch or loop body that starts with `values`. Its writes are undone, and put in the yielded dict."""
        outer_graph, outer = self._graph, self._written
        before = {**outer, **values}
        self._graph, self._written = current_graph(), dict(before)
        changes: dict[Cell, Value] = {}
        try:
            yield changes
            changes.update({cell: value for cell, value in self._written.items() if value is not before.get(cell)})
        finally:
            self._graph, self._written = outer_graph, outer


class StatefulNode(CallingNode):
    resources: Resources

    @property
    def resource_key(self) -> str:
        return resource_key(self.name, self.get("shared_name", ""))

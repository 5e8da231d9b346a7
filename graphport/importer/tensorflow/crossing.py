"""Taking variables and tables into and out of branches and loops.

The mappings of If, Case and While never see a handle. A variable that their functions change becomes one more
result, and in a loop one more state.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphport.errors import UnsupportedError
from graphport.formats.tensorflow_tensors import Function
from graphport.ir import Graph, Value, as_list
from graphport.mappings.tensorflow.resources import Cell, StatefulNode

LOOPS = ("While", "StatelessWhile")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")


def read_with_resources(
    read: Callable[..., Any], node: StatefulNode, inputs: list[Value], may_write: bool
) -> list[Value]:
    carried: list[Cell] = []
    while may_write:  # a variable that varies can open a branch that changes another
        with Graph(), node.resources.nested({}):
            trial = _Crossing(node, inputs, carried)
            trial.read(read)
        fresh = [cell for cell in trial.changed if cell not in carried]
        carried, may_write = carried + fresh, bool(fresh)
    return _Crossing(node, inputs, carried).read(read)


class _Crossing:
    """Stands in for the node."""

    def __init__(self, node: StatefulNode, inputs: list[Value], carried: list[Cell]) -> None:
        self.changed: dict[Cell, Value] = {}
        self._node, self._resources, self._carried = node, node.resources, carried
        self._is_loop = node.kind in LOOPS
        self._selector, self._arguments = ([], inputs) if self._is_loop else (inputs[:1], inputs[1:])
        self._handles = self._handles_among(inputs) if self._is_loop else None

    def __getattr__(self, key: str) -> Any:
        return getattr(self._node, key)

    def __getitem__(self, key: str) -> Any:
        return self._node[key]

    def read(self, read: Callable[..., Any]) -> list[Value]:
        states = [self._resources.read(cell) for cell in self._carried] if self._is_loop else []
        outputs = as_list(read(self, *self._selector, *self._plain(self._arguments), *states))
        for cell, value in zip(self._carried, outputs[len(outputs) - len(self._carried) :]):
            self._resources.write(cell, value)
        return _merged(outputs[: len(outputs) - len(self._carried)], self._handles or {})

    def call(self, function: Function, inputs: Sequence[Value]) -> list[Value]:
        count = len(self._plain(self._arguments))
        with self._resources.nested(dict(zip(self._carried, inputs[count:]))) as changes:
            results = self._node.call(function, _merged(inputs[:count], self._handles_among(self._arguments)))
            states = [self._resources.read(cell) for cell in self._carried]
        if self._is_loop and function.name == self._node["cond"].name:
            if changes:
                raise UnsupportedError("its condition changes a variable")
            return results
        self.changed.update(changes)
        handles = self._handles_among(results)
        if self._handles is not None and _tokens(handles) != _tokens(self._handles):
            raise UnsupportedError("it chooses a variable or table at run time")
        self._handles = handles
        return [*self._plain(results), *states]

    def _handles_among(self, values: Sequence[Value]) -> dict[int, Value]:
        return {position: value for position, value in enumerate(values) if self._resources.find(value)}

    def _plain(self, values: Sequence[Value]) -> list[Value]:
        return [value for value in values if not self._resources.find(value)]


def _tokens(handles: dict[int, Value]) -> dict[int, bytes]:
    return {position: handle.constant.item() for position, handle in handles.items()}


def _merged(plain: Sequence[Value], handles: dict[int, Value]) -> list[Value]:
    values = list(plain)
    for position, handle in handles.items():
        values.insert(position, handle)
    return values

"""A framework's own node, carried as it is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

from graphport.errors import UnsupportedError
from graphport.ir import Graph, Op, Type, Value, constant

# Stands for an optional input that is left out.
ABSENT = constant(False)


class Opaque(Op):
    """A node of another ONNX domain; during an export, also every node that is already in the target's terms.

    An attribute may be a Graph. The node's last `captures` inputs are then that graph's last inputs.
    """

    kind: str
    domain: str = ""
    attributes: tuple[tuple[str, Any], ...] = ()
    types: tuple[Type, ...] = ()
    captures: int = 0
    is_random = True  # for all we know

    @property
    def graphs(self) -> Sequence[Graph]:
        return [setting for _, setting in self.attributes if type(setting) is Graph]

    def map_graphs(self, change: Callable[[Graph], Graph]) -> Self:
        if not self.graphs:
            return self
        return self.replace(attributes=[(key, change(v) if type(v) is Graph else v) for key, v in self.attributes])

    def infer(self, *inputs: Value) -> Sequence[Type]:
        return self.types

    def execute(self, *_: Any) -> Sequence[Any]:
        raise UnsupportedError(f"{self.domain}.{self.kind} is not a standard op; try the onnxruntime engine")

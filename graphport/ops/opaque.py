"""A framework's own nodes, carried as they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from graphport.errors import UnsupportedError
from graphport.ir import Graph, Op, Results, TensorType, Type, Value, constant

# Stands for an optional input that is left out.
ABSENT = constant(False)
# The type of a value of which the source says nothing, because a node of another domain makes it.
UNTYPED = TensorType(np.dtype("V0"), None)


def is_untyped(type: Type) -> bool:
    return isinstance(type, TensorType) and type.dtype == UNTYPED.dtype


class Opaque(Op):
    """A node of another ONNX domain; during an export, also every node that is already in the target's terms.

    An attribute may be a Graph. The node's last `captures` inputs are then that graph's last inputs.
    """

    kind: str
    domain: str = ""
    attributes: tuple[tuple[str, Any], ...] = ()
    types: tuple[Type, ...] = ()
    captures: int = 0
    gaps: tuple[int, ...] = ()  # the positions of optional outputs that are left out
    is_random = True  # for all we know

    @property
    def graphs(self) -> Sequence[Graph]:
        return [setting for _, setting in self.attributes if isinstance(setting, Graph)]

    def map_graphs(self, change: Callable[[Graph], Graph]) -> Self:
        if not self.graphs:
            return self
        return self.replace(attributes=[(key, change(v) if isinstance(v, Graph) else v) for key, v in self.attributes])

    def infer(self, *inputs: Value) -> Sequence[Type]:
        return self.types

    def execute(self, *_: Any) -> Sequence[Any]:
        raise UnsupportedError(f"{self.domain}.{self.kind} is not a standard op; try the onnxruntime engine")


class Original(Op):
    """A source node that takes several ops to say, kept whole so that its own format can have it back.

    Everything else sees its expansion. Inputs and outputs that the node leaves out are not among the op's.
    """

    node: Any  # the importer's: `build(inputs)` gives the outputs, and `infer(inputs)` their types
    is_foldable = False

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.__dict__["name"] = self.node.kind

    def __repr__(self) -> str:
        return f"original({self.name})"

    def infer(self, *inputs: Value) -> Sequence[Type]:
        return self.node.infer(inputs)

    def expand(self, *inputs: Value) -> Results:
        return self.node.build(inputs)


class RandomOriginal(Original):
    is_random = True

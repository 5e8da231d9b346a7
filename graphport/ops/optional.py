"""Values that may be missing."""

from __future__ import annotations

from typing import Any

from graphport.ir import BOOL, Gradients, Node, Op, OptionalType, TensorType, Type, Value, constant


class OptionalOf(Op):
    """Wraps its input; without one, it is a missing value of type `element`."""

    element: Any = None
    moved_inputs = None

    def infer(self, *value: Any) -> Type:
        return OptionalType(value[0].type if value else self.element)

    def compute(self, *value: Any) -> Any:
        return value[0] if value else None

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad]


class OptionalHasElement(Op):
    is_differentiable = False

    def simplify(self, value: Value) -> Value | None:
        return None if isinstance(value.type, OptionalType) else constant(True)

    def infer(self, value: Value) -> Type:
        return TensorType(BOOL, ())

    def compute(self, value: Any) -> bool:
        return value is not None


class OptionalGetElement(Op):
    moved_inputs = None

    def simplify(self, value: Value) -> Value | None:
        return None if isinstance(value.type, OptionalType) else value

    def infer(self, value: Any) -> Type:
        return value.type.element

    def compute(self, value: Any) -> Any:
        if value is None:
            raise ValueError("the optional value is missing")
        return value

    def gradient(self, node: Node, grad: Value) -> Gradients:
        return [grad]

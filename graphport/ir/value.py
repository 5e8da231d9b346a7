"""Values and the nodes that make them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from graphport.errors import GraphportError, UnknownRankError, UnsupportedError
from graphport.ir.dims import Shape, is_static
from graphport.ir.types import STRING, Array, DType, TensorType, Type

if TYPE_CHECKING:
    from graphport.ir.graph import Graph
    from graphport.ir.op import Op

# Every op class by name. Operators look their ops up here, because ops are defined a layer above.
OPS: dict[str, type[Op]] = {}
_LONGEST_SHAPE = 1 << 16


def _operator(name: str, swapped: bool = False) -> Any:
    def apply(self: Value, *other: Any) -> Value:
        return OPS[name]()(*other, self) if swapped else OPS[name]()(self, *other)

    return apply


class Value:
    """A graph input, a node's output, or a constant.

    A constant belongs to no graph, so any graph can use it. One that came from folding remembers the folded
    node as its `origin`: a large one is computed from it only when read, and gradients reach weights through it.
    `==` is identity; the op is `Equal`.
    """

    __slots__ = ("data", "graph", "index", "is_baked", "name", "node", "origin", "seed", "type", "uses")
    __array_ufunc__ = None  # so that `array * value` comes to `__rmul__`

    def __init__(self, type: Type, graph: Graph | None, node: Node | None = None, index: int = 0) -> None:
        self.type, self.graph, self.node, self.index = type, graph, node, index
        self.name: str | None = None
        self.uses: dict[Node, tuple[int, ...]] = {}  # -> the positions among its inputs; not kept for constants
        self.data: Array | None = None
        self.origin: Node | None = None
        self.seed = 0  # of a folded constant: the size of the largest constant of the model that went into it
        self.is_baked = False  # copied into an op's property, where no gradient can reach it

    @property
    def tensor_type(self) -> TensorType:
        if type(self.type) is not TensorType:
            raise GraphportError(f"expected a tensor, not {self.type}")
        return self.type

    @property
    def dtype(self) -> DType:
        return self.tensor_type.dtype

    @property
    def has_rank(self) -> bool:
        return self.tensor_type.shape is not None

    @property
    def shape(self) -> Shape:
        shape = self.tensor_type.shape
        if shape is None:
            raise UnknownRankError("the rank of an input is not known; give the model's inputs one with --input-shape")
        return shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int | None:
        """The number of elements, if it is known."""
        shape: Any = self.tensor_type.shape
        return prod(shape) if is_static(shape) else None

    def static_dim(self, axis: int) -> int:
        """A dimension that the caller cannot do without."""
        dim = self.shape[axis]
        if not isinstance(dim, int):
            raise UnsupportedError(f"axis {axis} of {self.type} must have a known size; fix it with --input-shape")
        return dim

    @property
    def is_constant(self) -> bool:
        return self.graph is None

    @property
    def constant(self) -> Array:
        """The data of a constant. To derive a weight, apply ops to the Value instead: they fold lazily."""
        if self.data is not None:
            return self.data
        if self.origin is None:
            raise UnsupportedError(f"{self.name or 'an input'} must be a constant, but is computed at run time")
        return self.origin.evaluate()[self.index]

    @property
    def content(self) -> Shape:
        """The elements of a small integer tensor, flat, as far as they are known."""
        if (self.size or 0) > _LONGEST_SHAPE:
            raise GraphportError(f"{self.type} is too long to be a list of sizes or axes")
        if self.is_constant:
            return tuple(self.constant.ravel().tolist())
        if self.size is None:
            raise UnknownRankError("the length of a shape is not known; fix the model's inputs with --input-shape")
        return self.tensor_type.content or (None,) * self.size

    @property
    def op(self) -> Op | None:
        """The op that computes this value at run time, if one does."""
        return self.node.op if self.node else None

    def __repr__(self) -> str:
        return f"<{self.name or (self.node.op.name if self.node else 'value')}: {self.type}>"

    def __bool__(self) -> bool:
        raise TypeError("a Value has no truth before a run; use `is None`, Where or cond")

    __iter__ = None  # indexing never raises IndexError, so iteration would not end
    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swapped=True)
    __floordiv__, __rfloordiv__ = _operator("floor_div"), _operator("floor_div", swapped=True)
    __mod__, __pow__, __matmul__ = _operator("floor_mod"), _operator("pow"), _operator("mat_mul")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __and__, __or__, __invert__ = _operator("and"), _operator("or"), _operator("not")
    __neg__, __abs__ = _operator("neg"), _operator("abs")

    def __getitem__(self, key: Any) -> Value:
        """NumPy's basic indexing. Indices and bounds may be integer Values."""
        slicing: Any = OPS["slice"]
        return slicing.index(self, key if isinstance(key, tuple) else (key,))


class Node:
    """One use of an op."""

    __slots__ = ("cost", "inputs", "op", "outputs")

    def __init__(self, op: Op, inputs: Sequence[Value], types: Sequence[Type], graph: Graph | None) -> None:
        self.op, self.inputs = op, list(inputs)
        self.outputs = [Value(type, graph, self, index) for index, type in enumerate(types)]
        self.cost = 0  # of a folded node: how many ops run each time that its lazy result is read
        for position, value in enumerate(inputs):
            if value.graph is not None:
                value.uses[self] = (*value.uses.get(self, ()), position)

    @property
    def output(self) -> Value:
        return self.outputs[0]

    @property
    def is_used(self) -> bool:
        for value in self.outputs:  # noqa: SIM110 (every pass asks this of every node, and `any` is slower)
            if value.uses:
                return True
        return False

    @property
    def name(self) -> str:
        """What to call the node in a message."""
        return next((value.name for value in self.outputs if value.name), self.op.name)

    def evaluate(self) -> list[Array]:
        """Compute a node whose inputs are all constants."""
        from graphport.ir.op import evaluate

        with np.errstate(all="ignore"):
            return evaluate(self.op, [value.constant for value in self.inputs], [v.type for v in self.outputs])

    def detach(self) -> None:
        for value in self.inputs:
            value.uses.pop(self, None)

    def __repr__(self) -> str:
        return f"{self.outputs} = {self.op!r}{self.inputs}"


def constant(data: Any, dtype: Any = None, name: str | None = None) -> Value:
    """A constant that shares `data`'s memory. Python integers default to int64, and text becomes bytes."""
    if isinstance(data, str | bytes):
        data = np.array(data.encode() if isinstance(data, str) else data, STRING)
    array = np.asarray(data, dtype)
    value = Value(TensorType(array.dtype, array.shape), None)
    value.data, value.name = array, name
    return value

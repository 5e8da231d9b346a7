"""The base class of op objects."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, TypeVar, cast, dataclass_transform

import numpy as np

from graphport.errors import GraphportError, UnknownRankError, UnsupportedError
from graphport.ir.dims import Dim
from graphport.ir.types import FLOAT32, INT64, NARROW_FLOATS, Array, OptionalType, SequenceType, TensorType, Type
from graphport.ir.value import OPS, Node, Value, constant

if TYPE_CHECKING:
    from graphport.ir.graph import Graph, Inline

Results: TypeAlias = Value | Sequence[Value]
# One entry per input; missing ones at the end are None. A function is called only if that gradient is wanted.
Gradients: TypeAlias = Sequence[Value | Callable[[], Value] | None]
Infer = TypeVar("Infer", bound=Callable[..., Any])

BUILDING: ContextVar[Graph] = ContextVar("the graph that new nodes go to")
current_graph = BUILDING.get
_SINGLES = (Value, TensorType, SequenceType, OptionalType)
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Op:
    """An operation with its properties, which are the class's annotated attributes.

    A primitive defines `infer`, `compute` and `gradient`. A composite defines `expand` and gets all three.
    Calling an op on values adds a node to the graph being built. A base class says `abstract=True`.
    """

    name: ClassVar[str]
    properties: ClassVar[dict[str, str]] = {}  # name -> annotation, in declaration order
    is_random: ClassVar[bool] = False  # or stateful: never folded or merged
    has_effect: ClassVar[bool] = False  # runs even when nothing reads its outputs
    is_foldable: ClassVar[bool] = True
    is_differentiable: ClassVar[bool] = True  # False declares that no gradient flows through it
    broadcasts: ClassVar[bool] = False  # its gradients are summed back to the inputs' shapes for it
    widens_floats: ClassVar[bool] = True  # `compute` gets narrow floats as float32
    moved_inputs: ClassVar[int | None] = 0  # how many leading inputs are only copied around; None for all

    def __init_subclass__(cls, abstract: bool = False) -> None:
        own = {key: str(hint) for key, hint in cls.__dict__.get("__annotations__", {}).items()}
        cls.properties = cls.properties | {key: hint for key, hint in own.items() if "ClassVar" not in hint}
        if "name" not in cls.__dict__:
            cls.name = _WORD_START.sub("_", cls.__name__).lower()
        if not abstract:
            if OPS.get(cls.name, cls).__module__ != cls.__module__:
                raise GraphportError(f"an op named {cls.name!r} already exists; give yours another `name`")
            OPS[cls.name] = cls

    def __init__(self, **settings: Any) -> None:
        for key, setting in settings.items():
            if key not in self.properties:
                raise TypeError(f"{type(self).__name__} has no property {key!r}")
            self.__dict__[key] = np.dtype(setting) if key == "dtype" and setting is not None else _plain(setting)
        for key in self.properties:
            if not hasattr(self, key):
                raise TypeError(f"{type(self).__name__} needs the property {key!r}")

    def __setattr__(self, key: str, setting: Any) -> None:
        raise AttributeError("ops are immutable; use replace()")

    @property
    def settings(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.properties}

    def replace(self, **settings: Any) -> Self:
        return type(self)(**self.settings | settings)

    def _identity(self) -> tuple[Any, ...]:
        if not self.properties:
            return (type(self),)
        return (type(self), *[_hashable(getattr(self, key)) for key in self.properties])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Op) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        shown = {key: str(v) if isinstance(v, np.dtype) else repr(v) for key, v in self.settings.items()}
        return f"{self.name}({', '.join(f'{key}={text}' for key, text in shown.items())})"

    def _arguments(self, kind: type) -> tuple[Any, ...]:
        return tuple(item for item in _flatten(tuple(self.settings.values())) if type(item) is kind)

    @property
    def iargs(self) -> tuple[int, ...]:
        return self._arguments(int)

    @property
    def targs(self) -> tuple[float, ...]:
        return self._arguments(float)

    @property
    def bargs(self) -> tuple[bool, ...]:
        return self._arguments(bool)

    # Building

    def apply(self, *inputs: Any) -> list[Value]:
        """Add a node and return all its outputs. Plain numbers, arrays and lists become Values."""
        for item in inputs:
            if type(item) is not Value:
                inputs = tuple([item if type(item) is Value else self.coerce(item, inputs) for item in inputs])
                break
        return current_graph().add(self, inputs)

    def __call__(self, *inputs: Any) -> Value:
        (output,) = self.apply(*inputs)
        return output

    def coerce(self, item: Any, inputs: Sequence[Any]) -> Value:
        """A list becomes an int64 vector, an integer an int64, and a float takes the first input's dtype."""
        if isinstance(item, list | tuple | range):
            if any(isinstance(element, Value) for element in item):
                joining: Any = OPS["concat"]
                return joining.vector(item)
            return constant(item, INT64)
        return constant(item, inputs[0].dtype if type(item) is float and isinstance(inputs[0], Value) else None)

    # What an op defines. Each method takes the node's inputs as its parameters.

    def simplify(self, *inputs: Any, **_: Any) -> Results | None:
        """Something simpler to build instead, judged by types and integer constants alone.

        Rules that look at producers or at float constants belong in `passes`: gradients need those intact.
        """
        return None

    def expand(self, *inputs: Any, **_: Any) -> Results:
        """The same result in terms of other ops."""
        raise UnsupportedError("it has no expansion into other ops")

    def infer(self, *inputs: Any, **_: Any) -> Type | Sequence[Type]:
        """The types of the outputs. Raises GraphportError for inputs that do not fit."""
        from graphport.ir.graph import Graph

        with Graph():
            return [value.type for value in as_list(self.expand(*inputs))]

    def infer_content(self, *elements: Any, **_: Any) -> Array | Sequence[Dim] | Dim:
        """The elements of a small integer result, from object arrays of the inputs' elements. None if unknown."""
        return None

    def compute(self, *arrays: Any, **_: Any) -> Any:
        """The result on NumPy arrays, which must not be changed; a tuple if there are several outputs."""
        raise UnsupportedError(f"{self.name} cannot run on the NumPy engine")

    def gradient(self, *node_and_grads: Any, **_: Any) -> Gradients:
        """Given the node and one incoming gradient per output, the gradient of each input."""
        raise UnsupportedError("it has no gradient rule")

    def layout_inputs(self, node: Node) -> int:
        """How many leading inputs a transpose can be moved across. See `permuted`."""
        return 0

    def permuted(self, *perm_and_inputs: Any, **_: Any) -> Results:
        """Given `perm` and the inputs, with the layout inputs transposed by it: the outputs, transposed by it too.

        Scalar inputs come unchanged, and an output of lower rank is returned in its original layout.
        """
        return self.apply(*perm_and_inputs[1:])

    def with_runtime(self, *key_setting_and_inputs: Any, **_: Any) -> Results:
        """Given a property's name, the Value that computes it, and the inputs: the outputs."""
        raise UnsupportedError(f"its {key_setting_and_inputs[0]} must be a constant, but is computed at run time")

    def rebuild(self, inline: Inline, *inputs: Value) -> list[Value]:
        """Apply the op to other inputs. One with nested graphs traces them anew through `inline`."""
        return self.apply(*inputs)

    @property
    def graphs(self) -> Sequence[Graph]:
        """Nested graphs. An op that has any defines `execute` in place of `compute`, and `map_graphs`."""
        return ()

    def with_nested(self) -> list[Op]:
        """This op, and every op in its graphs at any depth."""
        return [self, *[node.op for graph in self.graphs for node in graph.walk()]]

    @property
    def holds_effect(self) -> bool:
        return any(op.has_effect for op in self.with_nested())

    def map_graphs(self, change: Callable[[Graph], Graph]) -> Self:
        return self

    def execute(self, *programs_and_arrays: Any, **_: Any) -> Sequence[Any]:
        """Given a list of functions that run `graphs`, and the input arrays: all outputs."""
        raise UnsupportedError(f"{self.name} cannot run on the NumPy engine")

    @classmethod
    def defines(cls, method: str) -> bool:
        return getattr(cls, method) is not getattr(Op, method)


def _plain(setting: Any) -> Any:
    if type(setting) in (list, tuple, range):
        return tuple([item if type(item) is int else _plain(item) for item in setting]) if setting else ()
    return setting.item() if isinstance(setting, np.generic) else setting


def _hashable(setting: Any) -> Any:
    if type(setting) is float:
        return setting.hex()
    if type(setting) is tuple:
        return tuple([item if type(item) is int else _hashable(item) for item in setting])
    if isinstance(setting, np.dtype):
        return setting.name  # a dtype finds itself equal to None
    if isinstance(setting, np.ndarray):
        return setting.dtype.name, setting.shape, tuple(setting.flat) if setting.dtype == object else setting.tobytes()
    return setting if setting.__hash__ else id(setting)


def _flatten(settings: tuple[Any, ...]) -> Iterator[Any]:
    for setting in settings:
        yield from _flatten(setting) if type(setting) is tuple else (setting,)


def as_list(results: Any) -> list[Any]:
    """One value or type, or several, as a list."""
    return [results] if type(results) in _SINGLES else list(results)


def any_rank(infer: Infer) -> Infer:
    """For an `infer` whose one output has the first input's dtype: an open rank in gives an open rank out."""

    @wraps(infer)
    def tolerant(self: Op, *inputs: Value) -> Any:
        try:
            return infer(self, *inputs)
        except UnknownRankError:
            return TensorType(inputs[0].dtype, None)

    return cast(Infer, tolerant)


def evaluate(op: Op, arrays: Sequence[Any], types: Sequence[Type]) -> list[Any]:
    """Run `op.compute`, with narrow floats widened for arithmetic, and give the results their inferred dtypes."""
    if op.moved_inputs == 0 and op.widens_floats:
        arrays = [a.astype(FLOAT32) if type(a) is np.ndarray and a.dtype in NARROW_FLOATS else a for a in arrays]
    try:
        results = op.compute(*arrays)
    except (ValueError, IndexError, OverflowError, np.linalg.LinAlgError) as error:
        raise GraphportError(str(error)) from error
    if type(results) is not tuple:
        results = (results,)
    return [np.asarray(r, t.dtype) if type(t) is TensorType else r for r, t in zip(results, types, strict=True)]

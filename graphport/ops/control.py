"""Branches, loops and assertions. The gradients of If and While are in `graphport.autodiff`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import (
    BOOL,
    INT64,
    INT64_MAX,
    Array,
    Dim,
    Graph,
    Inline,
    Op,
    Results,
    SequenceType,
    TensorType,
    Type,
    Value,
    as_list,
    close,
    constant,
    inline,
    join_types,
    trace,
)

Program = Callable[..., list[Any]]
MOST_TRACES = 256  # of one body: a loop is traced until its types settle, and nested loops multiply that
_TRACES = ContextVar("how often the enclosing loops have been traced", default=1)


def _seen_from_outside(type: Any, inputs: Sequence[Value]) -> Any:
    """`type` without the symbols that were born inside a nested graph, where they may differ from run to run."""
    known = {size for value in inputs for size in _sizes_in(value.type)}

    def seen(size: Dim) -> Dim:
        return size if isinstance(size, int) or size in known else None

    if isinstance(type, TensorType):
        return TensorType(type.dtype, type.shape and tuple(map(seen, type.shape)))
    type = type._replace(element=_seen_from_outside(type.element, inputs))
    return type._replace(length=seen(type.length)) if isinstance(type, SequenceType) else type


def _sizes_in(type: Type) -> tuple[Dim, ...]:
    if isinstance(type, TensorType):
        return (*(type.shape or ()), *(type.content or ()))
    return (*_sizes_in(type.element), getattr(type, "length", None))


class If(Op):
    """Inputs: a boolean scalar, then the inputs of both branches."""

    then: Graph
    otherwise: Graph

    @property
    def graphs(self) -> Sequence[Graph]:
        return self.then, self.otherwise

    def map_graphs(self, change: Callable[[Graph], Graph]) -> Self:
        return self.replace(then=change(self.then), otherwise=change(self.otherwise))

    def simplify(self, condition: Value, *inputs: Value) -> Results | None:
        return (
            inline(self.then if condition.constant.item() else self.otherwise, inputs)
            if condition.is_constant
            else None
        )

    def infer(self, condition: Value, *inputs: Value) -> list[Type]:
        if len(self.then.outputs) != len(self.otherwise.outputs):
            raise GraphportError("the branches have different numbers of outputs")
        pairs = zip(self.then.outputs, self.otherwise.outputs)
        return [_seen_from_outside(join_types(first.type, second.type), inputs) for first, second in pairs]

    def execute(self, branches: Sequence[Program], condition: Array, *inputs: Any) -> list[Any]:
        return branches[0 if condition.item() else 1](*inputs)

    def rebuild(self, inline: Inline, *inputs: Value) -> list[Value]:
        return cond(inputs[0], *[partial(inline, branch, inputs[1:]) for branch in self.graphs])


def cond(condition: Value, then: Callable[[], Results], otherwise: Callable[[], Results]) -> list[Value]:
    """An If from two functions, which may use any value of the enclosing graphs."""
    if condition.is_constant:
        return as_list(then() if condition.constant.item() else otherwise())
    branches = trace(then), trace(otherwise)
    return If(then=branches[0], otherwise=branches[1]).apply(ops.reshape(condition, []), *close(*branches))


def switch(index: Value, branches: Sequence[Callable[[], Results]]) -> list[Value]:
    """The branch that `index` picks; the last one if it is out of range."""

    def search(low: int, high: int, index: Value) -> list[Value]:
        if high - low == 1:
            return as_list(branches[low]())
        middle = (low + high) // 2
        return cond(index < middle, partial(search, low, middle, index), partial(search, middle, high, index))

    return search(0, len(branches), ops.Where()(index < 0, len(branches), index))


class ListRead(Op, abstract=True):
    """Looks into the list that is its first input, and keeps no hold on it."""


class ListChange(Op, abstract=True):
    """Gives the list that is its first input, changed; in place, if that is an OwnedList."""


class OwnedList(list[Any]):
    """A loop's own copy of a list, of which nothing needs an earlier version."""


class While(Op):
    """The one loop. It runs while `go` holds, at most `limit` times.

    Inputs: limit, go, the `states` initial states, then values that every step reads.
    The body maps (step number, *states, *those values) to (go, *states, *items).
    Outputs: the last states, then each item stacked over the steps.
    """

    body: Graph
    states: int

    @property
    def graphs(self) -> Sequence[Graph]:
        return (self.body,)

    def map_graphs(self, change: Callable[[Graph], Graph]) -> Self:
        return self.replace(body=change(self.body))

    def is_counted(self, go: Value) -> bool:
        """Whether only `limit` ends the loop."""
        return all(flag.is_constant and flag.constant.item() for flag in (go, self.body.outputs[0]))

    def infer(self, limit: Value, go: Value, *inputs: Value) -> list[Type]:
        steps: Dim = limit.content[0] if self.is_counted(go) else None
        steps = max(steps, 0) if isinstance(steps, int) else steps
        types = [_seen_from_outside(state.type, inputs) for state in self.body.inputs[1 : 1 + self.states]]
        for item in self.body.outputs[1 + self.states :]:
            shape = _seen_from_outside(item.tensor_type, inputs).shape
            types.append(TensorType(item.dtype, None if shape is None else (steps, *shape)))
        return types

    def sizes_outside(self, inner: Value, inputs: Sequence[Value]) -> list[Any]:
        """The dimensions of a value of the body, read from the loop's states and shared values, or else None."""
        homes = {
            size: (actual, axis)
            for formal, actual in zip(self.body.inputs[1:], inputs)
            if isinstance(formal.type, TensorType)
            for axis, size in enumerate(formal.type.shape or ())
        }
        return [s if isinstance(s, int) else ops.dim(*homes[s]) if s in homes else None for s in inner.shape]

    def is_steady(self, inner: Value, inputs: Sequence[Value]) -> bool:
        """Whether a value of the body is a tensor that has one shape in all steps."""
        if not isinstance(inner.type, TensorType) or not inner.has_rank:
            return False
        return None not in _seen_from_outside(inner.type, inputs).shape

    @cached_property
    def _owned_lists(self) -> list[bool]:
        """For each state, whether it is a list that goes through one chain of changes, and is read before each."""
        places = {node: place for place, node in enumerate(self.body.nodes)}

        def is_chain(items: Value, end: Value) -> bool:
            while items is not end:
                if not items.uses:
                    return False
                *reads, change = sorted(items.uses, key=lambda node: places.get(node, len(places)))
                if not (isinstance(change.op, ListChange) and all(isinstance(r.op, ListRead) for r in reads)):
                    return False
                items = change.output
            is_only_read = all(isinstance(node.op, ListRead) for node in end.uses if node in places)
            return is_only_read and self.body.outputs.count(end) == 1

        pairs = zip(self.body.inputs[1 : 1 + self.states], self.body.outputs[1:])
        return [isinstance(state.type, SequenceType) and is_chain(state, result) for state, result in pairs]

    def execute(self, programs: Sequence[Program], limit: Array, go: Array, *inputs: Any) -> list[Any]:
        states = [OwnedList(state) if is_owned else state for state, is_owned in zip(inputs, self._owned_lists)]
        shared = inputs[self.states :]
        items = self.body.outputs[1 + self.states :]
        rows = []
        for step in range(limit.item()):
            if not go.item():
                break
            go, *results = programs[0](np.array(step, INT64), *states, *shared)
            states = results[: self.states]
            rows.append(results[self.states :])
        states = [list(state) if type(state) is OwnedList else state for state in states]
        if rows:
            return [*states, *[np.stack(column) for column in zip(*rows)]]
        sizes: dict[Dim, int] = {}
        for formal, actual in zip(self.body.inputs[1:], inputs):
            if isinstance(formal.type, TensorType):
                sizes.update(zip(formal.type.shape or (), actual.shape))
        shapes = [
            [s if isinstance(s, int) else sizes.get(s, 0) for s in item.tensor_type.shape or ()] for item in items
        ]
        return [*states, *[np.empty((0, *shape), item.dtype) for item, shape in zip(items, shapes)]]

    def rebuild(self, inline: Inline, *inputs: Value) -> list[Value]:
        limit, go, *rest = inputs
        shared = rest[self.states :]
        return loop(lambda *carried: inline(self.body, [*carried, *shared]), rest[: self.states], limit, go)


def loop(
    body: Callable[..., Sequence[Any]], states: Sequence[Value], limit: Any = INT64_MAX, go: Any = True
) -> list[Value]:
    """A While from `body(step, *states) -> (go, *states, *items)`, which may use any value of the enclosing graphs."""

    def scalar(value: Any, dtype: Any) -> Value:
        return ops.reshape(ops.cast(value, dtype), []) if isinstance(value, Value) else constant(value, dtype)

    def step(*carried: Value) -> list[Value]:
        go_on, *results = body(*carried)
        return [scalar(go_on, BOOL), *results]

    types = [join_types(state.type, state.type) for state in states]
    outer = _TRACES.get()
    for traces in range(outer, MOST_TRACES + 1, outer):  # widen the types until they cover what a step gives back
        token = _TRACES.set(traces)
        try:
            graph = trace(step, [TensorType(INT64, ()), *types])
        finally:
            _TRACES.reset(token)
        wider = [
            _widen(type, formal.type, result.type)
            for type, formal, result in zip(types, graph.inputs[1:], graph.outputs[1:])
        ]
        if wider == types:
            shared = close(graph)
            return While(body=graph, states=len(states)).apply(scalar(limit, INT64), scalar(go, BOOL), *states, *shared)
        types = wider
    raise GraphportError("loops are nested too deeply for their types to be worked out")


def _widen(declared: Any, formal: Type, result: Type) -> Type:
    """`declared` is `formal` before its unknown sizes got symbols."""
    return join_types(declared, join_types(formal, result))


def steps_within(limit: Value) -> Value:
    """How many steps a counted loop takes. A limit that is known to be a size is not negative."""
    return limit if limit.tensor_type.content else ops.Maximum()(limit, 0)


def repeat(count: Any, body: Callable[..., Results], states: Sequence[Value] = ()) -> list[Value]:
    """A loop of `count` steps of `body(step, *states) -> (*states, *items)`."""
    return loop(lambda *carried: [True, *as_list(body(*carried))], states, limit=count)


def apply_with(op: Op, key: str, setting: Value, *inputs: Value) -> list[Value]:
    """Apply `op` with its property `key` taken from `setting`, which may be computed at run time."""
    if setting.is_constant:
        data = setting.constant
        return op.replace(**{key: data.ravel().tolist() if "tuple" in op.properties[key] else data.item()}).apply(
            *inputs
        )
    if key != "axis" or op.defines("with_runtime"):
        return as_list(op.with_runtime(key, setting, *inputs))
    return on_any_axis(setting, inputs[0], lambda axis: op.replace(axis=axis).apply(*inputs))


def on_any_axis(axis: Value, x: Value, build: Callable[[int], Results]) -> list[Value]:
    """`build(axis)` for an axis of `x` that may be computed at run time: a branch for each one that fits."""
    if axis.is_constant:
        return as_list(build(axis.constant.item()))
    rank = x.rank
    branches: dict[int, Callable[[], Results]] = {}
    for candidate in range(rank):
        try:
            trace(partial(build, candidate))
            branches[candidate] = partial(build, candidate)
        except GraphportError:
            if candidate == rank - 1 and not branches:
                raise
    branch_of_axis = [list(branches).index(candidate) if candidate in branches else -1 for candidate in range(rank)]
    return switch(ops.Gather()(branch_of_axis, ops.reshape(axis, [])), list(branches.values()))


class Assert(Op):
    """Stops a run unless the first input holds everywhere; the other inputs go into the message."""

    message: str = "assertion failed"
    has_effect = True
    is_differentiable = False

    def simplify(self, condition: Value, *details: Value) -> Results | None:
        return [] if condition.is_constant and condition.constant.all() else None

    def infer(self, condition: Value, *details: Value) -> list[Type]:
        return []

    def compute(self, condition: Array, *details: Array) -> tuple[()]:
        if not condition.all():
            words = [d.item().decode(errors="replace") if d.dtype == object and d.size == 1 else d for d in details]
            raise GraphportError(" ".join(map(str, [f"{self.message}:" if words else self.message, *words])))
        return ()

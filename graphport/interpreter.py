"""The NumPy engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from sys import getrefcount
from typing import Any, NamedTuple

import numpy as np

from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import FLOAT32, FLOAT64, Graph, Node, Op, TensorType, Type, Value, close, constant, evaluate, trace
from graphport.ops.families import Ufunc

_WORTH_REUSING = 1 << 12  # elements; below this, a new array costs less than the checks

Kernel = Callable[[list[Any]], Sequence[Any]]


class Step(NamedTuple):
    kernel: Kernel
    inputs: list[int]
    outputs: list[int]
    last_uses: list[int]
    node: Node


class Program:
    """A graph laid out for running: call it with the inputs, in order, for a list of the outputs.

    A value is dropped just before the last step that reads it, so that step holds the only reference to it.
    """

    def __init__(self, graph: Graph) -> None:
        slots: dict[Value, int] = {}

        def number(values: Sequence[Value]) -> list[int]:
            return [slots.setdefault(value, len(slots)) for value in values]

        self._inputs, self._outputs = number(graph.inputs), number(graph.outputs)
        self._steps: list[Step] = []
        needed_later = set(self._outputs)
        for node in reversed(graph.nodes):
            inputs = number(node.inputs)
            last_uses = list(set(inputs) - needed_later)
            self._steps.append(Step(_kernel(node), inputs, number(node.outputs), last_uses, node))
            needed_later.update(inputs)
        self._steps.reverse()
        self._constants = [_loaded(value) if value.is_constant else None for value in slots]

    def __call__(self, *inputs: Any) -> list[Any]:
        memory = self._constants.copy()
        for slot, array in zip(self._inputs, inputs, strict=True):
            memory[slot] = array
        with np.errstate(all="ignore"):
            for kernel, reads, writes, last_uses, node in self._steps:
                arrays = [memory[slot] for slot in reads]
                for slot in last_uses:
                    memory[slot] = None
                try:
                    results = kernel(arrays)
                except GraphportError as error:
                    raise type(error)(f"{node.name} ({node.op.name}): {error}") from error
                for index, slot in enumerate(writes):
                    memory[slot] = results[index]
                del results
        return [memory[slot] for slot in self._outputs]


def _loaded(value: Value) -> Any:
    """Weights in a mapped file are seldom aligned, which makes NumPy slow."""
    data = value.constant
    view = (data if data.flags.aligned else data.copy()).view()
    view.flags.writeable = False
    return view


def _kernel(node: Node) -> Kernel:
    op, types = node.op, [value.type for value in node.outputs]
    if op.defines("execute"):
        programs = [Program(graph) for graph in op.graphs]
        return lambda arrays: op.execute(programs, *arrays)
    if isinstance(op, Ufunc) and node.output.dtype in (FLOAT32, FLOAT64) and type(op).compute is Ufunc.compute:
        return partial(_in_place, op.ufunc)
    if op.defines("compute") or not op.defines("expand"):
        return lambda arrays: evaluate(op, arrays, types)
    try:
        program = _expansion(op, node.inputs)
    except UnsupportedError:
        return partial(_expand_on_data, op, node.inputs)
    return lambda arrays: program(*arrays)


def _in_place(ufunc: np.ufunc, arrays: list[Any]) -> list[Any]:
    for index in range(len(arrays)):
        # Two references: the list's, and the argument's. A view of the array would hold a third.
        if arrays[index].size >= _WORTH_REUSING and getrefcount(arrays[index]) <= 2 and _fits_result(arrays, index):
            return [ufunc(*arrays, out=arrays[index])]
    return [np.asarray(ufunc(*arrays))]


def _fits_result(arrays: list[Any], index: int) -> bool:
    flags = arrays[index].flags
    if not flags.writeable or not (flags.c_contiguous or flags.owndata):
        return False
    if not flags.owndata:  # a reshaped array will do, if nothing else sees its memory
        base = arrays[index].base
        if type(base) is not np.ndarray or not base.flags.owndata or getrefcount(base) > 3:
            return False
    return bool(arrays[index].shape == np.broadcast(*arrays).shape)


def _expansion(op: Op, inputs: Sequence[Value]) -> Program:
    def expand(*formals: Value) -> Any:
        return op.expand(*[actual if actual.is_constant else formal for actual, formal in zip(inputs, formals)])

    graph = trace(expand, [value.type for value in inputs])
    close(graph)
    return Program(graph)


def _expand_on_data(op: Op, inputs: Sequence[Value], arrays: list[Any]) -> list[Any]:
    """For a composite that can expand only once its inputs' shapes, or small integers among them, are known."""

    def describe(value: Value, array: Any) -> Value:
        if not isinstance(value.type, TensorType):
            return value
        exact: Type = TensorType(array.dtype, array.shape)
        return constant(array) if array.dtype.kind in "iub" and array.size <= 64 else Value(exact, value.graph)

    described = [value if value.is_constant else describe(value, array) for value, array in zip(inputs, arrays)]
    return _expansion(op, described)(*arrays)

"""Function calls, functional control flow and assertions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from graphport import ops
from graphport.formats.tensorflow_tensors import Function
from graphport.ir import BOOL, STRING, Results, Value, constant
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads, row


class CallingNode(SourceNode):
    """A TensorFlow node, which can reach its graph's function library."""

    def attribute_names(self) -> list[str]:
        raise NotImplementedError

    def call(self, function: Function, inputs: Sequence[Value]) -> list[Value]:
        """Build the function's body in the current graph."""
        raise NotImplementedError


row("Assert", op=ops.Assert, ignore=["summarize"], export=False)


@reads("NoOp")
def read_no_op(node: SourceNode) -> Results:
    return []


@reads("PartitionedCall", "StatefulPartitionedCall")
def read_call(node: CallingNode, *inputs: Value) -> Results:
    node.ignore("config", "config_proto", "executor_type")
    return node.call(node["f"], inputs)


def _truth(x: Value) -> Value:
    """A scalar is true unless it is zero or empty text; any other tensor, unless it has no elements."""
    if x.has_rank and x.rank > 0:
        return ops.size_of(x) > 0
    return ops.NotEqual()(x, constant(b"")) if x.dtype == STRING else ops.cast(x, BOOL)


@reads("ToBool")
def read_to_bool(node: SourceNode, x: Value) -> Value:
    return _truth(x)


@reads("If", "StatelessIf", op=ops.If)
def read_if(node: CallingNode, condition: Value, *inputs: Value) -> Results:
    node.ignore("output_shapes")
    return ops.cond(
        _truth(condition), *[partial(node.call, node[key], inputs) for key in ("then_branch", "else_branch")]
    )


@reads("Case", "StatelessCase", op=ops.If)
def read_case(node: CallingNode, index: Value, *inputs: Value) -> Results:
    node.ignore("output_shapes")
    return ops.switch(index, [partial(node.call, branch, inputs) for branch in node["branches"]])


@reads("While", "StatelessWhile", op=ops.While)
def read_while(node: CallingNode, *states: Value) -> Results:
    node.ignore("output_shapes", "parallel_iterations")

    def holds(states: Sequence[Value]) -> Value:
        return _truth(node.call(node["cond"], states)[0])

    def step(_: Value, *states: Value) -> list[Value]:
        results = node.call(node["body"], states)
        return [holds(results), *results]

    return ops.loop(step, states, go=holds(states))

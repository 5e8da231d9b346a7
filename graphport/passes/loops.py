"""Bringing branches and loops to their plainest form: a loop that counts, with no state or list that it can spare."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from graphport import ops
from graphport.ir import INT64, INT64_MAX, Graph, Node, Results, TensorType, Value, constant, is_float
from graphport.ops import sequence
from graphport.passes.cleanup import clean_up
from graphport.passes.cones import cone, is_index, replay, same_number, uncast
from graphport.passes.lists import LIST_OPS, covers, rules
from graphport.passes.rewrite import made_by, only_for

_NEVER_FAILING = (ops.ShapeOf, ops.Transpose, ops.ExpandDims, ops.Cast, sequence.SequenceLength)
_INTEGER_DIVISIONS = (ops.Div, ops.FloorDiv, ops.FloorMod, ops.TruncateMod, ops.Pow)
_WRITES = (sequence.SequenceSet, sequence.SequencePut, sequence.SequenceInsert)


def simplify_loops(graph: Graph) -> None:
    if any(node.op.graphs or isinstance(node.op, LIST_OPS) for node in graph.nodes):
        for _ in range(2):  # a loop learns which of its outputs are needed only after its readers were simplified
            rules(graph)
            clean_up(graph)


class Loop:
    """The parts of a While node by name."""

    def __init__(self, node: Any) -> None:
        self.node, self.op, self.body = node, node.op, node.op.body
        count = node.op.states
        self.limit, self.go, *self.inputs = node.inputs
        self.step, *formals = self.body.inputs
        self.go_on, *results = self.body.outputs
        self.states: list[Value] = formals[:count]
        self.start = dict(zip(self.states, self.inputs))
        self.next = dict(zip(self.states, results))
        self.last = dict(zip(self.states, node.outputs))
        self.shared = dict(zip(formals[count:], self.inputs[count:]))
        self.items = dict(zip(node.outputs[count:], results[count:]))  # stacked output -> value of the body
        self.is_counted = node.op.is_counted(self.go)

    def outside(self, value: Value) -> Value | None:
        """What a constant or a shared value of the body is outside it."""
        return value if value.is_constant else self.shared.get(value)

    def rebuilt(
        self,
        without: Collection[Value] = (),
        given: Callable[[Value], Mapping[Value, Value]] = lambda step: {},
        more_states: Sequence[tuple[Value, Value]] = (),
        more_items: Sequence[Value] = (),
    ) -> tuple[dict[Value, Value], list[Value]]:
        """Build the loop from its parts as they now are, without some states and stacked outputs.

        `given(step)` has what to use for values of the body. One more state is a pair: its start and its next value.
        Returns the old outputs -> the new ones, and the outputs that were added.
        """
        states = [state for state in self.states if state not in without]
        items = [output for output in self.items if output not in without]
        wanted = [*[self.next[state] for state in states], *[value for _, value in more_states]]
        wanted += [*more_items, *[self.items[output] for output in items]]

        def body(step: Value, *carried: Value) -> list[Value]:
            known = {self.step: step, **self.shared, **dict(zip(states, carried)), **given(step)}
            return replay(self.body, known, [self.go_on, *wanted], effects=True)

        starts = [*[self.start[state] for state in states], *[start for start, _ in more_states]]
        outputs = ops.loop(body, starts, self.limit, self.go)
        end = len(starts) + len(more_items)
        kept = dict(zip([*[self.last[state] for state in states], *items], outputs[: len(states)] + outputs[end:]))
        return kept, outputs[len(states) : end]

    def results(self, found: Mapping[Value, Value]) -> list[Value]:
        """The node's replacement. An output that nothing reads may be missing from `found`."""
        return [found.get(output, output) for output in self.node.outputs]


def _has_needless_captures(captures: Sequence[Value], *formals: Sequence[Value]) -> bool:
    is_unread = any(not any(formal.uses for formal in column) for column in zip(*formals))
    return is_unread or len(set(captures)) < len(captures) or any(value.is_constant for value in captures)


@rules.on(ops.If)
def trim_branches(node: Any) -> Results | None:
    condition, *captures = node.inputs
    branches = node.op.graphs
    outside = [dict(zip(branch.inputs, captures)) for branch in branches]
    found, needed = {}, []
    for index, output in enumerate(node.outputs):
        first, second = (names.get(b.outputs[index], b.outputs[index]) for b, names in zip(branches, outside))
        if first is second:
            found[output] = first
        elif output.uses:
            needed.append(index)
    is_plain = not condition.is_constant and not _has_needless_captures(captures, *[b.inputs for b in branches])
    if is_plain and len(needed) == len(node.outputs):
        return None
    parts = [partial(replay, b, names, [b.outputs[i] for i in needed], True) for b, names in zip(branches, outside)]
    found |= zip([node.outputs[index] for index in needed], ops.cond(condition, *parts))
    return [found.get(output, output) for output in node.outputs]


@rules.on(ops.While)
def share_unchanging_states(node: Node) -> Results | None:
    loop = Loop(node)

    def is_unchanging(state: Value) -> bool:
        outer = loop.outside(loop.next[state])
        return loop.next[state] is state or (outer is not None and same_number(outer, loop.start[state]))

    fixed = {state: loop.start[state] for state in loop.states if is_unchanging(state)}
    if not fixed and not _has_needless_captures(list(loop.shared.values()), list(loop.shared)):
        return None
    kept, _ = loop.rebuilt(fixed, lambda step: fixed)
    return loop.results(kept | {loop.last[state]: start for state, start in fixed.items()})


@rules.on(ops.While)
def drop_unread_results(node: Node) -> Results | None:
    loop = Loop(node)
    live = {state for state in loop.states if loop.last[state].uses}
    roots = [loop.go_on, *[item for output, item in loop.items.items() if output.uses]]
    while True:
        wanted = [*roots, *[loop.next[state] for state in live]]
        read = {*wanted, *[value for inner in cone(loop.body, wanted, effects=True) for value in inner.inputs]}
        if read.intersection(loop.states) <= live:
            break
        live |= read.intersection(loop.states)
    dead = {*loop.states, *[output for output in loop.items if not output.uses]} - live
    return loop.results(loop.rebuilt(dead)[0]) if dead else None


def _cannot_fail(node: Node) -> bool:
    op, (first, *others) = node.op, node.inputs
    if isinstance(op, _NEVER_FAILING):
        return True
    if isinstance(op, LIST_OPS) or (isinstance(op, _INTEGER_DIVISIONS) and not is_float(first.dtype)):
        return False
    if isinstance(op, ops.Elementwise):
        return len({value.tensor_type.shape for value in node.inputs} - {()}) <= 1 and first.has_rank
    is_static = all(isinstance(v.type, TensorType) and v.size for v in (*node.inputs, *node.outputs))
    is_checked = isinstance(op, ops.Rearrangement | ops.Concat | ops.MatMul | ops.Reduction)
    return is_static and is_checked and all(value.is_constant or is_float(value.dtype) for value in others)


@rules.on(ops.While)
def hoist_invariants(node: Node) -> Results | None:
    """A loop may take no step, so work that could fail on the data stays inside it."""
    loop = Loop(node)
    invariant, hoisted = set(loop.shared), []
    for inner in loop.body.nodes:
        if inner.op.is_random or inner.op.graphs or inner.op.holds_effect or invariant.isdisjoint(inner.inputs):
            continue
        if all(value.is_constant or value in invariant for value in inner.inputs) and _cannot_fail(inner):
            invariant.update(inner.outputs)
            hoisted += inner.outputs
    if not hoisted:
        return None
    outer = dict(zip(hoisted, replay(loop.body, loop.shared, hoisted)))
    return loop.results(loop.rebuilt(given=lambda step: outer)[0])


def _counters(loop: Loop) -> dict[Value, int]:
    """The integer states that a constant is added to in each step, with that constant."""
    found = {}
    for state in loop.states:
        change = made_by(loop.next[state], (ops.Add, ops.Sub))
        if change and state in change.inputs and is_index(state) and state.tensor_type.shape == ():
            other = change.inputs[change.inputs[0] is state]
            if other.is_constant and other.rank == 0 and (type(change.op) is ops.Add or other is change.inputs[1]):
                found[state] = other.constant.item() * (1 if type(change.op) is ops.Add else -1)
    return found


def _terms(flag: Value) -> list[Value]:
    """The conditions that must all hold."""
    if both := made_by(flag, ops.And):
        return [term for operand in both.inputs for term in _terms(operand)]
    return [] if flag.is_constant and flag.constant.all() else [flag]


def _ordering(term: Value) -> tuple[Value, Value, int] | None:
    """(a, b, slack) for a term that says `a < b + slack` of two scalars."""
    test = made_by(term, (ops.Less, ops.LessEqual, ops.Greater, ops.GreaterEqual))
    if not test or term.tensor_type.shape != ():
        return None
    low, high = test.inputs if isinstance(test.op, ops.Less | ops.LessEqual) else test.inputs[::-1]
    return low, high, int(isinstance(test.op, ops.LessEqual | ops.GreaterEqual))


def _bound_in(loop: Loop, term: Value) -> tuple[Value, Value, int, int] | None:
    """If the term compares a counter with a fixed bound: its ordering before the first step, and the stride."""
    if not (ordering := _ordering(term)):
        return None
    low, high, slack = ordering
    for state, stride in _counters(loop).items():
        counter, bound = (low, high) if stride > 0 else (high, low)
        if stride and uncast(counter) is loop.next[state] and (outer := loop.outside(bound)) is not None:
            start = loop.start[state]
            return (start, outer, slack, stride) if stride > 0 else (outer, start, slack, -stride)
    return None


@rules.on(ops.While)
def count_steps(node: Node) -> Results | None:
    loop = Loop(node)
    terms = _terms(loop.go_on)
    bounds = {term: bound for term in terms if (bound := _bound_in(loop, term))}
    if not bounds and (terms or loop.is_counted):
        return None
    first_terms = _terms(loop.go)
    checked = {term: ordering for term in first_terms if (ordering := _ordering(term))}
    for low, high, slack, stride in bounds.values():
        steps = ops.cast(high, INT64)
        steps = steps if low.content == (0,) else steps - ops.cast(low, INT64)
        steps = steps + (slack + stride - 1) if slack + stride > 1 else steps
        steps = steps // stride if stride > 1 else steps
        twins = [t for t, (a, b, s) in checked.items() if s == slack and same_number(a, low) and same_number(b, high)]
        first_terms = [term for term in first_terms if term not in twins]
        steps = steps if twins else ops.Maximum()(steps, 1)  # only `go` decides on the first step
        if loop.limit.content == (INT64_MAX,):
            loop.limit = steps
        elif not same_number(loop.limit, steps):
            loop.limit = ops.Minimum()(loop.limit, steps)
    loop.go = reduce(ops.And(), first_terms) if first_terms else constant(True)
    if len(bounds) == len(terms):
        loop.limit = ops.Where()(ops.reshape(loop.go, []), loop.limit, 0)
        loop.go = loop.go_on = constant(True)
    return loop.results(loop.rebuilt(given=lambda step: dict.fromkeys(bounds, constant(True)))[0])


@rules.on(ops.And)
def drop_true_operand(node: Node) -> Value | None:
    for x, other in (node.inputs, node.inputs[::-1]):
        if other.is_constant and other.rank == 0 and other.constant:
            return x
    return None


@rules.on(ops.While)
def derive_counters(node: Node) -> Results | None:
    loop = Loop(node)
    if not (counters := _counters(loop)):
        return None

    def after(state: Value, steps: Value) -> Value:
        distance = ops.cast(steps if counters[state] == 1 else steps * counters[state], state.dtype)
        return distance if loop.start[state].content == (0,) else loop.start[state] + distance

    first = next(iter(counters))
    # Where only a run tells the number of steps, one counter remains; but it no longer reads itself.
    remaining = [] if loop.is_counted else [(loop.start[first], loop.next[first])]
    if remaining and not counters[first]:
        return None
    kept, added = loop.rebuilt(counters, lambda step: {state: after(state, step) for state in counters}, remaining)
    steps = ops.cast(added[0] - loop.start[first], INT64) / counters[first] if added else ops.steps_within(loop.limit)
    return loop.results(kept | {loop.last[state]: after(state, steps) for state in counters})


def _is_only_stacked(items: Value) -> bool:
    """Whether a run fails anyway unless all elements have one shape."""

    def stacks(reader: Node) -> bool:
        if type(reader.op) is sequence.SequenceTake:
            return covers(reader.inputs[1], items) and _is_only_stacked(reader.output)
        return type(reader.op) in (sequence.SequenceStack, sequence.SequenceLength) or (
            type(reader.op) is sequence.ConcatFromSequence and reader.op.new_axis
        )

    return any(type(r.op) is not sequence.SequenceLength for r in items.uses) and all(map(stacks, items.uses))


@rules.on(ops.While)
def stack_written_lists(node: Node) -> Results | None:
    """A list that each step writes once, and none reads, is filled after the loop from a stacked output."""
    loop = Loop(node)
    for state in loop.states:
        write = only_for(loop.next[state], _WRITES)
        if (
            not write
            or write.inputs[0] is not state
            or len(state.uses) > 1
            or loop.body.outputs.count(write.output) > 1
        ):
            continue
        appends = type(write.op) is sequence.SequenceInsert
        item, position = (write.inputs[1], None) if appends else (write.inputs[2], uncast(write.inputs[1]))
        start, last = loop.start[state], loop.last[state]
        is_uniform = loop.op.is_steady(item, loop.inputs)
        if appends and len(write.inputs) > 2:
            continue
        if position is not None and position.is_constant:
            if made_by(start, sequence.SequenceReserve) and start.type.length == 1 and position.content == (0,):
                sizes = loop.op.sizes_outside(item, loop.inputs) if item.has_rank else []
                zeros = ops.full([0 if size is None else size for size in sizes], ops.zero(item.dtype))
                kept, (latest,) = loop.rebuilt([state], more_states=[(zeros, item)])
                return loop.results(kept | {last: sequence.SequenceUnstack()(ops.expand_dims(latest, 0))})
            continue
        is_in_order = position is None or position is loop.step
        if not is_uniform and not (is_in_order and _is_only_stacked(last)):
            continue
        kept, (rows, *positions) = loop.rebuilt(
            [state], more_items=[item] if position is None or is_in_order else [item, position]
        )
        if is_in_order:
            positions = [ops.arange(ops.dim(rows, 0))]
        if appends and start.type.length != 0:
            positions = [positions[0] + sequence.length(start)]
        return loop.results(kept | {last: sequence.SequenceScatter()(start, positions[0], rows)})
    return None

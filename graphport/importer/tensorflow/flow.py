"""TensorFlow 1's Switch, Merge and frames as If and While."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from graphlib import TopologicalSorter
from typing import Any, TypeAlias

from graphport import ops
from graphport.errors import GraphportError, Refusal, UnsupportedError
from graphport.importer.tensorflow.body import BodyNode, Port
from graphport.importer.tensorflow.frames import Frame, Guard, Level, contradicts, role
from graphport.ir import INT32, INT64, SequenceType, Value, constant

# Adds the outputs of ordinary nodes to the values, and returns what it refuses.
Translate: TypeAlias = Callable[[Sequence[BodyNode], Any], list[Refusal]]
_OLD_ARRAY_WRITES = {f"TensorArray{stem}{v}" for stem in ("Write", "Scatter", "Unpack", "Split") for v in ("", "V2")}


def translate_flow(
    translate: Translate, nodes: Sequence[BodyNode], values: dict[Port, Value], scope: str
) -> list[Refusal]:
    """`translate` for nodes among which some steer the flow."""
    try:
        level = Level(nodes, set(values), {node.name: node for node in nodes})
        region = _Region(translate, level, ChainMap(values), {}, scope)
        region.run(level.units)
        region.run_loose_ends()
    except UnsupportedError as error:
        first = next(node for node in nodes if role(node))
        return list(error.refusals) or [Refusal(first.kind, scope + first.name, str(error))]
    return []


class _Region:
    """The nodes of a level that run once some `choices` are made. They are built in the current graph."""

    def __init__(
        self, translate: Translate, level: Level, values: ChainMap[Any, Any], choices: dict[Port, int], scope: str
    ) -> None:
        self.translate, self.level, self.values, self.choices, self.scope = translate, level, values, choices, scope
        self.done: ChainMap[Any, None] = ChainMap()

    def holds(self, guard: Guard | None) -> bool:
        return guard is not None and all(self.choices.get(predicate) == way for predicate, way in guard)

    def may_hold(self, guard: Guard | None) -> bool:
        return guard is not None and not contradicts(guard, self.choices)

    def value(self, port: Port) -> Value:
        if port not in self.values:
            raise UnsupportedError(f"{port[0]!r} is read where it may be dead")
        return self.values[port]

    def run(self, roots: Collection[Any]) -> None:
        """Build what `roots` need. Merges wait as long as they can, so that those of one predicate share an If."""
        sources: dict[Any, list[Any]] = {}
        pending = [unit for unit in roots if unit not in self.done]
        while pending:
            unit = pending.pop()
            if unit not in sources:
                is_alive = self.may_hold(self.level.guards[unit])
                sources[unit] = [s for s in self.level.sources[unit] if is_alive and s not in self.done]
                pending += sources[unit]
        open_choices = {unit: self._open_choice(unit) for unit in sources if self.holds(self.level.guards[unit])}
        totals = Counter(open_choices.values())
        waiting: dict[Port, list[BodyNode]] = {}
        order = TopologicalSorter(sources)
        order.prepare()
        while order.is_active():
            ready = order.get_ready()
            for unit in ready:
                if predicate := open_choices.get(unit):
                    waiting.setdefault(predicate, []).append(unit)
                    continue
                if unit in open_choices:
                    self._build(unit)
                order.done(unit)
            if not ready:
                predicate = min(waiting, key=lambda p: len(waiting[p]) < totals[p])
                merges = waiting.pop(predicate)
                totals[predicate] -= len(merges)
                self._branch(predicate, merges)
                order.done(*merges)

    def run_loose_ends(self) -> None:
        """An output in a branch that no Merge closes: TensorFlow stops unless that branch is the one taken."""
        read = {source for sources in self.level.sources.values() for source in sources}
        for unit in self.level.units:
            guard = self.level.guards[unit]
            if unit not in read and unit not in self.done and unit.kind not in ("Assert", "NoOp"):
                if guard is None or not self.may_hold(guard):
                    raise UnsupportedError(f"{unit.name!r} is dead whenever the other outputs are alive")
                self.choices |= dict(guard)
                self.run([unit])
                for predicate, way in sorted(guard):
                    is_taken = ops.Equal()(ops.cast(self.value(predicate), INT64), way)
                    ops.Assert(message=f"{unit.name} is in a branch that was not taken").apply(is_taken)

    def _open_choice(self, unit: Any) -> Port | None:
        """The predicate that a Merge must ask next to know which of its inputs is alive."""
        if role(unit) != "Merge":
            return None
        guards = [
            guard for guard in map(self.level.guard_of, unit.inputs) if guard is not None and self.may_hold(guard)
        ]
        if any(map(self.holds, guards)):
            return None
        undecided = Counter(
            predicate for guard in guards for predicate, _ in sorted(guard) if predicate not in self.choices
        )
        return next(p for p, _ in undecided.most_common() if self.holds(self.level.guard_of(p)))

    def _branch(self, predicate: Port, merges: list[BodyNode]) -> None:
        ports = [(merge.name, index) for merge in merges for index in range(2)]

        def take(way: int) -> list[Value]:
            choices = self.choices | {predicate: way}
            inner = _Region(self.translate, self.level, self.values.new_child(), choices, self.scope)
            inner.done = self.done.new_child()
            inner.run(merges)
            return [inner.value(port) for port in ports]

        chooser, ways = self.value(predicate), [partial(take, way) for way in range(self.level.ways[predicate])]
        self._give(ports, ops.cond(chooser, *ways[::-1]) if chooser.dtype == bool else ops.switch(chooser, ways))
        self.done.update(dict.fromkeys(merges))

    def _give(self, ports: Sequence[Port], results: Sequence[Value]) -> None:
        for port, value in zip(ports, results, strict=True):
            self.values.setdefault(port, value)
            if value.name is None and value.node is not None:
                value.name = f"{self.scope}{port[0]}:{port[1]}"

    def _build(self, unit: Any) -> None:
        self.done[unit] = None
        match role(unit):
            case "Merge":
                index = next(i for i, port in enumerate(unit.inputs) if self.holds(self.level.guard_of(port)))
                self._give([(unit.name, 0), (unit.name, 1)], [self.value(unit.inputs[index]), constant(index, INT32)])
            case "Switch":
                count = unit.attributes["num_outs"].i if unit.kind == "_SwitchN" else 2
                self._give([(unit.name, index) for index in range(count)], [self.value(unit.inputs[0])] * count)
            case "Exit" | "NextIteration" | "LoopCond":
                self._give([(unit.name, 0)], [self.value(unit.inputs[0])])
            case None if isinstance(unit, Frame):
                self._loop(unit)
            case None:
                if refusals := self.translate([unit], self.values):
                    raise UnsupportedError("it cannot be imported", refusals)

    def _loop(self, frame: Frame) -> None:
        entered = {(node.name, 0): self.value(node.inputs[0]) for node in frame.enters}
        states = [(name, 0) for name in frame.states]

        def evaluate(nodes: Sequence[BodyNode], way: int | None, current: Sequence[Value]) -> list[Value]:
            """`way` is what the loop's condition is known to be."""
            values = self.values.new_child(entered | dict(zip(states, current)))
            region = _Region(self.translate, frame.level, values, {}, self.scope)
            if way is not None:
                port = (frame.condition.name, 0)
                region.choices[port], values[port], region.done[frame.condition] = way, constant(bool(way)), None
            region.run(nodes)
            return [region.value((node.name, 0)) for node in nodes]

        def step(_: Value, *current: Value) -> list[Value]:
            following = evaluate([node for _, node in frame.states.values()], 1, current)
            return [*evaluate([frame.condition], None, following), *following]

        starts = {port: entered[enter.name, 0] for port, (enter, _) in zip(states, frame.states.values())}
        for node in frame.level.units:  # before V3, a TensorArray's first flow is a number, and its handle the list
            if node.kind in _OLD_ARRAY_WRITES:
                handle, flow = (frame.level.origin(port) for port in (node.inputs[0], node.inputs[-1]))
                if flow in starts and not isinstance(starts[flow].type, SequenceType):
                    starts[flow] = self.value(handle)
        first = list(starts.values())
        try:
            last = ops.loop(step, first, go=evaluate([frame.condition], None, first)[0])
        except UnsupportedError:
            raise
        except GraphportError as error:
            raise GraphportError(f"Loop {self.scope + frame.name!r}: {error}") from error
        self._give([(node.name, 0) for node in frame.exits], evaluate(frame.exits, 0, last))

"""TensorFlow 1's Switch, Merge and frames as If and While."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Collection, Sequence
from functools import partial
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any, NamedTuple

from graphport import ops
from graphport.errors import GraphportError, Refusal, UnsupportedError
from graphport.importer.tensorflow.body import Body, BodyNode, Port
from graphport.importer.tensorflow.frames import Frame, Guard, Level, contradicts, role
from graphport.ir import INT32, INT64, SequenceType, Value, constant

if TYPE_CHECKING:
    from graphport.importer.tensorflow.translator import Translator

_OLD_ARRAY_WRITES = {f"TensorArray{stem}{v}" for stem in ("Write", "Scatter", "Unpack", "Split") for v in ("", "V2")}


class Reading(NamedTuple):
    translator: Translator
    body: Body
    scope: str


def translate_flow(reading: Reading, nodes: Sequence[BodyNode], values: dict[Port, Value]) -> list[Refusal]:
    """`Translator.translate` for nodes among which some steer the flow."""
    for node in nodes:
        if role(node) not in (None, "ControlTrigger") and len(node.inputs) < 1 + (role(node) == "Switch"):
            raise GraphportError(f"Node {node.name!r} ({node.kind}) lacks an input; the graph is damaged.")
    try:
        level = Level(nodes, set(values), {node.name: node for node in nodes})
        region = _Region(reading, level, ChainMap(values), {})
        region.run(level.units)
        region.run_loose_ends()
    except UnsupportedError as error:
        first = next(node for node in nodes if role(node))
        return list(error.refusals) or [Refusal(first.kind, reading.scope + first.name, str(error))]
    return []


class _Region:
    """The nodes of a level that run once some `choices` are made. They are built in the current graph."""

    def __init__(self, reading: Reading, level: Level, values: ChainMap[Any, Any], choices: dict[Port, int]) -> None:
        self.reading, self.level, self.values, self.choices = reading, level, values, choices
        self.translator, self.body, self.scope = reading
        self.done: ChainMap[Any, None] = ChainMap()

    def holds(self, guard: Guard | None) -> bool:
        return guard is not None and all(self.choices.get(predicate) == way for predicate, way in guard)

    def may_hold(self, guard: Guard | None) -> bool:
        return guard is not None and not contradicts(guard, self.choices)

    def value(self, port: Port) -> Value:
        if port not in self.values:
            raise UnsupportedError(f"{port[0]!r} is read where it may be dead")
        return self.translator.resources.dereference(self.values[port])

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
        totals = Counter(self._open_choice(unit) for unit in sources if self.holds(self.level.guards[unit]))
        waiting: dict[Port, list[BodyNode]] = {}
        order = TopologicalSorter(sources)
        order.prepare()
        while order.is_active():
            ready = order.get_ready()
            for unit in ready:
                if self.holds(self.level.guards[unit]) and (predicate := self._open_choice(unit)):
                    waiting.setdefault(predicate, []).append(unit)
                    continue
                if unit not in self.done and self.holds(self.level.guards[unit]):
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
        ports, chooser = [(merge.name, index) for merge in merges for index in range(2)], self.value(predicate)
        ways = self.level.ways[predicate]
        if chooser.is_constant and 0 <= (way := int(chooser.constant.item())) < ways:
            taken = _Region(self.reading, self.level, self.values, self.choices | {predicate: way})
            taken.done = self.done
            return taken.run(merges)

        def take(way: int) -> list[Value]:
            choices = self.choices | {predicate: way}
            inner = _Region(self.reading, self.level, self.values.new_child(), choices)
            inner.done = self.done.new_child()
            inner.run(merges)
            return [inner.value(port) for port in ports]

        branches = [partial(take, way) for way in range(ways)]
        self._give(
            ports, ops.cond(chooser, *branches[::-1]) if chooser.dtype == bool else ops.switch(chooser, branches)
        )
        self.done.update(dict.fromkeys(merges))

    def _give(self, ports: Sequence[Port], results: Sequence[Value]) -> None:
        for port, value in zip(ports, results, strict=True):
            if value.node is None:  # it may stand for a variable, which a second value would not
                self.values.setdefault(port, value)
            else:
                self.translator.record(port, value, self.values, self.scope)  # type: ignore[arg-type]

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
                if len(self.values.maps) > 1 and self.translator.writes(unit):
                    raise UnsupportedError(
                        f"{unit.name!r} changes a variable or a table inside a branch or a loop of TensorFlow 1; "
                        "to drop a branch, --freeze its condition"
                    )
                if refusals := self.translator.translate(self.body, [unit], self.values, self.scope):  # type: ignore[arg-type]
                    raise UnsupportedError("it cannot be imported", refusals)

    def _loop(self, frame: Frame) -> None:
        entered = {(node.name, 0): self.value(node.inputs[0]) for node in frame.enters}
        starts, nexts = {}, []
        for name, (enter, following) in frame.states.items():
            if frame.level.origin(following.inputs[0]) == (name, 0):  # it never changes
                entered[name, 0] = entered[enter.name, 0]
            else:
                starts[name, 0] = entered[enter.name, 0]
                nexts.append(following)

        def evaluate(nodes: Sequence[BodyNode], way: int | None, current: Sequence[Value]) -> list[Value]:
            """`way` is what the loop's condition is known to be."""
            values = self.values.new_child(entered | dict(zip(starts, current)))
            region = _Region(self.reading, frame.level, values, {})
            if way is not None:
                port = (frame.condition.name, 0)
                region.choices[port], values[port], region.done[frame.condition] = way, constant(bool(way)), None
            region.run(nodes)
            return [region.value((node.name, 0)) for node in nodes]

        def step(_: Value, *current: Value) -> list[Value]:
            following = evaluate([*nexts, *[node for _, node in frame.states.values()]], 1, current)[: len(nexts)]
            return [*evaluate([frame.condition], None, following), *following]

        for node in frame.level.units:  # before V3, a TensorArray's first flow is a number, and its handle the list
            if node.kind in _OLD_ARRAY_WRITES and node.inputs:
                handle, flow = (frame.level.origin(port) for port in (node.inputs[0], node.inputs[-1]))
                if flow in starts and not isinstance(starts[flow].type, SequenceType):
                    starts[flow] = self.value(handle)
        first = list(starts.values())
        try:
            last = ops.loop(step, first, go=evaluate([frame.condition], None, first)[0])
        except UnsupportedError:
            raise
        except GraphportError as error:
            if str(error).startswith("Loop "):
                raise
            raise GraphportError(f"Loop {self.scope + frame.name!r}: {error}") from error
        self._give([(node.name, 0) for node in frame.exits], evaluate(frame.exits, 0, last))

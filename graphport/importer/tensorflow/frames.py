"""The structure that hides in TensorFlow 1's control flow: its loops, and the conditions under which a node runs."""

from __future__ import annotations

from collections.abc import Container, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

from graphport.errors import GraphportError, Refusal, UnsupportedError
from graphport.importer.tensorflow.body import BodyNode, Port
from graphport.importer.tensorflow.library import MOST_NESTED_CALLS

# The role that each op plays. Lowering a Case gives `_SwitchN`.
ROLES = {
    f"{prefix}{role}": role for role in ("Switch", "Merge", "Enter", "Exit", "NextIteration") for prefix in ("", "Ref")
} | {"LoopCond": "LoopCond", "_SwitchN": "Switch", "ControlTrigger": "ControlTrigger"}

Choice: TypeAlias = tuple[Port, int]  # a predicate, and which output of its Switches is alive
Guard: TypeAlias = frozenset[Choice]  # all of which must hold


def role(node: BodyNode | Frame) -> str | None:
    return ROLES.get(node.kind)


def contradicts(guard: Guard, choices: dict[Port, int]) -> bool:
    return any(choices.get(predicate, index) != index for predicate, index in guard)


def unordered_array_writes(nodes: Sequence[BodyNode]) -> list[Refusal]:
    """A TensorArray is followed along its flow, so a write that only a control edge waits for would be lost."""
    arrays = [node for node in nodes if node.kind.startswith("TensorArray")]
    if not any(stem in node.kind for node in arrays for stem in ("Read", "Gather", "Concat", "Pack")):
        return []
    read = {name for node in nodes if node.kind != "Identity" for name, _ in node.inputs}
    for node in reversed(nodes):
        if node.kind == "Identity" and node.name in read:
            read.add(node.inputs[0][0])
    return [
        Refusal(node.kind, node.name, "only a control edge orders it; pass its flow to the next op on the array")
        for node in arrays
        if node.name not in read and any(stem in node.kind for stem in ("Write", "Scatter", "Split", "Unpack"))
    ]


class Frame:
    """One loop, which the level around it sees as a single node."""

    kind = "Frame"

    def __init__(self, name: str, members: list[BodyNode], own: list[BodyNode], outer: Level) -> None:
        """`own` are the members that are not in a nested loop."""
        self.name = name
        self.enters, self.exits, conditions = ([n for n in own if role(n) == r] for r in ("Enter", "Exit", "LoopCond"))
        self.inputs = [port for node in self.enters for port in node.inputs]
        self.controls = [name for node in self.enters for name in node.controls]
        by_name = {node.name: node for node in own}
        # Each state's Merge -> its Enter and its NextIteration.
        self.states: dict[str, tuple[BodyNode, BodyNode]] = {}
        for node in own:
            sources = {role(by_name[name]): by_name[name] for name, _ in node.inputs if name in by_name}
            if role(node) == "Merge" and "NextIteration" in sources:
                if len(node.inputs) != 2 or "Enter" not in sources:
                    raise UnsupportedError(f"the Merge {node.name!r} must join one Enter and one NextIteration")
                self.states[node.name] = sources["Enter"], sources["NextIteration"]
        if len(conditions) != 1:
            raise UnsupportedError(f"the loop {name!r} must have one LoopCond, not {len(conditions)}")
        (self.condition,) = conditions
        boundary = {*self.states, *[node.name for node in self.enters]}
        self.level = Level([node for node in members if node.name not in boundary], outer.fed, outer.everything)


class Level:
    """Nodes of one frame, each after its inputs, with each loop among them as one `Frame`."""

    def __init__(self, nodes: Sequence[BodyNode], fed: Container[Port], everything: dict[str, BodyNode]) -> None:
        self.fed, self.everything = fed, everything
        self.owners: dict[str, Any] = {node.name: node for node in nodes}
        for name, (members, own) in _loops(nodes).items():
            self.owners |= dict.fromkeys([node.name for node in members], Frame(name, members, own, self))
        self.sources = {unit: self._sources(unit) for unit in self.owners.values()}
        try:
            self.units: list[Any] = list(TopologicalSorter(self.sources).static_order())
        except CycleError as error:
            raise GraphportError(f"The graph has a cycle through {error.args[1][0].name!r}; it is damaged.") from error
        self.ways: dict[Port, int] = {}  # how many outputs each predicate chooses among
        self.guards: dict[Any, Guard | None] = {}  # None for a node that never runs
        for unit in self.units:
            self.guards[unit] = self._merged_guard(unit) if role(unit) == "Merge" else self._joined_guard(unit)

    def _sources(self, unit: Any) -> list[Any]:
        names = [*[port[0] for port in unit.inputs if port not in self.fed], *unit.controls]
        return list({self.owners[name]: None for name in names if name in self.owners})

    def origin(self, port: Port) -> Port:
        """The first tensor that has this one's value."""
        while port not in self.fed and (node := self.everything.get(port[0])):
            if node.kind not in ("Identity", "RefIdentity") and role(node) not in ("Switch", "Enter"):
                break
            port = node.inputs[0]
        return port

    def guard_of(self, port: Port) -> Guard | None:
        if port in self.fed or port[0] not in self.owners:
            return frozenset()
        unit = self.owners[port[0]]
        guard = self.guards[unit]
        if guard is None or role(unit) != "Switch":
            return guard
        predicate = self.origin(unit.inputs[1])
        self.ways[predicate] = unit.attributes["num_outs"].i if unit.kind == "_SwitchN" else 2
        return None if contradicts(guard, {predicate: port[1]}) else guard | {(predicate, port[1])}

    def _joined_guard(self, unit: Any) -> Guard | None:
        if role(unit) == "ControlTrigger":
            return frozenset()
        guards = [
            *map(self.guard_of, unit.inputs),
            *[self.guards[self.owners[n]] for n in unit.controls if n in self.owners],
        ]
        if None in guards:
            return None
        joined: Guard = frozenset().union(*guards)  # type: ignore[arg-type]
        return joined if len(dict(joined)) == len(joined) else None

    def _merged_guard(self, merge: BodyNode) -> Guard | None:
        guards = [guard for guard in map(self.guard_of, merge.inputs) if guard is not None]
        if not guards:
            return None
        common = frozenset.intersection(*guards)
        if not self._cover_all_cases([guard - common for guard in guards]):
            raise UnsupportedError(f"the inputs of the Merge {merge.name!r} may all be dead at once")
        return common

    def _cover_all_cases(self, guards: list[Guard]) -> bool:
        if not guards or not all(guards):
            return bool(guards)
        predicate, _ = min(guards[0])
        return all(
            self._cover_all_cases([g - {(predicate, way)} for g in guards if not contradicts(g, {predicate: way})])
            for way in range(self.ways[predicate])
        )


def _loops(nodes: Sequence[BodyNode]) -> dict[str, tuple[list[BodyNode], list[BodyNode]]]:
    """For each outermost loop: all its nodes, and those of them that are in no nested loop."""
    if not any(role(node) == "Enter" for node in nodes):
        return {}
    readers: dict[str, list[BodyNode]] = {node.name: [] for node in nodes}
    pending: list[tuple[BodyNode, tuple[str, ...]]] = []
    for node in nodes:
        sources = [name for name in (*[port[0] for port in node.inputs], *node.controls) if name in readers]
        for name in sources:
            readers[name].append(node)
        if not sources:
            pending.append((node, ()))
    paths: dict[BodyNode, tuple[str, ...]] = {}
    while pending:
        node, path = pending.pop()
        if node not in paths:
            if role(node) == "Enter":
                path = (*path, node.attributes["frame_name"].s.decode(errors="backslashreplace"))
                if len(path) > MOST_NESTED_CALLS:
                    raise UnsupportedError(f"its loops are nested more than {MOST_NESTED_CALLS} deep")
            paths[node] = path
            pending += [(reader, path[:-1] if role(node) == "Exit" else path) for reader in readers[node.name]]
    loops: dict[str, tuple[list[BodyNode], list[BodyNode]]] = {}
    for node in nodes:
        if path := paths.get(node, ()):
            members, own = loops.setdefault(path[0], ([], []))
            members.append(node)
            own += [node] if len(path) == 1 else []
    return loops

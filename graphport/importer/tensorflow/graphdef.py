"""A TensorFlow graph, cut where the user asks, as a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from graphport.errors import GraphportError, Refusal, UnsupportedError, suggest
from graphport.importer.request import IncompleteImport, Request, frozen_value, with_sizes
from graphport.importer.tensorflow.body import Port, parse_port, port_name
from graphport.importer.tensorflow.cuts import Cuts
from graphport.importer.tensorflow.initializing import asset_names, initialize
from graphport.importer.tensorflow.inputs import type_of
from graphport.importer.tensorflow.source import Source
from graphport.importer.tensorflow.translator import Translator, lookup, no_mapping
from graphport.ir import Graph, Provenance, TensorType, Value, current_graph
from graphport.mappings.tensorflow.resources import Cell

STATE_INPUT, STATE_OUTPUT = "state/", "new_state/"


def import_source(source: Source, request: Request) -> Graph:
    cuts = Cuts(source, request)
    state: list[Cell] = []
    while True:  # state that is no longer constant can open a branch that changes more
        attempt = _Import(source, request, cuts, state)
        graph = attempt.build()
        found = [cell for cell in attempt.translator.resources.state if cell not in state]
        if not found:
            break
        state = state + found
    if state and not request.explicit_state:
        attempt.drop_state()
    return graph


class _Import:
    def __init__(self, source: Source, request: Request, cuts: Cuts, state: Sequence[Cell]) -> None:
        self._source, self._request, self._cuts, self._state = source, request, cuts, state
        self._shapes = {cuts.input_port(name): sizes for name, sizes in request.input_shapes.items()}
        named = [*cuts.inputs, *cuts.frozen, *[port for _, port in cuts.outputs]]
        self._inner: dict[Port, dict[str, Value]] = {port: {} for port in named if not cuts.is_at_top(port)}
        self._seen: list[str] = []
        self._inputs: dict[Port, Value] = {}
        self._graph = Graph()
        self.translator = Translator(source, self._graph, self._tap if self._inner else None)

    def build(self) -> Graph:
        graph, cuts, resources = self._graph, self._cuts, self.translator.resources
        if unknown := [cuts.name(port) for port in self._shapes if port not in (*cuts.inputs, *cuts.frozen)]:
            raise GraphportError(f"{unknown[0]!r} is not an input.{suggest(unknown[0], map(cuts.name, cuts.inputs))}")
        with graph:
            graph.provenance = Provenance("tensorflow")
            graph.provenance.notes += cuts.notes
            graph.output_names = [name for name, _ in cuts.outputs] + [STATE_OUTPUT + c.name for c in self._state]
            values = asset_names(self._source)
            for port in filter(cuts.is_at_top, [*cuts.inputs, *cuts.frozen]):
                values[port] = self._feed(port, self._declared_type(port))
            refusals = initialize(self.translator, self._source, cuts.nodes)
            stored = {cell: resources.start_with(cell, self._state_input(cell)) for cell in self._state}
            refusals += self.translator.run(cuts.nodes, values)
            graph.provenance.op_counts = Counter(node.kind for node in self._source.library.with_callees(cuts.nodes))
            values |= self._inner_values(is_complete=not refusals)
            # A call makes all its results, and the user may have asked only for those that can be imported.
            is_enough = self._request.outputs and all(port in values for _, port in cuts.outputs)
            if refusals and (not is_enough or self.translator.may_write or not self._are_in_calls(refusals)):
                raise self.incomplete(refusals)
            graph.outputs = [self._output(name, lookup(values, port)) for name, port in cuts.outputs] + [
                resources.read(cell) for cell in self._state
            ]
            for cell, value in stored.items():
                self._default_state(cell, value)
        graph.prune()
        self._settle_inputs()
        return graph

    def drop_state(self) -> None:
        """Only state that no output depends on can go, such as the seed of a dropout that is switched off."""
        graph, count = self._graph, len(self._cuts.outputs)
        graph.outputs, graph.output_names = graph.outputs[:count], graph.output_names[:count]
        graph.prune()
        cells = {STATE_INPUT + cell.name: cell for cell in self._state}
        if needed := [cells[value.name] for value in graph.inputs if value.name in cells and value.uses]:
            reason = "the model changes it between calls; --explicit-state makes it an input and an output"
            raise self.incomplete([Refusal("Variable", cell.name, reason) for cell in needed])
        graph.inputs = [value for value in graph.inputs if value.name not in cells]
        self._settle_inputs()
        names = ", ".join(cell.name for cell in self._state[:3]) + ", ..." * (len(self._state) > 3)
        graph.provenance.notes.append(f"Updates of variables that no output depends on were dropped: {names}.")

    def incomplete(self, refusals: list[Refusal]) -> IncompleteImport:
        """Ops without a mapping are all listed, also those behind a refused node."""
        can_read = self.translator.can_read
        nodes = self._source.library.with_callees(self._cuts.nodes)
        unmapped = [Refusal(node.kind, node.name, no_mapping(node.kind)) for node in nodes if not can_read(node.kind)]
        listed = {refusal.op for refusal in unmapped}
        error = IncompleteImport.listing("Cannot import", unmapped + [r for r in refusals if r.op not in listed])
        error.graph = self._graph
        return error

    def _are_in_calls(self, refusals: list[Refusal]) -> bool:
        return not any(refusal.node in self._source.top.nodes for refusal in refusals)

    def _declared_type(self, port: Port) -> TensorType:
        type, signature = type_of(self._source, port), self._source.signature
        return type._replace(shape=signature.shapes.get(port)) if signature and type.shape is None else type

    def _feed(self, port: Port, type: TensorType) -> Value:
        name = self._cuts.name(port)
        type = with_sizes(type, self._shapes[port]) if port in self._shapes else type
        if port in self._cuts.frozen:
            return frozen_value(name, self._cuts.frozen[port], type)
        if port in self._cuts.defaults:
            self._graph.defaults[name] = self._cuts.defaults[port]
        self._inputs[port] = self._graph.add_input(type, name)
        return self._inputs[port]

    def _state_input(self, cell: Cell) -> Value:
        return self._graph.add_input(cell.type, STATE_INPUT + cell.name)

    def _default_state(self, cell: Cell, initialized: Value | None) -> None:
        try:
            value = self.translator.resources.loaders[cell]() if initialized is None else initialized
        except UnsupportedError:
            return  # the model holds no value, so the user must give one
        if value.is_constant:
            self._graph.defaults[STATE_INPUT + cell.name] = value

    def _output(self, name: str, value: Value) -> Value:
        value = self.translator.resources.dereference(value)
        if self.translator.resources.find(value):
            raise GraphportError(f"{name!r} is the handle of a variable or table. Name a node that reads it.")
        return value

    def _tap(self, name: str, value: Value) -> Value:
        if current_graph() is not self._graph:
            return value
        self._seen.append(name)
        for port, matches in self._inner.items():
            if f"/{name}".endswith(f"/{port_name(port)}"):
                if port in self._cuts.inputs or port in self._cuts.frozen:
                    value = self._feed(port, value.tensor_type._replace(content=None))
                matches[name] = value
        return value

    def _inner_values(self, is_complete: bool) -> dict[Port, Value]:
        for port, matches in self._inner.items():
            if len(matches) > 1:
                raise GraphportError(f"{port[0]!r} is the end of several names: {', '.join(list(matches)[:5])}.")
            if not matches and is_complete:
                names = [parse_port(name)[0].rpartition("PartitionedCall/")[2] for name in self._seen]
                raise self._cuts.unknown(port[0], names)
        return {port: value for port, matches in self._inner.items() for value in matches.values()}

    def _settle_inputs(self) -> None:
        """Put the inputs in order, without those that only a dead branch or a part that is cut off reads."""
        graph, cuts = self._graph, self._cuts
        may_drop = bool(cuts.frozen or self._inner or self._request.outputs and self._source.signature)
        ports = [port for port in cuts.inputs if port in self._inputs]
        kept = [
            self._inputs[port] for port in ports if not may_drop or port in cuts.required or self._inputs[port].uses
        ]
        graph.inputs = kept + [value for value in graph.inputs if value not in self._inputs.values()]
        graph.defaults = {
            value.name: graph.defaults[value.name] for value in graph.inputs if value.name in graph.defaults
        }

"""Where a graph starts and ends: the user's names, the signature's, or the graph's own."""

from __future__ import annotations

from collections.abc import Iterable

from graphport.errors import GraphportError, suggest
from graphport.importer.request import Request
from graphport.importer.tensorflow.body import Port, parse_port, port_name
from graphport.importer.tensorflow.inputs import WITH_DEFAULT, default_of, feed_ports
from graphport.importer.tensorflow.interface import find_outputs
from graphport.importer.tensorflow.source import Signature, Source
from graphport.importer.tensorflow.translator import WRITES
from graphport.ir import Value
from graphport.mappings.tensorflow.feeds import FEEDS


class Cuts:
    """A port that is not at the top of the graph names a tensor inside a function, by the end of its full name."""

    def __init__(self, source: Source, request: Request) -> None:
        self._source, self._body = source, source.top
        self._signature = source.signature or Signature({}, {}, {}, {})
        self._keys = {port: key for key, port in reversed(self._signature.inputs.items())}
        self.notes: list[str] = []
        self.frozen = {self.input_port(name): data for name, data in request.freeze.items()}
        named = [self.input_port(name) for name in request.inputs or ()]
        self.outputs = self._outputs(request, named)

        ends = [port for _, port in self.outputs if self.is_at_top(port)]
        if len(ends) < len(self.outputs):
            ends += [port for _, port in self._default_outputs([])]
        given = {*named, *self.frozen, *self._keys}
        if request.inputs:  # those that it leaves out are frozen at their defaults
            left_out = [port for port in self._signature.defaults if port not in (*named, *self.frozen)]
            self.frozen |= {port: self._signature.defaults[port] for port in left_out}
            given -= {port for port in self._keys if self._is_optional(port) and port not in (*named, *self.frozen)}
        feeds = [port for port in feed_ports(source) if port not in source.assets]
        self.defaults: dict[Port, Value] = {}
        self._cut(ends, given | set(feeds))
        if not request.inputs and source.signature is None:
            given |= self._optional_inputs()
            self._cut(ends, given | set(feeds))

        reached = {port for node in self.nodes for port in node.inputs} | set(ends)
        positions = {name: position for position, name in enumerate(self._body.nodes)}
        found = sorted(reached & (given | set(feeds)), key=lambda port: (positions[port[0]], port[1]))
        is_whole = not request.inputs and not request.outputs
        kept = named or [port for port in self._keys if is_whole or port in reached][::-1]
        self.inputs = [port for port in dict.fromkeys([*kept, *found]) if port not in self.frozen]
        self.required = set(named or (kept if is_whole else ()))  # these stay inputs even if nothing reads them
        for port in filter(self.is_at_top, self.inputs):
            if port not in self.defaults and (default := default_of(source, port)) is not None:
                self.defaults[port] = default

    def name(self, port: Port) -> str:
        return self._keys.get(port) or port_name(port)

    def is_at_top(self, port: Port) -> bool:
        return port[0] in self._body.nodes

    def input_port(self, name: str) -> Port:
        return self._port(name, self._signature.inputs)

    def unknown(self, name: str, inner_names: Iterable[str] = ()) -> GraphportError:
        name = parse_port(name)[0]
        inputs, outputs = self._signature.inputs, self._signature.outputs
        keys = f" Its signature maps {', '.join(inputs) or 'nothing'} to {', '.join(outputs)}." if outputs else ""
        near = suggest(name, [*inputs, *outputs, *self._body.nodes, *inner_names])
        return GraphportError(f"The graph has no node named {name!r}.{keys}{near}")

    def _port(self, name: str, keys: dict[str, Port]) -> Port:
        port = parse_port(name)
        if name in keys or port[0] in keys and not self.is_at_top(port):
            return keys.get(name) or keys[port[0]]
        if not self.is_at_top(port) and not self._source.library.functions:
            raise self.unknown(name)
        return port

    def _outputs(self, request: Request, named: list[Port]) -> list[tuple[str, Port]]:
        if not request.outputs:
            return self._default_outputs(named)
        keys = self._signature.outputs
        ports = {name: self._port(name, keys) for name in request.outputs}
        return list({name if name in keys else port_name(port): port for name, port in ports.items()}.items())

    def _default_outputs(self, named: list[Port]) -> list[tuple[str, Port]]:
        if self._signature.outputs:
            return list(self._signature.outputs.items())
        ports = find_outputs(self._body, set(filter(self.is_at_top, named)))
        if not ports:
            raise GraphportError("Cannot tell which tensors are the graph's outputs. Name them with --outputs.")
        return [(port_name(port), port) for port in ports]

    def _cut(self, ends: list[Port], fed: set[Port]) -> None:
        fed = fed | self._source.assets.keys()
        nodes = self._body.needed([port[0] for port in ends if port not in fed], fed)
        self.nodes = [node for node in nodes if node.kind not in FEEDS]

    def _is_optional(self, port: Port) -> bool:
        return self._body.nodes[port[0]].kind == WITH_DEFAULT

    def _optional_inputs(self) -> set[Port]:
        ports = [(node.name, 0) for node in self.nodes if node.kind == WITH_DEFAULT]
        has_writes = bool(ports) and any(n.kind in WRITES for n in self._source.library.with_callees(self.nodes))
        for port in ports:
            reads_variable = has_writes and any("Var" in n.kind for n in self._body.needed([port[0]], ()))
            if not reads_variable and (default := default_of(self._source, port)) is not None:
                self.defaults[port] = default
            else:
                self.notes.append(
                    f"The default of {port_name(port)} is computed, so it is not an input; --inputs makes it one."
                )
        return set(self.defaults)

"""Frozen GraphDefs, binary or as text."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from graphport import progress
from graphport.errors import GraphportError
from graphport.exporter.tensorflow.names import split_port
from graphport.exporter.tensorflow.nodes import Body, Library
from graphport.formats.files import replacing
from graphport.formats.tensorflow_encoding import shape_of_type, type_number
from graphport.formats.tensorflow_schema import message
from graphport.formats.wire import MESSAGE_LIMIT, Stream, total_size, write_pieces
from graphport.ir import Graph, Value, constant


def write_graph_def(graph: Graph, path: Path, notes: list[str]) -> int:
    """Returns the file's size."""
    graph_def, stream = message("GraphDef")(), Stream()
    _fill(graph, Body(Library(graph_def, stream), graph_def.node), notes)
    pieces = stream.pieces(graph_def)
    if total_size(pieces) > MESSAGE_LIMIT:
        raise GraphportError(
            "The model is larger than the 2 GiB that a GraphDef holds. Name a folder as the target, for a SavedModel."
        )
    with replacing(path) as file:
        if path.suffix.lower() == ".pbtxt":
            write_pieces(pieces, binary := BytesIO())
            graph_def.ParseFromString(binary.getvalue())
            progress.report("Writing text")
            file.write(text_format.MessageToBytes(graph_def))
        else:
            write_pieces(pieces, file)
        return file.tell()


def _fill(graph: Graph, body: Body, notes: list[str]) -> None:
    """The tensor `name:1` is output 1 of a node `name`, so such outputs share an IdentityN."""

    def reserve(name: str, wish: str) -> str:
        node = body.names.take(wish, is_exact=True)
        if node != split_port(name)[0]:
            notes.append(f"{name!r} cannot be a name in a GraphDef, so that node is called {node!r}.")
        return node

    inputs = {str(value.name): value for value in graph.inputs}
    placeholders = {name: reserve(name, name.removesuffix(":0")) for name in inputs}
    groups: dict[str, dict[int, tuple[str, Value]]] = {}
    for name, value in zip(graph.output_names, graph.outputs):
        node, port = split_port(name)
        if inputs.get(name) is not value:
            is_free = groups.get(node, {}).get(port, (name,))[0] == name
            groups.setdefault(node if is_free else f"{name}:", {})[port] = (name, value)
    identities = {node: reserve(next(iter(ports.values()))[0], node) for node, ports in groups.items()}

    for name, value in inputs.items():
        body.tensors[value] = add_placeholder(body, placeholders[name], value, graph.defaults.get(name))
    body.fill(graph)
    for node, ports in groups.items():
        values = [ports[port][1] if port in ports else constant(False) for port in range(max(ports) + 1)]
        tensors = [*map(body.tensor, values), *[f"^{name}" for name in body.effects]]
        numbers: Any = [type_number(value.type) for value in values]
        kind, numbers = ("IdentityN", numbers) if len(values) > 1 else ("Identity", numbers[0])
        body.add(kind, identities[node], tensors, T=numbers)
        body.declare_shapes([value.type for value in values])


def add_placeholder(body: Body, name: str, value: Value, default: Value | None = None) -> str:
    kind, inputs = ("Placeholder", []) if default is None else ("PlaceholderWithDefault", [body.tensor(default)])
    return body.add(kind, name, inputs, dtype=type_number(value.type), shape=shape_of_type(value.type))[0]

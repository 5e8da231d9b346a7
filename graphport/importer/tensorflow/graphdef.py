"""A GraphDef, cut where the user asks, as a graph."""

from __future__ import annotations

from collections import Counter
from typing import Any

from graphport.errors import GraphportError, Refusal, UnsupportedError, suggest
from graphport.formats.tensorflow_tensors import decode_dtype, decode_shape
from graphport.formats.wire import Payloads
from graphport.importer.request import IncompleteImport, Request, with_sizes
from graphport.importer.tensorflow.body import BodyNode, Port, parse_port, port_name
from graphport.importer.tensorflow.interface import PLACEHOLDERS, find_outputs
from graphport.importer.tensorflow.translator import Translator, lookup, no_mapping
from graphport.ir import Graph, Provenance, TensorType, Value

_FIRST_PRODUCER_WITH_SCALAR_PLACEHOLDERS = 22


def import_graphdef(graph_def: Any, payloads: Payloads, request: Request) -> Graph:
    if not graph_def.node:
        raise GraphportError("The file holds no graph: it is empty, or it is not a model.")
    translator = Translator(graph_def, payloads)
    body = translator.top
    cuts = [body.find(name) for name in request.inputs or ()]
    outputs = [body.find(name) for name in request.outputs or ()] or find_outputs(body, set(cuts))
    if not outputs:
        raise GraphportError("Cannot tell which tensors are the graph's outputs. Name them with --outputs.")
    nodes = body.needed([port[0] for port in outputs if port not in cuts], set(cuts))
    reached = {node.name for node in nodes if node.kind in PLACEHOLDERS}
    inputs = [*cuts, *[(name, 0) for name in body.nodes if name in reached]]
    nodes = [node for node in nodes if node.kind not in PLACEHOLDERS]

    with Graph() as graph:
        graph.provenance = Provenance("tensorflow")
        graph.output_names = [port_name(port) for port in outputs]
        types = _input_types(translator, inputs, request)
        values = {port: graph.add_input(type, port_name(port)) for port, type in types.items()}
        refusals = translator.translate(body, nodes, values, "")
        everything = list(translator.with_callees(nodes))
        graph.provenance.op_counts = Counter(node.kind for node in everything)
        if refusals:
            unmapped = [
                Refusal(n.kind, n.name, no_mapping(n.kind)) for n in everything if not translator.can_read(n.kind)
            ]
            refusals = unmapped + [refusal for refusal in refusals if translator.can_read(refusal.op)]
            error = IncompleteImport.listing("Cannot import", refusals)
            error.graph = graph
            raise error
        graph.outputs = [lookup(values, port) for port in outputs]
    graph.prune()
    return graph


def _input_types(translator: Translator, inputs: list[Port], request: Request) -> dict[Port, TensorType]:
    shapes = {parse_port(name): sizes for name, sizes in request.input_shapes.items()}
    if unknown := [port_name(port) for port in shapes if port not in inputs]:
        raise GraphportError(f"{unknown[0]!r} is not an input.{suggest(unknown[0], map(port_name, inputs))}")
    types = {port: _type_of(translator, port) for port in inputs}
    return {port: with_sizes(type, shapes[port]) if port in shapes else type for port, type in types.items()}


def _type_of(translator: Translator, port: Port) -> TensorType:
    """What a tensor is in the whole graph, for use as an input."""
    body = translator.top
    node = body.nodes[port[0]]
    if node.kind in PLACEHOLDERS:
        return _placeholder_type(node, translator.producer)
    with Graph() as scratch:
        nodes = body.needed([node.name], ())
        placeholders = [n for n in nodes if n.kind in PLACEHOLDERS]
        values: dict[Port, Value] = {
            (n.name, 0): scratch.add_input(_type_of(translator, (n.name, 0))) for n in placeholders
        }
        refusals = translator.translate(body, [n for n in nodes if n.kind not in PLACEHOLDERS], values, "")
    if not refusals or port in values:
        return lookup(values, port).tensor_type._replace(content=None)
    if (definition := body.definition(node.kind)) is not None:
        return TensorType(decode_dtype(sum(node.output_dtypes(definition).values(), [])[port[1]]), None)
    readers = [n for n in body.nodes.values() if port in n.inputs and "T" in n.attributes]
    if not readers:
        raise UnsupportedError(f"The dtype of {port_name(port)} is not known; cut the graph at a later tensor.")
    return TensorType(decode_dtype(readers[0].attributes["T"].type), None)


def _placeholder_type(node: BodyNode, producer: int) -> TensorType:
    shape = decode_shape(node.attributes["shape"].shape) if "shape" in node.attributes else None
    if shape == () and node.kind == "Placeholder" and producer < _FIRST_PRODUCER_WITH_SCALAR_PLACEHOLDERS:
        shape = None
    return TensorType(decode_dtype(node.attributes["dtype"].type), shape)

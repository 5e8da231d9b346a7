"""The types and defaults of the tensors that become inputs."""

from __future__ import annotations

from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.tensorflow_tensors import (
    FIRST_PRODUCER_WITH_SCALAR_SHAPES,
    RESOURCE,
    decode_dtype,
    decode_shape,
)
from graphport.importer.tensorflow.body import BodyNode, Port, port_name
from graphport.importer.tensorflow.initializing import asset_names, initialize
from graphport.importer.tensorflow.source import Source
from graphport.importer.tensorflow.translator import Translator, lookup
from graphport.interpreter import Program
from graphport.ir import DType, Graph, Shape, TensorType, Value, constant
from graphport.mappings.tensorflow.feeds import DEQUEUES, FEEDS

WITH_DEFAULT = "PlaceholderWithDefault"
_DECLARING = FEEDS | {WITH_DEFAULT, "Variable", "VariableV2"}


def feed_ports(source: Source) -> list[Port]:
    """The tensors that nothing in the graph computes."""
    feeds = [node for node in source.top.nodes.values() if node.kind in FEEDS]
    return [(node.name, index) for node in feeds for index in range(len(_dtypes(source, node)))]


def type_of(source: Source, port: Port) -> TensorType:
    """What a tensor is in the whole graph."""
    node = source.top.nodes[port[0]]
    if node.kind in _DECLARING:
        return TensorType(_dtype(source, port), _declared_shape(source, node, port[1]))
    value = _trial(source, port)[1]
    if value is None:
        return TensorType(_dtype(source, port), None)
    return value.tensor_type._replace(content=None)


def default_of(source: Source, port: Port) -> Value | None:
    """The constant that a tensor is when it is not fed, if it is one."""
    if source.signature and port in source.signature.defaults:
        return constant(source.signature.defaults[port])
    if source.top.nodes[port[0]].kind != WITH_DEFAULT:
        return None
    scratch, value = _trial(source, port, is_default=True)
    if value is None or scratch.inputs or any(node.op.is_random for node in scratch.walk()):
        return None
    scratch.outputs = [value]
    return constant(Program(scratch)()[0])


def _trial(source: Source, port: Port, is_default: bool = False) -> tuple[Graph, Value | None]:
    """The tensor, built in a graph of its own. The value is None if something before it is refused."""
    body = source.top
    optional = [(node.name, 0) for node in body.nodes.values() if node.kind == WITH_DEFAULT and node.name != port[0]]
    fed = {*feed_ports(source), *optional} - source.assets.keys()
    nodes = body.needed([port[0]], fed | source.assets.keys())
    reached = dict.fromkeys(read for node in nodes for read in node.inputs if read in fed)
    with Graph() as scratch:
        if is_default and reached:
            return scratch, None
        translator = Translator(source, scratch)
        values = {read: scratch.add_input(type_of(source, read)) for read in reached} | asset_names(source)
        refusals = initialize(translator, source, nodes) + translator.run(nodes, values)
    if refusals and port not in values:
        return scratch, None
    value = translator.resources.dereference(lookup(values, port))
    if translator.resources.find(value):
        raise GraphportError(f"{port_name(port)!r} is the handle of a variable or table. Name a node that reads it.")
    return scratch, value


def _dtypes(source: Source, node: BodyNode) -> list[int]:
    return [dtype for dtypes in node.output_dtypes(source.top.definition(node.kind)).values() for dtype in dtypes]


def _dtype(source: Source, port: Port) -> DType:
    node = source.top.nodes[port[0]]
    if source.top.definition(node.kind) is None:
        readers = [n for n in source.top.nodes.values() if port in n.inputs and "T" in n.attributes]
        if not readers:
            raise UnsupportedError(f"The dtype of {port_name(port)} is not known; cut the graph at a later tensor.")
        return decode_dtype(readers[0].attributes["T"].type)
    numbers = _dtypes(source, node)
    if port[1] >= len(numbers):
        raise GraphportError(f"Node {port[0]!r} has no output {port[1]}.")
    if numbers[port[1]] == RESOURCE:
        raise UnsupportedError(
            f"The input {port_name(port)!r} is a variable or table whose contents are not in the graph. "
            "Convert the SavedModel instead."
        )
    return decode_dtype(numbers[port[1]])


def _declared_shape(source: Source, node: BodyNode, index: int) -> Shape | None:
    if node.kind in DEQUEUES:
        return _dequeued_shape(source, node, index)
    if node.kind.startswith("Iterator"):
        return _listed_shape(node, "output_shapes", index)
    shape = decode_shape(node.attributes["shape"].shape) if "shape" in node.attributes else None
    is_old = node.kind == "Placeholder" and source.producer < FIRST_PRODUCER_WITH_SCALAR_SHAPES
    return None if shape == () and is_old else shape


def _dequeued_shape(source: Source, node: BodyNode, index: int) -> Shape | None:
    producers = [source.top.nodes.get(name) for name, _ in node.inputs]
    shape = _listed_shape(producers[0], "shapes", index) if producers and producers[0] else None
    if shape is None or len(producers) == 1:
        return shape
    # The batch stays open unless the graph fixes it; the last batch of a QueueDequeueUpTo may be smaller.
    count = _trial(source, node.inputs[1], is_default=True)[1] if "Many" in node.kind and producers[1] else None
    return (int(count.constant.item()) if count is not None and count.is_constant else None, *shape)


def _listed_shape(node: BodyNode, key: str, index: int) -> Shape | None:
    shapes = node.attributes[key].list.shape if key in node.attributes else ()
    return decode_shape(shapes[index]) if index < len(shapes) else None

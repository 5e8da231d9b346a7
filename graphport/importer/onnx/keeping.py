"""Deciding which nodes stay whole, so that an export to ONNX can give them back as they were."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.importer.onnx.node import Node, UnreadAttribute
from graphport.ir import Graph, TensorType, Type, Value, current_graph, join_types
from graphport.ir import Node as GraphNode
from graphport.ir.folding import stored_size
from graphport.mappings.onnx import table
from graphport.ops.opaque import Opaque, Original, RandomOriginal, is_untyped

# Runtimes look for these pairs, and the weights behind them are small on purpose.
_ALWAYS_KEPT = ("QuantizeLinear", "DequantizeLinear")
_NEVER_KEPT = ("If", "Loop")  # they are ops of ours, into which passes can look
_FREE_BYTES = 512  # that folding one node may add to the model


def build_or_keep(
    node: Node, inputs: list[Value], private: Sequence[Value], declared: Callable[[], list[Type]]
) -> list[Value]:
    """The node's outputs. `inputs` end with what its graphs read; `private` are those that nothing else reads."""
    if node.kind in _NEVER_KEPT or node.borrows_graphs:
        is_typed = not any(is_untyped(value.type) for value in inputs)
        return node.build(inputs) if is_typed else keep_foreign(node, inputs, declared())
    graph = current_graph()
    start = len(graph.nodes)
    try:
        outputs = node.build(inputs)
    except UnreadAttribute:
        raise
    except UnsupportedError as error:
        if error.refusals:  # of nodes in its graphs
            raise
        # It can still be written to ONNX, and a run may build it once the shapes are known.
        _take_back(graph, start)
        pairs = zip(node.standard_types(inputs), declared())
        types = [told if _says_more(told, inferred) else inferred for inferred, told in pairs]
        node.known_types = [join_types(type, type) for type in types]
        return graph.append(Original(node=node), inputs, types)
    built = _needed(graph.nodes[start:], outputs)
    graph.nodes[start:] = built
    if not node.domain and node.kind not in _ALWAYS_KEPT and _loses_nothing(node, inputs, private, built, outputs):
        return outputs
    _take_back(graph, start)
    node.known_types = types = [value.type for value in outputs]
    is_random = any(op.is_random for made in built for op in made.op.with_nested())
    return graph.append((RandomOriginal if is_random else Original)(node=node), inputs, types)


def keep_foreign(node: Node, inputs: list[Value], types: list[Type]) -> list[Value]:
    """A node whose meaning graphport does not know."""
    attributes, captured = node.portable_attributes(inputs)
    if node.schema is not None:
        types = [told if not is_untyped(told) else found for told, found in zip(types, node.standard_types(inputs))]
    op = Opaque(
        kind=node.op_type,
        domain=node.domain,
        attributes=tuple(attributes.items()),
        types=tuple(types),
        captures=len(captured),
        gaps=node.gaps,
    )
    return op.apply(*node.spread(inputs), *captured)


def _says_more(told: Type, inferred: Type) -> bool:
    lacks_rank = isinstance(inferred, TensorType) and inferred.shape is None
    return lacks_rank and not is_untyped(told)


def _needed(built: list[GraphNode], outputs: list[Value]) -> list[GraphNode]:
    kept = []
    for node in reversed(built):
        if node.op.has_effect or any(value.uses or value in outputs for value in node.outputs):
            kept.append(node)
        else:
            node.detach()
    return kept[::-1]


def _take_back(graph: Graph, start: int) -> None:
    for node in graph.nodes[start:]:
        node.detach()
    del graph.nodes[start:]


def _loses_nothing(
    node: Node, inputs: list[Value], private: Sequence[Value], built: list[GraphNode], outputs: list[Value]
) -> bool:
    """Whether what was built would be written as the same node, or as less."""
    if len(built) > 1:
        return not inputs and node.kind == "Constant"
    if built:
        kinds = [kind for writer in table.writers.get(type(built[0].op), ()) for kind in writer.kinds]
        if node.kind not in (*kinds, "Identity") or _grows_when_written(node, built[0]):
            return False
    if not inputs:
        return True
    made = [v for v in (*outputs, *[v for n in built for v in n.inputs]) if v.is_constant and v not in inputs]
    freed = [value for value in private if value.is_constant and not (built and value in built[0].inputs)]
    return not made or sum(map(_bytes, made)) <= sum(map(_bytes, freed)) + _FREE_BYTES


def _grows_when_written(node: Node, built: GraphNode) -> bool:
    """Some writers add nodes to match other frameworks, in corners that an ONNX source does not ask for."""
    has_late_axes = isinstance(built.op, ops.Reduction) and len(built.inputs) > 1
    kinds = ("GridSample", "Mod", "NonMaxSuppression", "PRelu", "Resize", "ScatterND")
    return has_late_axes or node.kind in kinds or bool(node.get("ceil_mode"))


def _bytes(value: Value) -> int:
    return stored_size(value) * value.dtype.itemsize

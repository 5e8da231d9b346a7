"""Running what TensorFlow runs once after loading a model, which mainly fills its tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from graphport.errors import Refusal
from graphport.importer.tensorflow.body import BodyNode, parse_port
from graphport.importer.tensorflow.restoring import key_of
from graphport.importer.tensorflow.source import Source
from graphport.importer.tensorflow.translator import Translator
from graphport.ir import Value, constant, current_graph
from graphport.mappings.tensorflow.feeds import FEEDS
from graphport.mappings.tensorflow.lookup_tables import TABLE_INITIALIZERS


def asset_names(source: Source) -> dict[tuple[str, int], Value]:
    return {port: constant(path) for port, path in source.assets.items()}


def initialize(translator: Translator, source: Source, model_nodes: Sequence[BodyNode]) -> list[Refusal]:
    """Only the initializers of the variables and tables that `model_nodes` use are run."""
    used = set(map(key_of, model_nodes)) - {None}
    roots = []
    for name in _initializers(source) if used else ():
        nodes = source.top.needed([name], source.assets)
        is_fed = any(node.kind in FEEDS or node.kind.startswith("Restore") for node in nodes)
        if not used.isdisjoint(map(key_of, nodes)) and not (is_fed and source.init_ops is None):
            roots.append(name)
    if not roots:
        return []
    start = len(current_graph().nodes)
    refusals = translator.run(source.top.needed(roots, source.assets), asset_names(source))
    translator.resources.end_initialization()
    drawn = [node for node in current_graph().nodes[start:] if node.op.is_random]
    return refusals + [Refusal(node.op.name, node.name, "it draws a variable's first value") for node in drawn]


def _initializers(source: Source) -> Iterator[str]:
    nodes = source.top.nodes
    if source.init_ops is None:
        yield from (node.name for node in nodes.values() if node.kind in TABLE_INITIALIZERS)
        return
    pending = [parse_port(name)[0] for name in source.init_ops]
    seen = set(pending)
    for name in pending:
        if name in nodes and nodes[name].kind == "NoOp":
            pending += [control for control in nodes[name].controls if control not in seen]
            seen.update(nodes[name].controls)
        else:
            yield name

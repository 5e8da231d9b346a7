"""Opening the nodes that an importer kept whole, for uses that will never write them back."""

from __future__ import annotations

from graphport.errors import UnsupportedError
from graphport.ir import Graph, Node, Results
from graphport.ops.opaque import Original
from graphport.passes.rewrite import sweep


def expand_originals(graph: Graph) -> None:
    """The other passes then see their ops. One that cannot expand before a run stays."""

    def rule(node: Node) -> Results | None:
        if isinstance(node.op, Original):
            try:
                return node.op.expand(*node.inputs)
            except UnsupportedError:
                return None
        if node.op.graphs or not all(value.is_constant for value in node.inputs):
            return None
        folded = node.op.apply(*node.inputs)  # at once, because a later node may need a constant to expand
        return folded if folded and all(value.is_constant for value in folded) else None

    sweep(graph, rule, expand_originals)

"""Finding the outputs of a graph that does not name them."""

from __future__ import annotations

from graphport.importer.tensorflow.body import Body, BodyNode, Port

PLACEHOLDERS = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
_TRAINING = ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")
_BOOKKEEPING = ("Save", "Restore", "Assign", "MergeV2Checkpoints", "Sharded", "Assert", "NoOp", "Print", "Initialize")
_STORAGE = ("Const", "Variable", "VariableV2", "VarHandleOp", *PLACEHOLDERS)
_PLUMBING = ("Switch", "Merge", "Enter", "NextIteration", "IsVariableInitialized", "VarIsInitializedOp")


def _is_summary(node: BodyNode) -> bool:
    return "Summary" in node.kind


def find_outputs(body: Body, fed: set[Port]) -> list[Port]:
    """The ends of the graph, leaving out savers, summaries, initializers and training nodes."""
    is_training = any(node.kind.startswith(_TRAINING) for node in body.nodes.values())
    readers: dict[str, list[BodyNode]] = {name: [] for name in body.nodes}
    controlling = {name for node in body.nodes.values() for name in node.controls}
    for node in body.nodes.values():
        for name, _ in node.inputs:
            readers.setdefault(name, []).append(node)

    def downstream(names: list[str]) -> set[str]:
        reached = set(names)
        while names:
            for reader in readers[names.pop()]:
                if reader.name not in reached:
                    reached.add(reader.name)
                    names.append(reader.name)
        return reached

    def is_auxiliary(node: BodyNode) -> bool:
        in_backward_pass = is_training and any(scope.startswith("gradients") for scope in node.name.split("/")[:-1])
        return node.kind.startswith(_TRAINING + _BOOKKEEPING) or _is_summary(node) or in_backward_pass

    auxiliary = downstream([node.name for node in body.nodes.values() if is_auxiliary(node)])
    sources = [
        n.name
        for n in body.nodes.values()
        if n.kind in PLACEHOLDERS and not auxiliary.issuperset(r.name for r in readers[n.name])
    ]
    fed_by = {source: downstream([source]) for source in [name for name, _ in fed] or sources}
    varying = set().union(*fed_by.values())
    candidates = [
        node
        for node in body.nodes.values()
        if node.name not in auxiliary
        and node.kind not in _STORAGE + _PLUMBING
        and (node.name in varying or not varying)
    ]
    ends = [node for node in candidates if not readers[node.name] and node.name not in controlling]
    if is_training or not ends:
        ends += [n for n in candidates if readers[n.name] and all(map(_is_summary, readers[n.name]))]
    ends = ends or [node for node in candidates if not readers[node.name]]
    if is_training:
        ends = _predictions(ends, fed_by)
    ends = ends or [n for n in body.nodes.values() if not readers[n.name] and n.kind in ("Const", *PLACEHOLDERS)]
    return [(node.name, index) for node in ends for index in range(_result_count(body, node))]


def _predictions(ends: list[BodyNode], fed_by: dict[str, set[str]]) -> list[BodyNode]:
    """A loss or a metric needs the labels too, so it depends on more inputs than a prediction does."""

    def sources(node: BodyNode) -> set[str]:
        return {source for source, reached in fed_by.items() if node.name in reached}

    return [end for end in ends if not any(sources(other) < sources(end) for other in ends)]


def _result_count(body: Body, node: BodyNode) -> int:
    definition = body.definition(node.kind)
    if definition is None or node.kind.startswith("FusedBatchNorm"):  # its other outputs serve training
        return 1
    return sum(map(len, node.output_dtypes(definition).values()))

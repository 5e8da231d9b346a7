"""Making sure that TensorFlow will not touch files or run Python on a model's behalf."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any

from graphport.errors import UnsupportedError
from graphport.formats.tensorflow_schema import op_defs
from graphport.importer.tensorflow.body import parse_port
from graphport.mappings.tensorflow import table

_REACHES_OUT = re.compile(
    r"PyFunc|File|Reader|Writer|Summary|Dataset|^Save|^Restore|Checkpoint|^Debug|ImmutableConst|Remap|Rpc|^Send|^Recv|Abort"
)
_HARMLESS_STATE = re.compile(
    r"^(Var|Assign|Resource|ReadVariable|Disable|IsVar|TensorArray|Print)|Table|Random|Queue|Iterator"
)
LOADING_OPS = ("RestoreV2", "Restore", "RestoreSlice", "InitializeTableFromTextFile", "InitializeTableFromTextFileV2")


def require_harmless(
    graph_def: Any, roots: Iterable[str], fed: Collection[str] = (), allowed: Collection[str] = ()
) -> None:
    """Refuse if running the tensors `roots` could do more than compute."""
    nodes = {node.name: node for node in graph_def.node}
    functions = {function.signature.name: function for function in graph_def.library.function}
    if len(nodes) != len(graph_def.node) or len(functions) != len(graph_def.library.function):
        raise UnsupportedError("The graph uses one name twice, so it is not handed to TensorFlow.")
    pending = [
        (nodes.pop(name), True) for name in {parse_port(root)[0] for root in roots if root not in fed} if name in nodes
    ]
    while pending:
        node, is_top_level = pending.pop()
        if node.op not in allowed and node.op not in functions and not _is_harmless(node):
            raise UnsupportedError(
                f"Node {node.name!r} ({node.op}) could touch files or run code, so the model is not handed to "
                "TensorFlow. Cut it off with --inputs or --outputs."
            )
        ports = [parse_port(name.lstrip("^")) for name in node.input if is_top_level]
        pending += [(nodes.pop(name), True) for name, index in ports if f"{name}:{index}" not in fed and name in nodes]
        for name in (node.op, *_named_functions(node.attr.values())):
            if function := functions.pop(name, None):
                pending += [(inner, False) for inner in function.node_def]


def _named_functions(attributes: Iterable[Any]) -> list[str]:
    calls = [call for attribute in attributes for call in (attribute.func, *attribute.list.func) if call.name]
    return [name for call in calls for name in (call.name, *_named_functions(call.attr.values()))]


def _is_harmless(node: Any) -> bool:
    definition = op_defs().get(node.op)
    if definition is None:  # a function that was already looked at, or an op that TensorFlow will reject by itself
        return not node.op.startswith("_")
    if _REACHES_OUT.search(node.op) or (
        "output_stream" in node.attr and node.attr["output_stream"].s.startswith(b"file")
    ):
        return False
    return not definition.is_stateful or node.op in table.load().readers or bool(_HARMLESS_STATE.search(node.op))

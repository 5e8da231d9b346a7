"""Which tensor of a checkpoint belongs to which variable or table.

Names do not tell: keys need not be the variables' names, and those repeat. The graph's own restore op does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from graphport.formats.checkpoint import Checkpoint
from graphport.formats.tensorflow_tensors import decode_tensor
from graphport.importer.tensorflow.body import BodyNode, Port
from graphport.importer.tensorflow.source import Source
from graphport.ir import STRING, Value, constant
from graphport.mappings.tensorflow.resources import Load, resource_key

_VARIABLES = ("VarHandleOp", "Variable", "VariableV2")
_ASSIGNMENTS = ("Assign", "AssignVariableOp", "LookupTableImport", "LookupTableImportV2")
_MOST_TENSORS = 1 << 18  # in one restore op


class _Entry(NamedTuple):
    key: bytes
    part: bytes = b""


def key_of(node: BodyNode) -> str | None:
    """The resource key, if the node makes a variable or a table."""
    if node.kind not in _VARIABLES and "HashTable" not in node.kind:
        return None
    shared_name = node.attributes["shared_name"].s if "shared_name" in node.attributes else b""
    return resource_key(node.name, shared_name.decode(errors="surrogateescape"))


def saved_tensors(source: Source, restore_op: str, checkpoint: Callable[[], Checkpoint]) -> dict[str, list[Load]]:
    """Resource key -> what reads its tensors. Without a restore op, each variable goes by its name."""
    entries: dict[str, list[_Entry]] = {}
    if restore_op in source.top.nodes:
        nodes = source.top.needed([restore_op], ())
        source.library.expanded_size(nodes)
        _follow(source, nodes, {}, entries)
    else:
        variables = [node for node in source.top.nodes.values() if node.kind in _VARIABLES]
        entries = {str(key_of(node)): [_Entry(node.name.encode())] for node in variables}

    def load(entry: _Entry) -> Value:
        return constant(checkpoint().read(*entry))

    return {key: [partial(load, entry) for entry in parts] for key, parts in entries.items()}


def _follow(source: Source, nodes: Sequence[BodyNode], known: dict[Port, Any], found: dict[str, list[_Entry]]) -> None:
    """`known` has a resource key for each handle, an entry for each restored tensor, and the node of each Const."""
    for node in nodes:
        inputs = [known.get(port) for port in node.inputs]
        outputs: Sequence[Any] = ()
        if node.kind == "Identity":
            outputs = inputs
        elif node.kind == "Const":
            outputs = [node]
        elif node.kind in _ASSIGNMENTS:
            if inputs and isinstance(inputs[0], str):
                found[inputs[0]] = [entry for entry in inputs[1:] if isinstance(entry, _Entry)]
        elif node.kind in ("RestoreV2", "Restore", "RestoreSlice"):
            if len(inputs) in (2, 3) and all(isinstance(names, BodyNode) for names in inputs[1:]):
                outputs = [_Entry(*row) for row in zip(*[_strings(source, names) for names in inputs[1:]])]
        elif node.kind.endswith("PartitionedCall"):
            function = node.attributes["f"].func
            callee = source.library.callee(function.name, function.attr)
            inner = dict(zip(callee.arguments, inputs))
            _follow(source, callee.nodes, inner, found)
            outputs = [inner.get(port) for port in callee.results]
        else:
            outputs = [key_of(node)]
        for index, output in enumerate(outputs):
            known[node.name, index] = output


def _strings(source: Source, const: Any) -> list[bytes]:
    array = decode_tensor(const.attributes["value"].tensor, source.payloads)
    return list(array.flat[:_MOST_TENSORS]) if array.dtype == STRING else []

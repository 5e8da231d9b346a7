"""Making sure that TensorFlow will not touch files or run Python on a model's behalf."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from graphport.errors import UnsupportedError
from graphport.formats.tensorflow_schema import op_defs
from graphport.importer.tensorflow.body import parse_port
from graphport.mappings.tensorflow import table
from graphport.verification.sides import CannotJudge

_REACHES_OUT = re.compile(
    r"PyFunc|File|Reader|Writer|Summary|Dataset|^Save|^Restore|Checkpoint|^Debug|ImmutableConst|Remap|Rpc|^Send|^Recv"
    r"|Abort|^Xla.*Call|^Mlir|DeserializeIterator|SymbolicGradient"
)
_HARMLESS_STATE = re.compile(
    r"^(Var|Assign|Resource|ReadVariable|Disable|IsVar|TensorArray|Print)|Table|Random|Queue|Iterator"
)
# For each op that loading may use, the input that names its file.
_LOADING_OPS = {
    "RestoreV2": 0, "Restore": 0, "RestoreSlice": 0,
    "InitializeTableFromTextFile": 1, "InitializeTableFromTextFileV2": 1,
}  # fmt: skip
_MOST_HOPS = 8  # from a file's name to the op that opens it


class _Scope(NamedTuple):
    """The top of a graph, or one call of a function."""

    nodes: dict[str, Any]
    fed: frozenset[tuple[str, int]]  # the tensors whose values graphport chose

    def is_fed(self, name: str, hops: int = _MOST_HOPS) -> bool:
        """Also if it is copied from a fed tensor, directly or through a variable."""
        node = self.nodes.get(name.partition(":")[0])
        if parse_port(name) in self.fed or node is None or not hops:
            return parse_port(name) in self.fed
        sources = node.input[:1] if node.op in ("Identity", "ReadVariableOp") else []
        if node.op == "VarHandleOp":
            writes = [n for n in self.nodes.values() if n.op == "AssignVariableOp" and n.input[:1] == [node.name]]
            sources = [source for write in writes for source in write.input[1:2]]
        return bool(sources) and all(self.is_fed(source, hops - 1) for source in sources)


def require_harmless(graph_def: Any, roots: Iterable[str], fed: Collection[str], may_load: bool = False) -> set[str]:
    """Refuse if running the tensors `roots` could do more than compute; returns the nodes that they may run.

    With `may_load`, the files that `fed` names may be read.
    """
    top = _Scope({node.name: node for node in graph_def.node}, frozenset(map(parse_port, fed)))
    functions = {function.signature.name: function for function in graph_def.library.function}
    if len(top.nodes) != len(graph_def.node) or len(functions) != len(graph_def.library.function):
        raise UnsupportedError("The graph uses one name twice, so it is not handed to TensorFlow.")
    reached = _reached(top, roots)
    pending, calls = [(node, top) for node in reached.values()], set()
    for node, scope in pending:
        names = [node.op, *_named_functions(node.attr.values())]
        if may_load and node.op in _LOADING_OPS:
            if not any(map(scope.is_fed, node.input[_LOADING_OPS[node.op] :][:1])):
                raise CannotJudge(f"node {node.name!r} would make TensorFlow open a file of the graph's own choice")
        elif _prints_to_file(node) or not all(_is_harmless(name, functions) for name in names):
            raise UnsupportedError(
                f"Node {node.name!r} ({node.op}) could touch files or run code, so the model is not handed to "
                "TensorFlow. Cut it off with --inputs or --outputs."
            )
        passed = node.input if may_load and node.op.endswith("PartitionedCall") else ()
        for function in _with_stand_ins(names, functions):
            pairs = zip(function.signature.input_arg, passed)
            given = frozenset((formal.name, 0) for formal, actual in pairs if scope.is_fed(actual))
            if (function.signature.name, given) not in calls:
                calls.add((function.signature.name, given))
                inner = _Scope({inner.name: inner for inner in function.node_def}, given)
                pending += [(inner_node, inner) for inner_node in function.node_def]
    return set(reached)


def _reached(top: _Scope, roots: Iterable[str]) -> dict[str, Any]:
    """A node whose output is fed still runs for one that waits for it."""
    reached: dict[str, Any] = {}
    pending = list(roots)
    for tensor in pending:
        name = parse_port(tensor.lstrip("^"))[0]
        if parse_port(tensor) not in top.fed and name in top.nodes and name not in reached:
            reached[name] = top.nodes[name]
            pending += reached[name].input
    return reached


def _named_functions(attributes: Iterable[Any]) -> list[str]:
    calls = [call for attribute in attributes for call in (attribute.func, *attribute.list.func) if call.name]
    return [name for call in calls for name in (call.name, *_named_functions(call.attr.values()))]


def _with_stand_ins(names: list[str], functions: dict[str, Any]) -> list[Any]:
    """TensorFlow may run what a function names as a default, or another that claims to implement the same thing."""
    named = [functions[name] for name in names if name in functions]
    defaults = _named_functions(a.default_value for function in named for a in function.signature.attr)
    named += [functions[name] for name in defaults if name in functions]
    if any("api_implements" in function.attr for function in named):
        named += [function for function in functions.values() if "api_implements" in function.attr]
    return named


def _prints_to_file(node: Any) -> bool:
    stream = node.attr.get("output_stream")
    return stream is not None and bool(stream.s.startswith(b"file") or stream.placeholder)


def _is_harmless(kind: str, functions: Collection[str]) -> bool:
    definition = op_defs().get(kind)
    if definition is None:  # a function, whose nodes are looked at too, or an op of the user's own
        return kind in functions or not (kind.startswith("_") or _REACHES_OUT.search(kind))
    if _REACHES_OUT.search(kind):
        return False
    return not definition.is_stateful or kind in table.load().readers or bool(_HARMLESS_STATE.search(kind))

"""Finding the outputs of a graph that does not name them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from graphport.formats.tensorflow_tensors import RESOURCE, VARIANT
from graphport.importer.tensorflow.body import Body, BodyNode, Port
from graphport.mappings.tensorflow.feeds import FEEDS

_OPTIMIZERS = ("Apply", "ResourceApply", "SparseApply", "ResourceSparseApply")
_HOUSEKEEPING = (
    "Save", "Restore", "MergeV2Checkpoints", "IsVariableInitialized", "VarIsInitializedOp", "IteratorToStringHandle",
    "QueueSize", "QueueIsClosed",
)  # fmt: skip
_UPDATES = ("Assign", "ScatterUpdate", "ScatterAdd", "ScatterSub", "CountUpTo")
_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_INPUTS = FEEDS | {"PlaceholderWithDefault"}
_NEVER_OUTPUTS = _INPUTS | {"Const", *_VARIABLES, "Switch", "RefSwitch", "Enter", "NextIteration", "LoopCond"}
_BACKWARD_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")
_FUNCTION_RESULT = re.compile(r"Identity(_\d+)?")  # what freezing a tf.function calls its results


def find_outputs(body: Body, fed: set[Port]) -> list[Port]:
    """The ends of the graph, leaving out savers, summaries, initializers and training nodes."""
    finder = _Finder(body, fed)
    ends = finder.predictions() if finder.is_training else finder.ends()
    ends = ends or [n for n in body.nodes.values() if not finder.readers[n.name] and n.kind in ("Const", *_INPUTS)]
    return [(node.name, index) for node in ends for index in range(_result_count(body, node))]


class _Finder:
    def __init__(self, body: Body, fed: set[Port]) -> None:
        self._body, nodes = body, list(body.nodes.values())
        self.readers: dict[str, list[BodyNode]] = {name: [] for name in body.nodes}
        self._controlled: dict[str, list[str]] = {}
        for node in nodes:
            for name, _ in node.inputs:
                self.readers.setdefault(name, []).append(node)
            for name in node.controls:
                self._controlled.setdefault(name, []).append(node.name)
        backward = [node.name for node in nodes if _BACKWARD_SCOPE.search(node.name)]
        optimizers = [node.name for node in nodes if node.kind.startswith(_OPTIMIZERS)]
        after_backward = self._downstream(backward)
        self.is_training = bool(optimizers) or any(body.nodes[n].kind.startswith(_UPDATES) for n in after_backward)
        chores = [node.name for node in nodes if node.kind.startswith(_HOUSEKEEPING) or "Summary" in node.kind]
        chores += optimizers
        chores += [name for chore in chores for name in self._controlled.get(chore, ())]
        self._auxiliary = self._downstream(chores) | (after_backward if self.is_training else set())
        self._sources = [name for name, _ in fed] or [
            node.name for node in nodes if node.kind in _INPUTS and self._model_readers(node)
        ]
        computed = self._downstream(self._sources)
        self._varying = computed | self._downstream(n for name in computed for n in self._controlled.get(name, ()))

    def ends(self) -> list[BodyNode]:
        last = [node for node in self._body.nodes.values() if not self._model_readers(node)]
        candidates = [node for node in last if self._could_be_output(node)]
        if self._varying:
            candidates = [n for n in candidates if n.name in self._varying or _FUNCTION_RESULT.fullmatch(n.name)]
        unread = [node for node in candidates if not self.readers[node.name]]
        ends = [node for node in unread if node.name not in self._controlled and not self._is_leftover(node)]
        return ends or [node for node in candidates if not self._is_leftover(node)]

    def predictions(self) -> list[BodyNode]:
        """The ends that need no labels. Labels are the inputs that reach no layer with weights."""
        nodes = self._body.nodes
        weights = {node.name for node in nodes.values() if node.kind in _VARIABLES}
        from_weights = self._downstream(weights)
        weights |= {r.name for w in weights for r in self.readers[w] if r.kind in ("Identity", "ReadVariableOp")}
        layers = {reader.name for name in weights for reader in self.readers[name]} - self._auxiliary
        layers = {name for name in layers if not nodes[name].kind.startswith(_UPDATES)}
        if trained := {n.inputs[0][0] for n in nodes.values() if n.kind.startswith(_OPTIMIZERS) and n.inputs}:
            layers &= self._downstream(trained, steps=2)  # metrics and schedules have variables too
        labels = [name for name in self._sources if layers.isdisjoint(self._downstream([name]))]
        features = [name for name in self._sources if name not in labels]
        free = (self._downstream(features) & from_weights) - self._downstream(labels) - self._auxiliary
        if ends := [node for node in self.ends() if node.name in free and not self.readers[node.name]]:
            return ends
        # Only the loss and the metrics read the prediction: it is the last tensor that they all come from.
        after_labels = self._downstream(labels) - self._auxiliary
        frontier = [name for name in free if any(reader.name in after_labels for reader in self.readers[name])]
        orders = [self._body.needed([name], ()) for name in sorted(frontier)]
        shared = free.intersection(*[[node.name for node in order] for order in orders])
        last = [node for node in (orders[0] if orders else ()) if node.name in shared][-1:]
        while last and last[0].kind == "Reshape" and "cross_entropy" in last[0].name.lower():
            last = [nodes[last[0].inputs[0][0]]]
        return last or self.ends()

    def _downstream(self, names: Iterable[str], steps: int = -1) -> set[str]:
        reached = latest = set(names)
        while latest and steps:
            latest = {reader.name for name in latest for reader in self.readers[name]} - reached
            reached |= latest
            steps -= 1
        return reached

    def _model_readers(self, node: BodyNode) -> list[BodyNode]:
        return [reader for reader in self.readers[node.name] if reader.name not in self._auxiliary]

    def _could_be_output(self, node: BodyNode) -> bool:
        if node.name in self._auxiliary or node.kind in _NEVER_OUTPUTS or node.kind == "Assign":
            return False
        if node.kind in ("Identity", "ReadVariableOp") and node.inputs:
            producer = self._body.nodes.get(node.inputs[0][0])
            is_snapshot = node.name.endswith(("/read", "/Read/ReadVariableOp"))
            if is_snapshot or producer and producer.kind in ("Switch", "LoopCond"):
                return False
        return _result_count(self._body, node) > 0

    def _is_leftover(self, node: BodyNode) -> bool:
        """A loop's counter or state that nothing reads, while the model goes on from another result of the loop."""
        scope = node.name.rpartition("/")[0]
        if not self._ends_loop(node) or not scope:
            return False
        siblings = [n for n in self._body.nodes.values() if self._ends_loop(n) and n.name.rpartition("/")[0] == scope]
        return any(self._model_readers(sibling) for sibling in siblings)

    def _ends_loop(self, node: BodyNode) -> bool:
        producer = self._body.nodes.get(node.inputs[0][0]) if node.kind == "Identity" and node.inputs else None
        return node.kind == "Exit" or producer is not None and producer.kind.endswith(("While", "If"))


def _result_count(body: Body, node: BodyNode) -> int:
    definition = body.definition(node.kind)
    if definition is None or node.kind.startswith("FusedBatchNorm") or node.kind == "Merge":
        return 1  # the other outputs serve training, or say which branch ran
    dtypes = [dtype for dtypes in node.output_dtypes(definition).values() for dtype in dtypes]
    return 0 if any(dtype in (RESOURCE, VARIANT) for dtype in dtypes) else len(dtypes)

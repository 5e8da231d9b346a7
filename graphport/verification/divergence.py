"""Comparing inner tensors by name, to find the first one that differs."""

from __future__ import annotations

import re
from itertools import accumulate
from typing import Any

import numpy as np

from graphport import ops
from graphport.ir import DType, Graph, Value
from graphport.passes.layout import compose, split_name
from graphport.verification.compare import errors, tolerance_for
from graphport.verification.report import Divergence, Layer
from graphport.verification.sides import Side

_CALL_SCOPES = re.compile(r"((Stateful)?PartitionedCall(_\d+)?/)*")
_JUMP = 30  # times any earlier error


def _key(name: str) -> str:
    """TensorFlow allows fewer characters in a name than ONNX does, and puts a function's call in front."""
    return (
        re.sub(r"[^A-Za-z0-9]", "_", _CALL_SCOPES.sub("", split_name(name, 0)[0], count=1).removesuffix(":0"))
        .removesuffix("_0")
        .strip("_")
    )


def compare_layers(
    source: Side,
    target: Side,
    feeds: dict[str, Any],
    target_feeds: dict[str, Any],
    outputs: dict[str, str],
    tolerance: float | None,
    precision: DType,
) -> list[Layer]:
    """The error of each tensor that both models name, in the source's order."""
    theirs = target.inner_names()
    exact, similar = dict(zip(theirs, theirs)) | outputs, {_key(name): name for name in reversed(theirs)}
    pairs = {name: twin for name in source.inner_names() if (twin := exact.get(name) or similar.get(_key(name)))}
    wants = source.probe(feeds, list(pairs))
    gots = target.probe(target_feeds, list(dict.fromkeys(pairs.values())))
    layers = []
    for name, twin in pairs.items():
        want, got = wants.get(name), gots.get(twin)
        if not (isinstance(want, np.ndarray) and isinstance(got, np.ndarray)) or want.ndim != got.ndim:
            continue
        got = got.transpose(compose(ops.inverse(split_name(twin, got.ndim)[1]), split_name(name, got.ndim)[1]))
        if (want.dtype.kind == "O") == (got.dtype.kind == "O"):
            error = errors(want, got)[0] if want.shape == got.shape else np.inf
            layers.append(Layer(name, twin, error, tolerance_for(want.dtype, tolerance, precision)))
    return layers


def first_divergence(graph: Graph, layers: list[Layer]) -> Divergence | None:
    """Rounding errors grow slowly, and in a deep model may pass the tolerance; a fault shows as a jump."""
    before = accumulate((layer.error for layer in layers), max, initial=0.0)
    jumps = [layer for layer, worst in zip(layers, before) if layer.error > max(_JUMP * worst, layer.tolerance / 10)]
    beyond = [layer for layer in (*jumps, *layers) if layer.error > layer.tolerance]
    if not beyond:
        return None
    found = beyond[0] if beyond[0] in jumps or not jumps else jumps[-1]
    return Divergence(found.name, found.target_name, found.error, _merged_into(graph, found.name, layers))


def _merged_into(graph: Graph, name: str, layers: list[Layer]) -> list[str]:
    """The source's tensors between `name` and the compared ones before it: the target has fused them into it."""
    compared = {layer.name for layer in layers}
    values = [value for node in graph.nodes for value in node.outputs]
    between: set[Value] = set()
    pending = [value for value in values if value.name == name]
    while pending:
        node = pending.pop().node
        fresh = [x for x in (node.inputs if node else ()) if x.node and x.name not in compared and x not in between]
        between.update(fresh)
        pending += fresh
    return [value.name for value in values if value in between and value.name]

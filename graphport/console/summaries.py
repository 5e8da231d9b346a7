"""What `convert`, `inspect`, `run` and `ops` print."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from graphport.console.terminal import columns, megabytes
from graphport.errors import Refusal, UnsupportedError
from graphport.exporter import Written
from graphport.importer.request import IncompleteImport
from graphport.ir import Node, dtype_name
from graphport.model import Model, TensorInfo, graph_work, load


def interface_text(model: Model) -> str:
    optional = dict.fromkeys(model.graph.defaults, " (optional)")
    rows = [("input", name, f"{info}{optional.get(name, '')}") for name, info in model.inputs.items()]
    return columns([*rows, *[("output", name, info) for name, info in model.outputs.items()]])


def written_text(interface: str, written: Written) -> str:
    heading = f"Wrote {written.path} ({megabytes(written.size)}{f', opset {written.opset}' if written.opset else ''})"
    return "\n".join([heading, interface, *[f"Note: {note}" for note in written.notes]])


def inspection(source: Path, loading: dict[str, Any], with_nodes: bool) -> dict[str, Any]:
    """The facts about a model, as JSON can hold them."""
    from graphport.exporter.onnx.real_pairs import without_complex
    from graphport.exporter.onnx.target import lower_to_onnx

    problems: list[Refusal] = []
    try:
        model = load(source, **loading)
    except IncompleteImport as error:
        model, problems = Model(error.graph), list(error.refusals)
    graph = model.graph
    if not problems:
        try:
            with graph_work():
                lower_to_onnx(without_complex(graph), None)
        except UnsupportedError as error:
            problems = list(error.refusals) or [Refusal("model", source.name, str(error))]
    outputs = model.outputs
    files = [path for path in source.rglob("*") if path.is_file()] if source.is_dir() else [source]
    counts, examples = (
        Counter((p.op, p.reason) for p in problems),
        {(p.op, p.reason): p.node for p in reversed(problems)},
    )
    facts = {
        "format": graph.provenance.framework,
        "opset": graph.provenance.opset or None,
        "size": sum(path.stat().st_size for path in files if path.exists()),
        "inputs": {
            name: _type_facts(info) | {"optional": name in graph.defaults} for name, info in model.inputs.items()
        },
        "outputs": {name: _type_facts(outputs.get(name)) for name in graph.output_names},
        "ops": dict(graph.provenance.op_counts.most_common()),
        "unsupported": [
            {"op": op, "count": n, "node": examples[op, why], "reason": why} for (op, why), n in counts.items()
        ],
        "notes": graph.provenance.notes,
    }
    return facts | {"nodes": [_node_facts(node) for node in graph.walk()]} if with_nodes else facts


def _type_facts(info: Any) -> dict[str, Any]:
    if isinstance(info, TensorInfo):
        return {"dtype": dtype_name(info.dtype), "shape": info.shape, "type": str(info)}
    return {"dtype": None, "shape": None, "type": str(info or "unknown")}


def _node_facts(node: Node) -> dict[str, Any]:
    op = node.op
    return {
        "name": node.name,
        "op": op.name,
        "iargs": op.iargs,
        "targs": [number if np.isfinite(number) else str(number) for number in op.targs],
        "bargs": op.bargs,
        "inputs": [
            value.name or ("constant" if value.is_constant else value.node and value.node.name) for value in node.inputs
        ],
        "types": [str(value.type) for value in node.outputs],
    }


def inspection_text(facts: dict[str, Any]) -> str:
    title = {"onnx": f"ONNX, opset {facts['opset']}"}.get(facts["format"], "TensorFlow")
    parts = [f"{title}, {megabytes(facts['size'])}"]
    for side in ("inputs", "outputs"):
        rows = [(name, info["type"], "optional" * info.get("optional", False)) for name, info in facts[side].items()]
        parts += [f"{side.capitalize()}:", columns(rows) or "  none"]
    parts += [f"Ops ({sum(facts['ops'].values())}):", columns(facts["ops"].items())]
    if "nodes" in facts:
        rows = [(node["name"], _call_text(node), ", ".join(node["types"])) for node in facts["nodes"]]
        parts += ["Nodes:", columns(rows)]
    problems = [(p["op"], f"{p['count']}x", f"such as {p['node']!r}:", p["reason"]) for p in facts["unsupported"]]
    parts += (
        ["Cannot be converted to ONNX:", columns(problems)] if problems else ["Everything can be converted to ONNX."]
    )
    return "\n".join([*parts, *[f"Note: {note}" for note in facts["notes"]]])


def _call_text(node: dict[str, Any]) -> str:
    return " ".join([node["op"], *[f"{key}={list(node[key])}" for key in ("iargs", "targs", "bargs") if node[key]]])


def results_text(results: dict[str, Any]) -> str:
    def row(name: str, data: Any) -> tuple[object, ...]:
        if not isinstance(data, np.ndarray):
            return name, "none" if data is None else f"sequence of {len(data)}", ""
        start = ", ".join(f"{item:.6g}" if isinstance(item, float) else repr(item) for item in data.flat[:6].tolist())
        return name, TensorInfo(data.dtype, data.shape), start + ", ..." * (data.size > 6)

    return columns([row(name, data) for name, data in results.items()], indent="")

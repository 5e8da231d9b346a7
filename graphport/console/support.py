"""What is supported, as the mapping tables tell it."""

from __future__ import annotations

import inspect
from functools import cache
from typing import Any

from graphport.console.terminal import columns
from graphport.errors import GraphportError, suggest
from graphport.exporter.onnx import real_pairs
from graphport.importer.tensorflow.translator import OWN_OPS
from graphport.ir import Op
from graphport.ir.value import OPS
from graphport.mappings import onnx, tensorflow
from graphport.mappings.table import NEWEST, Reader, Table
from graphport.ops.complex import Complex

FRAMEWORKS = {"tensorflow": "TensorFlow", "onnx": "ONNX"}
HEADINGS = {"run": "Run", "gradient": "Gradient", "to_onnx": "To ONNX", "to_tensorflow": "To TensorFlow"}


@cache
def _tables() -> dict[str, Table]:
    return {"tensorflow": tensorflow.table.load(), "onnx": onnx.table.load()}


def _readers(framework: str) -> dict[str, list[Reader]]:
    """With the ops that an importer reads without a mapping."""
    own = OWN_OPS if framework == "tensorflow" else ()
    return {kind: [] for kind in own if not kind.startswith("_")} | _tables()[framework].readers


def _abilities(op: type[Op]) -> dict[str, str]:
    """ "yes", "no", or "-" where no gradient flows."""
    expands = op.defines("expand")
    can = {
        "run": expands or op.defines("compute") or op.defines("execute"),
        "gradient": expands or op.defines("gradient") or op.defines("execute"),
        **{f"to_{framework}": expands or op in table.writers for framework, table in _tables().items()},
    }
    can["to_onnx"] |= op in real_pairs.table.load().writers or op is Complex  # these leave as real arithmetic
    return {
        key: "-" if key == "gradient" and not op.is_differentiable else "yes" if can[key] else "no" for key in HEADINGS
    }


def support_rows() -> list[dict[str, Any]]:
    """One for each framework op that can be imported."""
    rows = []
    for framework in FRAMEWORKS:
        for kind, readers in sorted(_readers(framework).items()):
            built = list({op: None for reader in readers for op in reader.ops})
            answers = {key: [_abilities(op)[key] for op in built] or ["yes"] for key in HEADINGS}
            worst = {key: min(found, key=["no", "yes", "-"].index) for key, found in answers.items()}
            worst |= {"to_onnx": "yes"} if framework == "onnx" else {}  # its own node is kept
            rows.append({"framework": framework, "name": kind, "ops": [op.name for op in built], **worst})
    return rows


def support_text() -> str:
    rows = support_rows()
    table = [(FRAMEWORKS[r["framework"]], r["name"], *[r[key] for key in HEADINGS], ", ".join(r["ops"])) for r in rows]
    totals = " and ".join(f"{sum(r['framework'] == key for r in rows)} {title}" for key, title in FRAMEWORKS.items())
    return f"{columns([('From', 'Op', *HEADINGS.values(), 'Becomes'), *table], indent='')}\n{totals} ops are imported."


def op_facts(name: str) -> list[dict[str, Any]]:
    """The op objects that `name` stands for: one of ours, or a framework's."""
    readers = [reader for table in _tables().values() for reader in table.readers.get(name, ())]
    if name not in OPS and name not in OWN_OPS and not readers:
        known = [*OPS, *[kind for table in _tables().values() for kind in table.readers]]
        raise GraphportError(f"No op is named {name!r}.{suggest(name, known)}")
    return [_facts(op) for op in ([OPS[name]] if name in OPS else {op: None for r in readers for op in r.ops})]


def _facts(op: type[Op]) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "name": op.name,
        "description": inspect.getdoc(op) if op.__doc__ else "",
        "properties": {key: hint.replace("DType", "dtype") for key, hint in op.properties.items()},
        **_abilities(op),
    }
    for framework, table in _tables().items():
        reads = [
            {
                "name": kind,
                "versions": _versions(reader.versions),
                "properties": {k: str(v) for k, v in reader.properties.items()},
            }
            for kind, readers in sorted(table.readers.items())
            for reader in readers
            if op in reader.ops
        ]
        facts[framework] = {"import": reads, "export": sorted({k for w in table.writers.get(op, ()) for k in w.kinds})}
    return facts


def _versions(versions: range) -> str:
    first, last = versions[0], versions[-1]
    return "" if first == 0 and last == NEWEST else f"from {first}" if last == NEWEST else f"{first or 1} to {last}"


def op_text(name: str, found: list[dict[str, Any]]) -> str:
    parts = []
    for facts in found:
        rows: list[tuple[str, str]] = [("property", f"{key}: {hint}") for key, hint in facts["properties"].items()]
        for framework, title in FRAMEWORKS.items():
            for read in facts[framework]["import"]:
                filled = ", ".join(f"{key} <- {source}" for key, source in read["properties"].items())
                versions = f" (opset {read['versions']})" if read["versions"] else ""
                rows.append((f"from {title}", f"{read['name']}{versions}{f': {filled}' if filled else ''}"))
            otherwise = "by other ops" if facts[f"to_{framework}"] == "yes" else "no"
            rows.append((f"to {title}", ", ".join(facts[framework]["export"]) or otherwise))
        rows += [("run", facts["run"]), ("gradient", facts["gradient"].replace("-", "none flows"))]
        parts.append("\n".join(filter(None, [facts["name"], facts["description"], columns(rows)])))
    return "\n\n".join(parts) or f"{name} is supported: the importer resolves it, and it leaves no op of its own."

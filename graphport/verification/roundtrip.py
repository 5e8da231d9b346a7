"""Taking an ONNX model through graphport, and checking that nothing was lost."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from graphport.errors import GraphportError
from graphport.formats.files import map_file
from graphport.formats.wire import Payloads
from graphport.model import convert, load
from graphport.verification import verify

_MODEL_FIELDS = ("doc_string", "domain", "model_version", "metadata_props")
_GRAPH_FIELDS = ("name", "doc_string", "metadata_props")


def round_trip(path: Path, via: str = "onnx", data: Any = None, seed: int = 0, **saving: Any) -> tuple[str, str]:
    """ "ok", "unproven" or "FAILED", and why."""
    try:
        with tempfile.TemporaryDirectory(prefix="graphport-") as folder:
            result, model = Path(folder, "model.onnx"), load(path)
            if model.graph.provenance.framework != "onnx":
                raise GraphportError("it is not an ONNX model; use `graphport convert --verify`")
            if via == "tensorflow":
                middle = model.save(Path(folder, "saved_model"), optimize=saving["optimize"]).path
                if not (report := verify(path, middle, data, seed=seed)).ok and report.status == "fail":
                    return "FAILED", f"in TensorFlow: {_reason(report)}"
                # A signature has no order, so the original's is asked for.
                convert(
                    middle,
                    result,
                    list(model.outputs),
                    inputs=[n for n in model.inputs if n not in model.graph.defaults],
                    **saving,
                )
            else:
                model.save(result, **saving)
            before, after = (Payloads().parse(onnx.ModelProto, map_file(file)) for file in (path, result))
            if losses := [
                *_checker_faults(result),
                *_interface_changes(before, after, via),
                *_lost_metadata(before, after, via),
            ]:
                return "FAILED", "; ".join(losses)
            report = verify(path, result, data, seed=seed)
    except GraphportError as error:
        return "FAILED", str(error)
    if report.ok:
        return "ok", f"largest error {max(output.error for output in report.outputs if output.status == 'matches'):.2g}"
    return "FAILED" if report.status == "fail" else "unproven", _reason(report)


def _reason(report: Any) -> str:
    outputs = [output for output in report.outputs if output.status != "matches"]
    return " ".join(map(str, [*report.problems, *outputs, report.divergence or ""]))


def _checker_faults(path: Path) -> Iterator[str]:
    try:
        onnx.checker.check_model(path)
    except onnx.checker.ValidationError as error:
        if "Field 'shape' of 'type' is required" not in str(error):  # a rank that the source leaves open
            yield f"the checker rejects the result: {error}"


def _interface_changes(before: Any, after: Any, via: str) -> Iterator[str]:
    """TensorFlow has no names for dimensions, and no optional inputs."""
    has_defaults = via == "onnx" and before.ir_version >= 4
    hidden = set() if has_defaults else {tensor.name for tensor in before.graph.initializer}
    for role, olds, news in (
        ("inputs", before.graph.input, after.graph.input),
        ("outputs", before.graph.output, after.graph.output),
    ):
        olds = [info for info in olds if role == "outputs" or info.name not in hidden]
        if [info.name for info in olds] != [info.name for info in news]:
            yield f"the {role} {[info.name for info in olds]} became {[info.name for info in news]}"
            continue
        for old, new in zip(olds, news):
            if not _keeps_type(old.type.tensor_type, new.type.tensor_type, via == "onnx"):
                yield f"{onnx.helper.printable_value_info(old)} became {onnx.helper.printable_value_info(new)}"


def _keeps_type(old: Any, new: Any, is_strict: bool) -> bool:
    if old.elem_type != new.elem_type:
        return False
    if not old.HasField("shape") or not (is_strict or new.HasField("shape")):
        return True
    pairs = list(zip(old.shape.dim, new.shape.dim))
    if is_strict:
        same = all(a == b for a, b in pairs if a.dim_param or a.dim_value > 0)
    else:
        same = all(a.dim_value == b.dim_value for a, b in pairs if a.dim_value > 0 and b.dim_value > 0)
    return same and len(old.shape.dim) == len(new.shape.dim)


def _lost_metadata(before: Any, after: Any, via: str) -> Iterator[str]:
    if via == "onnx":
        for old, new, fields in ((before, after, _MODEL_FIELDS), (before.graph, after.graph, _GRAPH_FIELDS)):
            yield from (
                f"{name} was not kept"
                for name in fields
                if getattr(old, name) and getattr(old, name) != getattr(new, name)
            )

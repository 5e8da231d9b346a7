"""Which dtypes an ONNX op takes: what the standard allows, and what ONNX Runtime's CPU kernels have."""

from __future__ import annotations

import json
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import onnx

from graphport.formats.onnx_tensors import element_type
from graphport.ir import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType, dtype_name, is_float, is_integer

NEWEST_RUNTIME_OPSET = 28
_INTEGERS = [np.dtype(name) for name in ("uint8", "int8", "int32", "int64")]
# The runtime fails to use some function bodies at a later opset than their own; these it does use.
_BODIES_FOR_ANY_OPSET = ("CastLike", "HardSwish", "Mish")
# These only pick among their inputs' values, so integers may pass through them as floats that hold them exactly.
_SELECTING = {"ArgMax", "ArgMin", "Clip", "Max", "MaxPool", "Min", "ReduceMax", "ReduceMin", "Relu", "TopK"}
# These do not care about the sign bit, so uint64 may pass through them as int64.
_SIGN_BLIND = {
    "Add",
    "CumSum",
    "Einsum",
    "Equal",
    "Expand",
    "MatMul",
    "Mul",
    "NonZero",
    "Pad",
    "Sub",
    "Tile",
    "Trilu",
    "Where",
}

Binding = tuple[tuple[str, DType], ...]  # type parameter -> dtype


class Signature(NamedTuple):
    """The type parameter of each input and output; the last one repeats. None stands for any mix of types."""

    inputs: tuple[str | None, ...]
    outputs: tuple[str | None, ...]
    allowed: dict[str, list[str]]
    schema: Any


@cache
def signature(kind: str, opset: int) -> Signature | None:
    if not onnx.defs.has(kind, opset):
        return None
    schema = onnx.defs.get_schema(kind, opset)
    inputs, outputs = (
        tuple(p.type_str if p.is_homogeneous else None for p in part) for part in (schema.inputs, schema.outputs)
    )
    allowed = {name: [name] for name in (*inputs, *outputs) if name}  # such as "tensor(int64)"
    allowed |= {constraint.type_param_str: list(constraint.allowed_type_strs) for constraint in schema.type_constraints}
    return Signature(inputs, outputs, allowed, schema)


@cache
def _kernels() -> dict[str, list[Any]]:
    return json.loads((Path(__file__).with_name("data") / "onnxruntime_kernels.json").read_bytes())


def _has_usable_body(kind: str, opset: int) -> bool:
    schema: Any = onnx.defs.get_schema(kind, opset)
    bodies = (*schema.function_opset_versions, *schema.context_dependent_function_opset_versions)
    return opset in bodies or kind in _BODIES_FOR_ANY_OPSET


def stops_running(kind: str, old_opset: int, new_opset: int) -> bool:
    """Whether the runtime runs the op through its function body at the old opset, and cannot at the new one."""
    return kind not in _kernels() and _has_usable_body(kind, old_opset) and not _has_usable_body(kind, new_opset)


def _has_kernel(kind: str, opset: int, known: Signature, binding: dict[str, DType]) -> bool:
    def fits(masks: dict[str, int], dtypes: dict[str, DType]) -> bool:
        return all(masks.get(name, -1) >> element_type(dtype) & 1 for name, dtype in dtypes.items())

    def covers(first: int, last: int) -> bool:
        """A kernel without a last opset serves only until the standard's next version of the op."""
        is_outdated = opset <= NEWEST_RUNTIME_OPSET < last and first < known.schema.since_version
        return first <= opset <= last and not is_outdated

    kernels = [masks for first, last, masks in _kernels().get(kind, []) if covers(first, last)]
    if not kernels:  # the runtime then runs the op's function body
        return _has_usable_body(kind, opset) and all(
            dtype == FLOAT32 or not is_float(dtype) for dtype in binding.values()
        )
    # The runtime casts float16 to float32 by itself where it has no kernel.
    widened = {name: FLOAT32 if dtype == FLOAT16 else dtype for name, dtype in binding.items()}
    return any(fits(masks, binding) or fits(masks, widened) for masks in kernels)


def _lossless_dtypes(kind: str, dtype: DType) -> list[DType]:
    """`dtype`, then those that hold all its values."""
    if is_float(dtype):
        return [dtype, *[wide for wide in (FLOAT32, FLOAT64) if wide.itemsize > dtype.itemsize]]
    if dtype == BOOL:
        return [dtype, *_INTEGERS, *([FLOAT32] if kind in _SELECTING else [])]
    if not is_integer(dtype):
        return [dtype]
    limits = ml_dtypes.iinfo(dtype)
    wider = [wide for wide in _INTEGERS if np.iinfo(wide).min <= limits.min and limits.max <= np.iinfo(wide).max]
    if kind in _SELECTING:
        wider += [wide for wide in (FLOAT32, FLOAT64) if wide.itemsize > dtype.itemsize]
    return [dtype, *wider, *([INT64] if kind in _SIGN_BLIND else [])]


@cache
def workable_dtypes(kind: str, opset: int, binding: Binding, needs_kernel: bool) -> dict[str, DType] | None:
    """The narrowest dtypes, none narrower than those in `binding`, with which the op is legal and runs."""
    known = signature(kind, opset)
    if known is None:
        return None
    choices = []
    for name, dtype in binding:
        is_set_by_attribute = name not in known.inputs and len(known.allowed[name]) > 1
        candidates = [dtype] if is_set_by_attribute else _lossless_dtypes(kind, dtype)
        choices.append([(name, c) for c in candidates if _type_string(c) in known.allowed[name]])
    options = map(dict, product(*choices))
    return next((option for option in options if not needs_kernel or _has_kernel(kind, opset, known, option)), None)


@cache
def misfit(kind: str, opset: int, dtypes: tuple[DType | None, ...]) -> str | None:
    """Why the standard does not allow inputs of these dtypes, if it does not. None stands for any other input."""
    known = signature(kind, opset)
    bound: dict[str, DType] = {}
    for name, dtype in zip(spread(known.inputs, len(dtypes)) if known else (), dtypes):
        if known and name and dtype is not None:
            if _type_string(dtype) not in known.allowed[name]:
                return f"at opset {opset} its type {name} cannot be {dtype_name(dtype)}"
            if bound.setdefault(name, dtype) != dtype:
                return f"inputs must have one dtype, not {dtype_name(bound[name])} and {dtype_name(dtype)}"
    return None


def spread(names: tuple[str | None, ...], count: int) -> tuple[str | None, ...]:
    """The type parameters of `count` inputs or outputs."""
    return (names + names[-1:] * (count - len(names)))[:count]


def _type_string(dtype: DType) -> str:
    return f"tensor({onnx.TensorProto.DataType.Name(element_type(dtype)).lower()})"

"""How far apart two results are, and whether agreeing proves anything."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from graphport.ir import FLOAT64, Array, DType, Graph, TensorType, Value, is_complex, is_float
from graphport.ops.opaque import Opaque
from graphport.verification.report import OutputCheck

# By the bits of precision: roomy for rounding that piles up in a deep model, and far below any real fault.
_TOLERANCES = ((40, 1e-7), (20, 1e-3), (10, 3e-2), (0, 1e-1))


def _bits(dtype: DType) -> int:
    return int(ml_dtypes.finfo(dtype).nmant)


def precision_of(*graphs: Graph) -> DType:
    """The least exact float that the graphs compute in."""
    types = {value.type for graph in graphs for node in graph.walk() for value in (*node.inputs, *node.outputs)}
    floats = {t.dtype for t in types if isinstance(t, TensorType) and is_float(t.dtype) and t.dtype.itemsize > 1}
    return min(floats, key=_bits, default=FLOAT64)


def tolerance_for(dtype: DType, chosen: float | None, precision: DType) -> float:
    if not (is_float(dtype) or is_complex(dtype)):
        return 0.0
    bits = min(_bits(dtype), _bits(precision))
    return next(tolerance for least, tolerance in _TOLERANCES if bits >= least) if chosen is None else chosen


def errors(want: Array, got: Array) -> tuple[float, float]:
    """The largest relative and absolute error; for integers and strings, the share of elements that differ.

    The error is relative to the element plus a tenth of the tensor's typical large value, so that an element
    which happens to be near zero does not count as infinitely wrong.
    """
    if not want.size:
        return 0.0, 0.0
    if not (is_float(want.dtype) or is_complex(want.dtype)):
        return (float(np.mean(want != got)),) * 2
    wide = np.result_type(np.float32, want.dtype if want.dtype.kind in "fc" else np.float32)
    want, got = want.astype(wide, copy=False), got.astype(wide, copy=False)
    with np.errstate(all="ignore"):
        gap = np.where((want == got) | (np.isnan(want) & np.isnan(got)), 0, np.abs(want - got))
        if not np.isfinite(gap).all():
            return np.inf, np.inf
        size = np.where(np.isfinite(want), np.abs(want), 0)
        # A mask's fill value, such as -1e9, says nothing about the size of the other elements.
        ordinary = size[size < 1e8]
        scale = ordinary.max() if ordinary.any() else size.max() or 1.0
        return float((gap / (size + 0.1 * scale)).max()), float(gap.max())


def random_outputs(graph: Graph) -> set[str]:
    tainted: set[Value] = set()
    for node in graph.nodes:
        ops = node.op.with_nested()
        if not tainted.isdisjoint(node.inputs) or any(op.is_random and not isinstance(op, Opaque) for op in ops):
            tainted.update(node.outputs)
    return {name for name, value in zip(graph.output_names, graph.outputs) if value in tainted}


def check_output(
    name: str,
    trials: Sequence[tuple[Any, Any]],
    chosen: float | None,
    precision: DType,
    is_random: bool,
    has_inputs: bool,
) -> OutputCheck:
    """`trials` holds what the source and the target gave in each run."""
    result = OutputCheck(name, "matches")
    seen: list[Array] = []
    for index, sides in enumerate(trials):
        wants, gots = ([] if side is None else side if isinstance(side, list) else [side] for side in sides)
        if len(wants) != len(gots):
            return OutputCheck(name, "differs", f"{len(gots)} tensors in place of {len(wants)}", worst_trial=index)
        for want, got in zip(wants, gots):
            if want.dtype != got.dtype:
                return OutputCheck(name, "differs", f"dtype {got.dtype} in place of {want.dtype}", worst_trial=index)
            if want.shape != got.shape:
                if is_random and want.ndim == got.ndim:
                    return OutputCheck(name, "unproven", "it is random, even in shape")
                return OutputCheck(
                    name, "differs", f"shape {list(got.shape)} in place of {list(want.shape)}", worst_trial=index
                )
            seen.append(want.ravel())
            result.tolerance = tolerance_for(want.dtype, chosen, precision)
            relative, absolute = errors(want, got)
            if relative > result.error:
                result.error, result.absolute_error, result.worst_trial = relative, absolute, index
    if result.error > result.tolerance:
        result.status, result.remark = ("unproven", "it is random") if is_random else ("differs", "")
    elif has_inputs and (remark := _emptiness(np.concatenate(seen or [np.empty(0)]))):
        result.status, result.remark = "unproven", remark
    return result


def _emptiness(values: Array) -> str:
    """Why agreeing on these values shows nothing, if it does not."""
    if not values.size:
        return "it is empty"
    if is_float(values.dtype) and not np.isfinite(values).any():
        return "it is all NaN or infinite"
    return "it is one constant throughout" if values.size > 1 and (values == values[0]).all() else ""

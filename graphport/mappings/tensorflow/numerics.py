"""Guarded arithmetic, checks of values, and progressions."""

from __future__ import annotations

from graphport import ops
from graphport.ir import INT64, Value
from graphport.mappings import Attr, Input, SourceNode
from graphport.mappings.tensorflow import reads, row
from graphport.ops import guarded
from graphport.ops.cumprod import CumProd

row("Cumprod", op=CumProd, axis=Input(1), exclusive=Attr("exclusive"), reverse=Attr("reverse"))
row("DivNoNan", op=guarded.DivNoNan)
row("MulNoNan", op=guarded.MulNoNan)
row("Xdivy", op=guarded.Xdivy)
row("Xlog1py", op=guarded.Xlog1py)
row("Xlogy", op=guarded.Xlogy)


@reads("ApproximateEqual", op=ops.LessEqual)
def read_approximate_equal(node: SourceNode, a: Value, b: Value) -> Value:
    return abs(a - b) <= node["tolerance"]


@reads("CheckNumerics", "CheckNumericsV2", op=ops.Assert)
def read_check_numerics(node: SourceNode, x: Value) -> Value:
    ops.Assert(message=f"{node['message']}: a value is infinite or NaN").apply(ops.IsFinite()(x))
    return x


@reads("LinSpace", op=ops.Range)
def read_lin_space(node: SourceNode, start: Value, stop: Value, count: Value) -> Value:
    """The last element is exactly `stop`, unless it is also the first."""
    index, gaps = ops.arange(ops.cast(count, INT64)), ops.Maximum()(ops.cast(count, INT64) - 1, 1)
    step = (stop - start) / ops.cast(gaps, start.dtype)
    return ops.Where()(ops.Equal()(index, gaps), stop, start + step * ops.cast(index, start.dtype))

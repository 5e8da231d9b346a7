"""Reductions."""

from graphport import ops
from graphport.mappings import Attr, Input
from graphport.mappings.tensorflow import row

row("Sum", op=ops.Sum, axes=Input(1), keep_dims=Attr("keep_dims"))
row("Prod", op=ops.Prod, axes=Input(1), keep_dims=Attr("keep_dims"))
row("Max", op=ops.Max, axes=Input(1), keep_dims=Attr("keep_dims"))
row("Min", op=ops.Min, axes=Input(1), keep_dims=Attr("keep_dims"))
row("Mean", op=ops.Mean, axes=Input(1), keep_dims=Attr("keep_dims"))
row("All", op=ops.AllOf, axes=Input(1), keep_dims=Attr("keep_dims"))
row("Any", op=ops.AnyOf, axes=Input(1), keep_dims=Attr("keep_dims"))
row("ArgMax", op=ops.ArgMax, axis=Input(1))
row("ArgMin", op=ops.ArgMin, axis=Input(1))
row("Cumsum", op=ops.CumSum, axis=Input(1), exclusive=Attr("exclusive"), reverse=Attr("reverse"))

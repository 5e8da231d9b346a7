"""Determinants. ONNX has no other linear algebra, so the rest is written as the loops that it expands to."""

from __future__ import annotations

from graphport.ir import Results, Value
from graphport.mappings.onnx import row, writes
from graphport.ops.solve import Determinant
from graphport.ops.spectra import Svd

row("Det", op=Determinant)


@writes(Svd, "Loop")
def write_svd(op: Svd, a: Value) -> Results:
    """Here, both branches of the expansion would come to this."""
    return op.by_rotations(a)

"""Einstein summation. It is written as matrix products, which ONNX Runtime runs faster than its Einsum."""

from __future__ import annotations

from graphport.mappings import Attr
from graphport.mappings.onnx import row
from graphport.ops.einsum import Einsum

row("Einsum", op=Einsum, equation=Attr("equation"), export=False)

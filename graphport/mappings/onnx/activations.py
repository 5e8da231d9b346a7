"""Activation functions."""

from __future__ import annotations

from graphport.ir import Value
from graphport.mappings import Attr, SourceNode, emit
from graphport.mappings.onnx import reads, row, writes
from graphport.ops import activations

row("Celu", op=activations.Celu, alpha=Attr("alpha"))
row("Elu", op=activations.Elu, alpha=Attr("alpha"))
row("HardSigmoid", op=activations.HardSigmoid, alpha=Attr("alpha"), beta=Attr("beta"))
row("HardSwish", op=activations.HardSwish, since=14)
row("LeakyRelu", op=activations.LeakyRelu, alpha=Attr("alpha"))
row("Mish", op=activations.Mish, since=18)
row("PRelu", op=activations.PRelu, export=False)
row("Selu", op=activations.Selu, alpha=Attr("alpha"), gamma=Attr("gamma"))
row("Shrink", op=activations.Shrink, threshold=Attr("lambd"), bias=Attr("bias"))
row("Softplus", op=activations.Softplus)
row("Softsign", op=activations.Softsign)
# ONNX Runtime fuses the expansion into one kernel, but runs a Swish node as four.
row("Swish", op=activations.Swish, alpha=Attr("alpha"), export=False)
row("ThresholdedRelu", op=activations.ThresholdedRelu, alpha=Attr("alpha"))


@reads("Gelu", op=activations.Gelu)
def read_gelu(node: SourceNode, x: Value) -> Value:
    return activations.Gelu(approximate=node["approximate"] == "tanh")(x)


@writes(activations.Gelu, "Gelu", since=20)
def write_gelu(op: activations.Gelu, x: Value) -> Value:
    return emit("Gelu", x, approximate="tanh" if op.approximate else None)


@writes(activations.PRelu, "PRelu")
def write_prelu(op: activations.PRelu, x: Value, slope: Value) -> Value | None:
    """Here only the slope may be broadcast."""
    return emit("PRelu", x, slope) if x.has_rank and op.infer(x, slope).shape == x.shape else None

"""Activation functions, and the ops that TensorFlow's own gradients of elementwise functions are made of."""

from __future__ import annotations

from collections.abc import Callable
from math import isclose

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import Value, is_complex
from graphport.mappings import Attr, SourceNode
from graphport.mappings.tensorflow import reads, row, writes
from graphport.ops import activations

row("Elu", op=activations.Elu)
row("LeakyRelu", op=activations.LeakyRelu, alpha=Attr("alpha"))
row("Relu6", op=activations.Relu6)
row("Selu", op=activations.Selu)
row("Softplus", op=activations.Softplus)
row("Softsign", op=activations.Softsign)

_SELU = activations.Selu
# Each takes the incoming gradient, and the function's input `x` or its output `y`, in TensorFlow's order.
_GRADIENTS: dict[str, Callable[[Value, Value], Value]] = {
    "EluGrad": lambda grad, y: ops.Where()(y < 0, grad * (y + 1), grad),
    "InvGrad": lambda y, grad: ops.times_slope(grad, -(y * y)),
    "ReciprocalGrad": lambda y, grad: ops.times_slope(grad, -(y * y)),
    "Relu6Grad": lambda grad, x: grad * ops.cast((x > 0) & (x < 6), grad.dtype),
    "ReluGrad": lambda grad, x: grad * ops.cast(x > 0, grad.dtype),
    "RsqrtGrad": lambda y, grad: ops.times_slope(grad, y * y * y * -0.5),
    "SeluGrad": lambda grad, y: grad * ops.Where()(y < 0, y + _SELU.alpha * _SELU.gamma, _SELU.gamma),
    "SigmoidGrad": lambda y, grad: grad * y * (1 - y),
    "SoftplusGrad": lambda grad, x: grad * ops.Sigmoid()(x),
    "SoftsignGrad": lambda grad, x: grad / ops.Square()(abs(x) + 1),
    "SqrtGrad": lambda y, grad: ops.times_slope(grad, 0.5 / y),
    "TanhGrad": lambda y, grad: grad * (1 - y * y),
}


@reads(*_GRADIENTS, op=ops.Mul)
def read_gradient(node: SourceNode, first: Value, second: Value) -> Value:
    if is_complex(first.dtype):
        raise UnsupportedError("it is supported for real numbers only")
    return _GRADIENTS[node.kind](first, second)


@reads("LeakyReluGrad", op=ops.Where)
def read_leaky_relu_grad(node: SourceNode, grad: Value, x: Value) -> Value:
    return ops.Where()(x > 0, grad, grad * node["alpha"])


@writes(activations.HardSigmoid, "Relu6")
def write_hard_sigmoid(op: activations.HardSigmoid, x: Value) -> Value | None:
    """One pass over the data fewer than the expansion, and the form that TensorFlow Lite knows."""
    return activations.Relu6()(x + 3) * (1 / 6) if op.beta == 0.5 and isclose(op.alpha, 1 / 6, rel_tol=1e-6) else None

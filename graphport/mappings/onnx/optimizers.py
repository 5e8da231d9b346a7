"""The optimizer steps of ONNX's training domain. Each takes a rate, a step count, and lists of equal length."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from graphport import ops
from graphport.ir import Value
from graphport.mappings import SourceNode
from graphport.mappings.onnx import reads

_DOMAIN = "ai.onnx.preview.training"


def _for_each_weight(
    node: SourceNode, tensors: Sequence[Value], step: Callable[..., Sequence[Value]], lists: int
) -> list[Value]:
    """`step(x, gradient, *states)` gives the new `x` and states; the outputs are grouped like the inputs."""
    count = len(tensors) // lists
    groups = [tensors[index::count] for index in range(count)]
    results = [step(x, grad + x * node["norm_coefficient"], *states) for x, grad, *states in groups]
    return [value for column in zip(*results) for value in column]


@reads(f"{_DOMAIN}.Adagrad")
def read_adagrad(node: SourceNode, rate: Value, count: Value, *tensors: Value) -> list[Value]:
    rate = rate / (1 + ops.cast(count, rate.dtype) * node["decay_factor"])

    def step(x: Value, grad: Value, squares: Value) -> list[Value]:
        squares = squares + grad * grad
        return [x - ops.cast(rate, x.dtype) * grad / (ops.Sqrt()(squares) + node["epsilon"]), squares]

    return _for_each_weight(node, tensors, step, 3)


@reads(f"{_DOMAIN}.Momentum")
def read_momentum(node: SourceNode, rate: Value, count: Value, *tensors: Value) -> list[Value]:
    def step(x: Value, grad: Value, velocity: Value) -> list[Value]:
        velocity = velocity * node["alpha"] + ops.Where()(count > 0, grad * node["beta"], grad)
        direction = grad + velocity * node["alpha"] if node["mode"] == "nesterov" else velocity
        return [x - ops.cast(rate, x.dtype) * direction, velocity]

    return _for_each_weight(node, tensors, step, 3)


@reads(f"{_DOMAIN}.Adam")
def read_adam(node: SourceNode, rate: Value, count: Value, *tensors: Value) -> list[Value]:
    alpha, beta, steps = node["alpha"], node["beta"], ops.cast(count, rate.dtype)
    unbiased = rate * ops.Sqrt()(1 - ops.Pow()(beta, steps)) / (1 - ops.Pow()(alpha, steps))
    rate = ops.Where()(count > 0, unbiased, rate)

    def step(x: Value, grad: Value, mean: Value, squares: Value) -> list[Value]:
        mean, squares = mean * alpha + grad * (1 - alpha), squares * beta + grad * grad * (1 - beta)
        moved = x - ops.cast(rate, x.dtype) * mean / (ops.Sqrt()(squares) + node["epsilon"])
        return [moved * (1 - node["norm_coefficient_post"]), mean, squares]

    return _for_each_weight(node, tensors, step, 4)

"""The passes that pay only in ONNX Runtime. They follow those that every target gets."""

from __future__ import annotations

from graphport.ir import Graph
from graphport.passes.upsampling import convolve_before_upsampling


def tune(graph: Graph, opset: int | None = None) -> None:
    convolve_before_upsampling(graph)

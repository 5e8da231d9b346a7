"""What a graph remembers of the ONNX model that it came from."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from graphport.ir import Graph, Type


class OnnxSource(NamedTuple):
    model: Any  # the ModelProto, without its large tensors
    opsets: dict[str, int]  # by domain
    nodes: dict[str, Any]  # the NodeProto that makes each named value
    input_types: dict[str, Type]  # of the inputs that are as the model declares them
    path: Path | None
    data_files: list[Path]


def onnx_source(graph: Graph) -> OnnxSource | None:
    return graph.provenance.extras.get("onnx_source")

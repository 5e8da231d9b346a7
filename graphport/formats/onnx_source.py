"""What a graph remembers of the ONNX model that it came from."""

from __future__ import annotations

from typing import Any, NamedTuple

from graphport.ir import Type


class OnnxSource(NamedTuple):
    model: Any  # the ModelProto, without its large tensors
    opsets: dict[str, int]  # by domain
    nodes: dict[str, Any]  # the NodeProto that makes each named value
    input_types: dict[str, Type] | None  # None if the user changed them, so that the declared shapes no longer hold

"""Everything that a plugin needs to add an op or a mapping. See docs/extending.md."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from graphport import ops
from graphport.ir import Gradients, Node, Op, TensorType, Value, constant
from graphport.mappings import Attr, Input, SourceNode, emit
from graphport.mappings.onnx import table as onnx
from graphport.mappings.tensorflow import table as tensorflow
from graphport.mappings.tensorflow.control import CallingNode
from graphport.ops import Elementwise
from graphport.ops.opaque import Opaque

__all__ = [
    "Attr", "Elementwise", "Gradients", "Input", "Node", "Op", "SourceNode", "TensorType", "Value",
    "constant", "emit", "onnx", "ops", "pass_through", "tensorflow",
]  # fmt: skip


def pass_through(kind: str, domain: str, infer: Callable[..., Sequence[TensorType]] | None = None) -> None:
    """Carry the custom TensorFlow op `kind`, with its attributes, to an ONNX node of `domain`.

    `infer(*inputs)` gives the output types. Without it there is one output, of the first input's dtype and of
    unknown shape.
    """
    from graphport.formats.onnx_tensors import element_type

    @tensorflow.reads(kind, op=Opaque)
    def read(node: CallingNode, *inputs: Value) -> list[Value]:
        settings = {key: node[key] for key in node.attribute_names() if not key.startswith("_") and key != "T"}
        attributes = [(k, element_type(v) if isinstance(v, np.dtype) else v) for k, v in settings.items()]
        types = infer(*inputs) if infer else [TensorType(inputs[0].dtype if inputs else node["dtype"], None)]
        return Opaque(kind=kind, domain=domain, attributes=tuple(attributes), types=tuple(types)).apply(*inputs)

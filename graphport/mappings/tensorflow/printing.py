"""Debugging prints, which change no result and are left out."""

from __future__ import annotations

from graphport.errors import UnsupportedError
from graphport.ir import STRING, Op, Results, TensorType, Value
from graphport.mappings import SourceNode
from graphport.mappings.tensorflow import reads


class PrintedText(Op):
    """Stands for a message until the print that reads it is dropped."""

    is_foldable = False
    is_differentiable = False

    def infer(self) -> TensorType:
        return TensorType(STRING, ())

    def expand(self) -> Value:
        raise UnsupportedError("StringFormat is supported only as the text of a print")


@reads("StringFormat")
def read_string_format(node: SourceNode, *inputs: Value) -> Value:
    node.ignore("template", "placeholder", "summarize")
    return PrintedText()()


@reads("Print")
def read_print(node: SourceNode, x: Value, *shown: Value) -> Value:
    node.ignore("message", "first_n", "summarize")
    return x


@reads("PrintV2")
def read_print_text(node: SourceNode, text: Value) -> Results:
    node.ignore("end")
    if node["output_stream"].startswith("file://"):
        raise UnsupportedError("it writes a file")
    return []

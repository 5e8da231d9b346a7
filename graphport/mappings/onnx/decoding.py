"""ImageDecoder."""

from __future__ import annotations

from graphport.ir import Value
from graphport.mappings import SourceNode
from graphport.mappings.onnx import reads
from graphport.mappings.table import choice
from graphport.ops.decoding import DecodeImage


@reads("ImageDecoder", op=DecodeImage)
def read_image_decoder(node: SourceNode, data: Value) -> Value:
    return DecodeImage(pixel_format=choice(node, "pixel_format", "RGB", "BGR", "Grayscale"))(data)

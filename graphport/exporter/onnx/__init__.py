"""Graphs to ONNX."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path

from graphport.errors import GraphportError, UnsupportedError
from graphport.exporter import Written
from graphport.exporter.onnx.messages import ModelBuilder
from graphport.exporter.onnx.target import lower_to_onnx
from graphport.formats.files import replacing
from graphport.formats.wire import MESSAGE_LIMIT, total_size, write_pieces
from graphport.ir import Graph


def export_onnx(graph: Graph, path: Path, opset: int | None) -> Written:
    lowered, target = lower_to_onnx(graph, opset)
    builder = ModelBuilder(lowered, target.opset)
    pieces = builder.stream.pieces(builder.model)
    if total_size(pieces) > MESSAGE_LIMIT:
        raise GraphportError("The model is larger than the 2 GiB that one ONNX file holds.")
    with replacing(path) as file:
        write_pieces(pieces, file)
    return Written(path, total_size(pieces), target.opset, target.notes)


def model_bytes(graph: Graph) -> bytes:
    """The serialized model, for a runtime in this process."""
    lowered, target = lower_to_onnx(graph, None)
    builder = ModelBuilder(lowered, target.opset)
    pieces = builder.stream.pieces(builder.model)
    if total_size(pieces) > MESSAGE_LIMIT:
        raise UnsupportedError("The model is larger than the 2 GiB that one ONNX message holds.")
    buffer = BytesIO()
    write_pieces(pieces, buffer)
    return buffer.getvalue()

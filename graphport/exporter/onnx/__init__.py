"""Graphs to ONNX."""

from __future__ import annotations

from pathlib import Path

from graphport.errors import GraphportError
from graphport.exporter import Written
from graphport.exporter.onnx.external import data_path, move_weights_out, write_pair
from graphport.exporter.onnx.messages import ModelBuilder
from graphport.exporter.onnx.real_pairs import without_complex
from graphport.exporter.onnx.target import lower_to_onnx
from graphport.formats.files import replacing
from graphport.formats.onnx_source import onnx_source
from graphport.formats.wire import MESSAGE_LIMIT, total_size, write_pieces
from graphport.ir import Graph


def export_onnx(graph: Graph, path: Path, opset: int | None, external_data: bool | None = None) -> Written:
    """With `external_data` None, the weights get a file of their own only if one file cannot hold them."""
    lowered, target = lower_to_onnx(without_complex(graph), opset)
    builder = ModelBuilder(lowered, target.opset)
    pieces, weights = builder.stream.pieces(builder.model), []
    if external_data or (external_data is None and total_size(pieces) > MESSAGE_LIMIT):
        weights = move_weights_out(builder.model, builder.stream, data_path(path).name)
        pieces = builder.stream.pieces(builder.model)
    if total_size(pieces) > MESSAGE_LIMIT:
        advice = "even without its weights" if external_data is not False else "so it needs external data"
        raise GraphportError(f"The model is larger than the 2 GiB that one ONNX file holds, {advice}.")
    if weights:
        write_pair(path, pieces, weights, onnx_source(graph))
        target.note(f"The weights are in {data_path(path).name}; keep that file next to the model.")
    else:
        with replacing(path) as file:
            write_pieces(pieces, file)
    return Written(path, total_size(pieces) + total_size(weights), target.opset, target.notes)

"""Writing a model whose weights lie in a second file."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx

from graphport.errors import GraphportError
from graphport.formats.folders import move_all
from graphport.formats.onnx_source import OnnxSource
from graphport.formats.wire import Deferred, Stream, write_pieces

Pieces = list[bytes | Deferred]
_MAPPED_SIZE = 1 << 20  # bytes; a runtime maps such weights, which works from a multiple of 64 KiB on any system
_MAPPED_ALIGNMENT, _ALIGNMENT = 1 << 16, 64


def data_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def move_weights_out(model: Any, stream: Stream, location: str) -> Pieces:
    """Point the large initializers at the file `location`; returns what that file holds."""
    pieces: Pieces = []
    offset = 0
    for tensor in _initializers(model.graph):
        if weight := stream.take(tensor.raw_data):
            padding = -offset % (_MAPPED_ALIGNMENT if weight.size >= _MAPPED_SIZE else _ALIGNMENT)
            tensor.ClearField("raw_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, entry in (("location", location), ("offset", offset + padding), ("length", weight.size)):
                tensor.external_data.add(key=key, value=str(entry))
            pieces += [bytes(padding), weight]
            offset += padding + weight.size
    return pieces


def _initializers(graph: Any) -> Iterator[Any]:
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                yield from _initializers(attribute.g)


def write_pair(path: Path, model: Pieces, weights: Pieces, source: OnnxSource | None) -> None:
    """Replace the model and its data file together, or leave both as they were. They may be the mapped source."""
    data = data_path(path)
    if (
        source
        and source.path
        and _entry(data) in map(_entry, source.data_files)
        and _entry(path) != _entry(source.path)
    ):
        raise GraphportError(f"Writing {data} would destroy the weights of {source.path}; choose another target.")
    try:
        for target in (path, data):
            if target.is_dir():
                raise GraphportError(f"Cannot write {target}: it is a folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".partial", ".", path.parent) as name:
            folder = Path(name)
            for part, pieces in (("data", weights), ("model", model)):
                with open(folder / part, "wb") as file:
                    write_pieces(pieces, file)
            # The model leaves first and comes last, so that at no moment it lies by the wrong data.
            moves = [(old, folder / f"old {old.name}") for old in (path, data) if os.path.lexists(old)]
            move_all([*moves, (folder / "data", data), (folder / "model", path)])
    except OSError as error:
        raise GraphportError(f"Cannot write {path}: {error.strerror}.") from error


def _entry(path: Path) -> Path:
    """The folder entry that a rename would replace; it may itself be a link."""
    return path.parent.resolve() / path.name

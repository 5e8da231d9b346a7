"""ONNX models to graphs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, EncodeError

from graphport.errors import GraphportError
from graphport.formats.files import map_file
from graphport.formats.onnx_external import Storage
from graphport.formats.wire import Payloads
from graphport.importer.onnx.model import import_model
from graphport.importer.request import Request
from graphport.ir import Graph


def import_onnx(source: Any, request: Request) -> Graph:
    """`source` is a Path or a ModelProto."""
    payloads = Payloads()
    path = source if isinstance(source, Path) else None
    try:
        model = payloads.parse(onnx.ModelProto, map_file(path) if path else memoryview(source.SerializeToString()))
    except EncodeError:  # above 2 GiB, so it cannot be copied that way
        model = source
    except DecodeError as error:
        raise GraphportError(f"{path or 'The message'} is not an ONNX model, or is damaged: {error}") from error
    if not model.graph.output:
        raise GraphportError("The file holds no graph with outputs: it is empty, or it is not a model.")
    return import_model(model, Storage(payloads, path), request)

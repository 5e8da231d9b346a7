"""TensorFlow models to graphs, without TensorFlow."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from graphport.errors import GraphportError
from graphport.formats.files import map_file
from graphport.formats.tensorflow_schema import message
from graphport.formats.wire import Payloads
from graphport.importer.request import Request
from graphport.importer.tensorflow.graphdef import import_graphdef
from graphport.ir import Graph


def import_tensorflow(source: Any, request: Request) -> Graph:
    payloads = Payloads()
    data = map_file(source) if isinstance(source, Path) else memoryview(source.SerializeToString())
    return import_graphdef(_parse(data, payloads, source), payloads, request)


def _parse(data: memoryview, payloads: Payloads, source: Any) -> Any:
    try:
        return payloads.parse(message("GraphDef"), data)
    except DecodeError as binary_error:
        from google.protobuf import text_format

        try:
            return text_format.Parse(str(data, "utf-8-sig"), message("GraphDef")(), allow_unknown_field=True)
        except (text_format.ParseError, UnicodeDecodeError) as text_error:
            cause = binary_error if isinstance(text_error, UnicodeDecodeError) else text_error
            raise GraphportError(f"{source} is not a GraphDef, or is damaged: {cause}") from cause

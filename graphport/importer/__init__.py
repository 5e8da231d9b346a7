"""Models to graphs of op objects."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from graphport.errors import GraphportError, UnsupportedError
from graphport.formats.recognition import KERAS, ONNX, locate, locate_message, parse
from graphport.formats.wire import Payloads
from graphport.importer.request import Request
from graphport.ir import Graph


def import_graph(source: Any, request: Request) -> Graph:
    """`source` is a path, an in-memory message, or a live Keras model or TensorFlow function."""
    try:
        return _import(source, request)
    except RecursionError:
        raise UnsupportedError("The model's branches, loops and calls are nested too deeply.") from None


def _import(source: Any, request: Request) -> Graph:
    if type(source).__name__ == ONNX:
        return _import_onnx(source, request)
    found = locate(Path(source)) if isinstance(source, str | os.PathLike) else locate_message(source)
    if found is None or found.kind == KERAS:
        if found is None and not _is_live(source):
            raise GraphportError(
                f"Cannot load a {type(source).__name__}. Give a path, a message, a Keras model or a tf.function."
            )
        from graphport.importer.tensorflow.live import as_saved_model

        with as_saved_model(found.path if found else source) as folder:
            return _import(folder, request)
    if found.kind == ONNX:
        import onnx

        return _import_onnx(parse(found, onnx.ModelProto, Payloads()) if found.is_text else found.path, request)
    from graphport.importer.tensorflow import import_tensorflow

    return import_tensorflow(found, request)


def _import_onnx(source: Any, request: Request) -> Graph:
    from graphport.importer.onnx import import_onnx

    return import_onnx(source, request)


def _is_live(source: Any) -> bool:
    return any(
        base.__module__.partition(".")[0] in ("tensorflow", "keras", "tf_keras") for base in type(source).__mro__
    )

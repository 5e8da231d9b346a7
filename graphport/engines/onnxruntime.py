"""Running a graph in ONNX Runtime."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnxruntime

from graphport.engines.arrays import as_bytes, as_text, map_arrays
from graphport.errors import GraphportError, UnsupportedError, suggest
from graphport.exporter.onnx import export_onnx
from graphport.ir import STRING, Array, Graph


def open_session(
    model: Path | bytes, providers: Sequence[Any] | None = None, optimized: bool = True, data_folder: Path | None = None
) -> Any:
    available = onnxruntime.get_available_providers()
    for provider in providers or ():
        if (name := provider if isinstance(provider, str) else provider[0]) not in available:
            raise GraphportError(
                f"ONNX Runtime has no provider {name!r} here, only {', '.join(available)}.{suggest(name, available)}"
            )
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if data_folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(data_folder))
    try:
        return onnxruntime.InferenceSession(model, options, providers=list(providers or ["CPUExecutionProvider"]))
    except Exception as error:  # its errors share no base class
        raise UnsupportedError(f"ONNX Runtime cannot load the model: {error}") from error


def run_session(session: Any, feeds: dict[str, Any], outputs: list[str] | None = None) -> list[Any]:
    """Strings go in and come out as bytes."""
    try:
        results = session.run(outputs, {name: map_arrays(_for_runtime, data) for name, data in feeds.items()})
    except Exception as error:
        raise GraphportError(f"ONNX Runtime failed: {error}") from error
    return [map_arrays(_from_runtime, result) for result in results]


def _for_runtime(array: Array) -> Array:
    return as_text(array) if array.dtype == STRING else array


def _from_runtime(array: Any) -> Any:
    return as_bytes(array) if getattr(array, "dtype", None) == STRING else array


class Session:
    """Call it with the graph's inputs, in order, for the list of its outputs."""

    def __init__(self, graph: Graph, providers: Sequence[Any] | None) -> None:
        self._inputs, self._outputs = [str(value.name) for value in graph.inputs], graph.output_names
        # Through a file, so that weights stream and a model of any size works.
        with tempfile.TemporaryDirectory(prefix="graphport-", ignore_cleanup_errors=True) as folder:
            self._session = open_session(export_onnx(graph, Path(folder, "model.onnx"), None, None).path, providers)

    def __call__(self, *arrays: Any) -> list[Any]:
        return run_session(self._session, dict(zip(self._inputs, arrays)), self._outputs)

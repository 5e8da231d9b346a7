"""An ONNX model in ONNX Runtime."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnx

from graphport.engines.onnxruntime import open_session, run_session
from graphport.errors import GraphportError, UnsupportedError
from graphport.ir import Graph, TensorType
from graphport.verification.sides import Arrays, CannotJudge, Side


class OnnxSide(Side):
    runtime = "ONNX Runtime"

    def __init__(self, title: str, graph: Graph, source: Any, options: dict[str, Any]) -> None:
        super().__init__(title, graph)
        self._source = source
        if any(options.get(key) for key in ("inputs", "outputs", "freeze", "input_shapes")):
            raise CannotJudge("ONNX Runtime cannot cut or freeze a model")
        types = [value.type for value in (*graph.inputs, *graph.outputs)]
        if any(isinstance(type, TensorType) and type.dtype.isbuiltin != 1 for type in types):
            raise CannotJudge("ONNX Runtime cannot exchange arrays of its dtypes")
        try:
            self._session = open_session(source if isinstance(source, Path) else source.SerializeToString())
        except UnsupportedError as error:
            raise CannotJudge(str(error).rstrip(". ")) from error

    def run(self, feeds: Arrays) -> Arrays:
        return dict(zip(self.graph.output_names, run_session(self._session, feeds, self.graph.output_names)))

    def _model(self) -> Any:
        if isinstance(self._source, Path):
            return onnx.load(self._source, format="protobuf", load_external_data=False)
        return onnx.ModelProto.FromString(self._source.SerializeToString())

    def inner_names(self) -> list[str]:
        """Those of the file, since the import folds some away."""
        order = {name: index for index, name in enumerate(super().inner_names())}
        names = [
            name for node in self._model().graph.node if node.op_type != "Constant" for name in node.output if name
        ]
        return sorted([name for name in names if name in order], key=order.__getitem__) if order else names

    def probe(self, feeds: Arrays, names: list[str]) -> Arrays:
        model = self._model()
        present = {name for node in model.graph.node for name in node.output}
        found = [name for name in names if name in present]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in {*found} - {*self.graph.output_names})
        folder = self._source.parent if isinstance(self._source, Path) else None
        try:
            session = open_session(model.SerializeToString(), optimized=False, data_folder=folder)
            return dict(zip(found, run_session(session, feeds, found))) if found else {}
        except GraphportError:  # such as for an inner tensor of a dtype that it cannot hand out
            return super().probe(feeds, names)

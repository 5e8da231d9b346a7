"""graphport as an `onnx.backend`, which is what the ONNX standard's test runner drives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from graphport.errors import GraphportError, UnsupportedError
from graphport.model import Model, load


class GraphportRep(BackendRep):
    def __init__(self, model: Model, engine: str) -> None:
        self.model, self.engine = model, engine

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a mapping by name, or a list for the inputs that have no default."""
        if not isinstance(inputs, Mapping):
            given = [inputs] if isinstance(inputs, np.ndarray) else list(inputs)
            names = list(self.model.inputs)
            if len(given) != len(names):
                names = [name for name in names if name not in self.model.graph.defaults]
            if len(given) != len(names):
                raise GraphportError(f"The model takes {len(names)} inputs, not {len(given)}.")
            inputs = dict(zip(names, given))
        results = self.model.run(inputs, engine=self.engine)
        return namedtupledict("Outputs", list(results))(*map(_with_text, results.values()))


def _with_text(result: Any) -> Any:
    """ONNX's strings are text, where graphport's are bytes."""
    if isinstance(result, list):
        return [_with_text(item) for item in result]
    if isinstance(result, np.ndarray) and result.dtype.hasobject:
        words = [word.decode(errors="replace") if isinstance(word, bytes) else word for word in result.flat]
        return np.array(words, object).reshape(result.shape)
    return result


class GraphportBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.upper().startswith("CPU")

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", engine: str = "numpy", **kwargs: Any) -> GraphportRep:
        if not cls.supports_device(device):
            raise UnsupportedError(f"The device must be CPU, not {device}.")
        return GraphportRep(load(model), engine)

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """`opset_version` chooses the opset; by default it is the newest."""
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs)))
        infos = [
            onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(data.dtype), data.shape)
            for name, data in arrays.items()
        ]
        graph = onnx.helper.make_graph([node], "node", infos, [onnx.ValueInfoProto(name=n) for n in node.output if n])
        opset = onnx.helper.make_opsetid(node.domain, kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        return cls.prepare(onnx.helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(arrays)


prepare, run_model, run_node = GraphportBackend.prepare, GraphportBackend.run_model, GraphportBackend.run_node
supports_device, is_compatible = GraphportBackend.supports_device, GraphportBackend.is_compatible

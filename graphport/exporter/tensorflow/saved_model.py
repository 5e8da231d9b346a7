"""SavedModels, which both `tf.saved_model.load` and a session, as in TensorFlow Serving, can load."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from graphport.errors import GraphportError
from graphport.exporter.tensorflow.graphdef import add_placeholder
from graphport.exporter.tensorflow.nodes import Body, FunctionBody, Library
from graphport.exporter.tensorflow.objects import (
    SIGNATURE,
    Interface,
    checkpoint_key,
    checkpoint_objects,
    fill_objects,
    parameter_name,
    python_keywords,
)
from graphport.exporter.tensorflow.variables import choose_variables
from graphport.formats.checkpoint_writer import write_checkpoint
from graphport.formats.folders import replacing_folder
from graphport.formats.tensorflow_encoding import encode_shape, type_number
from graphport.formats.tensorflow_schema import message
from graphport.formats.tensorflow_tensors import RESOURCE
from graphport.formats.wire import MESSAGE_LIMIT, Stream, total_size, write_pieces
from graphport.ir import STRING, Graph, Value, constant

_PARTS = ("saved_model.pb", "saved_model.pbtxt", "variables", "assets", "debug", "fingerprint.pb", "keras_metadata.pb")
_OBJECTS_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


def write_saved_model(graph: Graph, path: Path, notes: list[str]) -> int:
    """Returns the size of all the files."""
    saved_model, stream = message("SavedModel")(saved_model_schema_version=1), Stream()
    tensors = _MetaGraph(graph, saved_model.meta_graphs.add(), stream, notes).tensors
    pieces = stream.pieces(saved_model)
    if total_size(pieces) > MESSAGE_LIMIT:
        raise GraphportError("Even without its weights, the model is larger than the 2 GiB that TensorFlow can read.")
    with replacing_folder(path, _PARTS) as folder:
        (folder / "variables").mkdir()
        write_checkpoint(folder / "variables" / "variables", tensors)
        with open(folder / "saved_model.pb", "wb") as file:
            write_pieces(pieces, file)
        return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


class _MetaGraph:
    """Fills a MetaGraphDef. `tensors` is what its checkpoint must hold."""

    def __init__(self, graph: Graph, proto: Any, stream: Stream, notes: list[str]) -> None:
        self._library = Library(proto.graph_def, stream)
        self._top = top = Body(self._library, proto.graph_def.node)
        self._library.variables = self._variables = choose_variables(graph, top.names)
        self._handles = [
            top.add("VarHandleOp", name, shared_name=name, dtype=type_number(value.type), shape=value.shape)[0]
            for value, (name, _) in self._variables.items()
        ]
        inputs = {str(value.name): value for value in graph.inputs}
        self._keywords = python_keywords(inputs, notes)
        # TensorFlow flattens a dict in the order of its keys.
        self._inputs = {name: inputs[name] for name in sorted(inputs, key=self._keywords.__getitem__)}
        self._outputs = dict(sorted(zip(graph.output_names, graph.outputs), key=lambda pair: pair[0]))
        self._serve = self._add_serving_function(graph)
        interface = Interface(inputs, self._outputs, self._keywords, self._serve.name, self._add_callable(inputs))

        self.tensors = {checkpoint_key(index): value for index, value in enumerate(self._variables)}
        proto.meta_info_def.tags.append("serve")
        proto.meta_info_def.stripped_default_attrs = True
        self._add_signature(proto.signature_def[SIGNATURE])
        if self._variables:
            self._add_saver(proto.saver_def)
        fill_objects(proto.object_graph_def, interface, self._variables)
        self.tensors[_OBJECTS_KEY] = constant(checkpoint_objects(self._variables))

    def _function(self, name: str, inputs: Mapping[str, Value]) -> tuple[FunctionBody, list[str]]:
        """A function of the inputs and then of the variables' handles, which come second."""
        body = self._library.function(name)
        for key, value in inputs.items():
            body.tensors[value] = body.argument(value.type, parameter_name(self._keywords[key]))
        return body, [body.handle_argument(value.type) for value in self._variables]

    def _add_serving_function(self, graph: Graph) -> FunctionBody:
        body, handles = self._function("serve", self._inputs)
        for (value, variable), handle in zip(self._variables.items(), handles):
            name = body.names.take(variable.name)
            (body.tensors[value],) = body.add("ReadVariableOp", name, [handle], dtype=type_number(value.type))
        body.fill(graph)
        body.finish(list(self._outputs.values()))
        return body

    def _add_callable(self, inputs: Mapping[str, Value]) -> str:
        body, handles = self._function("call", inputs)
        results = self._call(body, handles)
        for tensor, value in zip(results, self._outputs.values()):
            body.result(tensor, value.type)
        return body.name

    def _call(self, body: Body, handles: Sequence[str]) -> list[str]:
        inputs, outputs = self._inputs.values(), self._outputs.values()
        results = body.add(
            "StatefulPartitionedCall",
            body.names.take("StatefulPartitionedCall"),
            [*map(body.tensor, inputs), *handles],
            Tin=[*[type_number(value.type) for value in inputs], *[RESOURCE] * len(handles)],
            Tout=[type_number(value.type) for value in outputs],
            f=self._serve.name,
        )
        body.declare_shapes([value.type for value in outputs])
        return results

    def _add_signature(self, signature: Any) -> None:
        top = self._top
        for name, value in self._inputs.items():
            top.tensors[value] = add_placeholder(top, top.names.take(f"{SIGNATURE}_{name}"), value)
        signature.method_name = "tensorflow/serving/predict"
        for infos, values, tensors in (
            (signature.inputs, self._inputs, map(top.tensor, self._inputs.values())),
            (signature.outputs, self._outputs, self._call(top, self._handles)),
        ):
            for (key, value), tensor in zip(values.items(), tensors):
                infos[key].name, infos[key].dtype = _with_port(tensor), type_number(value.type)
                encode_shape(value.tensor_type.shape, infos[key].tensor_shape)

    def _add_saver(self, saver: Any) -> None:
        """The nodes with which a session restores the variables, and saves them again."""
        top, dtypes = self._top, [type_number(value.type) for value in self._variables]

        def add(kind: str, inputs: Sequence[str], **attributes: Any) -> tuple[str, list[str]]:
            name = top.names.take(f"save/{kind}")
            return name, top.add(kind, name, inputs, **attributes)

        filename, _ = add("Placeholder", [], dtype=STRING, shape=())
        keys = [[key.encode() for key in self.tensors], [b""] * len(dtypes)]  # no variable is sliced
        where = [filename, *[top.tensor(constant(np.array(texts, STRING))) for texts in keys]]
        _, restored = add("RestoreV2", where, dtypes=dtypes)
        assigned = [add("AssignVariableOp", pair, dtype=n)[0] for *pair, n in zip(self._handles, restored, dtypes)]
        read = [add("ReadVariableOp", [handle], dtype=n)[0] for handle, n in zip(self._handles, dtypes)]
        saved, _ = add("SaveV2", [*where, *read], dtypes=dtypes)
        saver.version, saver.filename_tensor_name = saver.V2, _with_port(filename)
        saver.restore_op_name, _ = add("NoOp", [f"^{name}" for name in assigned])
        saver.save_tensor_name = _with_port(add("Identity", [filename, f"^{saved}"], T=STRING)[0])


def _with_port(tensor: str) -> str:
    return tensor if ":" in tensor else f"{tensor}:0"

"""A ModelProto, cut where the user asks, as a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from math import inf
from typing import Any

import onnx

from graphport.errors import GraphportError, Refusal, UnsupportedError, suggest
from graphport.formats.onnx_external import Storage
from graphport.formats.onnx_schemas import find_schema
from graphport.formats.onnx_source import OnnxSource
from graphport.formats.onnx_tensors import decode_tensor, decode_type
from graphport.importer.onnx.body import Body, count_ops, domain_of, node_name, with_nested
from graphport.importer.onnx.translator import NO_MAPPING, Scope, Translator, lookup
from graphport.importer.request import IncompleteImport, Request, frozen_value, with_sizes
from graphport.ir import Graph, Provenance, Symbol, TensorType, Type, constant
from graphport.mappings.onnx import table
from graphport.ops.opaque import UNTYPED, is_untyped

_FIRST_IR_WITH_DEFAULTS = 4


def import_model(model: Any, storage: Storage, request: Request) -> Graph:
    translator, body = Translator(model, storage), Body(model.graph)
    opset = translator.opsets.setdefault("", 1) if model.ir_version < 3 else translator.opsets.get("", 0)
    if opset > onnx.defs.onnx_opset_version():
        raise UnsupportedError(f"The model's opset {opset} is newer than the installed onnx package; upgrade that.")
    for name in body.free:
        raise GraphportError(f"The graph reads {name!r}, which nothing makes.{suggest(str(name), body.names)}")
    cuts, outputs = list(request.inputs or ()), list(request.outputs or body.outputs)
    _require([*cuts, *outputs], body.names, "a tensor of the model")
    translator.expect(count_ops(body.nodes, translator.functions).total())
    indices = body.needed(outputs, {*cuts, *request.freeze})
    inputs = _input_names(model, body, request, {*outputs, *[name for i in indices for name in body.reads[i]]})
    _require(request.freeze, body.names, "a tensor of the model")
    _require(request.input_shapes, inputs, "an input")
    types = _types(translator, body, [*inputs, *request.freeze])

    with Graph() as graph:
        graph.output_names, graph.provenance = outputs, Provenance("onnx", opset)
        counts = count_ops([body.nodes[index] for index in indices], translator.functions)
        graph.provenance.op_counts = Counter({".".join(map(str, filter(None, key))): n for key, n in counts.items()})
        scope = Scope({}, translator.opsets, trusts_shapes=not request.input_shapes)
        for name in inputs:
            type = types[name]
            if name in request.input_shapes:
                if not isinstance(type, TensorType):
                    raise GraphportError(f"The input {name!r} is a {type}, which takes no shape.")
                type = with_sizes(type, request.input_shapes[name])
            scope.values[name] = graph.add_input(type, name)
            if name in body.inputs and isinstance(body.weights.get(name), onnx.TensorProto):
                graph.defaults[name] = constant(decode_tensor(body.weights[name], storage), name=name)
        scope.values.update({name: frozen_value(name, data, types[name]) for name, data in request.freeze.items()})
        if refusals := translator.translate(body, indices, scope, list(scope.values)):
            error = IncompleteImport.listing("Cannot import", _with_unmapped(refusals, translator, body, indices))
            error.graph = graph
            raise error
        graph.outputs = [lookup(scope, name) for name in outputs]
    graph.prune()
    translator.expect(inf)  # nodes that were kept whole are built again by each run and export
    for name, value in zip(outputs, graph.outputs):
        if name in body.declared and value.node is not None:
            value.type = _labelled(value.type, decode_type(body.declared[name].type))
    as_declared = {name: types[name] for name in inputs if name not in request.input_shapes}
    source = OnnxSource(
        model, translator.domains, translator.nodes, as_declared, storage.model_path, storage.data_files
    )
    graph.provenance.extras |= {"onnx_dtypes": translator.dtypes, "onnx_source": source}
    return graph


def _require(names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise GraphportError(f"{name!r} is not {what}.{suggest(name, known)}")


def _input_names(model: Any, body: Body, request: Request, reached: set[str]) -> list[str]:
    """A whole model keeps all its inputs; a part of it, those that it reads."""
    own = [name for name in body.inputs if name not in body.weights or model.ir_version >= _FIRST_IR_WITH_DEFAULTS]
    if request.inputs or request.outputs:
        own = [name for name in own if name in reached]
    return [name for name in dict.fromkeys([*(request.inputs or ()), *own]) if name not in request.freeze]


def _types(translator: Translator, body: Body, names: list[str]) -> dict[str, Type]:
    """What these tensors are in the whole graph, for use as inputs."""
    types = {name: decode_type(body.declared[name].type) for name in (*body.inputs, *names) if name in body.declared}
    if inner := [name for name in names if name not in body.inputs and is_untyped(types.get(name, UNTYPED))]:
        with Graph() as scratch:
            fed = [name for name in body.inputs if name not in body.weights]
            scope = Scope({name: scratch.add_input(types[name]) for name in fed}, translator.opsets)
            translator.translate(body, body.needed(inner), scope, fed)
        for name in inner:
            type = scope.values[name].type if name in scope.values else UNTYPED
            if is_untyped(type):
                raise UnsupportedError(f"The dtype of {name!r} is not known; cut the graph at another tensor.")
            types[name] = type._replace(content=None) if isinstance(type, TensorType) else type
    return types


def _with_unmapped(
    refusals: list[Refusal], translator: Translator, body: Body, indices: Sequence[int]
) -> list[Refusal]:
    """Nodes behind a refused one were never tried, but it is known which of them have no mapping."""
    opset, refused = translator.opsets.get("", 0), {refusal.node for refusal in refusals}
    for node in with_nested(body.nodes[index] for index in indices):
        if not domain_of(node) and node_name(node) not in refused and not table.reader(node.op_type, opset):
            schema = find_schema(node.op_type, opset)
            if schema is None or not schema.has_body:
                refusals.append(Refusal(node.op_type, node_name(node), NO_MAPPING))
    return refusals


def _labelled(inferred: Type, declared: Type) -> Type:
    """`inferred` with the names that the model gives to its open dimensions."""
    if not (isinstance(inferred, TensorType) and isinstance(declared, TensorType) and inferred.shape):
        return inferred
    if declared.shape is None or len(declared.shape) != len(inferred.shape):
        return inferred
    sizes = [
        Symbol(told.label, size.scale, size.factors)
        if isinstance(size, Symbol) and isinstance(told, Symbol) and told.label
        else size
        for size, told in zip(inferred.shape, declared.shape)
    ]
    return inferred._replace(shape=tuple(sizes))

"""TensorFlow models to graphs, without TensorFlow."""

from __future__ import annotations

from graphport.errors import GraphportError
from graphport.formats.recognition import Located, parse
from graphport.formats.tensorflow_schema import message
from graphport.formats.wire import Payloads
from graphport.importer.request import Request
from graphport.importer.tensorflow.graphdef import import_source
from graphport.importer.tensorflow.saved_model import meta_graph_source, saved_model_source
from graphport.importer.tensorflow.source import Source
from graphport.ir import Graph


def import_tensorflow(found: Located, request: Request) -> Graph:
    return import_source(read_source(found, request), request)


def read_source(found: Located, request: Request) -> Source:
    payloads = Payloads()
    proto = parse(found, message(found.kind), payloads)
    if found.kind == "SavedModel":
        return saved_model_source(proto, payloads, found.path, request)
    if found.kind == "MetaGraphDef":
        return meta_graph_source(proto, payloads, found.path, found.checkpoint, request)
    if request.signature or request.tags:
        raise GraphportError("A GraphDef has no signatures or tags. Choose its tensors with --inputs and --outputs.")
    return Source(proto, payloads, found.path)

"""A TensorFlow graph, with what its file says about running it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from graphport.errors import GraphportError
from graphport.formats.wire import Payloads
from graphport.importer.tensorflow.body import Body, Port
from graphport.importer.tensorflow.library import Library
from graphport.ir import Array, Shape
from graphport.mappings.tensorflow.resources import Load


class Signature(NamedTuple):
    inputs: dict[str, Port]
    outputs: dict[str, Port]
    shapes: dict[Port, Shape | None]
    defaults: dict[Port, Array]


class Source:
    """`path` is the file that holds the graph, if there is one."""

    def __init__(self, graph_def: Any, payloads: Payloads, path: Path | None) -> None:
        if not graph_def.node:
            raise GraphportError(f"{path or 'The message'} holds no graph: it is empty, or it is not a model.")
        self.payloads, self.path, self.producer = payloads, path, graph_def.versions.producer
        self.library = Library(graph_def)
        self.top = Body(graph_def.node, self.library.functions)
        self.signature: Signature | None = None
        self.saved: dict[str, list[Load]] = {}  # resource key -> its tensors in the checkpoint
        self.assets: dict[Port, str] = {}  # a tensor that holds a file's name -> the file, from the model's folder
        self.init_ops: list[str] | None = None  # the nodes that run once after loading; None if the file does not say

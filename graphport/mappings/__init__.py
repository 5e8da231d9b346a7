"""Framework nodes to op objects and back: one table per framework, one module per family."""

from graphport.mappings.lowering import emit, emit_all, result_types, target
from graphport.mappings.table import Attr, Input, SourceNode, fixed

__all__ = ["Attr", "Input", "SourceNode", "emit", "emit_all", "fixed", "result_types", "target"]

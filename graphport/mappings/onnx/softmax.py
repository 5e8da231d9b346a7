"""Softmax and its relatives."""

from __future__ import annotations

from graphport.mappings import Attr
from graphport.mappings.onnx import row
from graphport.ops.softmax import Hardmax, LogSoftmax, Softmax

row("Softmax", op=Softmax, axis=Attr("axis"), since=13)
row("LogSoftmax", op=LogSoftmax, axis=Attr("axis"), since=13)
row("Hardmax", op=Hardmax, axis=Attr("axis"), since=13)

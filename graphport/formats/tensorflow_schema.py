"""TensorFlow's messages and op table, in a private pool so that TensorFlow can share the process."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_DATA = Path(__file__).with_name("data")


@cache
def _pool() -> Any:
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((_DATA / "tensorflow_messages.binpb").read_bytes()).file:
        pool.Add(file)
    return pool


@cache
def message(name: str) -> Any:
    """The class of a message, such as "GraphDef"."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"tensorflow.{name}"))


@cache
def op_defs() -> dict[str, Any]:
    """Every op that TensorFlow registers: name -> OpDef."""
    return {op.name: op for op in message("OpList").FromString((_DATA / "tensorflow_ops.binpb").read_bytes()).op}

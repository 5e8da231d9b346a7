"""Telling what a source is by its content, and finding the files that belong to it."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError, EncodeError

from graphport.errors import GraphportError, suggest
from graphport.formats.checkpoint import TABLE_MAGIC
from graphport.formats.files import map_file
from graphport.formats.wire import Payloads, read_varint

GRAPH, META_GRAPH, SAVED_MODEL, ONNX, KERAS = "GraphDef", "MetaGraphDef", "SavedModel", "ModelProto", "Keras"
_CHECKPOINT, _CHECKPOINT_LIST = "checkpoint", "checkpoint list"
_HEAD = 4096  # bytes
_NUMBER_1, _BYTES_1, _BYTES_2, _GRAPH_VERSIONS, _ONNX_GRAPH = 0x08, 0x0A, 0x12, 0x22, 0x3A  # keys of fields
_FIRST_WORDS = {
    GRAPH: "node versions version library debug_info",
    META_GRAPH: "meta_info_def graph_def",
    SAVED_MODEL: "saved_model_schema_version meta_graphs",
    ONNX: "ir_version producer_name opset_import graph",
    _CHECKPOINT_LIST: "model_checkpoint_path",
}
_CHECKPOINT_SUFFIX = re.compile(r"\.(index|meta|data-\d{5}-of-\d{5})$", re.IGNORECASE)
_AGAIN = "Copy or download it again."
_PYTORCH = "is a PyTorch file or another pickle, which is never loaded. Export it with torch.onnx.export first."
_TFJS = "is a TensorFlow.js model. Convert the SavedModel or Keras model that it was made from."


class Located(NamedTuple):
    kind: str  # the name of its message, or KERAS
    data: memoryview
    path: Path | None = None
    is_text: bool = False
    checkpoint: Path | None = None  # the prefix that goes with a MetaGraph


def locate(path: Path) -> Located:
    """`path` may be a model's folder, any of its files, or a checkpoint's prefix."""
    if os.path.isdir(path):
        return _in_folder(path)
    prefix = Path(_CHECKPOINT_SUFFIX.sub("", str(path)))
    if not os.path.exists(path):
        if prefix == path and any(os.path.exists(f"{path}.{suffix}") for suffix in ("index", "meta")):
            return _for_checkpoint(path)
        names = os.listdir(path.parent) if os.access(path.parent, os.R_OK) and os.path.isdir(path.parent) else ()
        raise GraphportError(f"Cannot read {path}: No such file or directory.{suggest(path.name, names)}")
    if path.name in ("fingerprint.pb", "keras_metadata.pb") and path.with_name("saved_model.pb").exists():
        return _in_folder(path.parent)
    if ".data-" in path.suffix and prefix != path:
        return _for_checkpoint(prefix)
    data = map_file(path)
    kind, is_text = _recognize(data, path)
    if kind == _CHECKPOINT_LIST:
        return _for_checkpoint(_latest_checkpoint(path))
    if kind == _CHECKPOINT:
        return _for_checkpoint(prefix)
    return Located(kind, data, path, is_text, prefix)


def locate_message(source: Any) -> Located | None:
    """For one of TensorFlow's messages, or a tf.Graph."""
    source = source.as_graph_def() if type(source).__name__ == "Graph" and hasattr(source, "as_graph_def") else source
    kind = type(source).__name__
    if kind not in (GRAPH, META_GRAPH, SAVED_MODEL) or not hasattr(source, "SerializeToString"):
        return None
    try:
        return Located(kind, memoryview(source.SerializeToString()))
    except EncodeError as error:
        raise GraphportError(f"The {kind} is larger than 2 GiB. Save it as a SavedModel, and load that.") from error


def parse(found: Located, message_class: Any, payloads: Payloads) -> Any:
    damaged = f"{found.path or 'The message'} is cut short or damaged"
    if not found.is_text:
        try:
            return payloads.parse(message_class, found.data)
        except DecodeError as error:
            raise GraphportError(f"{damaged}, and is no whole {found.kind}. {_AGAIN}") from error
    from google.protobuf import text_format

    try:
        return text_format.Parse(str(found.data, _encoding(found.data)), message_class(), allow_unknown_field=True)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise GraphportError(f"{damaged}: {str(error)[:200]}") from error


def _in_folder(folder: Path) -> Located:
    for name in ("saved_model.pb", "saved_model.pbtxt", "checkpoint", "variables.index"):
        if os.path.isfile(folder / name):
            return locate(folder / name)
    if len(graphs := list(folder.glob("*.meta"))) == 1:
        return locate(graphs[0])
    if os.path.isfile(folder / "model.json"):
        raise GraphportError(f"{folder} {_TFJS}")
    patterns = ("*/saved_model.pb", "*.pb", "*.pbtxt", "*.meta", "*.onnx", "*.keras", "*.h5")
    models = sorted(str(path) for pattern in patterns for path in folder.glob(pattern))
    choices = f"Name one model, such as {' or '.join(models[:3])}." if models else "Name a model's file or folder."
    raise GraphportError(f"The folder {folder} has no saved_model.pb and no checkpoint. {choices}")


def _for_checkpoint(prefix: Path) -> Located:
    if prefix.parts[-2:] == ("variables", "variables") and any(prefix.parents[1].glob("saved_model.pb*")):
        return _in_folder(prefix.parents[1])
    own = Path(f"{prefix}.meta")
    graphs = [own] if own.exists() else list(prefix.parent.glob("*.meta"))  # later steps often have none of their own
    if len(graphs) == 1:
        data = map_file(graphs[0])
        return Located(META_GRAPH, data, graphs[0], _recognize(data, graphs[0])[1], prefix)
    raise GraphportError(
        f"The checkpoint {prefix} holds weights but no graph: there is no {own.name} beside it. "
        "Restore it into its model in TensorFlow, and save that as a SavedModel."
    )


def _latest_checkpoint(listing: Path) -> Path:
    """The listing has the paths of the machine that wrote it, so only the last part counts."""
    found = re.search(rb'model_checkpoint_path: *"(?:[^"]*[/\\]{1,2}(?![0-3][0-7]{2}))?([^"]+)"', listing.read_bytes())
    if found is None:
        raise GraphportError(f"{listing} names no checkpoint. Name the checkpoint's prefix instead.")
    return listing.parent / re.sub(rb"\\([0-3][0-7]{2})", lambda m: bytes([int(m[1], 8)]), found[1]).decode(
        errors="replace"
    )


def _encoding(data: memoryview) -> str:
    return "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"


def _recognize(data: memoryview, path: Path) -> tuple[str, bool]:
    """The kind, and whether it is text."""
    head = bytes(data[:_HEAD])
    text = head.decode(_encoding(data), "replace")
    if len(data) <= _HEAD and not text.strip():
        raise GraphportError(f"{path} is empty. {_AGAIN}")
    if data[-len(TABLE_MAGIC) :] == TABLE_MAGIC or path.suffix == ".index":
        return _CHECKPOINT, False
    if head.startswith(b"\x89HDF") or head.startswith(b"PK\3\4") and b"model.weights." in bytes(data[-_HEAD:]):
        return KERAS, False
    is_text = not re.search(r"[\0-\x08\x0e-\x1f]", text)
    if is_text:
        first = re.match(r"\s*(\w+)\s*[:{<]", re.sub(r"(?m)^\s*#.*", "", text))
        kind = next((kind for kind, words in _FIRST_WORDS.items() if first and first[1] in words.split()), None)
    else:
        kind = None if _foreign(head) else _binary_kind(data)
    if kind is None:
        unknown = "is not a TensorFlow or ONNX model, or its start is damaged. Check the path, or download it again."
        raise GraphportError(f"{path} {_foreign(head) or unknown}")
    return kind, is_text


def _foreign(head: bytes) -> str | None:
    """What to say of a file that is known not to be a model that can be read."""
    start = head.removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if start.startswith((b"<!doctype", b"<html", b"<head", b"<?xml", b"<!--")):
        return "is an HTML or XML page, not a model. Download it again from the link to the raw file."
    if head[4:8] == b"TFL3":
        return "is a TFLite model. Convert the SavedModel or Keras model that it was made from."
    if re.match(rb"\x80[\2-\5]", head) or head.startswith(b"PK\3\4") and re.search(rb"\.pkl|/byteorder|/data/", head):
        return _PYTORCH
    if start.startswith(b"{"):
        is_tfjs = re.search(rb"modeltopology|weightsmanifest|graph-model|layers-model", start)
        return _TFJS if is_tfjs else "is JSON, not a model with its weights. Name the model's own file."
    if head[8:10] == b'{"' and head[4:8] == bytes(4) or head.startswith((b"GGUF", b"\x93NUMPY")):
        return "holds weights but no graph. Load them into their model, and export that."
    if head.startswith((b"PK\3\4", b"\x1f\x8b")) or head[257:262] == b"ustar":
        return "is an archive, or a Keras file that is cut short. Unpack it and name the model inside."
    return None


def _binary_kind(data: memoryview) -> str | None:
    """The messages differ in the numbers and wire types of their first fields."""
    fields = _first_fields(data)
    if not fields:
        return None
    if fields[0][0] == _NUMBER_1:
        return SAVED_MODEL if all(key in (_NUMBER_1, _BYTES_2) for key, _ in fields) else ONNX
    if fields[0][0] == _BYTES_1:
        # A node's second field is its op's name; that of a MetaGraph's header is a message.
        is_node = any(key == _BYTES_2 and body[:1] not in (b"", b"\n") for key, body in _first_fields(fields[0][1]))
        return GRAPH if is_node or len(fields) == 1 or fields[1][0] != _BYTES_2 else META_GRAPH
    if any(key == _ONNX_GRAPH for key, _ in fields):
        return ONNX
    if fields[0][0] == _BYTES_2:  # a SavedModel's MetaGraph, a MetaGraph's GraphDef, or a GraphDef's library
        if any(key == _BYTES_1 for key, _ in fields):
            return GRAPH
        inner = _first_fields(fields[0][1])
        return SAVED_MODEL if len(inner) > 1 and inner[1][0] == _BYTES_2 else META_GRAPH
    return GRAPH if fields[0][0] == _GRAPH_VERSIONS else None


def _first_fields(data: memoryview) -> list[tuple[int, memoryview]]:
    """The keys and bodies of the first few fields, as far as the data goes."""
    fields: list[tuple[int, memoryview]] = []
    position = 0
    try:
        while position < len(data) and len(fields) < 8:
            key, position = read_varint(data, position)
            number, position = read_varint(data, position)
            size = number if key & 7 == 2 else 0
            fields.append((key, data[position : position + size]))
            position += size
    except (IndexError, DecodeError):
        pass
    return fields

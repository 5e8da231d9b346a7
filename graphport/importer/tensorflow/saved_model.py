"""SavedModels and MetaGraphs: choosing by tags and signature, and finding the checkpoint and the assets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from graphport.errors import GraphportError, suggest
from graphport.formats.checkpoint import Checkpoint
from graphport.formats.tensorflow_schema import message
from graphport.formats.tensorflow_tensors import decode_shape, decode_tensor
from graphport.formats.wire import Payloads
from graphport.importer.request import Request
from graphport.importer.tensorflow.body import Port, parse_port
from graphport.importer.tensorflow.restoring import saved_tensors
from graphport.importer.tensorflow.source import Signature, Source

_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_NO_FILES = "The model's variables are not in the message; load the model by its path."


def saved_model_source(saved_model: Any, payloads: Payloads, path: Path | None, request: Request) -> Source:
    def checkpoint() -> Checkpoint:
        if path is None:
            raise GraphportError(_NO_FILES)
        prefix = path.parent / "variables" / "variables"
        if not prefix.with_suffix(".index").exists():
            raise GraphportError(
                f"The SavedModel lacks its variables: {prefix}.index is missing. Copy or download the whole folder."
            )
        return Checkpoint(prefix)

    meta_graph = choose_meta_graph(saved_model.meta_graphs, request.tags)
    if not _signatures(meta_graph) and meta_graph.HasField("object_graph_def") and not request.outputs:
        raise GraphportError(
            "The SavedModel has no signature. Save it again with tf.saved_model.save(model, path, signatures=...)."
        )
    return _source(meta_graph, payloads, path, request, checkpoint)


def meta_graph_source(
    meta_graph: Any, payloads: Payloads, path: Path | None, prefix: Path | None, request: Request
) -> Source:
    def checkpoint() -> Checkpoint:
        if prefix is None:
            raise GraphportError(_NO_FILES)
        if not Path(f"{prefix}.index").exists() and (prefix == path or not prefix.is_file()):
            raise GraphportError(
                f"The graph's variables are missing: there is no {prefix}.index. Put the checkpoint beside the "
                ".meta file, or if it has another name, give its prefix as the source."
            )
        return Checkpoint(prefix)

    return _source(meta_graph, payloads, path, request, checkpoint)


def _source(
    meta_graph: Any, payloads: Payloads, path: Path | None, request: Request, checkpoint: Callable[[], Checkpoint]
) -> Source:
    source = Source(meta_graph.graph_def, payloads, path)
    if (chosen := _choose_signature(_signatures(meta_graph), request)) is not None:
        source.signature = _read_signature(chosen, source)
    source.saved = saved_tensors(source, meta_graph.saver_def.restore_op_name, cache(checkpoint))
    source.assets = {parse_port(asset.tensor_info.name): _asset_path(asset.filename) for asset in _assets(meta_graph)}
    if _INIT_SIGNATURE in meta_graph.signature_def:
        source.init_ops = [info.name for info in meta_graph.signature_def[_INIT_SIGNATURE].outputs.values()]
    elif keys := [key for key in _INIT_COLLECTIONS if key in meta_graph.collection_def]:
        source.init_ops = list(meta_graph.collection_def[keys[0]].node_list.value)
    return source


def choose_meta_graph(meta_graphs: Sequence[Any], tags: Sequence[str] | None) -> Any:
    by_tags = {frozenset(meta_graph.meta_info_def.tags): meta_graph for meta_graph in reversed(meta_graphs)}
    if not by_tags:
        raise GraphportError("The SavedModel holds no graph; it is damaged. Save, copy or download it again.")
    if not tags and len(by_tags) == 1:
        return meta_graphs[0]
    wanted = frozenset(tag for group in tags or ["serve"] for tag in group.split(",") if tag)
    if wanted not in by_tags:
        choices = " or ".join(sorted(repr(",".join(sorted(group))) for group in by_tags))
        raise GraphportError(
            f"The SavedModel has no graph with the tags {','.join(sorted(wanted))!r}. Choose {choices} with --tag."
        )
    return by_tags[wanted]


def _signatures(meta_graph: Any) -> dict[str, Any]:
    return {key: meta_graph.signature_def[key] for key in sorted(meta_graph.signature_def) if key[:2] != "__"}


def _choose_signature(signatures: dict[str, Any], request: Request) -> Any:
    name = request.signature
    if name is None:
        if "serving_default" in signatures or len(signatures) <= 1:
            return signatures.get("serving_default", next(iter(signatures.values()), None))
        keys = {key for signature in signatures.values() for key in signature.outputs}
        if request.outputs and keys.isdisjoint(request.outputs):
            return None
        raise GraphportError(f"The model has several signatures. Choose one with --signature: {', '.join(signatures)}.")
    if name not in signatures:
        choices = f"It has: {', '.join(signatures) or 'none'}."
        raise GraphportError(f"The model has no signature {name!r}. {choices}{suggest(name, signatures)}")
    return signatures[name]


def _read_signature(signature: Any, source: Source) -> Signature:
    positions = {name: position for position, name in enumerate(source.top.nodes)}

    def ports(infos: Any) -> dict[str, Port]:
        """A map has no order, so the graph's is used."""
        found = {name: source.top.find(tensor) for key in sorted(infos) for name, tensor in _tensors(key, infos[key])}
        return dict(sorted(found.items(), key=lambda item: (positions[item[1][0]], item[1][1])))

    inputs = ports(signature.inputs)
    described = {key: info for key, info in signature.inputs.items() if key in inputs and info.HasField("tensor_shape")}
    shapes: dict[Port, Any] = {inputs[key]: decode_shape(info.tensor_shape) for key, info in described.items()}
    defaults = {inputs[k]: decode_tensor(t, source.payloads) for k, t in signature.defaults.items() if k in inputs}
    return Signature(inputs, ports(signature.outputs), shapes, defaults)


def _tensors(key: str, info: Any) -> Iterator[tuple[str, str]]:
    """A sparse or ragged tensor is several plain ones."""
    if info.HasField("coo_sparse"):
        for part in ("indices", "values", "dense_shape"):
            yield f"{key}/{part}", getattr(info.coo_sparse, f"{part}_tensor_name")
    elif info.HasField("composite_tensor"):
        for index, component in enumerate(info.composite_tensor.components):
            yield from _tensors(f"{key}/{index}", component)
    else:
        yield key, info.name


def _assets(meta_graph: Any) -> Sequence[Any]:
    if meta_graph.asset_file_def or "saved_model_assets" not in meta_graph.collection_def:
        return list(meta_graph.asset_file_def)
    packed = meta_graph.collection_def["saved_model_assets"].any_list.value
    try:
        return [message("AssetFileDef").FromString(item.value) for item in packed]
    except DecodeError as error:
        raise GraphportError("The model's list of assets is damaged. Save, copy or download it again.") from error


def _asset_path(filename: str) -> str:
    return Path("assets", filename).as_posix()

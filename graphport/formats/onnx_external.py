"""Finding the bytes of an ONNX model's tensors: in the model's file, or in data files next to it."""

from __future__ import annotations

import os
from math import prod
from pathlib import Path, PureWindowsPath
from typing import Any

import onnx

from graphport.errors import GraphportError
from graphport.formats.files import map_file
from graphport.formats.onnx_tensors import stored_bytes
from graphport.formats.wire import Payloads


class Storage:
    """Call it with a TensorProto for that tensor's bytes, which stay in their mapped file."""

    def __init__(self, payloads: Payloads, model_path: Path | None) -> None:
        self._payloads, self.model_path = payloads, model_path
        self.data_files: list[Path] = []
        self._files: dict[str, memoryview] = {}

    def __call__(self, tensor: Any) -> bytes | memoryview:
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            return self._payloads.resolve(tensor.raw_data)
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            self._files[location] = map_file(self._locate(location))
        data, offset = self._files[location], int(entries.get("offset") or 0)
        length = int(entries.get("length") or stored_bytes(tensor.data_type, prod(tensor.dims)))
        if min(offset, length) < 0 or offset + length > len(data):
            raise GraphportError(
                f"The external data file {location!r} is too short: it has {len(data)} bytes, and tensor "
                f"{tensor.name!r} lies at {offset} to {offset + length}. Copy or download it again."
            )
        return data[offset : offset + length]

    def _locate(self, location: str) -> Path:
        if self.model_path is None:
            raise GraphportError(f"The model keeps its weights in {location!r}; load it by its path.")
        # The Windows reading is the stricter one: it knows both separators, and drives.
        is_plain = isinstance(location, str) and "\0" not in location and not PureWindowsPath(location).anchor
        if not is_plain or PureWindowsPath(os.path.normpath(location)).parts[:1] in ((), ("..",)):
            raise GraphportError(f"External data must lie in the model's folder, and {location!r} does not.")
        folder = self.model_path.parent
        real = Path(os.path.realpath(folder / location))
        # In a cache of downloads, the model and its data are both links into one store.
        if not any(real.is_relative_to(home) for home in (folder.resolve(), self.model_path.resolve().parent)):
            raise GraphportError(f"External data must lie in the model's folder, and the link {location!r} leaves it.")
        if not os.path.isfile(real):
            raise GraphportError(f"The external data file {location!r} is missing. Put it in {folder}, by the model.")
        self.data_files += [folder / location, real]
        return real

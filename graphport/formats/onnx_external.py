"""Finding the bytes of an ONNX model's tensors: in the model's file, or in data files next to it."""

from __future__ import annotations

from math import prod
from pathlib import Path
from typing import Any

import onnx

from graphport.errors import GraphportError
from graphport.formats.files import file_beside, map_file
from graphport.formats.onnx_tensors import stored_bytes
from graphport.formats.wire import Payloads


class Storage:
    """Call it with a TensorProto for that tensor's bytes, which stay in their mapped file."""

    def __init__(self, payloads: Payloads, model_path: Path | None) -> None:
        self._payloads, self.model_path = payloads, model_path
        self.data_files: list[Path] = []  # as the model names them, and where they really lie
        self._files: dict[str, memoryview] = {}

    def __call__(self, tensor: Any) -> bytes | memoryview:
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            return self._payloads.resolve(tensor.raw_data)
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        if location not in self._files:
            real = file_beside(self.model_path, location, "External data")
            self._files[location] = map_file(real)
            self.data_files += [(self.model_path or real).parent / location, real]
        data, offset = self._files[location], int(entries.get("offset") or 0)
        length = int(entries.get("length") or stored_bytes(tensor.data_type, prod(tensor.dims)))
        if min(offset, length) < 0 or offset + length > len(data):
            raise GraphportError(
                f"The external data file {location!r} is too short: it has {len(data)} bytes, and tensor "
                f"{tensor.name!r} lies at {offset} to {offset + length}. Copy or download it again."
            )
        return data[offset : offset + length]

"""Input and output values on disk: .npy, .npz, and ONNX's test_data_set folders."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from graphport.errors import GraphportError
from graphport.formats.files import replacing


def read_inputs(items: Iterable[str | Path], names: Sequence[str]) -> dict[str, Any]:
    """Each item is PATH or NAME=PATH. Values without a name go to the inputs `names` in order."""
    named: dict[str, Any] = {}
    unnamed: list[Any] = []
    for item in items:
        name, _, path = ("", "", str(item)) if Path(item).exists() else str(item).rpartition("=")
        for key, array in _read(Path(path)):
            if name or key:
                named[name or key] = array
            else:
                unnamed.append(array)
    free = [name for name in names if name not in named and name.removesuffix(":0") not in named]
    if len(unnamed) > len(free):
        raise GraphportError(f"{len(unnamed)} values without a name were given for the inputs {free}; write NAME=PATH.")
    return named | dict(zip(free, unnamed))


def _read(path: Path) -> list[tuple[str, Any]]:
    try:
        if path.is_dir():
            import onnx

            files = sorted(path.glob("input_*.pb"), key=lambda file: (len(file.name), file.name))
            if not files:
                raise ValueError("it holds no input_0.pb")
            return [
                (tensor.name, onnx.numpy_helper.to_array(tensor, str(path))) for tensor in map(onnx.load_tensor, files)
            ]
        data = np.load(path, allow_pickle=False)
        if isinstance(data, np.ndarray):
            return [("", data)]
        with data:
            return [("" if key.startswith("arr_") else key, data[key]) for key in data.files]
    except OSError as error:
        raise GraphportError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, EOFError, zipfile.BadZipFile, DecodeError) as error:
        cause = (
            "it is not an array file, or it holds pickled objects, which are never loaded"
            if "pickle" in str(error)
            else error
        )
        raise GraphportError(f"Cannot read {path}: {cause}. Save inputs with numpy.save or numpy.savez.") from error


def write_outputs(path: Path, results: Mapping[str, Any]) -> None:
    """A sequence's items are named NAME/0, NAME/1 and so on; strings get a fixed width, so that no pickle is needed."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in results.items():
            items = {f"{name}/{i}": item for i, item in enumerate(data)} if isinstance(data, list) else {name: data}
            for key, array in items.items():
                if array is not None:
                    if array.dtype.hasobject:
                        array = np.array(array.tolist()).reshape(array.shape)
                    with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(
                            member, array.astype(np.float32) if array.dtype.kind == "V" else array
                        )

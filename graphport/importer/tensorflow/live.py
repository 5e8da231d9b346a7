"""Keras files, and models and functions in memory. TensorFlow saves them, and the SavedModel is imported."""

from __future__ import annotations

import inspect
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from graphport.errors import GraphportError


def load_tensorflow() -> Any:
    """Import TensorFlow without its greetings, which it writes to the process's stderr before any setting applies."""
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        stderr = os.dup(2)
        try:
            with open(os.devnull, "wb") as sink:
                os.dup2(sink.fileno(), 2)
            import_module("tensorflow")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
    return import_module("tensorflow")


@contextmanager
def as_saved_model(source: Any) -> Iterator[Path]:
    """A temporary folder. `source` is a live object, or the path of a Keras file."""
    try:
        tf = load_tensorflow()
    except ImportError as error:
        raise GraphportError(
            "Reading a Keras model needs TensorFlow: pip install 'graphport[tensorflow]'. "
            "Or call model.export(folder) in Keras, and convert that folder."
        ) from error
    # The weights stay mapped after the folder is gone, where the system lets it go.
    with TemporaryDirectory(prefix="graphport-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, "saved_model")
        try:
            _save(tf, _load_keras(source, Path(scratch)) if isinstance(source, Path) else source, str(folder))
        except GraphportError:
            raise
        except Exception as error:  # Keras and tracing run the model's own code, which may raise anything
            cause = str(error).strip().partition("\n")[0][:400]
            what = source if isinstance(source, Path) else "the model"
            raise GraphportError(
                f"TensorFlow cannot read {what}: {cause}\nIf it has custom layers or a Lambda, load it in Keras "
                "yourself, call model.export(folder), and convert that folder."
            ) from error
        yield folder


def _load_keras(path: Path, scratch: Path) -> Any:
    import keras

    with open(path, "rb") as file:
        suffix = ".keras" if file.read(2) == b"PK" else ".h5"
    if path.suffix != suffix:  # Keras goes by it
        path = Path(shutil.copyfile(path, scratch / f"model{suffix}"))
    return keras.saving.load_model(path, compile=False, safe_mode=True)


def _save(tf: Any, source: Any, folder: str) -> None:
    if isinstance(source, tf.types.experimental.PolymorphicFunction | tf.types.experimental.ConcreteFunction):
        function = _concrete(tf, source)
        root = tf.Module()
        root.held = [*function.variables, *_tables(tf, getattr(source, "python_function", None))]
        tf.saved_model.save(root, folder, signatures=function)
    elif hasattr(source, "export") and hasattr(source, "layers"):
        source.export(folder, verbose=False, **_fixed_batch(tf, source))
    else:
        tf.saved_model.save(source, folder, signatures=getattr(source, "signatures", None))


def _fixed_batch(tf: Any, model: Any) -> dict[str, Any]:
    """Left to itself, Keras opens the batch dimension, which a stateful layer cannot bear."""
    inputs = getattr(model, "inputs", None) or []
    if not any(x.shape and x.shape[0] for x in inputs):
        return {}
    nested = inputs[0] if len(inputs) == 1 and not hasattr(model, "input") else model.input
    return {"input_signature": [tf.nest.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), nested)]}


def _concrete(tf: Any, function: Any) -> Any:
    if isinstance(function, tf.types.experimental.ConcreteFunction):
        return function
    if function.input_signature is None:
        raise GraphportError(
            "The tf.function has no input_signature. Give it one, or load function.get_concrete_function(...)."
        )
    return function.get_concrete_function()


def _tables(tf: Any, function: Any) -> list[Any]:
    """Those that a Python function can reach. TensorFlow saves a table only as part of an object."""
    function = inspect.unwrap(function) if function and not inspect.ismethod(function) else function
    names = inspect.getclosurevars(function) if inspect.isfunction(function) or inspect.ismethod(function) else None
    used = [getattr(function, "__self__", None), *names.nonlocals.values(), *names.globals.values()] if names else []
    holders = [item for item in used if isinstance(item, tf.__internal__.tracking.Trackable)]
    parts = [part for holder in holders for part in tf.train.TrackableView(holder).descendants()]
    return [part for part in parts if isinstance(part, tf.saved_model.experimental.TrackableResource)]

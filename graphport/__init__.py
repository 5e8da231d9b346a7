"""Convert, run, verify and differentiate TensorFlow graphs and ONNX models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphport.errors import GraphportError, UnsupportedError

if TYPE_CHECKING:
    from graphport.model import Model, convert, load
    from graphport.verification import Report, verify

__all__ = ["GraphportError", "Model", "Report", "UnsupportedError", "convert", "load", "verify"]
__version__ = "0.1.0"

# Loaded on first use, so that `graphport --help` does not wait for NumPy.
_HOMES = {"Model": "model", "convert": "model", "load": "model", "Report": "verification", "verify": "verification"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'graphport' has no attribute {name!r}")
    return getattr(import_module(f"graphport.{_HOMES[name]}"), name)

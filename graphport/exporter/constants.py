"""How constants are kept small in any format."""

from __future__ import annotations

from collections.abc import Hashable

from graphport.ir import STRING, Value, constant

SHARED_SIZE = 64  # elements
COMPACT_SIZE = 1024  # from this size, one repeated value is written once, with a node that stretches it


def sharing_key(value: Value) -> Hashable:
    """Equal for small constants that are equal, and so need to be written only once."""
    if (value.size or 0) > SHARED_SIZE or value.dtype == STRING:
        return value
    return value.dtype, value.shape, value.constant.tobytes()


def repeated_element(value: Value, least_size: float = COMPACT_SIZE) -> Value | None:
    """The one number that a large constant consists of, if it is stored that way."""
    data = value.data
    if data is None or data.size < least_size or any(data.strides) or data.dtype.kind not in "biuf":
        return None
    return constant(data.flat[0], data.dtype)

"""Ops on strings, which are bytes. Add joins two of them."""

from __future__ import annotations

import math
import re
from typing import Any, ClassVar

import numpy as np

from graphport import ops
from graphport.errors import GraphportError
from graphport.ir import INT64, STRING, Array, DType, Op, TensorType, Value, constant, dtype_name, is_integer
from graphport.ops.farmhash import fingerprint64

WHITESPACE = b" \t\n\v\f\r"


def to_bytes(text: str) -> bytes:
    """Properties are text, in which surrogates stand for the bytes that are not UTF-8."""
    return text.encode(errors="surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def strings(texts: Any) -> Value:
    """A constant from one text or a list of them."""
    return constant(np.frompyfunc(to_bytes, 1, 1)(np.array(texts, STRING)), STRING)


class EachElement(Op, abstract=True):
    """A Python function of each element."""

    is_differentiable = False
    gives: ClassVar[DType] = STRING

    def convert(self, element: Any) -> Any:
        raise NotImplementedError

    def infer(self, x: Value) -> TensorType:
        return TensorType(self.gives, x.tensor_type.shape)

    def compute(self, x: Array) -> Array:
        return np.array([self.convert(element) for element in x.ravel().tolist()], object).reshape(x.shape)


class ChangeCase(EachElement):
    """Of the ASCII letters, or with `unicode` of all letters in UTF-8."""

    upper: bool = False
    unicode: bool = False

    def convert(self, element: bytes) -> bytes:
        if self.unicode:
            return to_bytes(to_text(element).upper() if self.upper else to_text(element).lower())
        return element.upper() if self.upper else element.lower()


class StringStrip(EachElement):
    """Removes ASCII whitespace from both ends."""

    def convert(self, element: bytes) -> bytes:
        return element.strip()


class StringLength(EachElement):
    """In bytes, or in UTF-8 characters."""

    in_characters: bool = False
    gives = INT64

    def convert(self, element: bytes) -> int:
        return sum(byte >> 6 != 0b10 for byte in element) if self.in_characters else len(element)


class StringHash(EachElement):
    """FarmHash's Fingerprint64, modulo the number of buckets."""

    buckets: int
    gives = INT64

    def convert(self, element: bytes) -> int:
        return fingerprint64(element) % self.buckets


class FormatNumber(EachElement):
    """As C's printf, with one of its flags as `fill`. -1 leaves a size open. Booleans are "true" and "false"."""

    precision: int = -1
    width: int = -1
    fill: str = ""
    scientific: bool = False
    shortest: bool = False

    def convert(self, element: Any) -> bytes:
        if isinstance(element, bool):
            return b"true" if element else b"false"
        if isinstance(element, complex):
            return b"(%s,%s)" % (self.convert(element.real), self.convert(element.imag))
        if isinstance(element, float) and math.isnan(element) and math.copysign(1, element) < 0:
            return self.convert(-math.inf).replace(b"inf", b"nan")  # Python drops the sign of NaN
        fill, kind = self.fill, "s" if isinstance(element, bytes) else "d"
        if isinstance(element, float):
            kind = "g" if self.shortest else "e" if self.scientific else "f"
            fill = fill if math.isfinite(element) else fill.replace("0", "")
        sizes = f"{self.width if self.width > 0 else ''}{f'.{self.precision}' if self.precision >= 0 else ''}"
        return f"%{fill}{sizes}{kind}".encode() % element


class ParseNumber(EachElement):
    dtype: DType

    def infer(self, x: Value) -> TensorType:
        return TensorType(self.dtype, x.tensor_type.shape)

    def convert(self, element: bytes) -> int | float:
        try:
            if b"_" in element:  # only Python takes it
                raise ValueError
            if is_integer(self.dtype):
                return int(np.array(int(element), self.dtype))
            return float.fromhex(element.decode()) if b"x" in element.lower() else float(element)
        except (ValueError, OverflowError):
            raise GraphportError(f"{to_text(element)!r} is not a number of dtype {dtype_name(self.dtype)}") from None


class JoinStrings(Op):
    """Joins the strings on the last axis."""

    separator: str = ""
    is_differentiable = False

    def infer(self, x: Value) -> TensorType:
        return TensorType(STRING, x.shape[:-1] if x.has_rank else None)

    def compute(self, x: Array) -> Array:
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1]).tolist()
        return np.array([to_bytes(self.separator).join(row) for row in rows], STRING).reshape(x.shape[:-1])

    def expand(self, x: Value) -> Value:
        def append(step: Value, joined: Value) -> Value:
            if self.separator:
                joined += ops.Where()(step > 0, strings(self.separator), strings(""))
            return joined + x[..., step]

        return ops.repeat(ops.dim(x, -1), append, [ops.full(ops.shape_of(x)[:-1], strings(""))])[0]


class Splitting(Op, abstract=True):
    """Inputs: a vector of strings, and one string to split them by. Outputs: all pieces, and how many each gave."""

    is_differentiable = False

    def split(self, text: bytes, separator: bytes) -> list[bytes]:
        raise NotImplementedError

    def infer(self, x: Value, separator: Value) -> list[TensorType]:
        if x.has_rank and x.rank != 1:
            raise GraphportError(f"the strings to split must be a vector, not {x.type}")
        return [TensorType(STRING, (None,)), TensorType(INT64, x.shape if x.has_rank else (None,))]

    def compute(self, x: Array, separator: Array) -> tuple[Array, Array]:
        rows = [self.split(text, separator.item()) for text in x.tolist()]
        return np.array([piece for row in rows for piece in row], STRING), np.array([len(row) for row in rows], INT64)


class SplitOnText(Splitting):
    """Cuts at the first `limit` separators, or at all. An empty separator stands for any run of whitespace."""

    limit: int = -1

    def split(self, text: bytes, separator: bytes) -> list[bytes]:
        pieces = text.split(separator or None, self.limit) if self.limit else [text]
        if not separator and len(pieces) == self.limit:
            pieces.append(b"")  # what is left after the last word that may be cut off
        return pieces


class SplitOnBytes(Splitting):
    """Cuts at each byte that the separator has, or if it has none, between all bytes. An empty string has no pieces."""

    skip_empty: bool = True

    def split(self, text: bytes, separator: bytes) -> list[bytes]:
        if not (separator and text):
            return [bytes([byte]) for byte in text]
        return [piece for piece in re.split(b"[%s]" % re.escape(separator), text) if piece or not self.skip_empty]

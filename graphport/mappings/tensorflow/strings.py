"""Strings."""

from __future__ import annotations

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.ir import INT32, INT64, STRING, Results, TensorType, Value, normalize_axis
from graphport.mappings import Attr, SourceNode, emit, emit_all
from graphport.mappings.table import fixed
from graphport.mappings.tensorflow import reads, row, writes
from graphport.ops.regex import RegexFullMatch, RegexReplace
from graphport.ops.segments import count_ids
from graphport.ops.sparse import from_rows
from graphport.ops.strings import (
    ChangeCase,
    FormatNumber,
    JoinStrings,
    ParseNumber,
    SplitOnBytes,
    SplitOnText,
    StringHash,
    StringLength,
    StringStrip,
    strings,
    to_text,
)

row(
    "AsString",
    op=FormatNumber,
    precision=Attr("precision"),
    width=Attr("width"),
    fill=Attr("fill"),
    scientific=Attr("scientific"),
    shortest=Attr("shortest"),
)
row("StringToNumber", op=ParseNumber, dtype=Attr("out_type"))
row("StringStrip", op=StringStrip)
row("StringToHashBucketFast", op=StringHash, buckets=Attr("num_buckets"))
row("StaticRegexFullMatch", op=RegexFullMatch, pattern=Attr("pattern"))
row(
    "StaticRegexReplace",
    op=RegexReplace,
    pattern=Attr("pattern"),
    rewrite=Attr("rewrite"),
    everywhere=Attr("replace_global"),
)


@reads("RegexFullMatch", op=RegexFullMatch)
def read_regex_full_match(node: SourceNode, x: Value, pattern: Value) -> Value:
    return RegexFullMatch(pattern=to_text(fixed(pattern).item()))(x)


@reads("RegexReplace", op=RegexReplace)
def read_regex_replace(node: SourceNode, x: Value, *texts: Value) -> Value:
    pattern, rewrite = (to_text(fixed(text).item()) for text in texts)
    return RegexReplace(pattern=pattern, rewrite=rewrite, everywhere=node["replace_global"])(x)


@reads("StringLower", "StringUpper", op=ChangeCase)
def read_change_case(node: SourceNode, x: Value) -> Value:
    if node["encoding"] not in ("", "utf-8"):
        raise UnsupportedError(f"encoding={node['encoding']!r} is not supported")
    return ChangeCase(upper=node.kind == "StringUpper", unicode=bool(node["encoding"]))(x)


@writes(ChangeCase, "StringLower", "StringUpper")
def write_change_case(op: ChangeCase, x: Value) -> Value:
    return emit("StringUpper" if op.upper else "StringLower", x, encoding="utf-8" if op.unicode else "")


@reads("StringLength", op=StringLength)
def read_string_length(node: SourceNode, x: Value) -> Value:
    return StringLength(in_characters=node["unit"] == "UTF8_CHAR")(x)


@writes(StringLength, "StringLength")
def write_string_length(op: StringLength, x: Value) -> Value:
    unit = "UTF8_CHAR" if op.in_characters else "BYTE"
    return ops.cast(emit("StringLength", x, out=TensorType(INT32, x.tensor_type.shape), unit=unit), INT64)


@reads("StringJoin", op=ops.Add)
def read_string_join(node: SourceNode, joined: Value, *others: Value) -> Value:
    separator = node["separator"]
    for other in others:
        joined = (joined + strings(separator) if separator else joined) + other
    return joined


@writes(ops.Add, "Add")
def write_string_add(op: ops.Add, a: Value, b: Value) -> Value | None:
    return emit("Add", a, b) if a.dtype == STRING else None


@reads("ReduceJoin", op=JoinStrings)
def read_reduce_join(node: SourceNode, x: Value, axes: Value) -> Value:
    """The first of the axes runs fastest."""
    reduced = [normalize_axis(axis, x.rank) for axis in fixed(axes).ravel().tolist()]
    kept, sizes = [axis for axis in range(x.rank) if axis not in reduced], ops.dims(x)
    shape = [*[sizes[axis] for axis in kept], ops.Prod()(ops.vector([sizes[axis] for axis in reduced]))]
    joined = JoinStrings(separator=node["separator"])(ops.reshape(ops.transpose(x, kept + reduced[::-1]), shape))
    return ops.expand_dims(joined, *reduced) if node["keep_dims"] else joined


@writes(JoinStrings, "ReduceJoin")
def write_join_strings(op: JoinStrings, x: Value) -> Value:
    return emit("ReduceJoin", x, [-1], separator=op.separator)


@reads("StringSplit", op=SplitOnBytes)
def read_split_on_bytes(node: SourceNode, x: Value, separator: Value) -> Results:
    return from_rows(*SplitOnBytes(skip_empty=node["skip_empty"]).apply(x, separator))


@reads("StringSplitV2", op=SplitOnText)
def read_split_on_text(node: SourceNode, x: Value, separator: Value) -> Results:
    return from_rows(*SplitOnText(limit=max(node["maxsplit"], -1)).apply(x, separator))


@writes(SplitOnBytes, "StringSplit")
@writes(SplitOnText, "StringSplitV2")
def write_split(op: SplitOnBytes | SplitOnText, x: Value, separator: Value) -> Results:
    types = [TensorType(INT64, (None, 2)), TensorType(STRING, (None,))]
    if isinstance(op, SplitOnText):
        at, pieces = emit_all("StringSplitV2", x, separator, out=types, maxsplit=op.limit)
    else:
        at, pieces = emit_all("StringSplit", x, separator, out=types, skip_empty=op.skip_empty)
    return pieces, count_ids(at[:, 0], ops.dim(x, 0))

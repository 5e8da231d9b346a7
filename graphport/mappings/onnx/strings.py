"""Strings. ONNX cannot reach a string's bytes, so much is built from splitting and joining, and the rest refused."""

from __future__ import annotations

from collections.abc import Sequence

from graphport import ops
from graphport.errors import UnsupportedError
from graphport.formats.onnx_tensors import element_type
from graphport.ir import BOOL, INT64, STRING, Results, TensorType, Value, constant, is_integer
from graphport.mappings import Attr, SourceNode, emit, emit_all
from graphport.mappings.onnx import reads, row, writes
from graphport.ops.ragged import locate, padded_rows
from graphport.ops.regex import RegexFullMatch, RegexReplace, literal_choices
from graphport.ops.segments import count_ids
from graphport.ops.strings import (
    WHITESPACE,
    ChangeCase,
    FormatNumber,
    JoinStrings,
    ParseNumber,
    SplitOnBytes,
    SplitOnText,
    StringStrip,
    strings,
    to_bytes,
)
from graphport.ops.tables import Find

row("RegexFullMatch", op=RegexFullMatch, pattern=Attr("pattern"), since=20)
row("StringConcat", op=ops.Add, export=False)


@writes(ops.Add, "StringConcat")
def write_string_add(op: ops.Add, a: Value, b: Value) -> Value | None:
    return emit("StringConcat", a, b) if a.dtype == STRING else None


@reads("StringNormalizer", op=ChangeCase)
def read_string_normalizer(node: SourceNode, x: Value) -> Value:
    words, action = ops.reshape(x, [-1]), node["case_change_action"]
    lower, is_case_sensitive = ChangeCase(unicode=node.get("locale") not in ("C", "POSIX")), node["is_case_sensitive"]
    if stopwords := node.get("stopwords"):
        compared = [texts if is_case_sensitive else lower(texts) for texts in (words, strings(stopwords))]
        words = ops.compress(words, Find()(*compared) < 0)
        words = ops.concat([words, strings([""])], 0)[: ops.Maximum()(ops.dim(words, 0), 1)]  # never none at all
    if action != "NONE":
        words = lower.replace(upper=action == "UPPER")(words)
    return words[None] if x.rank == 2 else words


@writes(ChangeCase, "StringNormalizer")
def write_change_case(op: ChangeCase, x: Value) -> Value:
    if op.unicode:
        raise UnsupportedError("ONNX changes the case of letters beyond ASCII by other rules, which need a locale")
    words = ops.concat([ops.reshape(x, [-1]), strings([""])], 0)  # the op takes no empty tensor
    action = "UPPER" if op.upper else "LOWER"
    words = emit("StringNormalizer", words, out=words.type, case_change_action=action, is_case_sensitive=1, locale="C")
    return ops.reshape_like(words[:-1], x)


def _without_blanks(pieces: Value, counts: Value, wholes: Value | None) -> tuple[Value, Value]:
    """Drops the empty pieces, or given the strings that were split, only the pieces of the empty ones."""
    rows, _ = locate(counts)
    keep = ops.NotEqual()(pieces if wholes is None else ops.Gather()(wholes, rows), strings(""))
    return ops.compress(pieces, keep), count_ids(ops.compress(rows, keep), ops.dim(counts, 0))


@reads("StringSplit", op=SplitOnText)
def read_string_split(node: SourceNode, x: Value) -> Results:
    texts, delimiter = ops.reshape(x, [-1]), node.get("delimiter", "")
    texts = texts if delimiter else StringStrip()(texts)
    pieces, counts = SplitOnText(limit=max(node.get("maxsplit", -1), -1)).apply(texts, strings(delimiter))
    pieces, counts = _without_blanks(pieces, counts, texts if delimiter else None)
    matrix = padded_rows(pieces, counts)
    return ops.reshape(matrix, [ops.shape_of(x), ops.dim(matrix, 1)]), ops.reshape_like(counts, x)


def _split(x: Value, separators: Sequence[bytes], limit: int = -1) -> tuple[Value, Value]:
    """Python's `split` by each separator in turn: all pieces, and how many came from each string."""
    pieces, owners = x, ops.arange(ops.dim(x, 0))
    for separator in separators:
        if separator.decode(errors="ignore").encode() != separator:
            raise UnsupportedError(f"ONNX strings are UTF-8, so they cannot be split at {separator!r}")
        types = [TensorType(STRING, (None, None)), TensorType(INT64, (None,))]
        most = limit if limit >= 0 else None
        matrix, counts = emit_all("StringSplit", pieces, out=types, delimiter=separator, maxsplit=most)
        # An empty string is one piece, where ONNX Runtime says none.
        matrix = ops.concat([matrix, ops.full([ops.dim(matrix, 0), 1], strings(""))], 1)
        at = ops.NonZero()(ops.arange(ops.dim(matrix, 1)) < ops.Maximum()(counts, 1)[:, None])
        pieces, owners = ops.GatherNd()(matrix, at), ops.Gather()(owners, at[:, 0])
    return pieces, count_ids(owners, ops.dim(x, 0))


@writes(SplitOnText, "StringSplit")
def write_split_on_text(op: SplitOnText, x: Value, separator: Value) -> Results:
    if text := separator.constant.item():
        return _split(x, [text], op.limit)
    if op.limit >= 0:
        raise UnsupportedError("ONNX cannot limit the number of cuts at whitespace of every kind")
    return SplitOnBytes().apply(x, constant(WHITESPACE))


@writes(SplitOnBytes, "StringSplit")
def write_split_on_bytes(op: SplitOnBytes, x: Value, separator: Value) -> Results:
    if not separator.constant.item():
        raise UnsupportedError("ONNX cannot split a string into its bytes")
    pieces, counts = _split(x, [bytes([byte]) for byte in sorted(set(separator.constant.item()))])
    return _without_blanks(pieces, counts, None if op.skip_empty else x)


@writes(RegexReplace, "StringSplit", "StringConcat")
def write_regex_replace(op: RegexReplace, x: Value) -> Value:
    choices = literal_choices(op.pattern)
    if choices is None or "\\" in op.rewrite or (len(choices) > 1 and not op.everywhere):
        raise UnsupportedError("ONNX can only put a plain text in place of another, or of each of a few characters")
    pieces, counts = _split(ops.reshape(x, [-1]), [to_bytes(text) for text in choices], -1 if op.everywhere else 1)
    if op.rewrite:
        pieces = ops.Where()(locate(counts)[1] > 0, strings(op.rewrite), strings("")) + pieces
    return ops.reshape_like(JoinStrings()(padded_rows(pieces, counts)), x)


@writes(FormatNumber, "Cast")
def write_format_number(op: FormatNumber, x: Value) -> Value:
    if x.dtype == BOOL:
        return ops.Where()(x, strings("true"), strings("false"))
    if op != FormatNumber() or not (is_integer(x.dtype) or x.dtype == STRING):
        raise UnsupportedError("ONNX has an exact text only for integers, without padding")
    return x if x.dtype == STRING else emit("Cast", x, to=element_type(STRING))


@writes(ParseNumber, "Cast")
def write_parse_number(op: ParseNumber, x: Value) -> Value:
    return emit("Cast", x, to=element_type(op.dtype))

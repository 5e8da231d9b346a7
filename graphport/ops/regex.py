"""Regular expressions in RE2's syntax, run by Python's `re` after a translation."""

from __future__ import annotations

import re
from functools import lru_cache

from graphport.errors import UnsupportedError
from graphport.ir import BOOL
from graphport.ops.strings import EachElement, to_bytes

_LAST_CHARACTER = 0x10FFFF
_MOST_LISTED = 64  # characters of a class that `literal_choices` spells out
# Each class is a string of pairs: the first and the last character of a range.
_CLASSES = {
    "d": "09", "s": "\t\n\f\r  ", "w": "09AZ__az",
    "alnum": "09AZaz", "alpha": "AZaz", "ascii": "\0\x7f", "blank": "\t\t  ", "cntrl": "\0\x1f\x7f\x7f",
    "digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~", "space": "\t\r  ",
    "upper": "AZ", "word": "09AZ__az", "xdigit": "09AFaf",
}  # fmt: skip
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v"))
_ASSERTIONS = {r"\A": r"\A", r"\z": r"\Z", r"\b": r"(?a:\b)"}
_ESCAPE = r"\\(?:x\{[0-9a-fA-F]+\}|x[0-9a-fA-F]{2}|0[0-7]{0,2}|[1-7][0-7]{1,2}|.)"
_NAMED = r"\[:\^?[a-z]+:\]|\\[dDsSwW]"
_MEMBER = rf"(?s)({_NAMED})|({_ESCAPE}|.)(?:-({_ESCAPE}|.))?"
_TOKEN = (
    rf"(?s)(?P<set>\[\^?+\]?+(?:{_NAMED}|{_ESCAPE}|[^\]])*+\]|\\[dDsSwW])"
    r"|(?P<syntax>\(\?P?<\w+>|\(\?[is]*(?:-[is]+)?:|^\(\?[ims]+\)|\((?!\?)|[)|^$.*+?]|\{\d+(?:,\d*)?\}|\\[Azb])"
    rf"|\\Q(?P<quoted>.*?)(?:\\E|\Z)|(?P<literal>{_ESCAPE}|.)"
)

_Ranges = list[tuple[int, int]]


def _character(token: str) -> str:
    """What a literal or an escape stands for."""
    if token[0] != "\\":
        return token
    if len(token) > 2 or token == r"\0":
        return chr(int(token[2:].strip("{}"), 16) if token[1] == "x" else int(token[1:], 8))
    if token[1:] in _CONTROLS or (token[1:] and not token[1].isalnum()):
        return _CONTROLS.get(token[1], token[1])
    raise UnsupportedError(f"{token} in a regular expression is not supported")


def _complement(ranges: _Ranges) -> _Ranges:
    """Of sorted ranges that do not overlap."""
    starts, ends = [0, *[last + 1 for _, last in ranges]], [*[first - 1 for first, _ in ranges], _LAST_CHARACTER]
    return [(first, last) for first, last in zip(starts, ends) if first <= last]


def _members(token: str) -> tuple[bool, _Ranges]:
    """Whether a set is negated, and the ranges that it lists."""
    is_negated = token.startswith("[^")
    ranges: _Ranges = []
    for named, first, last in re.findall(_MEMBER, token[1 + is_negated : -1] if token[0] == "[" else token):
        if not named:
            ranges.append((ord(_character(first)), ord(_character(last or first))))
        elif pairs := _CLASSES.get(named.strip("[:^]\\").lower()):
            listed = list(zip(map(ord, pairs[::2]), map(ord, pairs[1::2])))
            ranges += _complement(listed) if "^" in named or named.isupper() else listed
        else:
            raise UnsupportedError(f"{named} in a regular expression is not supported")
    return is_negated, ranges


def _translate(token: re.Match[str], is_multiline: bool) -> str:
    text = token[0]
    if token.lastgroup == "set":
        is_negated, ranges = _members(text)
        return f"[{'^' * is_negated}{''.join(f'{re.escape(chr(a))}-{re.escape(chr(b))}' for a, b in ranges)}]"
    if token.lastgroup == "quoted":
        return re.escape(token["quoted"])
    if token.lastgroup == "literal":
        if text in "([":
            raise UnsupportedError(f"{token.string[token.start() :]!r} in a regular expression is not supported")
        return re.escape(_character(text))
    if text == "$" and not is_multiline:
        return r"\Z"  # Python's $ also matches before a final newline
    return _ASSERTIONS.get(text, text.replace("(?<", "(?P<"))


def _repeats_nothing(parts: list[str]) -> bool:
    """Whether a repeated group can match the empty string. Python and RE2 leave such a loop at different points."""
    starts = []
    for index, part in enumerate(parts[:-1]):
        if part[:1] == "(" and part[-1] != ")":
            starts.append(index)
        elif part == ")":
            group = "".join(parts[starts.pop() : index + 1])
            if parts[index + 1].startswith(("*", "+", "{")) and re.match(group, ""):
                return True
    return False


@lru_cache
def _compile(pattern: str) -> re.Pattern[str]:
    is_multiline = bool(re.match(r"\(\?[is]*m", pattern))
    parts = [_translate(token, is_multiline) for token in re.finditer(_TOKEN, pattern)]
    try:
        compiled = re.compile("".join(parts))
    except re.error as error:
        raise UnsupportedError(f"the regular expression {pattern!r} is not supported: {error}") from error
    if _repeats_nothing(parts):
        raise UnsupportedError(f"the regular expression {pattern!r} repeats a group that may be empty")
    return compiled


def literal_choices(pattern: str) -> list[str] | None:
    """The texts that a pattern matches, if it is one plain text or one small set of characters."""
    tokens = list(re.finditer(_TOKEN, pattern))
    if tokens and all(token.lastgroup == "literal" and token[0] not in "([" for token in tokens):
        return ["".join(_character(token[0]) for token in tokens)]
    if [token.lastgroup for token in tokens] != ["set"]:
        return None
    is_negated, ranges = _members(pattern)
    if is_negated or sum(last - first + 1 for first, last in ranges) > _MOST_LISTED:
        return None
    return sorted({chr(code) for first, last in ranges for code in range(first, last + 1)})


class Matching(EachElement, abstract=True):
    pattern: str

    def subject(self, element: bytes) -> str:
        """The text to search, unless Python would treat it otherwise than RE2 does."""
        try:
            text = element.decode()
        except UnicodeDecodeError:
            raise UnsupportedError(f"{element!r} is not UTF-8, which a regular expression needs") from None
        if re.search(r"\(\?[ms]*i", self.pattern) and re.search("[\u0130\u0131]", text + self.pattern):
            raise UnsupportedError("ignoring the case of the Turkish letters I is not supported")
        return text


class RegexFullMatch(Matching):
    gives = BOOL

    def convert(self, element: bytes) -> bool:
        return _compile(self.pattern).fullmatch(self.subject(element)) is not None


class RegexReplace(Matching):
    r"""Replaces the first match, or all. In `rewrite`, \0 is the match and \1 to \9 are its groups."""

    rewrite: str
    everywhere: bool = True

    def _rewritten(self, match: re.Match[str]) -> str:
        return re.sub(r"\\([0-9\\])", lambda at: at[1] if at[1] == "\\" else match[int(at[1])] or "", self.rewrite)

    def convert(self, element: bytes) -> bytes:
        text, search = self.subject(element), _compile(self.pattern).search
        parts: list[str] = []
        copied = start = 0
        while start <= len(text) and (match := search(text, start)):
            if parts and match.end() == copied:  # unlike Python, RE2 skips an empty match right after another
                start += 1
                continue
            parts += [text[copied : match.start()], self._rewritten(match)]
            copied = start = match.end()
            if not self.everywhere:
                break
        return to_bytes("".join(parts) + text[copied:])

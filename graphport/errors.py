"""The errors that graphport raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self


class GraphportError(Exception):
    """The base of every expected error: a bad model, a bad argument, a target that cannot be written."""


class Refusal(NamedTuple):
    """One node that graphport cannot handle."""

    op: str
    node: str
    reason: str


class UnsupportedError(GraphportError):
    """The model is valid, but graphport cannot do this op."""

    def __init__(self, message: str, refusals: Sequence[Refusal] = ()) -> None:
        super().__init__(message)
        self.refusals = tuple(refusals)

    @classmethod
    def listing(cls, heading: str, refusals: Sequence[Refusal]) -> Self:
        """One error for many nodes: a line per op and reason, with a count and one node's name."""
        groups: dict[tuple[str, str], list[str]] = {}
        for refusal in refusals:
            groups.setdefault((refusal.op, refusal.reason), []).append(refusal.node)
        lines = [
            f"  {op} ({len(nodes)} node{'s' * (len(nodes) > 1)}, such as {nodes[0]!r}): {reason}"
            for (op, reason), nodes in groups.items()
        ]
        return cls("\n".join([f"{heading}:", *lines]), refusals)


class UnknownRankError(UnsupportedError):
    """Raised by asking for the shape of a value whose rank is open."""


# What code that takes a node for well formed raises when it is not.
DEFECTS = (TypeError, ValueError, LookupError, AttributeError, AssertionError, ArithmeticError, StopIteration)


def explain(error: Exception) -> str:
    """What is wrong with a node, for one of our errors or of the DEFECTS."""
    if isinstance(error, GraphportError):
        return str(error)
    return (
        f"its inputs or attributes do not fit the op ({type(error).__name__}: {error}). "
        "If the model runs in its own framework, please report this, with the output of --debug."
    )


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known ones, if any."""
    import difflib

    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=3)
    return f" Did you mean {' or '.join(repr(by_lower_case[match]) for match in near)}?" if near else ""

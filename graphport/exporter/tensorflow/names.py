"""Node names that TensorFlow accepts."""

from __future__ import annotations

import re
from collections import Counter

_ILLEGAL = re.compile(r"[^A-Za-z0-9_./-]")
_PORT = re.compile(r"(.+):(0|[1-9][0-9]{0,2})", re.DOTALL)


def split_port(name: str) -> tuple[str, int]:
    """`split:1` is output 1 of the node `split`."""
    match = _PORT.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, 0)


class Names:
    """Hands out each name once. TensorFlow's Python side ignores case when it does the same."""

    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._repeats: Counter[str] = Counter()

    def take(self, wish: str, is_exact: bool = False) -> str:
        """`wish`, made legal and unique; with `is_exact`, it may differ from another name in case alone."""
        name = base = _ILLEGAL.sub("_", wish).lstrip("_/-").rstrip("/") or "node"
        while name in self._taken or (not is_exact and name.lower() in self._taken):
            self._repeats[base] += 1
            name = f"{base}_{self._repeats[base]}"
        self._taken.update([name] if is_exact else [name, name.lower()])
        return name

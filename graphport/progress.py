"""How far long work has come. The library only reports it; the command line draws it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]
listener: ContextVar[Listener | None] = ContextVar("who hears of progress", default=None)


def report(stage: str, done: int = 0, total: int | None = None) -> None:
    if (hear := listener.get()) is not None:
        hear(stage, done, total)

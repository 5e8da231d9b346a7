"""Printing, and the progress bar."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from graphport import progress

_PATIENCE = 1.0  # seconds before a progress bar appears


def printable(text: object) -> str:
    """Text from a model must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def say(text: str, err: bool = False) -> None:
    click.echo("\n".join(map(printable, text.split("\n"))), err=err)


def columns(rows: Iterable[Sequence[object]], indent: str = "  ") -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells)]
    return "\n".join(indent + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.1f} kB"


@contextmanager
def progress_bar(is_wanted: bool = True) -> Iterator[None]:
    """Shown on a terminal only, and only once the work has lasted a while."""
    if not (is_wanted and sys.stderr.isatty()):
        yield
        return
    latest: list[Any] = ["Working", 0, None]
    is_done = threading.Event()

    def hear(*state: Any) -> None:
        latest[:] = state

    def draw() -> None:
        if is_done.wait(_PATIENCE):
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
            task = bar.add_task("", total=None)
            while not is_done.is_set():
                stage, done, bar.tasks[0].total = latest  # `update` cannot make a total unknown again
                bar.update(task, description=stage, completed=done, refresh=True)
                is_done.wait(0.1)

    token, thread = progress.listener.set(hear), threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()
        progress.listener.reset(token)

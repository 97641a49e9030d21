"""Progress on standard error, for jobs long enough to need it."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

import click

Step = TypeVar("Step")

_EVERY_S = 1.0


def with_progress(steps: Sequence[Step], label: str) -> Iterator[Step]:
    """Yield the steps. Once they have taken a second, say how many are done, once a second."""
    # On a terminal the line is rewritten, unless results are scrolling past it.
    in_place = sys.stderr.isatty() and not sys.stdout.isatty()
    started = shown = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        is_last = done == len(steps)
        if shown > started if is_last else time.monotonic() - shown >= _EVERY_S:
            ending = "\r" if in_place and not is_last else "\n"
            click.echo(f"{label}: {done / len(steps):.0%}{ending}", err=True, nl=False)
            shown = time.monotonic()

"""The progress bar of a long wait."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

from noisecert.progress import Listener


@contextmanager
def progress_bar(title: str) -> Iterator[Listener]:
    """It shows on a terminal or in a notebook. Output that is piped stays in its pipe."""
    console = Console(stderr=True)
    with Progress(
        console=console,
        transient=True,
        disable=not (sys.stderr.isatty() or console.is_jupyter),
        redirect_stdout=sys.stdout.isatty(),
    ) as progress:
        bar = progress.add_task(title, total=1)
        yield lambda fraction: progress.update(bar, completed=fraction)

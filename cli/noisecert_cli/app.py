"""The list of subcommands, and the entry point."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from noisecert.errors import NoisecertError
from noisecert.version import __version__
from noisecert_cli.commands.certify import certify
from noisecert_cli.commands.compare import compare
from noisecert_cli.commands.demo import demo
from noisecert_cli.commands.inspect import inspect
from noisecert_cli.commands.serve import serve, worker
from noisecert_cli.commands.storage import repair, storage, sweep
from noisecert_cli.commands.train import train
from noisecert_cli.statuses import status_for
from noisecert_cli.tables import printable

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (certify, compare, inspect, train, serve, worker, storage, sweep, repair, demo):
    app.command()(command)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Proves that, under random noise, a model's answer changes with probability at most Q."""


def main() -> None:
    atexit.register(gc.freeze)  # or Python spends half a second on collecting torch's objects as it exits
    try:
        app(prog_name="noisecert")
    except (NoisecertError, OSError) as error:
        print(f"noisecert: {printable(str(error))}", file=sys.stderr)
        sys.exit(status_for(error))

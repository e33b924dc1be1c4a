"""`noisecert serve` and `noisecert worker`."""

from pathlib import Path
from typing import Annotated

import typer

from noisecert_cli.commands.flags import Device


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    workers: Annotated[int, typer.Option(min=0, help="0 if they run elsewhere.")] = 1,
    data_dir: Annotated[Path | None, typer.Option(help="Where models and jobs are kept.")] = None,
    device: Device = None,
) -> None:
    """Run the API, its workers and, unless NOISECERT_REDIS_URL is set, a private Redis."""
    from noisecert_cli.stack import running_stack
    from noisecert_service.settings import Settings

    settings = Settings.read(data_dir=data_dir, device=device)
    with running_stack(settings, host, port, workers) as stack:
        print(
            f"noisecert is ready at {stack.url} (try {stack.url}/docs), with its data in {settings.data_dir}",
            flush=True,
        )
        stack.supervisor.watch()


def worker(device: Device = None) -> None:
    """Run one worker against NOISECERT_REDIS_URL."""
    from noisecert_service.settings import Settings
    from noisecert_workers.worker import run_worker

    run_worker(Settings.read(device=device))

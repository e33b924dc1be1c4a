"""`noisecert serve` and `noisecert worker`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from noisecert.errors import InvalidRequestError
from noisecert_cli.commands.flags import Device

if TYPE_CHECKING:
    from noisecert_service.settings import Settings

_log = logging.getLogger(__name__)


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    workers: Annotated[int, typer.Option(min=0, help="0 if they run elsewhere.")] = 1,
    data_dir: Annotated[Path | None, typer.Option(help="Where models and jobs are kept.")] = None,
    device: Device = None,
) -> None:
    """Run the API, its workers and, unless NOISECERT_REDIS_URL is set, a private Redis."""
    from noisecert_cli.stack import running_stack
    from noisecert_service.loopback import is_loopback

    settings = _settings(data_dir=data_dir, device=device)
    with running_stack(settings, host, port, workers) as stack:
        if not (settings.api_keys or host == "localhost" or is_loopback(host)):
            _log.warning("NOISECERT_API_KEYS is not set, so anyone who reaches this port can use the server")
        print(f"noisecert is ready at {stack.url} with its data in {settings.data_dir}", flush=True)
        stack.supervisor.watch()


def worker(
    device: Device = None,
    each_gpu: Annotated[bool, typer.Option("--each-gpu", help="Run one worker for each CUDA card.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Only exit with 0 if a worker on this host is alive.")] = False,
) -> None:
    """Run one worker against NOISECERT_REDIS_URL."""
    from noisecert_workers.worker import is_worker_here, run_worker

    settings = _settings(device=device)
    if check:
        raise typer.Exit(0 if is_worker_here(settings) else 1)
    if not each_gpu:
        return run_worker(settings)
    if settings.device not in ("auto", "cuda"):
        raise InvalidRequestError(f"--each-gpu: cannot go with the device {settings.device}")
    from noisecert_cli.stack import cards, start_workers
    from noisecert_cli.stack.supervisor import Supervisor

    with Supervisor(settings.drain_seconds) as supervisor:
        start_workers(supervisor, settings, cards())
        return supervisor.watch()


def _settings(**flags: object) -> "Settings":
    from noisecert_service.logs import start_logging
    from noisecert_service.settings import Settings

    settings = Settings.read(**flags)
    start_logging(settings.log_level)
    return settings

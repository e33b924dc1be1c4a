"""The processes behind `noisecert serve`."""

import json
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

import httpx
from redis import RedisError

from noisecert.errors import UnavailableError
from noisecert_cli.stack.private_redis import private_redis
from noisecert_cli.stack.supervisor import Program, Supervisor
from noisecert_service.settings import Settings
from noisecert_service.store import Store
from noisecert_service.store.records import check_format

# -P keeps the working folder off the children's import path.
_PYTHON = (sys.executable, "-P", "-m")
_log = logging.getLogger(__name__)


class Stack(NamedTuple):
    url: str
    supervisor: Supervisor


@contextmanager
def running_stack(settings: Settings, host: str, port: int, workers: int) -> Iterator[Stack]:
    """Starts the service, and is entered once everything answers. Leaving it stops everything, Redis last."""
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(host, port))
        redis = None
        if not settings.redis_url:
            redis = cleanup.enter_context(private_redis(settings.data_dir, settings.reserve_bytes))
        supervisor = cleanup.enter_context(Supervisor(settings.drain_seconds))
        if redis:
            settings = settings.model_copy(update={"redis_url": redis.url})
            supervisor.start(redis.program)
        store = Store(settings)
        if redis:
            supervisor.wait_for(lambda: _redis_error(store) is None)
        elif error := _redis_error(store):
            raise UnavailableError(f"Redis is not answering at NOISECERT_REDIS_URL: {error}")
        check_format(store.redis)

        began = datetime.now(UTC)
        api = [*_PYTHON, "noisecert_cli.stack.api", str(listener.fileno())]
        supervisor.start(Program("the API", api, settings.as_environment(), (listener.fileno(),)))
        start_workers(supervisor, settings, [settings.device] * workers)
        url = _url(listener)
        supervisor.wait_for(lambda: _count_new(store, began) >= workers and _is_live(url))
        yield Stack(url, supervisor)


def start_workers(supervisor: Supervisor, settings: Settings, devices: list[str]) -> None:
    """Starts one worker for each device. They share the cores, and are not told the API keys."""
    shares = len(devices) > 1 and "OMP_NUM_THREADS" not in os.environ
    threads = {"OMP_NUM_THREADS": str(max(1, _cores() // len(devices)))} if shares else {}
    for device in devices:
        environment = settings.model_copy(update={"device": device, "api_keys": None}).as_environment() | threads
        supervisor.start(Program("a worker", [*_PYTHON, "noisecert_cli", "worker"], environment))


def cards() -> list[str]:
    """Lists the CUDA cards that compute. They are tried in another process, so that this one never holds torch."""
    tried = subprocess.run([*_PYTHON, "noisecert.network.cards"], stdout=subprocess.PIPE, check=False)
    if tried.returncode:
        raise UnavailableError(f"trying the cards ended with status {tried.returncode}; check the driver")
    faults = json.loads(tried.stdout)
    if not faults:
        raise UnavailableError(
            "a worker for each GPU was asked for, but torch sees 0 CUDA devices; check the driver, that torch is "
            "a CUDA build and that a container is given the cards, or run a worker with --device cpu"
        )
    if all(faults):
        raise UnavailableError(f"a worker for each GPU was asked for, but none works. {'. '.join(faults)}")
    for fault in filter(None, faults):
        _log.error("a card gets no worker. %s", fault)
    return [f"cuda:{number}" for number, fault in enumerate(faults) if not fault]


def _count_new(store: Store, began: datetime) -> int:
    """Workers that were killed are listed as alive for a lease's time."""
    return sum(worker.started_at >= began for worker in store.live_workers.all())


def _listen(host: str, port: int) -> socket.socket:
    """The supervisor owns the socket, so clients wait, and are not refused, while the API restarts."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UnavailableError(
            f"cannot listen on {host} port {port}: {error.strerror}; choose another --host or --port"
        ) from None


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _redis_error(store: Store) -> RedisError | None:
    try:
        store.redis.ping()
    except RedisError as error:
        return error
    return None


def _is_live(url: str) -> bool:
    try:
        return httpx.get(f"{url}/health/live", trust_env=False, timeout=1).is_success
    except httpx.TransportError:
        return False

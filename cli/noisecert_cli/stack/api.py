"""The API's process. Its argument is the descriptor of a socket that already listens."""

import gc
import math
import socket
import sys
from types import FrameType

import uvicorn

from noisecert_service.app import create_app
from noisecert_service.logs import start_logging
from noisecert_service.routes.waiting import draining
from noisecert_service.settings import Settings


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        draining.set()
        super().handle_exit(sig, frame)


if __name__ == "__main__":
    settings = Settings.read()
    start_logging(settings.log_level)
    # Beside a thread that computes, a request waits this long after each of its hundreds of reads and writes.
    sys.setswitchinterval(0.0005)
    grace = max(1, math.ceil(settings.drain_seconds))
    config = uvicorn.Config(create_app(settings), log_config=None, access_log=False, timeout_graceful_shutdown=grace)
    gc.freeze()  # JSON of many short lists starts many collections, which need not go through all the modules.
    # Given only the descriptor, uvicorn takes it for a Unix socket, and answers then wait on Nagle's timer.
    _Server(config).run([socket.socket(fileno=int(sys.argv[1]))])

"""The API's process. Its argument is the descriptor of a socket that already listens."""

import socket
import sys

import uvicorn

from noisecert_service.app import create_app

if __name__ == "__main__":
    config = uvicorn.Config(create_app(), log_level="warning", timeout_graceful_shutdown=2)
    # Given only the descriptor, uvicorn takes it for a Unix socket, and answers then wait on Nagle's timer.
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])

"""The connection to Redis. It gives up on a Redis that hangs, which then looks like one that is away."""

from typing import Any
from urllib.parse import urlsplit

from redis import ConnectionPool, Redis
from redis.connection import ConnectionInterface

CONNECT_SECONDS = 5
ANSWER_SECONDS = 10
"""This leaves room for a slow disk under `appendfsync always`. A blocking command must wait for less."""


def connect(url: str) -> Redis:
    """Options in the address, such as `?socket_timeout=30`, take the place of these."""
    keep_alive = {} if urlsplit(url).scheme == "unix" else {"socket_keepalive": True}
    pool = _Pool.from_url(url, socket_connect_timeout=CONNECT_SECONDS, socket_timeout=ANSWER_SECONDS, **keep_alive)
    return Redis.from_pool(pool)


class _Pool(ConnectionPool):
    """Keeps its timeout, which an RQ worker raises to seven minutes in any pool that it is given."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._answer_seconds = options["socket_timeout"]

    def make_connection(self) -> ConnectionInterface:
        self.connection_kwargs["socket_timeout"] = self._answer_seconds
        return super().make_connection()

"""A Redis that hangs raises what one that is away raises, so the API answers 503 and workers wait for it."""

import socket
import subprocess
from contextlib import suppress

import psutil
import pytest
from redis import RedisError
from rq import SimpleWorker

from noisecert_service.settings import Settings
from noisecert_service.store import Store
from tests.support.files import program
from tests.support.server import eventually


@pytest.fixture(scope="module")
def redis_server(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program("redis-server", "valkey-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with psutil.Popen(command, cwd=tmp_path_factory.mktemp("redis"), stdout=subprocess.DEVNULL) as process:
        process.url = f"redis://127.0.0.1:{port}"
        try:
            eventually(lambda: answers(Store(Settings(redis_url=process.url)).redis))
            yield process
        finally:
            process.kill()


def answers(redis):
    with suppress(RedisError):
        return redis.ping()


def after_a_worker_took_it(url):
    """RQ's timeout would reach only the connections that are made after the worker, so the others are dropped."""
    store = Store(Settings(redis_url=url))
    SimpleWorker(["any"], connection=store.redis)
    store.redis.connection_pool.reset()
    return store.redis


def test_connections_have_timeouts_and_keep_alive_and_never_send_a_command_twice(redis_server):
    connection = after_a_worker_took_it(redis_server.url).connection_pool.get_connection()
    assert (connection.socket_connect_timeout, connection.socket_timeout, connection.socket_keepalive) == (5, 10, True)
    assert connection.retry.get_retries() == 0


def test_a_redis_that_hangs_is_given_up_on_and_found_again(redis_server):
    redis = after_a_worker_took_it(f"{redis_server.url}?socket_timeout=0.2")

    def hang_midway(transaction):
        redis_server.suspend()
        eventually(lambda: redis_server.status() == psutil.STATUS_STOPPED)
        transaction.get("watched")

    eventually(lambda: answers(redis))
    try:
        for step in (lambda: redis.transaction(hang_midway, "watched"), redis.ping, lambda: redis.blpop("queue", 0.1)):
            with pytest.raises(RedisError, match="Timeout"):
                step()
    finally:
        redis_server.resume()
    eventually(lambda: answers(redis))

"""Which workers are alive."""

from redis import Redis

from noisecert_service.store.records import clock, key

_WORKERS = key("workers")


class Roster:
    def __init__(self, redis: Redis, lease_seconds: float) -> None:
        self._redis, self._lease = redis, lease_seconds

    def announce(self, name: str) -> None:
        now = clock(self._redis)
        with self._redis.pipeline() as transaction:
            transaction.zadd(_WORKERS, {name: now})
            transaction.zremrangebyscore(_WORKERS, 0, now - self._lease)
            transaction.execute()

    def leave(self, name: str) -> None:
        self._redis.zrem(_WORKERS, name)

    def count(self) -> int:
        return int(self._redis.zcount(_WORKERS, clock(self._redis) - self._lease, "+inf"))

"""How many bytes one key keeps. Each entry changes together with the totals, and with what it stands for."""

from typing import cast

from redis.client import Pipeline

from noisecert.schemas.storage import StorageUse
from noisecert_service.store.records import Space, key

UNHELD = key("blobs", "unheld")
"""The blobs whose last holder has left, until their files are gone."""
JOB_PARTS = ("job", "work", "rows", "provisional", "failure")

# The first two keys of each script are the totals and the entries. `mark` is the use when the disk ran short.
_COMMON = """
local function total(name) return tonumber(redis.call('HGET', KEYS[1], name) or 0) end
local function used() return total('files') + total('records') end
local function entry(name) return tonumber(redis.call('HGET', KEYS[2], name) or 0) end
local function enter(kind, name, size)
    redis.call('HINCRBY', KEYS[1], kind, string.format('%d', size - entry(name)))
    redis.call('HSET', KEYS[2], name, string.format('%d', size))
end
local function strike(kind, name)
    enter(kind, name, 0)
    redis.call('HDEL', KEYS[2], name)
    if total('mark') > used() then redis.call('HSET', KEYS[1], 'mark', string.format('%d', used())) end
end
local function refusal(size, quota, share)
    if quota and used() + size > quota then return 'quota' end
    if not share then
        redis.call('HDEL', KEYS[1], 'mark')
        return false
    end
    redis.call('HSETNX', KEYS[1], 'mark', string.format('%d', used()))
    return used() + size - total('mark') > share and 'share'
end
"""
_CHECK = _COMMON + "return refusal(tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]))"
_SET = _COMMON + "enter('records', ARGV[1], tonumber(ARGV[2]))"
_ADD = _COMMON + "enter('records', ARGV[1], entry(ARGV[1]) + tonumber(ARGV[2]))"
_STRIKE = (
    _COMMON
    + """
for _, name in ipairs(ARGV) do
    redis.call('INCRBY', KEYS[3], string.format('%d', entry(name)))
    strike('records', name)
end
"""
)
_HOLD = (
    _COMMON
    + """
if redis.call('EXISTS', KEYS[3]) == 0 then
    local cause = ARGV[4] and refusal(tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5]))
    if cause then return cause end
    enter('files', ARGV[1], tonumber(ARGV[3]))
elseif tonumber(ARGV[3]) > entry(ARGV[1]) then
    enter('files', ARGV[1], tonumber(ARGV[3]))
end
redis.call('SADD', KEYS[3], ARGV[2])
redis.call('SADD', KEYS[4], ARGV[2])
redis.call('SREM', KEYS[5], ARGV[1])
"""
)
_RELEASE = (
    _COMMON
    + """
if redis.call('SREM', KEYS[3], ARGV[2]) == 1 and redis.call('EXISTS', KEYS[3]) == 0 then strike('files', ARGV[1]) end
if redis.call('SREM', KEYS[4], ARGV[2]) == 1 and redis.call('EXISTS', KEYS[4]) == 0 then
    redis.call('SADD', KEYS[5], ARGV[1])
end
"""
)
DELETED_BYTES = key("records", "deleted")
"""Counts the records that were deleted since housekeeping last had Redis rewrite its file."""

Limits = tuple[int | None, int | None]
"""The key's quota, and its share of the reserve if the disk is short."""


class Usage:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._redis = space.redis
        self._keys = (space.key("usage"), space.key("usage", "entries"))
        self._quotas = space.key("usage", "quotas")

    def use(self, quota: int | None) -> StorageUse:
        files, records = (int(each or 0) for each in self._redis.hmget(self._keys[0], ["files", "records"]))
        counts = {kind: self._redis.zcard(self._space.key(kind)) for kind in ("models", "datasets", "jobs")}
        return StorageUse(
            used_bytes=files + records, quota_bytes=quota, file_bytes=files, record_bytes=records, **counts
        )

    def refusal(self, size: int, limits: Limits) -> str | None:
        """Tells which limit these further bytes would pass: `quota` or `share`."""
        return _text(self._redis.eval(_CHECK, 2, *self._keys, size, *_arguments(limits)))

    def has_record(self, kind: str, name: str) -> bool:
        return bool(self._redis.hexists(self._keys[1], f"{kind}:{name}"))

    def set_record(self, kind: str, name: str, size: int, transaction: Pipeline) -> None:
        transaction.eval(_SET, 2, *self._keys, f"{kind}:{name}", size)

    def add_to_record(self, kind: str, name: str, size: int, transaction: Pipeline) -> None:
        transaction.eval(_ADD, 2, *self._keys, f"{kind}:{name}", size)

    def strike_records(self, kinds: tuple[str, ...], name: str, transaction: Pipeline) -> None:
        transaction.eval(_STRIKE, 3, *self._keys, DELETED_BYTES, *(f"{kind}:{name}" for kind in kinds))

    def open_job(self, job_id: str, quota: int | None, transaction: Pipeline) -> None:
        """The quota goes with the job, so that workers need not be told it."""
        transaction.hset(self._quotas, job_id, quota or 0)

    def close_job(self, job_id: str, transaction: Pipeline) -> None:
        self.strike_records(JOB_PARTS, job_id, transaction)
        transaction.hdel(self._quotas, job_id)

    def quota_of_job(self, job_id: str) -> int | None:
        """Gives 0 if it has no quota, and None if a version without limits on storage accepted it."""
        stored = self._redis.hget(self._quotas, job_id)
        return None if stored is None else int(stored)

    def has_blob(self, sha256: str) -> bool:
        return bool(self._redis.hexists(self._keys[1], sha256))

    def hold(self, sha256: str, holder: str, size: int, limits: Limits | None) -> str | None:
        """Adds a holder, unless the blob is new to this key and would pass a limit. It then tells which."""
        keys = self._blob_keys(sha256)
        return _text(self._redis.eval(_HOLD, 5, *keys, sha256, holder, size, *(_arguments(limits) if limits else ())))

    def count_held(self, sha256: str, holder: str, size: int, transaction: Pipeline) -> None:
        transaction.eval(_HOLD, 5, *self._blob_keys(sha256), sha256, holder, size)

    def release(self, sha256: str, holder: str) -> None:
        self._redis.eval(_RELEASE, 5, *self._blob_keys(sha256), sha256, holder)

    def _blob_keys(self, sha256: str) -> tuple[str, ...]:
        return (*self._keys, self._space.key("holds", sha256), key("blob", sha256), UNHELD)


def _arguments(limits: Limits) -> list[str]:
    return ["none" if each is None else str(each) for each in limits]


def _text(answer: object) -> str | None:
    return cast(bytes, answer).decode() if answer else None

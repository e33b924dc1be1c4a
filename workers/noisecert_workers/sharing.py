"""A worker's side of a chunk's ledger: it stores the child's slices, and calls idle workers to help with the rest."""

import time
from contextlib import suppress
from dataclasses import dataclass

from redis import RedisError

from noisecert_service.store import Store
from noisecert_service.store.records import NewerFormatError
from noisecert_service.store.slices import Claimed
from noisecert_service.store.tasks import Task
from noisecert_workers.ledger import Claim, Close, Save

_SLICES_FOR_A_HELPER = 3
_INVITING_SECONDS = 2
_LONGEST_INVITING_SECONDS = 30


@dataclass
class Handover:
    """What a task and its worker tell each other about ending it early."""

    is_possible: bool = False
    """Whether the task is between stored slices often, so that it would lose nothing."""
    is_asked: bool = False


class Sharing:
    """The chunk's own task sees it to its end. A task of the kind `help` only computes slices of one series."""

    def __init__(self, store: Store, task: Task, handover: Handover, helps_with: str | None = None) -> None:
        self._store = store
        self._task = task
        self._handover = handover
        self._helps_with = helps_with
        self._open: str | None = None
        self._helpers: list[Task] = []
        self._invited_at = -float("inf")
        self._inviting_seconds = _INVITING_SECONDS

    def answer(self, message: Save) -> Claimed | None:
        """While Redis is away, the child goes on alone."""
        with suppress(RedisError, NewerFormatError):
            return self._answer(message)
        return Claimed({}, message.wanted if isinstance(message, Claim) else None)

    def withdraw_invitations(self) -> None:
        """Those that nobody took would otherwise pile up for as long as every worker is busy."""
        with suppress(RedisError):
            for helper in self._helpers:
                self._store.tasks.withdraw(helper)

    def _answer(self, message: Save) -> Claimed | None:
        self._store.slices.add(self._task, message.entries)
        if isinstance(message, Claim):
            self._handover.is_possible = True
            return None if self._handover.is_asked else self._claim(message)
        if isinstance(message, Close):
            self._handover.is_possible = False
            if message.series == self._helps_with:
                return None
            if not self._helps_with:
                self._store.slices.close(self._task)
        return Claimed({}, None)

    def _claim(self, claim: Claim) -> Claimed | None:
        if self._helps_with not in (None, claim.series):
            return None
        claimed = self._store.slices.claim(self._task, claim.series, claim.wanted, claim.count)
        if self._helps_with:
            return None if claimed.is_last_chance else claimed
        if self._open != claim.series:
            self._store.slices.open(self._task, claim.series)
            self._open = claim.series
            self._invited_at = -float("inf")
            self._inviting_seconds = _INVITING_SECONDS
        if time.monotonic() - self._invited_at >= self._inviting_seconds:
            self._invite(min(self._store.live_workers.count() - 1, claimed.unclaimed // _SLICES_FOR_A_HELPER))
        return claimed

    def _invite(self, helpers: int) -> None:
        """Helpers that keep leaving are asked less often. Their devices may cut the work in another way."""
        self._invited_at = time.monotonic()
        staying = self._store.tasks.still_owed(self._helpers)
        if len(staying) < len(self._helpers):
            self._inviting_seconds = min(2 * self._inviting_seconds, _LONGEST_INVITING_SECONDS)
        self._helpers = staying
        while len(self._helpers) < helpers:
            self._helpers.append(self._store.tasks.invite_help(self._task))

"""What a worker does with one task."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from typing import Any, TypeVar

from redis import RedisError

from noisecert.errors import DamagedFileError, NoisecertError
from noisecert.schemas.model import ModelOptions
from noisecert.schemas.plan import Plan
from noisecert_service.store import Store
from noisecert_service.store.job_definitions import JobDefinition
from noisecert_service.store.records import NewerFormatError
from noisecert_service.store.storage import BlobStoreError
from noisecert_service.store.tasks import MOST_ATTEMPTS, Task
from noisecert_workers.calls import BoundChunk, Call, CertifyChunk, EpochDone, Order, ReadModel, TrainEpoch
from noisecert_workers.child import AbandonedError, Child, ChildDiedError, DeviceLostError
from noisecert_workers.drain import Drain
from noisecert_workers.reading_limits import ReadingLimitError
from noisecert_workers.serving import storage_error
from noisecert_workers.sharing import Handover, Sharing

_PROGRESS_SECONDS = 1
_PAUSE_SECONDS = 0.25
_T = TypeVar("_T")
_log = logging.getLogger(__name__)


class Runner:
    def __init__(self, store: Store, child: Child, device: str, drain: Drain, handover: Handover, task: Task) -> None:
        self._store = store.of(task.owner)
        self._child = child
        self._device = device
        self._drain = drain
        self._handover = handover
        self._task = task
        self._charged = child.seconds

    def run(self) -> None:
        store = self._store
        task = self._task
        try:
            {"read": self._read, "certify": self._compute_chunk, "train": self._train, "help": self._help}[task.kind]()
        except AbandonedError:
            if self._drain.is_over or self._handover.is_asked:
                self._patiently(store.tasks.retry, task, False)
            else:
                self._patiently(store.tasks.drop, task)
        except ChildDiedError as error:
            self._patiently(retry_or_fail, store, task, str(error))
        except (BlobStoreError, DeviceLostError, NewerFormatError) as error:
            _log.warning("task handed back", extra={"cause": str(error)})
            time.sleep(_PROGRESS_SECONDS)
            self._patiently(store.tasks.retry, task, False)
        except DamagedFileError as error:
            if task.kind == "read":
                self._patiently(store.models.put_off, task, str(error))
            else:
                self._patiently(_fail, store, task, str(error))
        except (NoisecertError, ReadingLimitError) as error:
            self._patiently(_fail, store, task, str(error))
        except OSError as error:
            self._patiently(_fail, store, task, str(storage_error(error)))
        if task.kind != "read":
            self._patiently(self._charge)
            self._patiently(store.chunks.forget_slices_if_done, task)

    def _read(self) -> None:
        models = self._store.models
        task = self._task
        if (model := self._patiently(models.find, task.subject)) is None or not model.awaits_reading:
            raise AbandonedError
        self._patiently(models.accept, task, self._ask(ReadModel(model), lambda: bool(models.find(model.id))))

    def _compute_chunk(self) -> None:
        chunks = self._store.chunks
        task = self._task
        if (definition := self._patiently(chunks.begin, task, self._device)) is None:
            self._patiently(chunks.conclude, task)
            return
        if task.is_first_pass and definition.first_pass:
            self._compute_first_pass_chunk(definition, definition.first_pass)
            return
        is_wanted = self._following(lambda fraction: chunks.advance(task, definition.plan, fraction))
        call: Call = BoundChunk(definition, task.chunk)
        if definition.kind == "certify":
            call = CertifyChunk(definition, task.chunk, not self._patiently(self._store.rows.has_failure, task.subject))
        done = self._ask(call, is_wanted)
        self._patiently(chunks.finish, task, definition.plan, done, self._take_uncharged_seconds())

    def _help(self) -> None:
        """Runs the chunk from its stored results up to the open series, and computes slices of that."""
        task = self._task
        slices = self._store.slices
        series = self._patiently(slices.open_series, task)
        definition = self._patiently(self._store.jobs.definition, task.subject)
        if series and isinstance(definition, JobDefinition):
            plan = definition.first_pass if task.is_first_pass else definition.plan
            call = CertifyChunk(definition.model_copy(update={"plan": plan}), task.chunk, wants_failure=False)
            is_running = self._following(lambda _: None)
            self._ask(call, lambda: is_running() and slices.open_series(task) == series, series)
        self._patiently(self._store.tasks.drop, task)

    def _compute_first_pass_chunk(self, definition: JobDefinition, first_pass: Plan) -> None:
        call = CertifyChunk(definition.model_copy(update={"plan": first_pass}), self._task.chunk, wants_failure=False)
        done = self._ask(call, self._following(lambda _: None))
        finish = self._store.chunks.finish_first_pass_chunk
        self._patiently(finish, self._task, definition.plan, first_pass, done, self._take_uncharged_seconds())

    def _train(self) -> None:
        epochs = self._store.epochs
        task = self._task
        if (begun := self._patiently(epochs.begin, task, self._device)) is None:
            raise AbandonedError
        definition, checkpoint = begun
        is_wanted = self._following(lambda fraction: epochs.advance(task, fraction))
        done: EpochDone = self._ask(TrainEpoch(definition, task.chunk + 1, checkpoint), is_wanted)
        if done.description is None:
            self._patiently(epochs.finish, task, done.figures, done.content)
        else:
            add = self._store.models.add
            content = BytesIO(done.content)
            model = self._patiently(add, definition.name, content, ModelOptions(), None, done.description)
            self._patiently(epochs.finish, task, done.figures, None, model.id, done.warning)

    def _following(self, advance: Callable[[float], None]) -> Callable[[], bool]:
        """Gives a check of whether the job still wants this task. The check also passes the child's progress on."""

        def is_wanted() -> bool:
            if self._child.seconds - self._charged >= _PROGRESS_SECONDS:
                advance(self._child.gauges.fraction_done)
                self._charge()
            return not self._store.jobs.is_over(self._task.subject)

        return is_wanted

    def _charge(self) -> None:
        seconds = self._child.seconds
        self._store.jobs.charge(self._task.subject, seconds - self._charged)
        self._charged = seconds

    def _take_uncharged_seconds(self) -> float:
        """A chunk's last seconds are stored with its rows, since a job that those rows end can no longer be charged."""
        seconds = self._child.seconds - self._charged
        self._charged += seconds
        return seconds

    def _ask(self, call: Call, is_wanted: Callable[[], bool], helps_with: str | None = None) -> Any:
        """The child computes on while Redis is away."""
        task = self._task

        def check() -> bool:
            if self._drain.is_over:
                return False
            with suppress(RedisError, NewerFormatError):
                return is_wanted()
            return True

        known = self._patiently(self._store.slices.entries, task) if isinstance(call, CertifyChunk) else {}
        sharing = Sharing(self._store, task, self._handover, helps_with)
        try:
            return self._child.ask(Order(call, task.owner, known), check, sharing.answer)
        finally:
            sharing.withdraw_invitations()

    def _patiently(self, step: Callable[..., _T], *arguments: Any) -> _T:
        """Wait out Redis's absence. Each step may safely be taken twice."""
        while not self._drain.is_over:
            with suppress(RedisError):
                return step(*arguments)
            time.sleep(_PAUSE_SECONDS)
        return step(*arguments)


def retry_or_fail(store: Store, task: Task, cause: str) -> None:
    """An attempt that stored some of its work does not count, so a long chunk outlasts any number of kills."""
    _log.warning("task lost", extra={"subject": task.subject, "attempt": task.attempt, "cause": cause})
    theirs = store.of(task.owner)
    if (stored := theirs.slices.count(task)) > task.slices_stored:
        store.tasks.retry(task.model_copy(update={"slices_stored": stored}), counts=False)
    elif task.attempt < MOST_ATTEMPTS:
        store.tasks.retry(task)
    else:
        _fail(theirs, task, f"gave up after {MOST_ATTEMPTS} attempts; in the last, {cause}")
    if task.kind != "read":
        theirs.chunks.forget_slices_if_done(task)


def _fail(store: Store, task: Task, error: str) -> None:
    """Whatever stops a helper, the chunk's own worker meets it too, or does without the help."""
    if task.kind == "help":
        store.tasks.drop(task)
    else:
        (store.models.refuse if task.kind == "read" else store.jobs.fail)(task, error)

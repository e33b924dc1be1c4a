"""Jobs whose inputs are cut into chunks, which any workers may compute in any order.

A job with both cheap and slow methods begins with a first pass, which leaves provisional rows for every input.
"""

import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from redis.client import Pipeline

from noisecert.overall.totals import overall_of
from noisecert.readers.data import Dataset
from noisecert.schemas.base import Strict
from noisecert.schemas.breakdown.ranker import Ranker
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.estimate import estimate
from noisecert.schemas.first_pass import plan_first_pass
from noisecert.schemas.job import BoundsJob, Job, Progress
from noisecert.schemas.linear import BoundsRow, Sparsity
from noisecert.schemas.model import StoredModel
from noisecert.schemas.overall import Counts
from noisecert.schemas.pace import Pace
from noisecert.schemas.plan import Plan
from noisecert.schemas.results import Provenance, Row
from noisecert.schemas.samples import Failure
from noisecert.schemas.subject import Subject
from noisecert.schemas.summary import sum_up
from noisecert.version import __version__
from noisecert_service.store.admission import Terms, time_limit_notes
from noisecert_service.store.arrays import store_inputs, store_residuals
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.job_definitions import JobDefinition
from noisecert_service.store.job_state import FirstPassState, State
from noisecert_service.store.jobs import Jobs
from noisecert_service.store.live_workers import LiveWorkers
from noisecert_service.store.models import model_blobs
from noisecert_service.store.records import Space
from noisecert_service.store.rows import Rows
from noisecert_service.store.slices import Slices
from noisecert_service.store.tasks import LONG_SECONDS, Task, Tasks


class ChunkDone(NamedTuple):
    rows: Sequence[Row | BoundsRow]
    arrays: bytes | None = None
    """The arrays of linear bounds or of large counterexamples, as an `.npz` file."""
    failure: Failure | None = None
    counts: Counts | None = None
    """A job whose scope is the whole data set has these in place of rows."""


class Chunks:
    def __init__(
        self,
        space: Space,
        blobs: Blobs,
        tasks: Tasks,
        live_workers: LiveWorkers,
        jobs: Jobs,
        rows: Rows,
        slices: Slices,
    ) -> None:
        self._space = space
        self._blobs = blobs
        self._tasks = tasks
        self._live_workers = live_workers
        self._jobs = jobs
        self._rows = rows
        self._slices = slices

    def start(
        self,
        kind: type[Job | BoundsJob],
        request: Strict,
        model: StoredModel,
        plan: Plan,
        data: Dataset,
        part: DatasetPart | None,
        terms: Terms,
        subject: Subject | None = None,
    ) -> str:
        """Stores the inputs, queues a job on them, and gives its id."""
        job_id = uuid.uuid4().hex
        names = data.names if kind is Job and plan.cells else []
        self._space.note_use("model", model.id)
        self._blobs.hold(dict.fromkeys(model_blobs(model)), job_id)
        with self._blobs.released_on_error(model_blobs(model), job_id):
            inputs = store_inputs(self._blobs, job_id, data.inputs, data.labels, names)
        with self._blobs.released_on_error([*model_blobs(model), *inputs.blobs], job_id):
            store_residuals(self._blobs, job_id, plan.options.noise)
        provenance = Provenance(
            residuals_sha256=plan.residuals_sha256,
            boxes_sha256=plan.boxes_sha256,
            model_sha256=model.sha256,
            data_sha256=model.data_sha256,
            inputs_sha256=inputs.inputs,
            version=__version__,
        )
        job = kind(
            id=job_id,
            progress=Progress(done=0, total=plan.inputs),
            created_at=datetime.now(UTC),
            request=request,
            model_name=(subject and subject.model_name) or model.name,
            dataset=part,
            notes=[*data.notes, *plan.notes],
            provenance=provenance,
        )
        each = plan.rows_per_input
        state = State(
            job=job, chunks=plan.chunks, rows_per_chunk=max(1, plan.chunk_size * each), rows=plan.inputs * each
        )
        definition = JobDefinition(kind=job.kind, model=model, plan=plan, inputs=inputs, classes=data.classes)
        if isinstance(job, Job):
            job.subject = subject
            _schedule(job, state, definition, terms.time_limit)
        return self._jobs.add(state, definition, partial(self._queue_more, 0), terms)

    def begin(self, task: Task, device: str) -> JobDefinition | None:
        """Gives the definition of the task's job, or None if the chunk is no longer wanted."""
        is_done = not task.is_first_pass and self._rows.has_chunk(task.subject, task.chunk)
        if is_done or self._jobs.begin(task, device) is None:
            return None
        definition = self._jobs.definition(task.subject)
        return definition if isinstance(definition, JobDefinition) else None

    def advance(self, task: Task, plan: Plan, fraction: float) -> None:
        """Note that this share of the task's chunk is done."""

        def note(state: State, _: Pipeline) -> None:
            if not self._rows.has_chunk(task.subject, task.chunk):
                part = plan.chunk(task.chunk)
                state.under_way[task.chunk] = fraction * (part.stop - part.start)
                state.update_fraction()

        self._jobs.change(task.subject, note)

    def finish_first_pass_chunk(
        self, task: Task, plan: Plan, first_pass: Plan, done: ChunkDone, seconds: float
    ) -> None:
        """Stores the rows as provisional ones, cut into the job's own chunks. `seconds` have not been charged yet."""
        start = _first_covered(task, plan, first_pass)

        def store(state: State, transaction: Pipeline) -> None:
            job_id = state.job.id
            if (first := state.first_pass) is None or self._rows.has_provisional_chunk(job_id, start):
                return
            size = state.rows_per_chunk
            pieces = {start + at // size: done.rows[at : at + size] for at in range(0, len(done.rows), size)}
            for number, rows in pieces.items():
                self._rows.put_provisional(job_id, number, rows, transaction)
            while first.covered in pieces or self._rows.has_provisional_chunk(job_id, first.covered):
                first.covered += 1
            first.finished += 1
            state.seconds += seconds
            if first.is_over:
                first.seconds = state.seconds
            self._queue_more(0, state, transaction)

        self._jobs.change(task.subject, store, task)

    def finish(self, task: Task, plan: Plan, done: ChunkDone, seconds: float) -> None:
        """Stores a chunk's final rows, and ends the job if they are its last. `seconds` have not been charged yet.

        The last chunk's task stays owed until the job has ended. So if its worker dies, another sums the job up.
        """
        outputs = {} if done.arrays is None else {task.chunk: self._jobs.keep(task.subject, done.arrays)}

        def store(state: State, transaction: Pipeline) -> None:
            if not self._rows.has_chunk(state.job.id, task.chunk):
                add(state, transaction)
            if not state.has_all_chunks:
                self._tasks.remove(task, transaction)

        def add(state: State, transaction: Pipeline) -> None:
            job = state.job
            part = plan.chunk(task.chunk)
            self._rows.put(job.id, task.chunk, done.rows, transaction)
            if done.failure:
                self._rows.put_failure(job.id, done.failure, transaction)
            if done.counts:
                state.counts = (state.counts or Counts()) + done.counts
            job.progress.done += part.stop - part.start
            state.seconds += seconds
            state.outputs |= outputs
            state.under_way.pop(task.chunk, None)
            state.update_fraction()
            while state.readable == task.chunk or self._rows.has_chunk(job.id, state.readable):
                state.readable += 1
            self._queue_more(self._rows.count_chunks(job.id) + 1, state, transaction)

        self._jobs.change(task.subject, store)
        self.conclude(task)

    def conclude(self, task: Task) -> None:
        """Removes a task that has nothing left to compute. If its job has all its chunks, the job succeeds with it.

        Stored rows never change, so they are summed up outside any transaction, and twice does no harm.
        """
        state = self._jobs.find(task.subject)
        is_due = state is not None and state.has_all_chunks and not state.job.ended
        definition = self._jobs.definition(task.subject) if is_due else None
        if state is None or not isinstance(definition, JobDefinition):
            self._tasks.drop(task)
            return
        totals = _totals(state, definition.plan, self._all_rows(state))

        def end(state: State, transaction: Pipeline) -> None:
            state.job = state.job.model_copy(update=totals)
            self._rows.drop_provisional(state.job.id, transaction)
            state.end("succeeded")

        self._jobs.change(task.subject, end, task)

    def forget_slices_if_done(self, task: Task) -> None:
        """Whoever leaves a chunk calls this, so the last one removes what a slower helper stored."""
        state = self._jobs.find(task.subject)
        if state is None or state.job.ended or self._has_rows(task):
            self._slices.forget(task)

    def _has_rows(self, task: Task) -> bool:
        definition = self._jobs.definition(task.subject) if task.is_first_pass else None
        if isinstance(definition, JobDefinition) and definition.first_pass:
            start = _first_covered(task, definition.plan, definition.first_pass)
            return self._rows.has_provisional_chunk(task.subject, start)
        return self._rows.has_chunk(task.subject, task.chunk)

    def _queue_more(self, finished: int, state: State, transaction: Pipeline) -> None:
        """Queues enough chunks to keep every worker busy, and few enough to keep the queue short."""
        first = state.first_pass if state.first_pass and not state.first_pass.is_over else None
        current = first or state
        wanted = min(current.chunks, (first.finished if first else finished) + max(1, self._live_workers.count()) + 1)
        while current.queued < wanted:
            task = Task(
                kind="certify",
                subject=state.job.id,
                chunk=current.queued,
                owner=self._space.owner,
                is_first_pass=first is not None,
                is_long=current.pace is not None and current.pace.planned_seconds / current.chunks > LONG_SECONDS,
            )
            self._tasks.add(task, transaction)
            current.queued += 1

    def _all_rows(self, state: State) -> Iterator[Any]:
        for chunk in range(state.chunks):
            yield from self._rows.chunk(state.job, chunk)


def _first_covered(task: Task, plan: Plan, first_pass: Plan) -> int:
    """Gives the first of the job's own chunks that this task of its first pass covers."""
    return int(first_pass.chunk(task.chunk).start // plan.chunk_size)


def _schedule(job: Job, state: State, definition: JobDefinition, time_limit: float) -> None:
    """Gives a new certify job its estimate, and a first pass if it needs one."""
    description = definition.model.description()
    whole = estimate(definition.plan, description)
    job.estimated_seconds = whole.estimated_seconds
    job.notes = [*job.notes, *time_limit_notes(definition.plan, whole.estimated_seconds, time_limit)]
    state.pace = Pace(planned_seconds=whole.estimated_seconds)
    if first_pass := plan_first_pass(definition.plan, whole, time_limit):
        definition.first_pass = first_pass
        pace = Pace(planned_seconds=estimate(first_pass, description).estimated_seconds)
        state.first_pass = FirstPassState(chunks=first_pass.chunks, pace=pace)


def _totals(state: State, plan: Plan, rows: Iterator[Any]) -> dict[str, Any]:
    """Gives the fields that a job has once it has succeeded."""
    if isinstance(state.job, BoundsJob):
        lower, upper = zip(*((row.sparsity.lower, row.sparsity.upper) for row in rows), strict=True)
        return {"sparsity": Sparsity(lower=fmean(lower), upper=fmean(upper))}
    if state.counts:
        return {"summary": [], "overall": overall_of(plan, state.counts)}
    ranker = Ranker(plan)
    totals = sum_up(plan, ranker.watching(rows))
    return {
        "summary": totals.summary,
        "verdict": totals.verdict,
        "verdict_basis": totals.basis,
        "rankings": ranker.rankings(),
    }

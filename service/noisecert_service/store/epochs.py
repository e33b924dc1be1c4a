"""Training jobs. Each epoch is a task that starts from the checkpoint of the one before it."""

import uuid
from datetime import UTC, datetime

from redis.client import Pipeline

from noisecert.schemas.base import Indices
from noisecert.schemas.job import Progress, TrainJob
from noisecert.schemas.streams import Stream
from noisecert.schemas.training import Epoch, TrainRequest
from noisecert.schemas.training_plan import TrainingPlan
from noisecert_service.store.admission import Terms
from noisecert_service.store.arrays import store_inputs
from noisecert_service.store.blobs import Blobs
from noisecert_service.store.job_definitions import TrainingDefinition
from noisecert_service.store.job_state import State
from noisecert_service.store.jobs import Jobs
from noisecert_service.store.records import Space
from noisecert_service.store.tasks import LONG_SECONDS, Task, Tasks

Labelled = tuple[Stream, Indices]
"""Flat inputs in the type that they came in, and their labels."""


class Epochs:
    def __init__(self, space: Space, blobs: Blobs, tasks: Tasks, jobs: Jobs) -> None:
        self._space = space
        self._blobs = blobs
        self._tasks = tasks
        self._jobs = jobs

    def start(
        self, request: TrainRequest, plan: TrainingPlan, training: Labelled, validation: Labelled | None, terms: Terms
    ) -> str:
        """Queues a job and gives its id. The job shows the request with the defaults that the plan settled."""
        job = TrainJob(
            id=uuid.uuid4().hex,
            progress=Progress(done=0, total=request.epochs),
            created_at=datetime.now(UTC),
            request=request.model_copy(update=dict(plan.options)),
            notes=plan.notes,
        )
        inputs = store_inputs(self._blobs, job.id, *training)
        with self._blobs.released_on_error(inputs.blobs, job.id):
            held_out = None if validation is None else store_inputs(self._blobs, job.id, *validation)
        definition = TrainingDefinition(name=request.name, plan=plan, inputs=inputs, validation=held_out)
        return self._jobs.add(State(job=job, chunks=request.epochs), definition, self._queue_next, terms, request)

    def begin(self, task: Task, device: str) -> tuple[TrainingDefinition, str | None] | None:
        """Gives the job's definition and its last checkpoint, or None if the task's epoch is no longer wanted."""
        state = self._jobs.begin(task, device)
        definition = self._jobs.definition(task.subject)
        if state is None or state.readable != task.chunk or not isinstance(definition, TrainingDefinition):
            return None
        return definition, state.outputs.get(task.chunk - 1)

    def advance(self, task: Task, fraction: float) -> None:
        def note(state: State, _: Pipeline) -> None:
            if state.readable == task.chunk:
                state.under_way = {task.chunk: fraction}
                state.update_fraction()

        self._jobs.change(task.subject, note)

    def finish(
        self,
        task: Task,
        figures: Epoch,
        checkpoint: bytes | None = None,
        model: str | None = None,
        warning: str | None = None,
    ) -> None:
        """The last epoch leaves a model, with any warning about it. Any other leaves a checkpoint."""
        outputs = {} if checkpoint is None else {task.chunk: self._jobs.keep(task.subject, checkpoint)}
        outdated: set[str] = set()

        def store(state: State, transaction: Pipeline) -> None:
            job = state.job
            outdated.clear()  # the transaction may be tried again
            if state.readable != task.chunk or not isinstance(job, TrainJob):
                return
            outdated.update(set(state.outputs.values()) - set(outputs.values()))
            job.history.append(figures)
            if warning:
                job.warning = warning
                job.notes = [*job.notes, warning]
            state.readable = job.progress.done = len(job.history)
            state.outputs = outputs
            state.under_way = {}
            job.model = model
            state.update_fraction()
            if model:
                state.end("succeeded")
            else:
                self._queue_next(state, transaction)

        self._jobs.change(task.subject, store, task)
        for sha256 in outdated:
            self._jobs.discard(task.subject, sha256)

    def _queue_next(self, state: State, transaction: Pipeline) -> None:
        """An epoch counts as long until one has shown otherwise."""
        history = state.job.history if isinstance(state.job, TrainJob) else []
        is_long = not history or history[-1].seconds > LONG_SECONDS
        task = Task(kind="train", subject=state.job.id, chunk=state.readable, owner=self._space.owner, is_long=is_long)
        self._tasks.add(task, transaction)

"""A job on a server."""

from datetime import datetime
from typing import Annotated, Literal, Self, TypeVar

from pydantic import ConfigDict, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from noisecert.methods import BEST, METHODS
from noisecert.properties.words import Event
from noisecert.schemas.base import WHEN_SET, Record
from noisecert.schemas.breakdown.ranking import Ranking
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.findings import finding
from noisecert.schemas.findings.overall import overall_finding
from noisecert.schemas.linear import BoundsRow, RecordedBoundsRequest, Sparsity
from noisecert.schemas.overall import Overall
from noisecert.schemas.request import RecordedRequest
from noisecert.schemas.results import Provenance, Row, Summary
from noisecert.schemas.subject import Subject
from noisecert.schemas.summary import Totals, completed
from noisecert.schemas.training import Epoch, TrainRequest
from noisecert.schemas.verdict import Basis, Verdict
from noisecert.schemas.wording import event_of

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
INLINE_ROWS = 1000


class Progress(Record):
    """How much of a job is finished, counted in inputs or in epochs."""

    done: int
    total: int


class UnknownRequest(Record):
    """A job's request that has a name or a field which this version lacks. Its fields are kept as they came."""

    model_config = ConfigDict(extra="allow")


_Request = TypeVar("_Request")
_OrUnknown = Annotated[_Request | SkipJsonSchema[UnknownRequest], Field(union_mode="left_to_right")]


class _Job(Record):
    id: str
    status: JobStatus = "queued"
    """A job that ran and could certify nothing has `succeeded`."""
    progress: Progress
    fraction_done: float = 0.0
    """Roughly how much is done, from 0 to 1. Unlike `progress`, it also grows during one input or epoch."""
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    device: str | None = None
    notes: list[str] = []  # noqa: RUF012
    """How the input files were read, and what else is worth knowing."""
    error: str | None = None

    @model_validator(mode="after")
    def _count_finished_inputs(self) -> Self:
        """Jobs that an earlier version stored have `progress` alone."""
        self.fraction_done = max(self.fraction_done, self.progress.done / self.progress.total)
        return self

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class _ModelJob(_Job):
    model_name: str | None = None
    """What the model was called when the job was sent. It stays after the model is removed."""
    dataset: DatasetPart | None = None
    """Where the inputs came from, if from an uploaded dataset."""
    provenance: Provenance


class Job(_ModelJob):
    kind: Literal["certify"] = "certify"
    request: _OrUnknown[RecordedRequest]
    subject: Subject | None = None
    estimated_seconds: float | None = None
    """The job's whole computing time, on all workers together. It starts as the time on two CPU cores, follows the
    real speed while the job runs, and is the real time once the job has succeeded. A job that ended early keeps its
    last estimate, and one that an earlier version stored has none."""
    seconds_left: float | None = None
    """The estimated wait until the job ends, while it is running."""
    summary: list[Summary] | None = None
    """Only a job that has succeeded has a summary, a verdict and a finding."""
    verdict: Verdict | None = None
    """The inputs counted by their verdicts, where both `epsilon` and `q` were given, or boxes without a `q`."""
    verdict_basis: Basis | None = None
    overall: Annotated[list[Overall] | None, WHEN_SET] = None
    """The mean rates over all the inputs, once a job of the scope `dataset` has succeeded. Its summary is empty."""
    rankings: Annotated[list[Ranking] | None, WHEN_SET] = None
    """With `breakdown`, the features or channels in order of weakness, for each `q` and `epsilon`."""
    finding: str | None = None
    """The result in a few plain sentences, once the job has succeeded."""
    event: Event | None = None
    """The words for what counts as a failure in this job, and for what its answers leave open."""
    results: list[Row] = []  # noqa: RUF012
    """The first 1,000 rows. Lists of jobs leave them out."""

    @property
    def known_request(self) -> RecordedRequest | None:
        """The request, unless the job has a name or a field that this version lacks, and so must not put into words."""
        are_known = all(entry.method in (BEST, *METHODS) for entry in self.summary or [])
        return self.request if are_known and isinstance(self.request, RecordedRequest) else None

    @model_validator(mode="after")
    def _word_the_finding(self) -> Self:
        if self.summary and (request := self.known_request):
            totals = completed(Totals(self.summary, self.verdict, self.verdict_basis), self.results)
            self.summary, self.verdict, self.verdict_basis = totals
            self.finding = finding(totals, request, self.subject, self.rankings)
        if self.overall and (request := self.known_request):
            self.finding = overall_finding(self.overall, request, self.subject)
        return self

    @model_validator(mode="after")
    def _word_the_event(self) -> Self:
        if request := self.known_request:
            common_prediction = self.summary[0].common_prediction if self.summary else None
            self.event = event_of(request.target_name, self.subject, common_prediction)
        return self


class BoundsJob(_ModelJob):
    kind: Literal["bounds"] = "bounds"
    request: _OrUnknown[RecordedBoundsRequest]
    sparsity: Sparsity | None = None
    """The mean sparsity over all inputs."""
    results: list[BoundsRow] = []  # noqa: RUF012
    """The first 1,000 rows. Lists of jobs leave them out."""


class TrainJob(_Job):
    kind: Literal["train"] = "train"
    request: _OrUnknown[TrainRequest]
    history: list[Epoch] = []  # noqa: RUF012
    """Lists of jobs have only the last epoch."""
    model: str | None = None
    """The id of the trained model, once the job has succeeded."""
    warning: str | None = None
    """If that model gives one class for everything, or is little better: what to change. It is in `notes` too."""


AnyJob = Annotated[Job | BoundsJob | TrainJob, Field(discriminator="kind")]


class JobPage(Record):
    jobs: list[AnyJob]
    total: int
    notes: list[str] = []  # noqa: RUF012
    """Says so if jobs were left out of this page, since the released client that asked for it cannot read them."""

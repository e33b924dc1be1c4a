"""What a user gets back."""

from html import escape
from typing import TYPE_CHECKING, Literal, Self

from pydantic import model_validator

from noisecert.schemas.base import Record
from noisecert.schemas.flat import cells, columns
from noisecert.schemas.request import CertifyOptions, Distribution, MethodName, Norm, Question, Target
from noisecert.schemas.subject import Subject
from noisecert.schemas.wording import finding

if TYPE_CHECKING:
    import pandas

Status = Literal["certified", "unknown", "refuted", "estimated", "misclassified", "skipped"]
Guarantee = Literal["worst-case", "deterministic", "statistical", "estimate"]
_ROWS_SHOWN = 20


class Row(Record):
    """One answer. If `certified`: under noise of size `epsilon`, the class of this input changes with
    probability at most `q`. With target `runner-up`, only that `rival` catches up with at most that
    probability.
    """

    input: int
    label: int | None
    prediction: int
    method: MethodName
    q: float | None
    """0 for the L∞ ball. Null for the L2 ball, which proves no probability, and where none was found."""
    epsilon: float | None
    """Null where no radius was found."""
    distribution: Distribution
    norm: Norm | None
    """The ball of `crown` and `ibp`; null for the other methods."""
    target: Target
    rival: int | None
    status: Status
    guarantee: Guarantee
    clipped: bool = False
    """Whether the noisy input is cut to the request's limits."""
    holds_below: bool = False
    """Whether the certificate also holds at every smaller `epsilon`."""
    at_ceiling: bool = False
    """The radius reached the search's ceiling, so the true one may be larger."""
    confidence: float | None = None
    samples: int | None = None
    failures: int | None = None
    interval: tuple[float, float] | None = None
    """Two-sided, for the failure rate. A certificate uses the one-sided bound."""
    estimate: float | None = None
    """The failure rate at `epsilon`, as `rare-event` estimates it. It is not a bound."""
    seconds: float = 0.0
    """The computing time, shared evenly where rows share work."""
    reason: str | None = None
    name: str | None = None
    """The input's file name or row name, where it has one."""


class Summary(Record):
    """All the rows of one method and question."""

    method: MethodName
    question: Question
    q: float | None
    epsilon: float | None
    target: Target
    counts: dict[Status, int]
    certified_share: float
    """Of all inputs, the misclassified included. With labels, this is the certified accuracy."""
    mean_radius: float | None = None
    """Of the certified rows."""
    median_radius: float | None = None
    at_ceiling: int = 0
    """How many radii reached the search's ceiling."""
    median_q: float | None = None
    """Of the certified rows, when the least failure probability was asked."""
    median_estimate: float | None = None
    """Of the `estimated` rows: their radius if that was asked, else their failure rate. It certifies nothing."""


class Provenance(Record):
    model_sha256: str
    data_sha256: dict[str, str] = {}  # noqa: RUF012
    """Of each file of external weights, by its name."""
    inputs_sha256: str
    """Of the inputs as little-endian float64, in row-major order."""
    version: str


class Report(Record):
    results: list[Row]
    summary: list[Summary]
    provenance: Provenance
    notes: list[str] = []  # noqa: RUF012
    """How the input files were read."""
    request: CertifyOptions | None = None
    subject: Subject | None = None
    finding: str | None = None
    """The first question's best result, in one sentence."""
    job: str | None = None
    """The id of the job, if a server made it."""

    @model_validator(mode="after")
    def _word_the_finding(self) -> Self:
        self.finding = finding(self.summary, self.request) if self.request and self.summary else None
        return self

    def to_pandas(self) -> "pandas.DataFrame":
        """The rows. `interval` becomes two columns."""
        return _table(self.results)

    def _repr_html_(self) -> str:
        first = _table(self.results[:_ROWS_SHOWN]).dropna(axis="columns", how="all").drop(columns="seconds")
        table = first.to_html(index=False, na_rep="–", float_format=str, border=0)
        return f"<p><b>{escape(self.finding or '')}</b></p>{table}<p>{len(first)} of {len(self.results):,} rows</p>"


def _table(rows: list[Row]) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(map(cells, rows), columns=columns(Row))


class ResultPage(Record):
    results: list[Row]
    total: int
    """The rows that can be read so far."""

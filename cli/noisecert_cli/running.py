"""One certification, in this process or on a server."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import noisecert
from noisecert.errors import JobFailedError, NoisecertError
from noisecert.presenting.bar import progress_bar
from noisecert.presenting.spreadsheet import as_csv
from noisecert.readers.files import file_name
from noisecert.schemas.box_question import with_specification
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.estimate import Estimate
from noisecert.schemas.limits import ANSWER_SECONDS, CONNECT_SECONDS, MAX_SECONDS
from noisecert.schemas.model import StoredModel
from noisecert.schemas.overall import Overall
from noisecert.schemas.pace import Pace
from noisecert.schemas.results import Report, Row
from noisecert.schemas.subject import Subject
from noisecert_cli.estimates import warn_if_long

if TYPE_CHECKING:
    from noisecert.client import Client
    from noisecert.model import Model
    from noisecert.readers.data import Dataset


class Outcome(NamedTuple):
    report: Report
    as_html: Callable[[], str]
    as_csv: Callable[[], bytes]


class Unfinished(NamedTuple):
    """A run that was interrupted or failed. It has rows at most, and never a summary or a verdict."""

    cause: KeyboardInterrupt | JobFailedError
    rows: list[Row]
    subject: Subject | None
    as_csv: Callable[[], bytes]


@dataclass(frozen=True)
class Asked:
    model: Path
    data: list[Path] | None
    model_options: dict[str, Any]
    inputs: list[Path]
    input_options: dict[str, Any]
    count: int | None
    fields: dict[str, Any]

    def plan_here(self) -> Estimate:
        return noisecert.plan(*self._load(), **self.fields)

    def plan_on_server(self, url: str, timeout: float = ANSWER_SECONDS) -> Estimate:
        with connect(url, timeout) as client:
            return client.plan(*self._upload(client), **self.fields)

    def here(self, device: str) -> Outcome | Unfinished:
        model, dataset = self._load()
        pace = Pace(planned_seconds=noisecert.plan(model, dataset, **self.fields).estimated_seconds)
        warn_if_long(pace.planned_seconds, self.fields.get("scope"), self.fields.get("methods"))
        kept: dict[int, list[Row]] = {}

        def keep(rows: list[Row]) -> None:
            kept.update({number: list(each) for number, each in groupby(rows, lambda row: row.input)})

        try:
            with progress_bar("Certifying") as show:
                follow = partial(_show_pace, show, pace, time.monotonic())
                report = noisecert.certify(
                    model, dataset, device=device, fraction_done=follow, on_rows=keep, **self.fields
                )
        except KeyboardInterrupt as cause:
            from noisecert.readers.data.fitting import fit_to_request, subject_of

            rows = [row for each in kept.values() for row in each]
            options = with_specification(noisecert.CertifyOptions.parse(self.fields), dataset.specification)
            data = fit_to_request(dataset, model.description, options)
            subject = subject_of(data, model.description, model.name, options)
            return Unfinished(cause, rows, subject, partial(_csv_file, rows, dataset, subject))
        return Outcome(
            report,
            lambda: noisecert.html_report(report, model, dataset),
            partial(_csv_file, report.overall or report.results, dataset, report.subject),
        )

    def on_server(self, url: str, timeout: float = ANSWER_SECONDS) -> Outcome | Unfinished:
        client = connect(url, timeout)
        job = client.submit(*self._upload(client), inputs_name=file_name(self.inputs[0]), **self.fields)
        try:
            warn_if_long(job.estimated_seconds, self.fields.get("scope"), self.fields.get("methods"))
            report = client.report(job)
        except (KeyboardInterrupt, JobFailedError) as cause:
            with suppress(NoisecertError):  # The run's own cause matters more than that its rows cannot be fetched.
                client.cancel(job)
                return Unfinished(cause, list(client.rows(job)), job.subject, partial(client.csv, job))
            raise
        return Outcome(report, partial(client.html_report, job), partial(client.csv, job))

    def load_model(self) -> "Model":
        return noisecert.load(self.model, data=self.data, **self.model_options)

    def load_inputs(self, model: "Model") -> "Dataset":
        """Reads the inputs, and keeps the first `count`, unless their rows together may be one input of the model."""
        from noisecert.readers.data.layout import advising_on_size

        with advising_on_size(None if model.open_shape else model.input_shape):
            dataset = noisecert.load_inputs(self.inputs, **self.input_options)
        is_one = math.prod(dataset.inputs.shape) == math.prod(model.sized_for(dataset).input_shape)
        return dataset if is_one else dataset.first(self.count)

    def upload_model(self, client: "Client") -> StoredModel:
        return client.upload_model(self.model, data=self.data, **self.model_options)

    def upload_inputs(self, client: "Client", model: StoredModel) -> DatasetPart:
        from noisecert.readers.data.layout import advising_on_size

        with advising_on_size(model.input_shape):
            return DatasetPart(dataset=client.upload_inputs(self.inputs, **self.input_options).id, count=self.count)

    def _load(self) -> tuple["Model", "Dataset"]:
        model = self.load_model()
        dataset = self.load_inputs(model)
        return model.sized_for(dataset), dataset

    def _upload(self, client: "Client") -> tuple[StoredModel, DatasetPart]:
        model = self.upload_model(client)
        return model, self.upload_inputs(client, model)


def connect(url: str, timeout: float) -> "Client":
    import httpx

    is_endless = timeout > MAX_SECONDS  # A socket takes no timeout that is much longer.
    return noisecert.Client(url, timeout=httpx.Timeout(None if is_endless else timeout, connect=CONNECT_SECONDS))


def _show_pace(show: Callable[[float, float], None], pace: Pace, began: float, fraction_done: float) -> None:
    seconds = time.monotonic() - began
    pace.note(fraction_done, seconds)
    show(fraction_done, pace.whole_seconds(seconds) - seconds)


def _csv_file(rows: list[Row] | list[Overall], dataset: "Dataset", subject: Subject | None) -> bytes:
    kind = type(rows[0]) if rows else Row
    return "".join(as_csv(kind, rows, dataset.classes, subject)).encode()

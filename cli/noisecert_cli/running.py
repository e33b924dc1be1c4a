"""One certification, in this process or on a server."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import noisecert
from noisecert.presenting.bar import progress_bar
from noisecert.presenting.spreadsheet import as_csv
from noisecert.readers.files import file_name
from noisecert.schemas.dataset import DatasetPart
from noisecert.schemas.results import Report, Row


class Outcome(NamedTuple):
    report: Report
    as_html: Callable[[], str]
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

    def here(self, device: str) -> Outcome:
        dataset = noisecert.load_inputs(self.inputs, **self.input_options)
        model = noisecert.load(self.model, data=self.data, **self.model_options)
        if dataset.x.size != math.prod(model.input_shape):  # or else its rows together may be one input
            dataset = dataset.first(self.count)
        with progress_bar("Certifying") as fraction_done:
            report = noisecert.certify(model, dataset, device=device, fraction_done=fraction_done, **self.fields)
        return Outcome(
            report,
            lambda: noisecert.html_report(report, model, dataset),
            lambda: "".join(as_csv(Row, report.results, dataset.classes, report.subject)).encode(),
        )

    def on_server(self, url: str) -> Outcome:
        client = noisecert.Client(url)
        model = client.upload_model(self.model, data=self.data, **self.model_options)
        dataset = client.upload_inputs(self.inputs, **self.input_options)
        part = DatasetPart(dataset=dataset.id, count=self.count)
        report = client.certify(model, part, inputs_name=file_name(self.inputs[0]), **self.fields)
        return Outcome(report, partial(client.html_report, report.job or ""), partial(client.csv, report.job or ""))

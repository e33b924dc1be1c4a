"""One comparison of two models, in this process or on a server."""

import noisecert
from noisecert.comparing.alike import AGES, about
from noisecert.comparing.comparison import Comparison
from noisecert.comparing.tables import sections
from noisecert.presenting.bar import progress_bar
from noisecert.readers.files import file_name
from noisecert.schemas.subject import Subject
from noisecert_cli.running import Asked, connect
from noisecert_cli.tables import print_finding, print_notes, print_table

_MOST_LINES = 20


def here(old: Asked, new: Asked, device: str) -> Comparison:
    with about("old"):
        old_model = old.load_model()
    with about("new"):
        new_model = new.load_model()
    dataset = old.load_inputs(old_model)
    with progress_bar("Comparing") as show:
        return noisecert.compare(old_model, new_model, dataset, device=device, fraction_done=show, **old.fields)


def on_server(old: Asked, new: Asked, url: str, timeout: float) -> Comparison:
    with connect(url, timeout) as client:
        with about("old"):
            old_model = old.upload_model(client)
        with about("new"):
            new_model = new.upload_model(client)
        inputs = old.upload_inputs(client, old_model)
        return client.compare(old_model, new_model, inputs, inputs_name=file_name(old.inputs[0]), **old.fields)


def print_comparison(comparison: Comparison) -> None:
    for section in sections(comparison, _MOST_LINES):
        print_notes([f"{section.title}:"])
        print_table(section.table)
        if section.more:
            print_notes([f"… and {section.more:,} more, which --csv lists.", ""])
    reports = comparison.old, comparison.new
    findings = [f"\nThe {age} model: {report.finding}" for age, report in zip(AGES, reports, strict=True)]
    notes = [*dict.fromkeys([*comparison.old.notes, *comparison.new.notes]), *findings]
    print_finding(comparison.finding, notes, Subject(warnings=comparison.warnings))

"""`noisecert certify`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from noisecert.errors import InvalidRequestError
from noisecert.schemas.limits import ANSWER_SECONDS
from noisecert.schemas.request import CertifyOptions, Question
from noisecert.schemas.results import ResultPage
from noisecert.schemas.wording import counted
from noisecert_cli.commands import flags, question_flags, reading_flags
from noisecert_cli.commands.flag_groups import with_flags
from noisecert_cli.counterexamples import check_counterexample_file, write_counterexamples
from noisecert_cli.estimates import print_estimate
from noisecert_cli.gate import judge
from noisecert_cli.overall import check_gate, judge_overall, print_overall
from noisecert_cli.running import Asked, Unfinished
from noisecert_cli.tables import print_finding, print_rankings, print_report, print_rows, printable

BELOW_REQUIRED = 1


@with_flags(
    fields=question_flags.fields_of,
    model_options=reading_flags.model_options_of,
    reading=reading_flags.input_options_of,
)
def certify(
    model: flags.ModelPath,
    inputs: Annotated[list[Path], typer.Argument(help=flags.INPUTS_HELP)],
    *,
    fields: dict[str, Any],
    count: flags.Count = None,
    model_options: dict[str, Any],
    reading: dict[str, Any],
    device: flags.Device = None,
    as_json: flags.AsJson = False,
    require: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Exit with 1 unless this share of the inputs is safe at --epsilon and --q."),
    ] = None,
    require_on: Annotated[
        str | None,
        typer.Option(help="With --scope dataset, --require needs every rate within --q, or only failure or error."),
    ] = None,
    data: flags.DataFiles = None,
    server: flags.Server = None,
    server_timeout: flags.ServerTimeout = ANSWER_SECONDS,
    report_file: Annotated[Path | None, typer.Option("--report", metavar="FILE", help="Write an HTML report.")] = None,
    csv_file: Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write all the rows as CSV.")] = None,
    counterexample_file: Annotated[
        Path | None, typer.Option("--counterexamples", metavar="FILE", help="Write the counterexamples as .npz.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how long each method would take.")] = False,
) -> None:
    """Certify inputs, in this process or on a server.

    --q alone finds the largest radius, --epsilon alone the least failure probability, and both give a verdict.

    \b
    Try:         noisecert certify example example --q 0.001 --report report.html
    As a gate:   noisecert certify net.onnx test.csv --epsilon 0.05 --q 0.01 --require 0.95
    Exit status: 0 when done, 1 below --require, 2 for bad input or any other error, 130 after Ctrl-C.
    """
    parsed = CertifyOptions.parse(fields)  # before the slow imports
    if require is not None and not 0 <= require <= 1:  # typer 0.20's range lets NaN through
        raise InvalidRequestError("--require: must be a share from 0 to 1")
    check_gate(parsed, require, require_on)
    flags.check_writable("--report", report_file)
    flags.check_writable("--csv", csv_file)
    check_counterexample_file(counterexample_file)
    asked = Asked(
        flags.model_file(model), data or None, model_options, flags.input_files(inputs), reading, count, fields
    )
    if dry_run:
        estimate = asked.plan_on_server(server, server_timeout) if server else asked.plan_here()
        if as_json:
            print(estimate.model_dump_json(indent=2))
        else:
            print_estimate(estimate)
        return
    outcome = asked.on_server(server, server_timeout) if server else asked.here(device or "auto")
    if isinstance(outcome, Unfinished):
        _show_kept_rows(outcome, parsed.question, as_json, csv_file)
        raise outcome.cause
    report, as_html, as_csv = outcome
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        if report.overall:
            print_overall(report.overall, parsed, report.subject)
        else:
            print_report(report.results, report.summary, subject=report.subject)
            print_rankings(report.rankings, parsed)
        print_finding(report.finding, report.notes, report.subject)
    if report_file:
        report_file.write_text(as_html(), "utf-8")
    if csv_file:
        csv_file.write_bytes(as_csv())
    if counterexample_file:
        print(f"noisecert: {printable(write_counterexamples(report, counterexample_file))}", file=sys.stderr)
    if require is not None:
        gate = judge_overall(report, parsed, require, require_on) if report.overall else judge(report, require)
        for line in gate.remarks:
            print(f"noisecert: {printable(line)}", file=sys.stderr)
        if not gate.is_met:
            raise typer.Exit(BELOW_REQUIRED)


def _show_kept_rows(run: Unfinished, question: Question, as_json: bool, csv_file: Path | None) -> None:
    """The rows of an unfinished run get a file of their own, so that they are never taken for a whole result."""
    if not run.rows:
        return
    if as_json:
        print(ResultPage(results=run.rows, total=len(run.rows)).model_dump_json(indent=2))
    else:
        print_rows(run.rows, question, subject=run.subject)
    remark = f"the run did not finish, so it has no summary; it keeps {counted(len(run.rows), 'row', 'rows')}"
    if csv_file:
        partial_file = csv_file.with_name(f"{csv_file.stem}.partial{csv_file.suffix}")
        partial_file.write_bytes(run.as_csv())
        remark += f" in {partial_file}"
    print(f"noisecert: {printable(remark)}", file=sys.stderr)

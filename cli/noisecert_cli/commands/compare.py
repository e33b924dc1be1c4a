"""`noisecert compare`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from noisecert.schemas.limits import ANSWER_SECONDS
from noisecert.schemas.request import CertifyOptions
from noisecert_cli.commands import flags, question_flags, reading_flags
from noisecert_cli.commands.flag_groups import with_flags
from noisecert_cli.running import Asked

_REMARKS = {
    "not-asked": "no verdict was asked, so this is no gate on noise; give both --epsilon and --q",
    "worse": "the new model is worse",
    "inconclusive": "the comparison could not have found the new model worse under noise, so it shows nothing",
}


def _own_options(age: str) -> Any:
    return typer.Option(metavar="JSON", help=f"Options for the {age} model alone. They override --options.")


def _own_data(age: str) -> Any:
    return typer.Option(metavar="FILE", help=f"The {age} model's external ONNX weights, if not beside it.")


@with_flags(
    fields=question_flags.fields_of,
    model_options=reading_flags.model_options_of,
    reading=reading_flags.input_options_of,
)
def compare(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The earlier model, as an ONNX or PyTorch file.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The model that is to replace it.")],
    inputs: Annotated[list[Path], typer.Argument(help=flags.INPUTS_HELP)],
    *,
    fields: dict[str, Any],
    count: flags.Count = None,
    model_options: dict[str, Any],
    old_options: Annotated[str, _own_options("old")] = "{}",
    new_options: Annotated[str, _own_options("new")] = "{}",
    old_data: Annotated[list[Path] | None, _own_data("old")] = None,
    new_data: Annotated[list[Path] | None, _own_data("new")] = None,
    reading: dict[str, Any],
    device: flags.Device = None,
    server: flags.Server = None,
    server_timeout: flags.ServerTimeout = ANSWER_SECONDS,
    as_json: flags.AsJson = False,
    report_file: Annotated[Path | None, typer.Option("--report", metavar="FILE", help="Write an HTML report.")] = None,
    csv_file: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Write both models' answers as CSV.")
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Also fail if the comparison could not have failed.")
    ] = False,
) -> None:
    """Ask two models the same question, and list the inputs that got worse.

    \b
    Try:         noisecert compare example-robust example example --epsilon 0.35 --q 0.01
    Exit status: 1 if an input went from safe to unsafe, or from right to wrong; 2 for any error;
                 130 after Ctrl-C; otherwise 0.
    """
    CertifyOptions.parse(fields)  # This comes before the slow imports.
    flags.check_writable("--report", report_file)
    flags.check_writable("--csv", csv_file)

    def ask(model: str, data: list[Path] | None, flag: str, own_options: str) -> Asked:
        keywords = model_options | flags.json_object(flag, own_options)
        files = flags.input_files(inputs)
        return Asked(flags.model_file(model), data or None, keywords, files, reading, count, fields)

    both = ask(old, old_data, "--old-options", old_options), ask(new, new_data, "--new-options", new_options)
    from noisecert_cli import comparing

    comparison = (
        comparing.on_server(*both, server, server_timeout) if server else comparing.here(*both, device or "auto")
    )
    if as_json:
        print(comparison.model_dump_json(indent=2))
    else:
        comparing.print_comparison(comparison)
    if report_file:
        report_file.write_text(comparison.to_html(), "utf-8")
    if csv_file:
        csv_file.write_bytes(comparison.to_csv().encode())
    if comparison.outcome != "no-worse":
        print(f"noisecert: {_REMARKS[comparison.outcome]}", file=sys.stderr)
    raise typer.Exit(int(comparison.outcome != "no-worse" if strict else comparison.outcome == "worse"))

"""`noisecert train`."""

import logging
import sys
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

import noisecert
from noisecert.presenting.bar import progress_bar
from noisecert.schemas.training import Epoch, TrainingMethod, TrainOptions
from noisecert_cli.commands import flags, reading_flags
from noisecert_cli.commands.flag_groups import with_flags
from noisecert_cli.tables import print_notes

_METHODS = flags.choices(get_args(TrainingMethod), TrainOptions.model_fields["method"].default)
_HEADER = "epoch  epsilon     loss   clean  certified  seconds"


@with_flags(reading=reading_flags.input_options_of)
def train(
    inputs: Annotated[list[Path], typer.Argument(help=f"With labels. {flags.INPUTS_HELP}")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The ONNX file to write.")] = Path("trained.onnx"),
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="mnist, cifar10, or a JSON file of training fields.")
    ] = None,
    architecture: Annotated[
        str | None, typer.Option(metavar="NAME|JSON", help="small, medium, large, mlp, or a list of layers.")
    ] = None,
    method: Annotated[str | None, typer.Option(help=f"{_METHODS}.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The number of epochs in all.")] = None,
    warmup_epochs: Annotated[int | None, typer.Option(help="The first epochs, which have no noise.")] = None,
    ramp_epochs: Annotated[int | None, typer.Option(help="The epochs over which the noise grows.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="The inputs in one step.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The learning rate of AdamW.")] = None,
    epsilon: Annotated[float | None, typer.Option(help="The half-width of the noise to train for.")] = None,
    q: Annotated[float | None, typer.Option(help="The failure probability in proven-ibp's loss.")] = None,
    kappa: Annotated[float | None, typer.Option(help="The last weight of the clean loss.")] = None,
    ramp_rate: Annotated[float | None, typer.Option(help="How much the ramp bends.")] = None,
    grad_clip: Annotated[float | None, typer.Option(help="The most that the gradient's norm may be.")] = None,
    seed: Annotated[int | None, typer.Option(help="Of the first weights and the shuffling.")] = None,
    hidden: Annotated[list[str] | None, typer.Option(metavar="N,…", help="The hidden widths of mlp.")] = None,
    options: Annotated[str, typer.Option(metavar="JSON", help='Any training fields, such as {"classes": 10}.')] = "{}",
    validation: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="The inputs that accuracies are measured on.")
    ] = None,
    count: flags.Count = None,
    *,
    reading: dict[str, Any],
    device: flags.Device = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each epoch as a line of JSON.")] = False,
) -> None:
    """Train a classifier that certifies, in this process.

    The defaults are the paper's, unless the run is short.

    If the run is interrupted, the same command goes on from its last epoch.
    """
    widths = flags.numbers("--hidden", hidden)
    fields = (flags.recipe(recipe) if recipe else {}) | flags.json_object("--options", options)
    fields |= flags.given(
        architecture=architecture and flags.architecture_of(architecture),
        method=method,
        epochs=epochs,
        warmup_epochs=warmup_epochs,
        ramp_epochs=ramp_epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        epsilon=epsilon,
        q=q,
        kappa=kappa,
        ramp_rate=ramp_rate,
        grad_clip=grad_clip,
        seed=seed,
        hidden=widths and [int(each) if each.is_integer() else each for each in widths],
    )
    parsed = TrainOptions.parse(fields)  # before the slow imports
    flags.check_writable("--output", output)
    dataset = noisecert.load_inputs(flags.input_files(inputs), **reading).first(count)
    held_out = noisecert.load_inputs(flags.input_files(validation), **reading) if validation else None
    from noisecert.training import run

    def show(figures: Epoch) -> None:
        if figures.epoch == 1 and not as_json:
            print_notes([*_legend(figures), _HEADER])
        print(figures.model_dump_json() if as_json else _line(figures), flush=True)

    logging.getLogger(run.__name__).addHandler(logging.NullHandler())  # the warning is printed last, below
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    with progress_bar("Training") as fraction_done:
        trained = run.train(
            dataset,
            validation=held_out,
            checkpoint=checkpoint,
            device=device or "auto",
            progress=show,
            fraction_done=fraction_done,
            on_start=None if as_json else print_notes,
            **fields,
        )
    trained.save(output)
    checkpoint.unlink()
    if trained.warning:
        print_notes([] if as_json else [f"Wrote {output}."])
        print(f"noisecert: warning: {trained.warning}", file=sys.stderr)
    elif not as_json:
        question = f"--epsilon {parsed.measured_epsilon:g} --q {parsed.test_q:g}"
        print_notes([f"Wrote {output}. For a proof: noisecert certify {output} INPUTS {question}"])


def _legend(at: Epoch) -> list[str]:
    if at.measured_inputs is None:  # the checkpoint of an earlier version does not say
        return []
    measured = f"{at.measured_inputs:,} of the training inputs, so new inputs may fare worse"
    if at.validation_inputs:
        measured = f"the {at.validation_inputs:,} validation inputs"
    return [
        f"The loss is on the {at.training_inputs:,} training inputs, while the noise grows to that line's epsilon.",
        f"The accuracies are on {measured}.",
        f"Clean is without noise. Certified is always at epsilon {at.test_epsilon:g} and Q {at.test_q:g}, "
        "by the training bounds, and is no proof.",
    ]


def _line(at: Epoch) -> str:
    accuracies = f"{at.clean_accuracy:7.1%} {at.certified_accuracy:10.1%}"
    return f"{at.epoch:5} {at.epsilon:8.4f} {at.loss:8.4f} {accuracies} {at.seconds:8.1f}"

"""Defaults for a short run. The paper's are made for some ten thousand steps, and learn nothing in a few dozen."""

import math

from noisecert.schemas.training import FULL_EPOCHS, TrainOptions

FEW_STEPS = 500
_TUNING = ("batch_size", "learning_rate", "warmup_epochs", "ramp_epochs", "ramp_rate", "kappa", "decay_epochs")
_BATCH_SIZES = (256, 128, 64, 32, 16)
_LEARNING_RATE = 2e-3
_RAMP_SHARE = 0.75
_STEPS_FOR_A_BOUND = 300  # in fewer, a bound that weighs as much as the clean loss drives the network to a constant
_GENTLE_KAPPA = 0.9


def steps(options: TrainOptions, inputs: int) -> int:
    return options.epochs * math.ceil(inputs / options.batch_size)


def is_short(options: TrainOptions, inputs: int) -> bool:
    return options.epochs < FULL_EPOCHS and steps(options, inputs) < FEW_STEPS


def tuning_given(options: TrainOptions) -> list[str]:
    """They work together, so a user who sets one keeps the paper's defaults for the rest."""
    return [name for name in _TUNING if name in options.model_fields_set]


def for_short_run(options: TrainOptions, inputs: int) -> tuple[TrainOptions, list[str]]:
    """The options to run with, and notes that say what was chosen."""
    size = next((each for each in _BATCH_SIZES if options.epochs * inputs >= FEW_STEPS * each), _BATCH_SIZES[-1])
    chosen: dict[str, float] = {"batch_size": size, "learning_rate": _LEARNING_RATE}
    if options.method != "standard":
        chosen |= {"warmup_epochs": 0, "ramp_epochs": math.ceil(_RAMP_SHARE * options.epochs)}
    batches = math.ceil(inputs / size)
    more = []
    if options.method in ("ibp", "proven-ibp") and options.epochs * batches < _STEPS_FOR_A_BOUND:
        chosen["kappa"] = _GENTLE_KAPPA
        more.append(
            "So few steps go mostly to learning the classes, and the model may certify little. For one that "
            "certifies more, raise epochs or train on more inputs."
        )
    listed = ", ".join(f"{name} {value:g}" for name, value in chosen.items())
    return options.model_copy(update=chosen), [f"This is a short run, so it takes {listed}.", *more]

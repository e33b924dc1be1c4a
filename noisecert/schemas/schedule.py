"""How epsilon, kappa, beta and the learning rate change from epoch to epoch."""

import math
from typing import NamedTuple

from noisecert.schemas.training import TrainOptions


class Stage(NamedTuple):
    epsilon: float
    kappa: float
    """The weight of the clean loss."""
    beta: float
    """The weight of the interval bound, against the probabilistic one."""
    learning_rate: float


def stage(options: TrainOptions, epoch: float) -> Stage:
    """After this many epochs, or a fraction of one. A jump in epsilon would kill most neurons, so steps follow it."""
    share = 0.0 if options.method == "standard" else _ramp(options, epoch)
    return Stage(
        epsilon=share * options.epsilon,
        kappa=1 + share * (options.kappa - 1) if options.method != "noise" else float(share == 0),
        beta=1 - share if options.method == "proven-ibp" else 1.0,
        learning_rate=options.learning_rate * 0.1 ** sum(epoch > each for each in options.decay_epochs),
    )


def _ramp(options: TrainOptions, epoch: float) -> float:
    into = epoch - options.warmup_epochs
    rate = options.ramp_rate
    if not 0 < into < options.ramp_epochs:
        return float(into > 0)
    part = into / options.ramp_epochs
    return math.expm1(rate * part) / math.expm1(rate) if rate else part

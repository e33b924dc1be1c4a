"""Whether a finished run has learnt anything, and if not, what to change."""

from typing import NamedTuple

import numpy as np

from noisecert.schemas.base import Indices
from noisecert.schemas.short_runs import FEW_STEPS, steps
from noisecert.schemas.training_plan import TrainingPlan

_LEAST_GAIN = 0.2  # of the way from guessing to no mistakes
_CLEAR_FACTOR = 3  # among many classes, a low accuracy can be far better than guessing
_WIDE_RANGE = 20


class Answers(NamedTuple):
    """A model's, on clean inputs."""

    predictions: Indices
    labels: Indices

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.predictions == self.labels))

    @property
    def guessing(self) -> float:
        """The accuracy of always answering the commonest label."""
        return float(np.bincount(self.labels).max() / len(self.labels))

    @property
    def is_constant(self) -> bool:
        return len(np.unique(self.predictions)) == 1

    @property
    def is_poor(self) -> bool:
        return self.accuracy < min(self.guessing + _LEAST_GAIN * (1 - self.guessing), _CLEAR_FACTOR * self.guessing)


def warning(plan: TrainingPlan, count: int, span: float, training: Answers, validation: Answers | None) -> str | None:
    """`count` and `span` are the number of the training inputs and the width of their range."""
    if training.is_constant or training.is_poor:
        return f"{_symptom(training, 'training')} {_advice(plan, count, span)}"
    if validation is not None and validation.guessing < 1 and validation.is_poor:  # a single class shows nothing
        return (
            f"{_symptom(validation, 'validation')} It gets {training.accuracy:.0%} of the training inputs right, so "
            "check that both sets are scaled and labelled alike, or train on more inputs."
        )
    return None


def _symptom(answers: Answers, which: str) -> str:
    inputs = f"{len(answers.labels):,} {which} inputs that it was tried on"
    if answers.is_constant:
        return (
            f"The model is of no use: it answers class {answers.predictions[0]} for all {inputs}. "
            "Noise cannot change such an answer, so a certificate of it means nothing."
        )
    return (
        f"The model is little or no better than a guess: it gets {answers.accuracy:.0%} right of the {inputs}, and "
        f"always answering the commonest class would get {answers.guessing:.0%}."
    )


def _advice(plan: TrainingPlan, count: int, span: float) -> str:
    options = plan.options
    advice = []
    if span > _WIDE_RANGE and options.normalize is None:
        advice.append("Scale the inputs to about 0 to 1, as with the input option divide_by, or set normalize.")
    if (taken := steps(options, count)) < FEW_STEPS:
        advice.append(f"The run had only {taken} step{'s' * (taken > 1)}, so raise epochs.")
    if plan.tuned:
        advice.append(f"If you leave out {', '.join(plan.tuned)}, it gets settings that suit a short run.")
    if options.method != "standard":
        advice.append(
            f"The noise may be too large to learn under: lower epsilon from {options.epsilon:g}. "
            "A run with the method standard shows what can be learnt without noise."
        )
    return " ".join(advice or ["Check that the labels belong to the inputs, or try another learning_rate."])

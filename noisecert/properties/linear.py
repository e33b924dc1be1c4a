"""The property `linear`: the outputs stay out of regions that linear inequalities enclose. This is VNN-LIB's form."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from noisecert.errors import InvalidRequestError
from noisecert.properties.base import Kind
from noisecert.properties.clauses import LEAST_WEIGHT, Clauses, WeightedSums, clause_starts
from noisecert.properties.clean import Clean
from noisecert.properties.heads import on_scores, own_outputs
from noisecert.properties.words import Event, Statement, abridged, computed, first_of, number
from noisecert.schemas.base import Floats, LongList, Mask, Strict, plain
from noisecert.schemas.limits import LARGEST_MAGNITUDE, MAX_INEQUALITIES, MAX_PROPERTY_WEIGHTS

if TYPE_CHECKING:
    from noisecert.schemas.model import ModelDescription
    from noisecert.schemas.subject import Subject

_Number = Annotated[float, Field(strict=True, ge=-LARGEST_MAGNITUDE, le=LARGEST_MAGNITUDE)]
_SMALLEST_WEIGHT = 1e-30
_MOST_TERMS = 12
_LONGEST_WORDS = 200  # Every row carries them.


class Inequality(Strict):
    """`weights · outputs ≤ at_most`."""

    weights: Annotated[LongList[_Number], Field(min_length=1, max_length=MAX_PROPERTY_WEIGHTS), BeforeValidator(plain)]
    at_most: _Number

    @field_validator("weights")
    @classmethod
    def _check_weights(cls, weights: list[float]) -> list[float]:
        if not (sizes := [abs(weight) for weight in weights if weight]):
            raise ValueError("are all 0, so the inequality says nothing about the outputs")
        if min(sizes) < max(_SMALLEST_WEIGHT, 2 * LEAST_WEIGHT * max(sizes)):
            raise ValueError(f"each must be 0, or at least {_SMALLEST_WEIGHT:g} and 2e-18 of the largest")
        return weights

    def __str__(self) -> str:
        terms = [
            f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{number(abs(weight))}·'}y{position}"
            for position, weight in enumerate(self.weights)
            if weight
        ]
        total = abridged(terms, " ", _MOST_TERMS).removeprefix("+ ")
        return f"{'-' + total[2:] if total.startswith('-') else total} ≤ {number(self.at_most)}"


class LinearProperty(Kind):
    """No inner list of `unsafe` has all its inequalities true."""

    kind: Literal["linear"] = "linear"
    unsafe: Annotated[LongList[Annotated[LongList[Inequality], Field(min_length=1)]], Field(min_length=1)]

    is_about_values: ClassVar[bool] = True
    may_fail_without_noise: ClassVar[bool] = True

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if (count := sum(self._lengths)) > MAX_INEQUALITIES:
            raise ValueError(f"{count:,} inequalities is past the limit of {MAX_INEQUALITIES:,}")
        if (weights := sum(len(each.weights) for each in self._inequalities)) > MAX_PROPERTY_WEIGHTS:
            raise ValueError(f"{weights:,} weights is past the limit of {MAX_PROPERTY_WEIGHTS:,}")
        return self

    def check(self, model: "ModelDescription") -> None:
        super().check(model)
        count = model.outputs.count
        for each in self._inequalities:
            if len(each.weights) != count:
                raise InvalidRequestError(
                    f"property: an inequality has {len(each.weights):,} weight{'s' * (len(each.weights) != 1)}, but "
                    f"the model has {count:,} output{'s' * (count != 1)}; give one for each"
                )

    def clauses(self, clean: Clean) -> Clauses:
        return on_scores(self._sums(len(clean)), clean, self._lengths)

    def fails(self, clean: Clean, noisy: Floats) -> Mask:
        return np.asarray(self._true_clauses(own_outputs(noisy, clean.outputs)).any(1))

    def in_words(self, subject: "Subject") -> str:
        if condition := self._condition:
            return f"never {condition}"
        return f"the outputs stay out of the unsafe set that is defined by {self._size}"

    def in_full(self, subject: "Subject") -> Statement:
        which = "this is" if len(self.unsafe) == 1 else "any one of these is"
        return Statement(
            f"The model's outputs, which are numbered from y0, are unsafe if {which} true:",
            first_of([_joined(clause) for clause in self.unsafe]),
        )

    def what_broke(self, clean: Clean, noisy: Floats) -> str:
        values = own_outputs(noisy, clean.outputs)
        clause = self.unsafe[int(self._true_clauses(values).argmax())]
        used = np.flatnonzero(np.any([each.weights for each in clause], axis=0))
        shown = abridged([f"y{position} = {computed(values[0, position])}" for position in used], most=_MOST_TERMS)
        return f"the outputs are unsafe: {shown}, so {_joined(clause)}"

    def event(self, subject: "Subject", common_prediction: int | None) -> Event:
        return Event(
            they="give unsafe outputs",
            it="gives unsafe outputs",
            it_did="gave unsafe outputs",
            happens="the outputs are unsafe",
            never="the outputs cannot be unsafe",
            limits=(
                f"Outputs count as unsafe only if {condition}."
                if (condition := self._condition)
                else f"What counts as unsafe is defined by {self._size}.",
            ),
        )

    @property
    def _size(self) -> str:
        count = sum(self._lengths)
        return f"{count:,} inequalit{'y' if count == 1 else 'ies'} in the request"

    @property
    def _condition(self) -> str | None:
        """The unsafe set as one formula, unless that would be too long for a sentence."""
        if sum(self._lengths) > _MOST_TERMS:
            return None
        is_alone = len(self.unsafe) == 1
        text = " or ".join(
            _joined(each) if is_alone or len(each) == 1 else f"({_joined(each)})" for each in self.unsafe
        )
        return text if len(text) <= _LONGEST_WORDS else None

    def _true_clauses(self, values: Floats) -> Mask:
        """Says which inner lists have all their inequalities true, for each row of outputs."""
        sums = self._sums(1)
        is_true = ~(values @ sums.weights[0].T + sums.offsets < 0)
        return np.asarray(np.logical_and.reduceat(is_true, clause_starts(self._lengths), axis=1))

    @property
    def _lengths(self) -> tuple[int, ...]:
        return tuple(map(len, self.unsafe))

    @property
    def _inequalities(self) -> list[Inequality]:
        return [each for clause in self.unsafe for each in clause]

    def _sums(self, inputs: int) -> WeightedSums:
        weights = -np.array([[each.weights for each in self._inequalities]])
        return WeightedSums(weights, np.tile([each.at_most for each in self._inequalities], (inputs, 1)))


def _joined(clause: list[Inequality]) -> str:
    return abridged([str(each) for each in clause], " and ", _MOST_TERMS)

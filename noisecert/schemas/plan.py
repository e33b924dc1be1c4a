"""A request with every default settled, and cut into chunks.

The library and the service follow the same plan, so they compute the same rows.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import Annotated, Any

from pydantic import Field, PrivateAttr

from noisecert.errors import TooLargeError
from noisecert.methods import AUTO, AUTOMATIC, BEST, METHODS
from noisecert.methods.part_schedule import draws_behind_best, part_schedule
from noisecert.methods.schedule import Schedule, schedule, seconds
from noisecert.methods.steps import Step
from noisecert.noise.directions import count_directions
from noisecert.properties.sizes import check_property, proof_rows
from noisecert.schemas import dataset_scope, limits
from noisecert.schemas.base import WHEN_SET, Floats, Record
from noisecert.schemas.breakdown.parts import Parts, find_parts, noisy_features
from noisecert.schemas.column_kinds import ColumnKind, alike_runs
from noisecert.schemas.fitted_noise import FittedNoise
from noisecert.schemas.grounds import is_proof
from noisecert.schemas.inputs import as_stream
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.request import DEFAULT_Q, CertifyOptions
from noisecert.schemas.rounded_inputs import check_noise
from noisecert.schemas.streams import Stream
from noisecert.schemas.wording import duration

_MINUTE = 60
_HOUR = 3600
_CHUNK_SECONDS = 4.0
_CHUNK_ROWS = 1000
# Every part of a breakdown has a fixed cost in each chunk, so its chunks may be longer, up to so many times that cost.
_REPAID = 8
_CHUNK_SECONDS_OF_A_BREAKDOWN = 20.0
_CHUNK_ROWS_OF_A_BREAKDOWN = 5000
_FAILURES_EXPECTED = 30
_LEAST_SAMPLES = 10_000
_SAMPLES_WITHOUT_Q = 100_000


class Cell(Record):
    """One method and one question. Each input gets one row for each cell."""

    method: str
    q: float | None
    epsilon: float | None
    asks_about_box: Annotated[bool, Field(exclude_if=lambda value: not value)] = False
    """Whether the question is if every point of the input's box is safe."""


class Plan(Record):
    options: CertifyOptions
    cells: list[Cell]
    max_epsilon: float
    max_samples: int
    inputs: int
    chunk_size: int
    left_out: dict[str, str] = {}  # noqa: RUF012
    """Why each of these methods is not run. Its rows are `skipped`."""
    draws_for_each: Annotated[int | None, WHEN_SET] = None
    """The draws that each input gets, if the scope is the whole data set. Such a plan has no cells."""
    parts: Annotated[Parts | None, WHEN_SET] = None
    """The features or channels of a breakdown. Each input has its cells' rows for the whole noise, then for each."""

    directions: Annotated[int | None, WHEN_SET] = None
    """How many independent numbers the noise is made of, if they are few enough to split their range."""
    column_kinds: Annotated[list[ColumnKind] | None, WHEN_SET] = None
    """The model's, with the inputs' words that it does not know."""
    alike_runs: Annotated[int | None, WHEN_SET] = None
    """Into how many stretches with the same categories and blanks a table's inputs fall."""
    _noise: FittedNoise | None = PrivateAttr(None)
    _proof_rows: int | None = PrivateAttr(None)

    def fitted_noise(self, model: ModelDescription) -> FittedNoise:
        """Gives the noise for the plan's model. It is kept, since a large correlation takes a moment to factor."""
        self._noise = self._noise or FittedNoise(self.options.noise, model.input_shape, kinds=self.column_kinds)
        return self._noise

    def proof_rows(self, model: ModelDescription) -> int:
        """Gives how many linear inequalities a proof of the plan's property rules out on this model."""
        self._proof_rows = self._proof_rows or proof_rows(self.options.what_must_hold, model)
        return self._proof_rows

    @property
    def part_count(self) -> int:
        return len(self.parts) if self.parts else 0

    @property
    def rows_per_input(self) -> int:
        return len(self.cells) * (1 + self.part_count)

    @property
    def notes(self) -> list[str]:
        return self.parts.notes if self.parts else []

    @property
    def chunks(self) -> int:
        return math.ceil(self.inputs / self.chunk_size)

    def batches(self, inputs: int, chunks: int) -> int:
        """Counts how often the work that inputs share is done. Inputs with noise sizes of their own share none."""
        if self.options.noise.differs_by_input:
            return inputs
        return max(chunks, round(inputs * self.alike_runs / self.inputs)) if self.alike_runs else chunks

    def chunk(self, number: int) -> slice:
        return slice(number * self.chunk_size, min((number + 1) * self.chunk_size, self.inputs))

    def samples(self, q: float | None) -> int:
        """Gives the draws in one sampled test, unless `max_seconds` leaves time for fewer."""
        if rows := self.options.noise.law.finite_draws:
            return min(rows, self.options.samples or self.max_samples)
        return self.options.samples or min(self.usual_samples(q), self.max_samples)

    @property
    def fewest_samples(self) -> int:
        """No sampled test of this request has fewer draws, whatever its `q`."""
        return self.options.samples or min(_LEAST_SAMPLES, self.max_samples)

    @staticmethod
    def usual_samples(q: float | None) -> int:
        """Gives the draws in one sampled test, unless the request sets or caps them."""
        return _SAMPLES_WITHOUT_Q if q is None else round(max(_LEAST_SAMPLES, _FAILURES_EXPECTED / q))

    @property
    def residuals_sha256(self) -> str | None:
        residuals = self.options.noise.residuals
        return residuals.sha256 if residuals else None

    @property
    def boxes_sha256(self) -> str | None:
        boxes = self.options.noise.boxes
        return boxes.sha256() if boxes else None

    def recorded(self, asked: CertifyOptions) -> CertifyOptions:
        """Gives the request as a result keeps it: as it was asked, but with any residuals as they were used."""
        return asked.model_copy(update={"noise": asked.noise.with_residuals(self.options.noise.residuals)})

    def with_options(self, **changed: Any) -> "Plan":
        """Gives a copy in which these fields of the request differ. The cells stay as they are."""
        return self.model_copy(update={"options": self.options.model_copy(update=changed)})


def make_plan(
    model: ModelDescription,
    options: CertifyOptions,
    inputs: Floats | Stream,
    default_max_samples: int = limits.DEFAULT_MAX_SAMPLES,
    columns: Sequence[str] = (),
    kinds: list[ColumnKind] | None = None,
) -> Plan:
    """`columns` name the inputs' features, in the model's order. The plan's own noise has lists in place of names."""
    check_property(options.what_must_hold, model)
    kinds = kinds or model.column_kinds
    noise = FittedNoise(options.noise, model.input_shape, columns or model.features or (), kinds)
    noise.check(inputs)
    if model.input_type:
        check_noise(model.input_type, noise, inputs, model.input_shape, options.epsilon)
    options = options.model_copy(update={"noise": noise.noise})
    if options.scope == "dataset":
        return _dataset_plan(model, options, noise, len(inputs))
    cells = [cell for method in _methods(options, model) for cell in _cells(method, options)]
    has_still = noise.has_still(inputs)
    readings = noise.readings(inputs[:]) if has_still else inputs
    plan = Plan(
        options=options,
        cells=cells,
        max_epsilon=options.max_epsilon or _default_ceiling(readings, noise.small_size(inputs, options.seed)),
        max_samples=options.max_samples or options.samples or default_max_samples,
        inputs=len(inputs),
        chunk_size=1,
        column_kinds=kinds,
        alike_runs=len(alike_runs(kinds, inputs[:])) if kinds and has_still else None,
    )
    plan._noise = noise
    has_size = noise.has_size(inputs)
    plan.directions = count_directions(has_size, noise.mixing)
    if options.breakdown:
        names = columns or model.features or ()
        plan.parts = find_parts(options, model.input_shape, names, noisy_features(noise, inputs), len(cells))
        plan.parts.directions = plan.parts.fewest_directions(has_size, noise.mixing)
    _check_size(plan, model)
    steps = schedule(plan, model)
    plan.left_out = _too_slow_unasked(options, steps, model)
    running = [step for name, own in steps.items() if name not in plan.left_out for step in own]
    for_a_part = [step for own in part_schedule(plan, model).values() for step in own]
    if plan.parts:
        plan.parts.draws_behind_best = draws_behind_best(plan, for_a_part)
    plan.chunk_size = _largest_chunk(plan, running, for_a_part)
    if plan.chunks > 1:  # As near to equal chunks in pairs as whole inputs allow, so two workers end together.
        plan.chunk_size = math.ceil(len(inputs) / (plan.chunks + plan.chunks % 2))
    return plan


def _check_size(plan: Plan, model: ModelDescription) -> None:
    if (rows := plan.rows_per_input * plan.inputs) > limits.MAX_ROWS:
        raise TooLargeError(f"{rows:,} rows is past the limit of {limits.MAX_ROWS:,}; split the job")
    values = rows * (model.outputs.count or 0) * plan.options.what_must_hold.is_about_values
    if values > limits.MAX_ROW_VALUES:
        raise TooLargeError(
            f"the rows would carry {values:,} clean values, past the limit of {limits.MAX_ROW_VALUES:,}; split the job"
        )


def _largest_chunk(plan: Plan, for_the_whole: list[Step], for_a_part: list[Step]) -> int:
    def time(inputs: int, chunks: int) -> float:
        batches = plan.batches(inputs, chunks)
        return seconds(for_the_whole, inputs, batches) + plan.part_count * seconds(for_a_part, inputs, batches)

    # Where the shared work alone takes long, a chunk has enough inputs to repay it.
    shared = time(inputs=0, chunks=1)
    budget = max(_CHUNK_SECONDS, shared, min(_REPAID * shared, _CHUNK_SECONDS_OF_A_BREAKDOWN) if plan.parts else 0)
    affordable = int(budget / max(1e-9, time(inputs=1, chunks=0)))
    most_rows = _CHUNK_ROWS_OF_A_BREAKDOWN if plan.parts else _CHUNK_ROWS
    return max(1, min(affordable, most_rows // plan.rows_per_input))


def _dataset_plan(model: ModelDescription, options: CertifyOptions, noise: FittedNoise, inputs: int) -> Plan:
    draws = dataset_scope.draws_for_each(options, inputs)
    plan = Plan(
        options=options,
        cells=[],
        max_epsilon=max(dataset_scope.sizes(options)),
        max_samples=draws * inputs,
        inputs=inputs,
        chunk_size=dataset_scope.chunk_size(model, options, draws),
        draws_for_each=draws,
        column_kinds=list(noise.kinds) if noise.kinds else None,
    )
    plan._noise = noise
    return plan


def _methods(options: CertifyOptions, model: ModelDescription) -> list[str]:
    automatic = [name for name in AUTOMATIC if name in model.methods]
    methods: list[str] = []
    for name in options.methods:
        methods += automatic if name == AUTO else [name]
    return list(dict.fromkeys(methods))


def _cells(method: str, options: CertifyOptions) -> list[Cell]:
    qs: list[float | None] = [*options.q] if options.q else [None if options.epsilon else DEFAULT_Q]
    if method != BEST and METHODS[method].guarantee == "worst-case":
        qs = [0.0 if options.norm == "inf" and options.noise.law.is_bounded else None]
    epsilons: list[float | None] = [*options.epsilon] if options.epsilon else [None]
    return [
        Cell(method=method, q=q, epsilon=epsilon, asks_about_box=options.asks_about_boxes)
        for q, epsilon in product(qs, epsilons)
    ]


def _default_ceiling(inputs: Floats | Stream, small_size: float) -> float:
    """Gives an epsilon large enough for the least disturbed feature's noise to be ten times the inputs' range."""
    lowest, highest = as_stream(inputs).span()
    span = max(1.0, max(highest, 0.0) - min(lowest, 0.0))
    return float(min(10 * span / small_size, limits.LARGEST_MAGNITUDE))


def _too_slow_unasked(options: CertifyOptions, steps: Schedule, model: ModelDescription) -> dict[str, str]:
    """Without `max_seconds`, `auto` leaves out a proof that would take over an hour. A named method always runs.

    On a sensitive model the limit is a minute, since a proof that takes longer there is seldom worth the wait.
    """
    unasked = (
        step
        for name, own in steps.items()
        for step in own
        if name not in options.methods and is_proof(step.method.guarantee) and step.units and not options.max_seconds
    )
    times = {step.method.name: step.usual_seconds for step in unasked}

    def in_words(each: float) -> str:
        return f"{math.ceil(each / _HOUR):,} hours" if each > _HOUR else duration(each)

    return {
        method: f"the proof was left out, since it would take about {in_words(each)} for each input on two "
        f"CPU cores; ask for {method} by name to run it anyway"
        for method, each in times.items()
        if each > (_MINUTE if model.is_sensitive else _HOUR)
    }

"""A request with every default settled, and cut into chunks.

The library and the service follow the same plan, so they compute the same rows.
"""

import math
from itertools import product

from noisecert.errors import TooLargeError
from noisecert.schemas import limits
from noisecert.schemas.base import Floats, Record
from noisecert.schemas.inputs import check_within, clip_limits, per_feature
from noisecert.schemas.model import ModelDescription
from noisecert.schemas.request import DEFAULT_Q, SAMPLED_METHODS, WORST_CASE_METHODS, CertifyOptions, MethodName

_CHUNK_MULTIPLY_ADDS = 2e11  # a few seconds on two cores
_BOUNDING_IN_AN_HOUR = 1.5e14  # multiply-adds on two cores, as timed on a ResNet-20
_AUTOMATIC: list[MethodName] = ["sharp", "monte-carlo"]
_CHUNK_ROWS = 1000
_SEARCH_EVALUATIONS = 4
_SHARP_COST = {"normal": 4, "high": 40}  # in runs of i-proven
_FAILURES_EXPECTED = 30
_LEAST_SAMPLES = 10_000
_SAMPLES_WITHOUT_Q = 100_000
SPLITTING_EVALUATIONS = 1_000_000
_DRAWING = 50  # what one random number costs, in multiply-adds
_RELAXING = 100_000  # and what one neuron adds to a bound, which is most of it where neurons share their weights


class Cell(Record):
    """One method and one question. Each input gets one row for each cell."""

    method: MethodName
    q: float | None
    epsilon: float | None


class Plan(Record):
    options: CertifyOptions
    cells: list[Cell]
    max_epsilon: float
    max_samples: int
    inputs: int
    chunk_size: int
    left_out: dict[MethodName, str] = {}  # noqa: RUF012
    """Why each of these methods is not run. Its rows are `skipped`."""

    @property
    def chunks(self) -> int:
        return math.ceil(self.inputs / self.chunk_size)

    def chunk(self, number: int) -> slice:
        return slice(number * self.chunk_size, min((number + 1) * self.chunk_size, self.inputs))

    def samples(self, q: float | None) -> int:
        """The draws in one sampled test. They are fixed here, before any is made."""
        return self.options.samples or min(usual_samples(q), self.max_samples)

    @property
    def fewest_samples(self) -> int:
        """No sampled test of this request has fewer draws, whatever its `q`."""
        return self.options.samples or min(_LEAST_SAMPLES, self.max_samples)

    @property
    def evaluations(self) -> int:
        """The most draws in one estimate by splitting."""
        return self.options.samples or min(SPLITTING_EVALUATIONS, self.max_samples)


def usual_samples(q: float | None) -> int:
    """The draws in one sampled test, unless the request sets or caps them."""
    return _SAMPLES_WITHOUT_Q if q is None else round(max(_LEAST_SAMPLES, _FAILURES_EXPECTED / q))


def make_plan(
    model: ModelDescription,
    options: CertifyOptions,
    inputs: Floats,
    default_max_samples: int = limits.DEFAULT_MAX_SAMPLES,
) -> Plan:
    scale = per_feature("noise.scale", options.noise.scale, model.input_shape)
    if options.noise.clip:
        check_within(inputs, *clip_limits(options.noise.clip, model.input_shape))
    cells = [cell for method in _methods(options, model) for cell in _cells(method, options)]
    if (rows := len(cells) * len(inputs)) > limits.MAX_ROWS:
        raise TooLargeError(f"{rows:,} rows is past the limit of {limits.MAX_ROWS:,}; split the job")
    plan = Plan(
        options=options,
        cells=cells,
        max_epsilon=options.max_epsilon or _default_ceiling(inputs, scale),
        max_samples=options.max_samples or options.samples or default_max_samples,
        inputs=len(inputs),
        chunk_size=1,
    )
    plan.left_out = _too_slow_unasked(plan, model)
    # Where the shared draws alone take long, a chunk has enough inputs to repay them.
    budget = max(_CHUNK_MULTIPLY_ADDS, _cost_of_shared_draws(plan, model))
    affordable = int(budget // max(1, _cost_of_one_input(plan, model)))
    plan.chunk_size = max(1, min(affordable, _CHUNK_ROWS // len(cells)))
    if plan.chunks > 1:  # As near to equal chunks in pairs as whole inputs allow, so two workers end together.
        plan.chunk_size = math.ceil(len(inputs) / (plan.chunks + plan.chunks % 2))
    return plan


def _methods(options: CertifyOptions, model: ModelDescription) -> list[MethodName]:
    automatic = [name for name in _AUTOMATIC if name in model.methods]
    methods: list[MethodName] = []
    for name in options.methods:
        methods += automatic if name == "auto" else [name]
    return list(dict.fromkeys(methods))


def _cells(method: MethodName, options: CertifyOptions) -> list[Cell]:
    qs: list[float | None] = [*options.q] if options.q else [None if options.epsilon else DEFAULT_Q]
    if method in WORST_CASE_METHODS:
        qs = [0.0 if (options.norm, options.noise.distribution) == ("inf", "uniform") else None]
    epsilons: list[float | None] = [*options.epsilon] if options.epsilon else [None]
    return [Cell(method=method, q=q, epsilon=epsilon) for q, epsilon in product(qs, epsilons)]


def _default_ceiling(inputs: Floats, scale: Floats) -> float:
    """Enough for the least disturbed feature's noise to be ten times the inputs' range."""
    span = max(1.0, max(inputs.max(), 0.0) - min(inputs.min(), 0.0))
    smallest_scale = scale[scale > 0].min() if scale.any() else 1.0
    return float(min(10 * span / smallest_scale, limits.LARGEST_MAGNITUDE))


def _too_slow_unasked(plan: Plan, model: ModelDescription) -> dict[MethodName, str]:
    """`auto` leaves out a proof that would take over an hour. A method that the request names always runs."""
    unasked = (cell for cell in plan.cells if cell.method not in (*plan.options.methods, *SAMPLED_METHODS))
    hours = {cell.method: _cost_of_row(plan, cell, model) / _BOUNDING_IN_AN_HOUR for cell in unasked}
    return {
        method: f"the proof was left out, since it would take about {math.ceil(each):,} hours for each input on two "
        f"CPU cores; ask for {method} by name to run it anyway"
        for method, each in hours.items()
        if each > 1
    }


def _cost_of_one_input(plan: Plan, model: ModelDescription) -> int:
    return sum(_cost_of_row(plan, cell, model) for cell in plan.cells if cell.method not in plan.left_out)


def _cost_of_row(plan: Plan, cell: Cell, model: ModelDescription) -> int:
    """Roughly the multiply-adds of one row, without those that it shares with other inputs."""
    if cell.method == "monte-carlo":
        return 2 * plan.samples(cell.q) * (model.cost.forward - _shared_layer(plan, model))
    if cell.method == "rare-event":
        return 2 * plan.evaluations * (model.cost.forward + _DRAWING * math.prod(model.input_shape))
    contenders = _SHARP_COST[plan.options.effort] if cell.method == "sharp" else 1
    bounds = contenders * (1 if plan.options.question == "verdict" else _SEARCH_EVALUATIONS)
    return bounds * (model.cost.bound + _RELAXING * model.neurons)


def _cost_of_shared_draws(plan: Plan, model: ModelDescription) -> int:
    samples = max((plan.samples(cell.q) for cell in plan.cells if cell.method == "monte-carlo"), default=0)
    return 2 * samples * (_DRAWING * math.prod(model.input_shape) + _shared_layer(plan, model))


def _shared_layer(plan: Plan, model: ModelDescription) -> int:
    return 0 if plan.options.noise.clip else model.cost.first_layer

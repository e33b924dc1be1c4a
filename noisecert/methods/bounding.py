"""A method that is a choice of reaches over the one propagation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from noisecert.methods.base import Batch, Finding, UnloweredBatch
from noisecert.methods.evaluation import Evaluator, Reaches, Setting
from noisecert.methods.questions import answer, verdicts
from noisecert.schemas.base import Floats
from noisecert.schemas.plan import Cell
from noisecert.schemas.results import Guarantee

_UNBOUNDED_NOISE = Finding(
    "skipped",
    reason="this method certifies a ball, and Gaussian noise leaves every ball",
    remedies=("sharp", "monte-carlo"),
)


@dataclass(frozen=True)
class BoundingMethod:
    guarantee: Guarantee
    reaches: Callable[[Setting, Floats], Reaches]
    """For epsilon 1 and each of these values of Q."""
    intervals_only: bool = False

    def answer(self, batch: Batch | UnloweredBatch, cells: Sequence[Cell]) -> list[list[Finding]]:
        if isinstance(batch, UnloweredBatch):
            return cannot_bound(batch, cells)
        options = batch.plan.options
        is_worst_case = self.guarantee == "worst-case"
        if is_worst_case and options.noise.distribution == "gaussian":
            return [[_UNBOUNDED_NOISE] * len(batch) for _ in cells]
        evaluator = Evaluator(batch, self.reaches, "intervals" if self.intervals_only else options.lower_slope)
        return verdicts(evaluator, cells) if is_worst_case and options.epsilon else answer(evaluator, cells)


def cannot_bound(batch: UnloweredBatch, cells: Sequence[Cell]) -> list[list[Finding]]:
    skipped = Finding("skipped", reason=f"bounds cannot pass {batch.obstacles}", remedies=("monte-carlo",))
    return [[skipped] * len(batch) for _ in cells]

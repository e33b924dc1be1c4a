"""Where a counterexample is looked for, and with how much work. The API plans with this, so it needs no torch."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from noisecert.schemas.model import ModelDescription
    from noisecert.schemas.request import CertifyOptions

STEPS = 40
_PASSES_A_STEP = 3
_MULTIPLY_ADDS = 5e8
_MOST_DRAWS = 4096
_MOST_RESTARTS = 32
_VALUES_OF_DRAWS = 2**21
_VALUES_OF_RESTARTS = 2**17


class Effort(NamedTuple):
    """The size of one search. It follows from the model's counted work, so that rows repeat."""

    draws: int
    restarts: int

    @property
    def passes(self) -> int:
        """Counts the search's work in runs of the model on one input."""
        return self.draws + _PASSES_A_STEP * STEPS * self.restarts


def is_searched(method: str, options: CertifyOptions) -> bool:
    """Whether the method's unproved rows are searched. That takes a property or boxes, and a given epsilon."""
    has_property = options.property is not None or options.noise.boxes is not None
    return method == "crown" and has_property and options.epsilon is not None


def seeks_counterexamples(method: str, options: CertifyOptions) -> bool:
    """Whether the method's rows may hold a counterexample, from that search or from one of its own."""
    return is_searched(method, options) or (method == "branch" and options.asks_about_boxes)


def effort_for(model: ModelDescription) -> Effort:
    width = math.prod(model.input_shape) + model.neurons
    passes = _MULTIPLY_ADDS / max(1, model.cost.forward)
    restarts = max(1, int(min(_MOST_RESTARTS, passes / (_PASSES_A_STEP * STEPS), _VALUES_OF_RESTARTS / width)))
    return Effort(max(restarts, int(min(_MOST_DRAWS, passes / 4, _VALUES_OF_DRAWS / width))), restarts)

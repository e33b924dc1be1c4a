"""The target `any`: the predicted class stays ahead of every other class."""

from typing import TYPE_CHECKING

import numpy as np

from noisecert.properties.base import Property
from noisecert.properties.clauses import Clauses, Comparisons
from noisecert.properties.clean import Clean
from noisecert.properties.words import Event, number
from noisecert.schemas.base import Floats, Indices, Mask

if TYPE_CHECKING:
    from noisecert.schemas.subject import Outputs, Subject

_CLASS_CHANGES = Event(
    they="change class",
    it="changes class",
    it_did="changed class",
    happens="the class changes",
    never="the prediction cannot change",
)
_HIGHEST_OUTPUT_CHANGES = Event(
    they="change which output is highest",
    it="changes which output is highest",
    it_did="changed which output is highest",
    happens="another output becomes the highest",
    never="the highest output stays the highest",
    safe="safe in the highest output alone",
    limits=(
        "This model gives several labels at once, and this answer is about its highest output alone. "
        "Any label may still switch on or off. The property labels asks about them all.",
    ),
)


class TopClass(Property):
    uses_labels = True

    def clauses(self, clean: Clean) -> Clauses:
        order = ranking(clean.scores)
        return Clauses(Comparisons(challengers=order[:, 1:], holders=order[:, :1]))

    def fails(self, clean: Clean, noisy: Floats) -> Mask:
        return np.asarray(noisy.argmax(1) != clean.predictions)

    def event(self, subject: "Subject", common_prediction: int | None) -> Event:
        outputs = subject.outputs
        if outputs.kind == "single" and not outputs.is_probability:
            return _crossing(outputs, common_prediction)
        return _HIGHEST_OUTPUT_CHANGES if outputs.kind == "multi-label" else _CLASS_CHANGES


def ranking(scores: Floats) -> Indices:
    """The classes along the last axis, from the highest score down. Of equal scores the first comes first."""
    return np.argsort(-scores, kind="stable")


def _crossing(outputs: "Outputs", common_prediction: int | None) -> Event:
    cut = number(outputs.threshold or 0.0)
    side = "above" if (common_prediction == 1) == outputs.class_one_is_above else "below"
    stays = f"the output stays {'on its side of' if common_prediction is None else side} {cut}"
    return Event(
        they=f"see their output cross {cut}",
        it=f"sees its output cross {cut}",
        it_did=f"saw its output cross {cut}",
        happens=f"the output crosses {cut}",
        never=stays,
        safe=f"safe from crossing {cut}",
        limits=(
            f"This only asks whether {stays}, and says nothing of how far a regressor's value moves. "
            "To ask how far, use the property tolerance. To ask about another value, set the model option threshold.",
        ),
    )

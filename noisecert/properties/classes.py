"""The property `classes`: the class is one of those that are allowed."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field, StrictInt, StrictStr

from noisecert.errors import InvalidRequestError
from noisecert.properties.base import Kind
from noisecert.properties.clauses import Clauses, Outsider
from noisecert.properties.clean import Clean
from noisecert.properties.words import MOST_STATED, Event, Statement, abridged, class_named
from noisecert.schemas.base import Floats, LongList, Mask, as_list, suggest

if TYPE_CHECKING:
    from noisecert.schemas.model import ModelDescription
    from noisecert.schemas.subject import Outputs, Subject

_MOST_CLASSES = 100_000
_MOST_NAMED = 4


class Classes(Kind):
    """The class is one of those that are allowed."""

    kind: Literal["classes"] = "classes"
    allowed: Annotated[
        LongList[StrictInt | StrictStr], Field(min_length=1, max_length=_MOST_CLASSES), BeforeValidator(as_list)
    ]
    """The classes' numbers, or the model's own labels if its file has a list of them."""

    may_fail_without_noise: ClassVar[bool] = True

    def check(self, model: "ModelDescription") -> None:
        super().check(model)
        if self._is_allowed(model.outputs, model.classes).all():
            raise InvalidRequestError(
                f"property: all {model.classes} of the model's classes are allowed, so nothing could fail"
            )

    def clauses(self, clean: Clean) -> Clauses:
        return Clauses(Outsider(self._is_allowed(clean.outputs, clean.scores.shape[1]), len(clean)))

    def fails(self, clean: Clean, noisy: Floats) -> Mask:
        return np.asarray(~self._is_allowed(clean.outputs, noisy.shape[1])[noisy.argmax(1)])

    def deciding_scores(self, clean: Clean) -> Floats:
        is_allowed = self._is_allowed(clean.outputs, clean.scores.shape[1])
        return np.sort(np.stack([clean.scores[:, is_allowed].max(1), clean.scores[:, ~is_allowed].max(1)], 1))

    def in_words(self, subject: "Subject") -> str:
        names = self._names(subject.outputs)
        return f"the class is {'one of ' * (len(names) > 1)}{abridged(names)}"

    def in_full(self, subject: "Subject") -> Statement:
        names = self._names(subject.outputs)
        return Statement(f"The class is {'one of ' * (len(names) > 1)}{abridged(names, most=4 * MOST_STATED)}.")

    def what_broke(self, clean: Clean, noisy: Floats) -> str:
        before = class_named(int(clean.predictions[0]), clean.outputs.labels)
        after = class_named(int(noisy.argmax()), clean.outputs.labels)
        change = f"stays {after}" if before == after else f"changes from {before} to {after}"
        return f"the class {change}, which is not allowed"

    def event(self, subject: "Subject", common_prediction: int | None) -> Event:
        names = self._names(subject.outputs)
        allowed = " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
        other = f"other than {allowed}"
        if len(names) > _MOST_NAMED:
            allowed = f"among the {len(names):,} that are allowed"
            other = "that is not allowed"
        return Event(
            they=f"get a class {other}",
            it=f"gets a class {other}",
            it_did=f"got a class {other}",
            happens=f"the class is not {allowed}",
            never=f"the class stays {allowed}",
            safe="safe within the allowed classes",
            limits=("The class may still change to another that is allowed.",) * (len(names) > 1),
        )

    def _names(self, outputs: "Outputs") -> list[str]:
        """Names the allowed classes by the model's own labels, even where the request gave their numbers."""
        if not outputs.labels:
            return list(dict.fromkeys(map(str, self.allowed)))
        positions = np.flatnonzero(self._is_allowed(outputs, len(outputs.labels)))
        return [class_named(position, outputs.labels) for position in positions.tolist()]

    def _is_allowed(self, outputs: "Outputs", classes: int) -> Mask:
        """Numbers stand for positions only where no label of the model could be meant."""
        names = [str(name) for name in self.allowed]
        known = [str(position) for position in range(classes)]
        own = outputs.labels
        if own and (any(label.lstrip("-").isdecimal() for label in own) or not set(names) <= set(known)):
            known = own
        if unknown := sorted(set(names) - set(known)):
            advice = suggest(unknown[0], known[:50]) if known is own else f"its classes are 0 to {classes - 1}"
            raise InvalidRequestError(f"property: the model has no class {unknown[0][:80]!r}; {advice}")
        return np.isin(known, names)

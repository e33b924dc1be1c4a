"""Works out what a model's outputs mean, from its file, its options and what it gives for some probes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from noisecert.errors import ModelRefusedError
from noisecert.readers.heads import CLASS_POSITIONS
from noisecert.readers.source import Source
from noisecert.schemas.base import Floats
from noisecert.schemas.subject import Outputs

FLOAT32_STEP = 2.0**-21


@dataclass(frozen=True, eq=False)
class ProbedOutputs:
    source: Source
    raw: Floats
    """The scores of the probes, as the source gives them."""
    run_far: Callable[[], Floats]
    """Gives the scores of much larger probes."""
    threshold: float | None
    """The model option, in the units of the file's own output."""
    lowest_wins: bool

    @property
    def classes(self) -> int:
        return max(2, self._count)

    def score_threshold(self) -> float | None:
        """Gives a single output's threshold, in the units of the score before any sigmoid."""
        if self._count > 1:
            if self.threshold is not None:
                raise ModelRefusedError(f"threshold is for a single output, but this model has {self._count}")
            return None
        if not self.source.ends_in_sigmoid:
            return self._cut
        if not 0 < self._cut < 1:
            raise ModelRefusedError("the output is a sigmoid's, so threshold must lie between 0 and 1")
        return math.log(self._cut / (1 - self._cut))

    def describe(self) -> Outputs:
        head = self.source.head
        count = 2 if head == "sigmoid-pair" else self._count
        return self._of_its_kind().model_copy(update={"count": count, "head": head, "lowest_wins": self.lowest_wins})

    def notes(self, outputs: Outputs) -> list[str]:
        """Notes are shown whatever the question is, so each says when it applies."""
        if outputs.kind == "values":
            return [note.removesuffix(CLASS_POSITIONS) for note in self.source.notes]
        notes = list(self.source.notes)
        if self._count == 1:
            side = "below" if self.lowest_wins else "above"
            notes.append(f"In a question about classes, the single output is class 1 {side} {self._cut:g}.")
        elif self.source.ends_in_sigmoid:
            notes.append("Classes are ranked by the scores before the sigmoid, which in float32 ties any above 17.")
        return notes

    @property
    def _count(self) -> int:
        return int(self.raw.shape[1])

    @property
    def _cut(self) -> float:
        """The threshold or its default, in the units of the file's own output."""
        return (0.5 if self.source.ends_in_sigmoid else 0.0) if self.threshold is None else self.threshold

    def _of_its_kind(self) -> Outputs:
        if reason := self._why_no_classes():
            return Outputs(kind="values", why_no_classes=reason)
        source = self.source
        labels = source.meaning.own_labels(self.classes)
        chooses_class = bool(source.decision or source.ends_in_softmax or source.meaning.chooses_class)
        if self._count > 1:
            are_apart = not chooses_class and (
                source.ends_in_sigmoid or (not np.allclose(self.raw.sum(1), 1, atol=0.05) and self._are_probabilities())
            )
            return Outputs(kind="multi-label" if are_apart else "classes", labels=labels)
        is_probability = source.ends_in_sigmoid or self._are_probabilities()
        if self.threshold is None and chooses_class:
            return Outputs(labels=labels)
        return Outputs(
            kind="single",
            threshold=self._cut,
            class_one_is_above=not self.lowest_wins,
            is_probability=is_probability and not source.meaning.regressor,
            labels=labels,
        )

    def _why_no_classes(self) -> str | None:
        """Says why the outputs give no class, if they do not. A threshold always makes two of a single output."""
        if self.threshold is not None:
            return None
        meaning = self.source.meaning
        is_single = self._count == 1
        if meaning.regressor:
            way_out = "; set the option threshold to cut its output into two classes" if is_single else ""
            return f"it is a regressor ({meaning.regressor}){way_out}"
        if meaning.why_no_classes:
            return meaning.why_no_classes
        if is_single and not self.source.ends_in_sigmoid and self._are_probabilities():
            # Cut at 0, it would give every input the same class, and any radius.
            return (
                "its single output stays between 0 and 1, as a probability does; set the option threshold, "
                "such as to 0.5"
            )
        return None

    def _are_probabilities(self) -> bool:
        """Whether the outputs stay between 0 and 1, however large the input."""

        def is_probability(values: Floats) -> bool:
            return not ((values < -FLOAT32_STEP * self.raw.max()) | (values > 1 + FLOAT32_STEP)).any()

        return bool(self.raw.any()) and is_probability(self.raw) and is_probability(self.run_far())

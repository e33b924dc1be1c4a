"""The parts that findings of every kind share."""

from collections.abc import Sequence

from noisecert.schemas import wording
from noisecert.schemas.findings.events import event_of
from noisecert.schemas.request import SAMPLED_METHODS, WORST_CASE_METHODS, CertifyOptions
from noisecert.schemas.subject import Subject
from noisecert.schemas.summary import Summary


def by_method(entries: Sequence[Summary], method: str) -> Summary | None:
    return next((entry for entry in entries if entry.method == method), None)


def proofs(entries: Sequence[Summary]) -> list[Summary]:
    return [entry for entry in entries if entry.method not in SAMPLED_METHODS]


def is_l2_ball(entry: Summary) -> bool:
    """Under Gaussian noise a ball has no `q` either, but then it certifies nothing."""
    return entry.method in WORST_CASE_METHODS and entry.q is None


def certified(entry: Summary) -> int:
    return entry.counts["certified"]


def answerable(entry: Summary) -> int:
    return entry.inputs - entry.counts["misclassified"]


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


class Phrases:
    """A sentence that does not apply is empty."""

    def __init__(self, summary: Sequence[Summary], options: CertifyOptions, subject: Subject) -> None:
        self.options, self.total, self._first, self._subject = options, summary[0].inputs, summary[0], subject
        self._methods = {entry.method for entry in summary}
        self.event = event_of(subject.outputs, options.target, summary[0].common_prediction)

    def inputs(self, count: int) -> str:
        return "this input" if self.total == 1 else f"{count:,} of {self.total:,} inputs"

    def noise(self, size: str, is_l2_ball: bool = False) -> str:
        """Of a size that `size` has worded."""
        noise = self.options.noise
        if is_l2_ball:
            return f"any disturbance {'within the limits ' * bool(noise.clip)}of ℓ2 length {size}"
        kind = "uniform noise of" if noise.distribution == "uniform" else "Gaussian noise of standard deviation"
        return f"{'clipped ' * bool(noise.clip)}{kind} {size}"

    def size(
        self, epsilon: float | None, holds_below: bool = False, at_least: bool = False, is_l2_ball: bool = False
    ) -> str:
        noise, reading = self.options.noise, self._subject.input_options
        sign = "±" * (noise.distribution == "uniform" and not is_l2_ball)
        shown = f"{'at least ' * at_least}{sign}{wording.size(epsilon, holds_below=holds_below)}"
        if noise.scale != 1:
            return f"{shown} times each feature's scale"
        if epsilon and reading and isinstance(reading.divide_by, float) and abs(reading.divide_by) != 1:
            return f"{shown} (about {sign}{epsilon * abs(reading.divide_by):.3g} in the files' own values)"
        return shown

    def asked_noise(self, entry: Summary) -> str:
        return self.noise(self.size(entry.epsilon))

    def sampled(self) -> str:
        return f"sampled, at {self.confidence()}"

    def confidence(self) -> str:
        return wording.confidence(self.options.confidence) + " for each" * (self.total > 1)

    def l2_balls(self, entries: Sequence[Summary]) -> str:
        """Of one `epsilon`."""
        best = max(filter(is_l2_ball, entries), key=certified, default=None)
        if best is None or not certified(best):
            return ""
        ball = self.noise(self.size(best.epsilon, is_l2_ball=True), is_l2_ball=True)
        return (
            f"For {self.inputs(certified(best))}, under {ball}, {self.event.never} (proved). "
            "That says nothing of how often random noise makes an input fail."
        )

    def estimate(self, entries: Sequence[Summary]) -> str:
        if (entry := by_method(entries, "rare-event")) is None or entry.median_estimate is None:
            return ""
        figure = "radius" if entry.question == "radius" else "failure rate"
        about = f"{'at least ' * bool(entry.at_ceiling)}about {entry.median_estimate:.3g}"
        return f"The {'median ' * (self.total > 1)}{figure} is estimated at {about}, which certifies nothing."

    def left_out(self, entries: Sequence[Summary]) -> str:
        """Which kinds of method did not answer this question, where that left a gap."""
        proving, sampling = proofs(entries), by_method(entries, "monte-carlo")
        lacks_proof = bool(proving) and all(each.counts["skipped"] and not certified(each) for each in proving)
        if sampling and not sampling.counts["skipped"]:
            return "The proof was left out, so this answer is by sampling alone." * lacks_proof
        gaps = [self._skipped("The proof", proving[0])] if lacks_proof else []
        if sampling and not any(certified(each) == answerable(each) and not is_l2_ball(each) for each in proving):
            gaps.append(self._skipped("Sampling", sampling))
        return " ".join(gaps)

    def misclassified(self) -> str:
        count = self._first.counts["misclassified"]
        return f"{count:,} of {self.total:,} {'is' if count == 1 else 'are'} misclassified." if count else ""

    def part(self) -> str:
        """Where the files hold more inputs than were certified."""
        start, held = self._subject.first_input, self._subject.inputs_available or 0
        if held <= self.total:
            return ""
        checked = wording.counted(self.total, "was checked", "were checked")
        which = f"{checked}, from number {start:,} on" if start else f"the first {checked.removeprefix('1 ')}"
        return f"The files hold {held:,} inputs, and only {which}."

    def _skipped(self, what: str, entry: Summary) -> str:
        why = f": {wording.reason(entry.skip_reason, self._methods)}" if entry.skip_reason else ""
        return f"{what} was left out{why}."

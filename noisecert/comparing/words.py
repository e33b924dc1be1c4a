"""A comparison's finding and warnings."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import TYPE_CHECKING

from noisecert.comparing.alike import AGES
from noisecert.comparing.answers import own_labels
from noisecert.comparing.outcome import is_telling
from noisecert.comparing.records import ComparedRate
from noisecert.readers.data.dataset import some
from noisecert.schemas import wording
from noisecert.schemas.request import DEFAULT_Q
from noisecert.schemas.subject import Subject
from noisecert.schemas.wording import counted, listed

if TYPE_CHECKING:
    from noisecert.comparing.comparison import Comparison


def finding(comparison: "Comparison") -> str:
    sentences = _about_rates(comparison) if comparison.rates else _about_inputs(comparison)
    return " ".join(filter(None, sentences))


def warnings(comparison: "Comparison") -> list[str]:
    """Gives what limits the finding: the comparison's own doubts, and then each model's warnings."""
    old, new = (report.subject or Subject() for report in (comparison.old, comparison.new))
    found = list(_doubts(comparison))
    for age, own, other in zip(AGES, (old, new), (new, old), strict=True):
        said, shared = ([*subject.warnings, *(subject.caveats or ())] for subject in (own, other))
        found += (each if each in shared else f"For the {age} model: {each}" for each in said)
    return list(dict.fromkeys(found))


def asked(epsilon: float | None, q: float | None) -> str:
    """Words a question, as in "ε = 0.1 and Q = 0.01"."""
    size = [f"ε = {wording.size(epsilon, holds_below=False)}"] if epsilon else []
    return " and ".join([*size, f"Q = {wording.probability(q)}" if q else "the worst case"])


def _about_inputs(comparison: "Comparison") -> Iterator[str]:
    total = len(comparison.pairs) // len(comparison.questions)

    def inputs(count: int) -> str:
        return "this input" if total == 1 else f"{count:,} of {total:,} inputs"

    has_labels = comparison.pairs[0].label is not None
    if comparison.outcome == "worse":
        yield f"The new model is worse for {inputs(len(comparison.worse))}: {_how_worse(comparison)}."
    elif comparison.outcome == "no-worse":
        yield f"No input is shown to go from safe to unsafe{', and none goes from right to wrong' * has_labels}."
    else:
        yield _why_no_verdict(comparison)
        yield "No input goes from right to wrong." * has_labels
    if comparison.better:
        yield f"{'It' if comparison.worse else 'The new model'} is better for {inputs(len(comparison.better))}."
    if comparison.undecided:
        yield _about_undecided(comparison, inputs(len(comparison.undecided)))
    yield _about_radii(comparison)
    yield _about_answers(comparison, inputs(len(comparison.different)))
    request = comparison.old.request
    if request and request.question == "failure-probability" and comparison.questions[0].q:
        yield f"No Q was given, so an input counts as safe up to Q = {DEFAULT_Q:g}."


def _how_worse(comparison: "Comparison") -> str:
    wrong = {pair.input for pair in comparison.pairs if pair.change == "worse" and pair.new.standing == "misclassified"}
    counts = {"from safe to unsafe": len(comparison.worse) - len(wrong), "from right to wrong": len(wrong)}
    return listed([f"{counted(count, 'goes', 'go')} {how}" for how, count in counts.items() if count])


def _why_no_verdict(comparison: "Comparison") -> str:
    if comparison.outcome == "not-asked":
        return "No verdict was asked, so no input could be found to go from safe to unsafe. To get one, give epsilon."
    if unchecked := {number for question in comparison.questions for number in question.unchecked}:
        lost = counted(len(unchecked), "input that was safe is", "inputs that were safe are")
        needed = "monte-carlo, with enough samples for Q, on inputs whose scores do not tie"
        if not comparison.questions[0].q:
            needed = "crown and a property, on a model that can be bounded; or else give q, and sample"
        return (
            f"This comparison is inconclusive: {lost} now undecided, and no method ran that could have shown an input "
            f"to be unsafe. That takes {needed}."
        )
    return (
        "This comparison is inconclusive: no input is safe with the old model, so none could go from safe to unsafe. "
        "Each model's own finding says why."
    )


def _about_undecided(comparison: "Comparison", inputs: str) -> str:
    undecided = set(comparison.undecided)
    pairs = [pair for pair in comparison.pairs if pair.input in undecided and pair.change == "undecided"]
    counts = {
        "no longer shown to be safe": {pair.input for pair in pairs if pair.old.standing == "safe"},
        "now shown to be unsafe": {pair.input for pair in pairs if pair.new.standing == "unsafe"},
    }
    among = listed([f"{counted(len(own), 'is', 'are')} {state}" for state, own in counts.items() if own])
    return f"For {inputs}, at least one model is undecided, so no change is shown{f': {among}' * bool(among)}."


def _about_radii(comparison: "Comparison") -> str:
    first = comparison.questions[0]
    radii = [
        (pair.old.radius, pair.new.radius)
        for pair in comparison.pairs
        if pair.q == first.q and pair.old.radius and pair.new.radius
    ]
    if not radii:
        return ""
    old, new = (wording.size(median(own)) for own in zip(*radii, strict=True))
    inputs = counted(len(radii), "input", "inputs")
    return (
        f"For {asked(None, first.q)}, the median certified radius is {old} with the old model and {new} with the new, "
        f"over the {inputs} with a radius from both. A smaller radius may be only a looser bound."
    )


def _about_answers(comparison: "Comparison", inputs: str) -> str:
    request = comparison.old.request
    is_tolerance = bool(request and request.property and request.property.kind == "tolerance")
    if comparison.different:
        return f"Without noise, their answers differ{' by more than the tolerance' * is_tolerance} for {inputs}."
    return f"Without noise, their answers agree{' within the tolerance' * is_tolerance}."


def _about_rates(comparison: "Comparison") -> Iterator[str]:
    rates = comparison.rates
    if comparison.outcome == "worse":
        yield "The new model is worse over the data set as a whole."
    elif comparison.outcome == "no-worse":
        yield "No rate over the data set is shown to go from within Q to above it."
    elif comparison.outcome == "not-asked":
        yield "No verdict was asked, so no rate could be found to go from within Q to above it. To get one, give q."
    else:
        yield "This comparison is inconclusive: neither model has a rate that is shown to be within Q."
    if wrong := next((rate for rate in rates if rate.has_more_wrong), None):
        old, new = (wording.percent(each.clean_rate) for each in (wrong.old, wrong.new))
        yield f"Some inputs go from right to wrong: without noise, the error rate rises from {old} to {new}."
    yield from _named([rate for rate in rates if rate.change == "worse"], "goes from within Q to above it")
    yield from _named([rate for rate in rates if rate.change == "better"], "goes from above Q to within it")
    yield from _named([rate for rate in rates if rate.change == "undecided"], "is undecided for at least one model")
    has_risen = [rate for rate in rates if rate.change != "worse" and rate.new.lower > rate.old.upper]
    yield from _named(has_risen, "has risen by more than the sampling explains")
    yield "Single inputs were not compared."


def _named(rates: Sequence[ComparedRate], what: str) -> Iterator[str]:
    for rate in rates:
        figures = f"old {wording.percent(rate.old.rate)}, new {wording.percent(rate.new.rate)}"
        yield f"At ε = {wording.size(rate.epsilon, holds_below=False)}, the {rate.measure} rate {what} ({figures})."


def _doubts(comparison: "Comparison") -> Iterator[str]:
    old = comparison.old
    new = comparison.new
    hashes = [(report.provenance.model_sha256, report.provenance.data_sha256) for report in (old, new)]
    if hashes[0][0] and hashes[0] == hashes[1] and comparison.old_options == comparison.new_options:
        yield "The old and the new model are the same file, with the same options."
    labels = own_labels(old) or own_labels(new)
    if labels and not (own_labels(old) and own_labels(new)) and labels != [str(n) for n in range(len(labels))]:
        yield f"Only one model names its classes, so the other's were taken to be in the same order: {some(labels)}."
    if comparison.outcome == "no-worse":
        for question in comparison.questions:
            if not is_telling(question):
                yield f"For {asked(question.epsilon, question.q)}, the old model has no safe input that could be lost."

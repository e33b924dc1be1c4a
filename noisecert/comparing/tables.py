"""A comparison as tables of text, for the console, the notebook and the report."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from noisecert.comparing.alike import AGES
from noisecert.comparing.answers import own_labels
from noisecert.comparing.records import Pair, Side
from noisecert.schemas import grounds, wording
from noisecert.schemas.overall import Overall
from noisecert.schemas.tables import Table
from noisecert.schemas.verdict import Verdict

if TYPE_CHECKING:
    from noisecert.comparing.comparison import Comparison

_MOST_VALUES = 6
_ClassNames = dict[str | None, str]


class Section(NamedTuple):
    title: str
    table: Table
    more: int = 0
    """How many lines were left out."""


def sections(comparison: "Comparison", most_lines: int) -> list[Section]:
    """Gives the overview and then the lists of inputs. An empty table is left out."""
    pairs = comparison.pairs
    names = _class_names(comparison)
    different = [pair for pair in pairs[:: len(comparison.questions) or 1] if pair.answers_differ]
    has_radii = [pair for pair in pairs if pair.old.radius or pair.new.radius]
    by_change = {
        "Inputs that got worse": "worse",
        "Inputs that got better": "better",
        "Inputs that are only undecided": "undecided",
    }
    lists = {title: [pair for pair in pairs if pair.change == change] for title, change in by_change.items()}
    lists["Radii, the most shrunken first"] = sorted(has_radii, key=_radius_ratio)
    found = [
        _cut("Verdicts", _verdicts(comparison), most_lines=2 * len(comparison.questions)),
        _cut("Rates over the data set", _rates(comparison), most_lines=2 * len(comparison.rates)),
        *(_cut(title, [_pair_cells(pair, names) for pair in own], most_lines) for title, own in lists.items()),
        _cut("Inputs whose clean answers differ", [_answer_cells(pair, names) for pair in different], most_lines),
    ]
    return [section for section in found if section.table.lines]


def _class_names(comparison: "Comparison") -> _ClassNames:
    """Words each class that the inputs name. A pair holds its number, unless a model has labels of its own."""
    subject = comparison.old.subject
    if subject is None or own_labels(comparison.old) or own_labels(comparison.new):
        return {}
    return {str(number): wording.class_name(number, subject) for number in subject.class_names or ()}


def _cut(title: str, lines: Sequence[dict[str, str]], most_lines: int) -> Section:
    shown = lines[:most_lines]
    table = Table(list(shown[0]) if shown else [], [list(line.values()) for line in shown])
    return Section(title, table, len(lines) - len(shown))


def _verdicts(comparison: "Comparison") -> list[dict[str, str]]:
    return [
        _asked(question.epsilon, question.q) | {"model": age} | _counts(verdict)
        for question in comparison.questions
        for age, verdict in zip(AGES, (question.old, question.new), strict=True)
        if verdict
    ]


def _counts(verdict: Verdict) -> dict[str, str]:
    return {standing: f"{count:,}" for standing, count in verdict}


def _rates(comparison: "Comparison") -> list[dict[str, str]]:
    return [
        {"epsilon": wording.size(rate.epsilon, holds_below=False), "measure": rate.measure, "model": age}
        | _rate_cells(overall)
        for rate in comparison.rates
        for age, overall in zip(AGES, (rate.old, rate.new), strict=True)
    ]


def _rate_cells(overall: Overall) -> dict[str, str]:
    figures = {"without noise": overall.clean_rate, "observed": overall.rate, "at most": overall.upper}
    verdict = {"q": wording.probability(overall.q), "status": overall.status} if overall.status else {}
    return {name: wording.percent(figure) for name, figure in figures.items()} | verdict


def _asked(epsilon: float | None, q: float | None) -> dict[str, str]:
    size = {"epsilon": wording.size(epsilon, holds_below=False)} if epsilon else {}
    return size | {"q": "L2 ball" if q is None else wording.probability(q)}


def _pair_cells(pair: Pair, names: _ClassNames) -> dict[str, str]:
    sides = {"old": _standing(pair.old, names), "new": _standing(pair.new, names)}
    return _input_cells(pair, names) | _asked(pair.epsilon, pair.q) | sides


def _answer_cells(pair: Pair, names: _ClassNames) -> dict[str, str]:
    return _input_cells(pair, names) | {"old": _answer(pair.old, names), "new": _answer(pair.new, names)}


def _input_cells(pair: Pair, names: _ClassNames) -> dict[str, str]:
    label = {} if pair.label is None else {"label": names.get(pair.label, pair.label)}
    return {"input": wording.input_name(pair.input, pair.name)} | label


def _standing(side: Side, names: _ClassNames) -> str:
    if side.standing == "misclassified":
        return f"misclassified as {names.get(side.prediction, side.prediction)}"
    details = [grounds.in_words(side.guarantee)] if side.guarantee and side.standing != "undecided" else []
    if side.standing == "unsafe" and side.guarantee == "worst-case":
        details = ["by a counterexample"]
    if side.bound and side.standing != "unsafe":
        details.append(f"at most {wording.percent(side.bound)}")
    if side.observed_rate and side.standing != "safe":
        details.append(f"{100 * side.observed_rate:.3g}% of draws failed")
    main: str = side.standing or "no radius"
    if side.radius:
        main = wording.size(side.radius, side.at_ceiling, holds_below=False)
    return f"{main} ({', '.join(details)})" if details else main


def _answer(side: Side, names: _ClassNames) -> str:
    if side.value is None:
        return names.get(side.prediction, side.prediction or "–")
    more = len(side.value) - _MOST_VALUES
    return ", ".join(f"{value:.6g}" for value in side.value[:_MOST_VALUES]) + f" and {more:,} more" * (more > 0)


def _radius_ratio(pair: Pair) -> float:
    return (pair.new.radius or 0) / pair.old.radius if pair.old.radius else float("inf")

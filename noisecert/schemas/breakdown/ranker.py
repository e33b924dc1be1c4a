"""Ranks a breakdown's parts. One part comes before another only where the ranges of their figures do not meet."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median_low

from noisecert.schemas.breakdown.explanations import explanation
from noisecert.schemas.breakdown.parts import noun_of
from noisecert.schemas.breakdown.ranking import Evidence, RankedPart, Ranking, Unranked
from noisecert.schemas.breakdown.readings import Reader, Reading
from noisecert.schemas.column_kinds import NOTHING_TESTED
from noisecert.schemas.plan import Plan
from noisecert.schemas.rows import Row
from noisecert.schemas.verdict import Judge, Verdict, questions_of

_FROM_DRAWS: tuple[Evidence, ...] = ("sampled", "estimated")
_EVIDENCE: tuple[Evidence, ...] = (*_FROM_DRAWS, "proved")


class Ranker:
    """Ranks a plan's parts in one pass over its rows, which must come in their order."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._questions = [_Question(plan, cells) for cells in questions_of(plan.cells)] if plan.parts else []
        self._rows: list[Row] = []

    def watching(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Adds each row as it is passed on, so that they need be read only once."""
        for row in rows:
            self.add(row)
            yield row

    def add(self, row: Row) -> None:
        if row.feature is None:
            return
        self._rows.append(row)
        cells = len(self._plan.cells)
        if len(self._rows) == self._plan.rows_per_input - cells:
            by_part = [self._rows[start : start + cells] for start in range(0, len(self._rows), cells)]
            for question in self._questions:
                question.add_input(by_part)
            self._rows = []

    def rankings(self) -> list[Ranking] | None:
        """Gives one ranking for each question, or None if the plan has no breakdown."""
        return [question.ranking() for question in self._questions] or None


def rank(plan: Plan, rows: Iterable[Row]) -> list[Ranking] | None:
    ranker = Ranker(plan)
    for row in rows:
        ranker.add(row)
    return ranker.rankings()


@dataclass
class _Part:
    """One part's answers to one question. It has a reading for each input that tells anything of any part."""

    name: str
    verdict: Verdict | None
    readings: defaultdict[Evidence, list[Reading]] = field(default_factory=lambda: defaultdict(list))


class _Question:
    """Gathers the rows of the cells that have one `q` and `epsilon`."""

    def __init__(self, plan: Plan, cells: list[int]) -> None:
        assert plan.parts
        self._options = plan.options
        self._asked = plan.cells[cells[0]]
        self._cells = cells
        self._draws = [plan.parts.draws_behind_best.get(cell, 0.0) for cell in cells]
        self._is_radius = plan.options.question == "radius"
        self._parts = [
            _Part(name, Verdict() if plan.options.question == "verdict" else None) for name in plan.parts.names
        ]
        self._reader = Reader(plan.options)
        self._judge = Judge(plan.cells)
        self._seen: set[Evidence] = set()

    def add_input(self, by_part: Sequence[Sequence[Row]]) -> None:
        asked = [[rows[cell] for cell in self._cells] for rows in by_part]
        found = [self._reader.readings(rows, self._draws) for rows in asked]
        one_sided = [self._reader.without_draws(rows) for rows in asked]
        is_answered = any(found) or any(each != self._reader.nothing for each in one_sided)
        for part, rows, readings, otherwise in zip(self._parts, asked, found, one_sided, strict=True):
            if part.verdict:
                standing = self._judge.standing([rows])
                setattr(part.verdict, standing, getattr(part.verdict, standing) + 1)
            self._seen.update(readings)
            if rows[0].reason == NOTHING_TESTED:  # A part is ranked by the inputs in which it is not blank.
                continue
            for evidence in _EVIDENCE if is_answered else ():
                part.readings[evidence].append(readings.get(evidence, otherwise))

    def ranking(self) -> Ranking:
        """Takes sampling if it ranks any part, and else an estimate that does. Proofs serve only without either."""
        candidates = [self._by(evidence) for evidence in _FROM_DRAWS if evidence in self._seen] or [self._by("proved")]
        return next((each for each in candidates if each.weakest), candidates[0])

    def _by(self, evidence: Evidence) -> Ranking:
        pooled = [_Pooled.of(part, evidence, self._is_radius) for part in self._parts]
        pooled.sort(key=_Pooled.place_in_list)
        weakest = [part.name for part in pooled if not any(other.is_weaker(part) for other in pooled)]
        is_any_ranked = any(part.unranked is None for part in pooled)
        return Ranking(
            question=self._options.question,
            q=self._asked.q,
            epsilon=self._asked.epsilon,
            rests_on=evidence,
            explanation=explanation(self._options.question, evidence, noun_of(self._options), is_any_ranked),
            weakest=weakest if is_any_ranked else [],
            parts=sorted((part.among(pooled) for part in pooled), key=lambda part: part.rank or math.inf),
        )


@dataclass(frozen=True)
class _Pooled:
    """One part's readings over all inputs: their median if they are radii, and their mean if they are rates."""

    name: str
    verdict: Verdict | None
    evidence: Evidence
    is_radius: bool
    reading: Reading
    unranked: Unranked | None

    @classmethod
    def of(cls, part: _Part, evidence: Evidence, is_radius: bool) -> "_Pooled":
        readings = part.readings[evidence]
        unranked: Unranked | None = None
        if not readings:
            reading = Reading(None, 0.0, math.inf if is_radius else 1.0)
            unranked = "no answer"
        elif is_radius:
            reading = _median(readings)
            if reading.high == math.inf:
                unranked = "at the ceiling" if reading.at_ceiling else "no answer"
        else:
            reading = _mean(readings, evidence)
            if not reading.low:
                unranked = "no answer" if any(each.high >= 1 for each in readings) else "no failure seen"
        return cls(part.name, part.verdict, evidence, is_radius, reading, unranked)

    def is_weaker(self, other: "_Pooled") -> bool:
        """Whether the rows show this. Verdicts go by their unsafe inputs first, and then by their rates."""
        if self.is_radius:
            return self.reading.high < other.reading.low
        more_unsafe = 0
        if self.verdict and other.verdict and self.evidence != "estimated":
            more_unsafe = self.verdict.unsafe - other.verdict.unsafe - other.verdict.undecided
        return more_unsafe > 0 or (more_unsafe == 0 and self.reading.low > other.reading.high)

    def place_in_list(self) -> tuple[bool, int, float]:
        """Orders parts of one rank by their figures. Of those without a rank, the ones that may be weak come first."""
        if self.unranked:
            return True, self.unranked != "no answer", 0.0
        figure = self.reading.low if self.reading.figure is None else self.reading.figure
        return False, -self.verdict.unsafe if self.verdict else 0, figure if self.is_radius else -figure

    def among(self, parts: Sequence["_Pooled"]) -> RankedPart:
        figure, low, high, at_ceiling = self.reading
        return RankedPart(
            feature=self.name,
            rank=None if self.unranked else 1 + sum(other.is_weaker(self) for other in parts),
            last_rank=None if self.unranked else len(parts) - sum(map(self.is_weaker, parts)),
            unranked=self.unranked,
            radius=figure if self.is_radius else None,
            at_ceiling=at_ceiling,
            rate=None if self.is_radius else figure,
            range=None if self.evidence == "proved" else (low, None if high == math.inf else high),
            verdict=self.verdict,
        )


def _median(radii: Sequence[Reading]) -> Reading:
    """An input without an answer widens the range, and counts as standing no noise, so that no figure flatters."""
    low = median_low(each.low for each in radii)
    high = median_low(each.high for each in radii)
    at_ceiling = 2 * sum(each.at_ceiling for each in radii) > len(radii)
    if high == math.inf or not low:
        return Reading(low if at_ceiling else None, low, math.inf, at_ceiling)
    return Reading(median_low(each.figure or each.low for each in radii), low, high)


def _mean(rates: Sequence[Reading], evidence: Evidence) -> Reading:
    """The inputs share their draws, so their errors may not average out, and the ranges are averaged whole."""
    low = fmean(each.low for each in rates)
    high = fmean(each.high for each in rates)
    figures = [each.figure for each in rates if each.figure is not None]
    if figures and evidence == "proved":  # Where nothing was proved, the bound is 1.
        figures += [1.0] * (len(rates) - len(figures))
    return Reading(fmean(figures) if len(figures) == len(rates) else None, low, high)

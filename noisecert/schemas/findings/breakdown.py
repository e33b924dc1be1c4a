"""The finding's sentences on the weakest feature or channel. They follow the claim about the whole noise."""

from collections.abc import Sequence

from noisecert.schemas import wording
from noisecert.schemas.breakdown.parts import noun_of
from noisecert.schemas.breakdown.ranking import RankedPart, Ranking
from noisecert.schemas.breakdown.tables import question_in_words, radius_in_words, rate_in_words
from noisecert.schemas.findings.phrases import Phrases
from noisecert.schemas.summary import Summary

_MOST_NAMES = 4


def sentences(rankings: Sequence[Ranking], headline: Summary, say: Phrases) -> list[str]:
    """Speaks of the finding's own question, unless only another one ranks any part."""
    ranking = max(
        rankings, key=lambda each: (bool(each.weakest), each.epsilon == headline.epsilon, each.q == headline.q)
    )
    noun = noun_of(say.options)
    opening = f"With one {noun} noisy at a time" + f", {question_in_words(ranking)}" * (len(rankings) > 1)
    if not ranking.weakest:
        return [f"{opening}, none can be named the weakest: {_why_unranked(ranking, noun)}."]
    names = [_name(part, noun) for part in ranking.weakest]
    if len(names) > _MOST_NAMES:
        names[_MOST_NAMES - 1 :] = [f"one of {len(names) - _MOST_NAMES + 1:,} others"]
    is_proved = ranking.rests_on == "proved" and ranking.question != "verdict"
    named = f"the {'proof is weakest for' if is_proved else 'weakest is'} {wording.listed(names, 'or')}"
    figure = _figure(ranking.parts[0], ranking, say)
    found = [f"{opening}, {named}: its {figure}."]
    if len(names) > 1:
        found = [f"{opening}, {named}, which these results do not tell apart.", f"The first one's {figure}."]
    if is_proved:
        found.append(f"A loose proof is not a weak {noun}, and only sampling shows the true order.")
    return found


def _name(part: str, noun: str) -> str:
    return f"{noun} {part}" if part.isdecimal() else part


def _figure(part: RankedPart, ranking: Ranking, say: Phrases) -> str:
    several = say.total > 1
    if ranking.question == "radius":
        return f"{'median ' * several}radius alone is {radius_in_words(part)} ({ranking.rests_on})"
    if part.verdict and part.verdict.unsafe and ranking.rests_on != "estimated":
        return f"noise alone makes {say.inputs(part.verdict.unsafe)} unsafe ({ranking.rests_on})"
    if part.verdict and ranking.rests_on == "proved":
        return "noise alone causes some failures (proved)"
    limit = "at most " * (ranking.rests_on == "proved")
    return f"{'mean ' * several}failure rate alone is {limit}{rate_in_words(part)} ({ranking.rests_on})"


def _why_unranked(ranking: Ranking, noun: str) -> str:
    reasons = {part.unranked for part in ranking.parts}
    if reasons == {"at the ceiling"}:
        return f"every {noun}'s median radius reached the ceiling of the search"
    if reasons == {"no failure seen"} and ranking.rests_on == "proved":
        return f"the proofs hold for every {noun} alone, so ask for radii or a larger epsilon to tell them apart"
    if reasons == {"no failure seen"}:
        return "no failure was seen, so a larger epsilon may tell them apart"
    count = sum(part.unranked == "no answer" for part in ranking.parts)
    return f"too few rows have an answer for {count:,} of {len(ranking.parts):,}"

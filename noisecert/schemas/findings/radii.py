"""The finding where the largest noise was asked for. It is about the first `q`."""

from collections.abc import Sequence

from noisecert.schemas.findings.phrases import Phrases, answerable, by_method, certified, is_l2_ball
from noisecert.schemas.request import SAMPLED_METHODS
from noisecert.schemas.summary import Summary, Totals
from noisecert.schemas.verdict import questions_of
from noisecert.schemas.wording import counted, how_often, input_name


def headline(summary: Sequence[Summary]) -> Summary:
    """The best proof; or the sampled result, where nothing was proved."""
    return max(
        _first_question(summary),
        key=lambda each: (
            certified(each) > 0,
            not is_l2_ball(each),
            each.method not in SAMPLED_METHODS,
            certified(each),
            each.median_radius or 0,
        ),
    )


def sentences(totals: Totals, say: Phrases) -> list[str]:
    entries, best = _first_question(totals.summary), headline(totals.summary)
    if not certified(best):
        return ["No input was certified at any noise size.", say.left_out(entries), say.estimate(entries)]
    sampling, lacking = by_method(entries, "monte-carlo"), answerable(best) - certified(best)
    shown = [best, *([sampling] if sampling and sampling is not best and certified(sampling) else [])]
    kind = "sampled" if best is sampling else "proved"
    return [
        _sizes(best, say),
        _claim(best, say),
        f"{counted(lacking, 'input has', 'inputs have')} no {kind} size." if lacking else "",
        *(_also_sampled(entry, say) for entry in shown[1:]),
        _ceiling(max(entry.at_ceiling for entry in shown), say),
        say.left_out(entries),
    ]


def _first_question(summary: Sequence[Summary]) -> list[Summary]:
    return [summary[place] for place in questions_of(summary)[0]]


def _sizes(entry: Summary, say: Phrases) -> str:
    count, worst = certified(entry), entry.weakest
    noise = say.noise(_median(entry, say), is_l2_ball(entry))
    if count == 1:
        who = f"Input {input_name(worst.input, worst.name)}" if worst else "One input"
        return f"{'This input' if say.total == 1 else who} stands {noise}."
    which = f"{count:,} inputs" if count == say.total else f"{count:,} certified inputs"
    return f"Half of the {which} stand {noise}{_weakest(entry, say)}."


def _claim(entry: Summary, say: Phrases) -> str:
    is_one = certified(entry) == 1
    if entry.q:
        who = "At that size, it" if is_one else "At its own size, each"
        claim = f"{who} {say.event.it} at most {how_often(entry.q)}"
    else:
        where = "that size" if is_one else "each one's own size"
        claim = f"Up to {where}, {say.event.never}"
    grounds = say.sampled() if entry.method in SAMPLED_METHODS else "proved"
    return f"{claim} ({grounds}{', and for that size only' * (not _holds_below(entry, say))})."


def _also_sampled(entry: Summary, say: Phrases) -> str:
    count = certified(entry)
    who = ("it" if say.total == 1 else "one input") + " stands" if count == 1 else f"half of the {count:,} stand"
    weakest = _weakest(entry, say) if count > 1 else ""
    return f"By sampling, {who} {_median(entry, say)}{weakest} (at {say.confidence()}, and for that size only)."


def _median(entry: Summary, say: Phrases) -> str:
    """The median of several is no input's own size, so it may be rounded down."""
    is_several = certified(entry) > 1
    at_least = is_several or entry.at_ceiling > 0
    return say.size(entry.median_radius, is_several or _holds_below(entry, say), at_least, is_l2_ball(entry))


def _weakest(entry: Summary, say: Phrases) -> str:
    if (worst := entry.weakest) is None:
        return ""
    size = say.size(worst.epsilon, worst.holds_below, worst.at_ceiling, is_l2_ball(entry))
    return f", and the weakest, input {input_name(worst.input, worst.name)}, stands {size}"


def _holds_below(entry: Summary, say: Phrases) -> bool:
    if entry.weakest:
        return entry.weakest.holds_below
    return not entry.q or (entry.method not in SAMPLED_METHODS and not say.options.noise.clip)


def _ceiling(count: int, say: Phrases) -> str:
    if not count:
        return ""
    who = "It" if say.total == 1 else counted(count, "input", "inputs")
    return f"{who} reached the ceiling of the search, and may stand more: raise max_epsilon to find out."

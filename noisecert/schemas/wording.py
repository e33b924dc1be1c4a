"""Results in words. Every number is rounded towards the weaker claim."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import TYPE_CHECKING

from noisecert.schemas.request import SAMPLED_METHODS, WORST_CASE_METHODS, CertifyOptions

if TYPE_CHECKING:
    from noisecert.schemas.results import Summary


def probability(q: float | None) -> str:
    return _rounded(q, ROUND_CEILING)


def size(epsilon: float | None, at_ceiling: bool = False, holds_below: bool = True) -> str:
    """It is rounded down only where that is proved too."""
    shown = _rounded(epsilon, ROUND_FLOOR) if holds_below or epsilon is None else repr(epsilon).removesuffix(".0")
    return ("at least " if at_ceiling else "") + shown


def share(value: float) -> str:
    return f"{(Decimal(repr(value)) * 100).quantize(Decimal('0.1'), ROUND_FLOOR)}%"


def size_name(distribution: str) -> str:
    return "half-width" if distribution == "uniform" else "standard deviation"


def headline(summary: Sequence["Summary"]) -> "Summary":
    """Of the first question asked, the best proof; or the best sampled result, where nothing was proved."""
    first = next((each for each in summary if each.method not in WORST_CASE_METHODS), summary[0])
    return max(
        (each for each in summary if each.epsilon == first.epsilon and each.q in (first.q, 0)),
        key=lambda each: (
            each.certified_share > 0,
            each.method not in SAMPLED_METHODS,
            each.certified_share,
            each.median_radius or -(each.median_q or 0),
        ),
    )


def finding(summary: Sequence["Summary"], options: CertifyOptions) -> str:
    """The headline, as one sentence."""
    best = headline(summary)
    certified, total = best.counts["certified"], sum(best.counts.values())
    inputs = f"{certified:,} of {total:,} inputs" if total > 1 else "this input"
    if not certified:
        why = ", ".join(f"{count:,} {status}" for status, count in best.counts.items() if count)
        return f"{'No input' if total > 1 else 'The input'} was{' not' * (total == 1)} certified ({why})."
    is_sampled = best.method in SAMPLED_METHODS
    each = " for each" * (certified > 1)
    how = f"sampling shows, at confidence {options.confidence}{each}," if is_sampled else "it is proved"
    rest = "; other classes are NOT ruled out" if options.target == "runner-up" else ""
    return f"For {inputs}, {how} that under {_noise(best, options)}, {_claim(best, options)}{rest}."


def _noise(best: "Summary", options: CertifyOptions) -> str:
    noise, is_ball = options.noise, best.method in WORST_CASE_METHODS and options.norm == "2"
    kind = "any disturbance" if is_ball else f"{noise.distribution.replace('g', 'G')} noise"
    kind, name = "clipped " * bool(noise.clip and not is_ball) + kind, size_name(noise.distribution)
    kind, name = (kind + " within the limits" * bool(noise.clip), "ℓ2 length") if is_ball else (kind, name)
    scaled = "" if noise.scale == 1 else " times each feature's scale"
    if best.epsilon is not None:
        return f"{kind} of {name} {size(best.epsilon, holds_below=False)}{scaled}"
    if best.counts["certified"] == 1:
        return f"{kind} of {name} {size(best.median_radius, holds_below=False)}{scaled}"
    return f"{kind} of each input's own certified {name} (median {size(best.median_radius)}{scaled})"


def _claim(best: "Summary", options: CertifyOptions) -> str:
    is_any = options.target == "any"
    if best.method in WORST_CASE_METHODS:
        return "the prediction cannot change" if is_any else "the runner-up class cannot catch up"
    event = "the prediction changes" if is_any else "the runner-up class catches up"
    if best.q is None and best.counts["certified"] > 1:
        return f"{event} with at most each input's own certified probability (median {probability(best.median_q)})"
    return f"{event} with probability at most {probability(best.median_q if best.q is None else best.q)}"


def _rounded(value: float | None, rounding: str) -> str:
    return "–" if value is None else f"{float(Context(4, rounding).plus(Decimal(repr(value)))):g}"

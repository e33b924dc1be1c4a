"""The finding where boxes were asked about without a `q`, and what any other finding says of counterexamples."""

from collections.abc import Sequence

from noisecert.methods import BEST
from noisecert.methods.branch import BRANCH
from noisecert.methods.crown import CROWN
from noisecert.schemas.findings import rates
from noisecert.schemas.findings.phrases import Phrases
from noisecert.schemas.summary import Summary, Totals
from noisecert.schemas.verdict import Verdict
from noisecert.schemas.wording import counted

_CONFIRMED = "a counterexample, which the model's own runtime confirms"


def sentences(verdict: Verdict, totals: Totals, say: Phrases) -> list[str]:
    """Says first whether every point is safe. The share that is unsafe follows, unless it is proved to be none."""
    largest = max(say.options.epsilon or [1.0])
    size = "" if largest == 1 else f", at {largest:g} times the stated size,"

    def boxes(count: int) -> str:
        return ("the box" if say.total == 1 else f"{count:,} of {say.total:,} boxes") + size

    if verdict.safe == say.total:
        return [f"Safe: in {boxes(verdict.safe)} {say.event.never} (proved)."]
    if verdict.unsafe:
        lead = [f"Not safe: {boxes(verdict.unsafe)} {'holds' if verdict.unsafe == 1 else 'hold'} {_CONFIRMED}."]
        lead += [f"{counted(verdict.undecided, 'is', 'are')} undecided."] * bool(verdict.undecided)
    else:
        lead = [f"Undecided: for {boxes(verdict.undecided)} neither a proof nor a counterexample was found."]
        # The method best searches open boxes itself.
        if not any(entry.method == BEST or _was_searched(entry) for entry in totals.summary):
            lead.append("Only crown and branch look for counterexamples, and neither ran.")
    lead += [f"{counted(verdict.safe, 'is', 'are')} safe (proved)."] * bool(verdict.safe)
    has_shares = not all(entry.is_ball or entry.counterexamples == entry.inputs for entry in totals.summary)
    return lead + (rates.sentences(totals, say) if has_shares else [say.left_out(totals.summary)])


def _was_searched(entry: Summary) -> bool:
    if entry.method == CROWN.name:
        return bool(entry.counts["unknown"])
    return BRANCH.name in (entry.method, *entry.via) and bool(entry.counts["unknown"] + entry.counts["certified"])


def counterexamples(summary: Sequence[Summary], say: Phrases) -> str:
    """Speaks of the size with the most counterexamples, and of the smallest among such sizes."""
    entry = max(summary, key=lambda each: (each.counterexamples, -(each.epsilon or 0)))
    if not (count := entry.counterexamples):
        return ""
    is_l2_ball = say.options.norm == "2"
    size = f"{'an ℓ2 length of ' * is_l2_ball}{say.size(entry.epsilon, is_l2_ball=is_l2_ball)}"
    found = f"within {size}, {say.inputs(count)} {'has' if count == 1 else 'have'} {_CONFIRMED}."
    if say.options.q is None:
        return f"Not safe in the worst case: {found}"
    return f"The worst case does fail: {found} That says nothing of how often random noise makes an input fail."

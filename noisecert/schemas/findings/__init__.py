"""The finding: a job's result in a few plain sentences. Each kind of question has its own file."""

from collections.abc import Sequence

from noisecert.schemas.breakdown.ranking import Ranking
from noisecert.schemas.findings import boxes, breakdown, radii, rates, verdicts
from noisecert.schemas.findings.phrases import Phrases
from noisecert.schemas.request import CertifyOptions
from noisecert.schemas.subject import Subject
from noisecert.schemas.summary import Summary, Totals

_KINDS = {"verdict": verdicts, "radius": radii, "failure-probability": rates}


def headline(summary: Sequence[Summary]) -> Summary:
    """Gives the entry that the finding rests on most."""
    best: Summary = _KINDS[summary[0].question].headline(summary)
    return best


def finding(
    totals: Totals, options: CertifyOptions, subject: Subject | None, rankings: Sequence[Ranking] | None = None
) -> str:
    first = totals.summary[0]
    say = Phrases(totals.summary, options, subject or Subject())
    if first.counts["misclassified"] == first.inputs:
        which = "this input" if first.inputs == 1 else f"all {first.inputs:,} inputs"
        wrong = f"the model gets {which} wrong even without noise"
        why = f"for {which}, {say.event.misclassified}" if say.event.misclassified else wrong
        answer = [f"No input was certified: {why}."]
    elif unknown := [entry.method for entry in totals.summary if entry.guarantee is None]:
        answer = [
            f"This version of noisecert cannot sum up these results, since it does not know what "
            f"{' or '.join(dict.fromkeys(unknown))} guarantees. Read each row's own guarantee."
        ]
    else:
        answer = [*_sentences(totals, say), say.misclassified(), say.already_failing()]
        answer += [*say.event.limits, *say.noise_words.remarks(), *((subject and subject.caveats) or ())]
        answer += breakdown.sentences(rankings, headline(totals.summary), say) if rankings else []
    return " ".join(filter(None, [*answer, say.part()]))


def _sentences(totals: Totals, say: Phrases) -> list[str]:
    """A counterexample leads only where no `q` was asked, since it does not answer a question about `q`."""
    first = totals.summary[0]
    if first.asks_about_box and totals.verdict:
        return boxes.sentences(totals.verdict, totals, say)
    own: list[str] = _KINDS[first.question].sentences(totals, say)
    worst_case = boxes.counterexamples(totals.summary, say)
    return [*own, worst_case] if first.question == "verdict" else [worst_case, *own]

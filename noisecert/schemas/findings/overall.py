"""The finding for a whole data set. It is about the largest `epsilon`, and counts how the others stand."""

from collections import Counter
from collections.abc import Sequence
from decimal import ROUND_FLOOR

from noisecert.schemas import wording
from noisecert.schemas.findings.phrases import QuestionPhrases
from noisecert.schemas.overall import Overall
from noisecert.schemas.request import CertifyOptions
from noisecert.schemas.subject import Subject
from noisecert.schemas.wording import counted, listed, percent

ONLY_A_MEAN = "These rates are means over the inputs, and a single input may fail far more often."


def overall_finding(overall: Sequence[Overall], options: CertifyOptions, subject: Subject | None) -> str:
    say = QuestionPhrases(overall[0].inputs, options, subject or Subject())
    largest = max(entry.epsilon for entry in overall)
    failure, *errors = (entry for entry in overall if entry.epsilon == largest)
    under = f"Under {say.noise(say.size(largest))}"
    if (sizes := len({entry.epsilon for entry in overall})) > 1:
        under += f", the largest of the {sizes:,} sizes"
    sentences = [
        _standing(overall),
        f"{under}, {_failures(failure, say)}",
        *map(_accuracy, errors),
        f"Each bound is sampled, and holds at {wording.confidence(options.confidence)} on its own.",
        ONLY_A_MEAN * (failure.inputs > 1),
        _ties(failure),
        *say.event.limits,
        *say.noise_words.remarks(),
        *((subject and subject.caveats) or ()),
        say.part(),
    ]
    return " ".join(filter(None, sentences))


def accuracy(error_rate: float) -> str:
    """Words what is left after an error rate, rounded down."""
    return percent(round(1 - error_rate, 15), ROUND_FLOOR)


def _failures(entry: Overall, say: QuestionPhrases) -> str:
    clean = f" ({percent(entry.clean_rate)} without noise)" * bool(entry.clean_rate)
    seen = f"{say.event.it_did} in {percent(entry.rate)} of {counted(entry.samples, 'draw', 'draws')}{clean}"
    if entry.inputs == 1:
        return f"this input {seen}. Its true rate is at most {percent(entry.upper)}."
    return (
        f"the input {seen}, which were spread evenly over {entry.inputs:,} inputs. The mean rate is at most "
        f"{percent(entry.upper)} for these inputs, and at most {percent(entry.population_upper)} for new ones that "
        "are drawn as these were, if all are independent."
    )


def _accuracy(entry: Overall) -> str:
    return (
        f"The top-1 accuracy was {accuracy(entry.rate)} with that noise, and {accuracy(entry.clean_rate)} without. "
        f"With it, it is at least {accuracy(entry.upper)} for these inputs, and at least "
        f"{accuracy(entry.population_upper)} for new ones."
    )


def _ties(entry: Overall) -> str:
    if not entry.ties:
        return ""
    return f"{counted(entry.ties, 'draw was a tie', 'draws were ties')}, or too near to tell, and counted as failing."


def _standing(overall: Sequence[Overall]) -> str:
    """Says how each measure stands against `q`, at every size."""
    if (q := overall[0].q) is None:
        return ""
    claims = {
        "refuted": f"is above {percent(q, ROUND_FLOOR)}",
        "unknown": f"is not shown to be within {percent(q)}",
        "certified": f"is at most {percent(q)}",
    }
    sentences: list[str] = []
    for measure in dict.fromkeys(entry.measure for entry in overall):
        own = [entry for entry in overall if entry.measure == measure]
        parts = [
            claim + f" at {_sizes(found)}" * (len(own) > 1)
            for status, claim in claims.items()
            if (found := [entry.epsilon for entry in own if entry.status == status])
        ]
        lead = "The" if sentences else "On these inputs, the"
        sentences.append(f"{lead} mean {measure} rate {'; it '.join(parts)}.")
    reasons = Counter(entry.reason for entry in overall if entry.reason)
    return " ".join([*sentences, *(f"Nothing more is shown because {reason}." for reason in reasons)])


def _sizes(sizes: Sequence[float]) -> str:
    if len(sizes) > 4:
        return f"{len(sizes):,} of the sizes"
    return f"ε = {listed([wording.size(size, holds_below=False) for size in sorted(sizes)])}"

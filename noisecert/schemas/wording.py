"""Numbers and names in words. Every number is rounded towards the weaker claim."""

import math
import re
from collections.abc import Collection, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from noisecert.noise import LAWS
from noisecert.noise.law import Words
from noisecert.properties import TARGETS, Kind, Property
from noisecert.properties.words import Event
from noisecert.schemas.subject import Subject

_LONGEST_NAME = 80
_LONGEST_DECIMAL = 12
_TIME_UNITS = (("year", 31_557_600), ("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
_ADVICE_TO_SAMPLE = re.compile(r"(; (try|use)|(?P<list>,)? or) monte-carlo$")


def probability(q: float | None, is_exceeded: bool = False) -> str:
    """Words a probability. A limit that is kept is rounded up, and one that is exceeded down."""
    return _rounded(q, ROUND_FLOOR if is_exceeded else ROUND_CEILING)


def size(epsilon: float | None, at_ceiling: bool = False, holds_below: bool = True) -> str:
    """Words a noise size, which is rounded down only if the certificate holds at smaller sizes too."""
    shown = _rounded(epsilon, ROUND_FLOOR) if holds_below or epsilon is None else _exactly(epsilon)
    return ("at least " if at_ceiling else "") + shown


def _exactly(epsilon: float) -> str:
    """Noise on images is often stated in grey levels, such as 8/255, which as a decimal would fill a line."""
    decimal = repr(epsilon).removesuffix(".0")
    is_in_levels = 0 < epsilon < 1 and round(epsilon * 255) / 255 == epsilon
    return f"{round(epsilon * 255)}/255" if is_in_levels and len(decimal) > _LONGEST_DECIMAL else decimal


def share(value: float) -> str:
    return f"{(Decimal(repr(value)) * 100).quantize(Decimal('0.1'), ROUND_FLOOR)}%"


def percent(rate: float | None, rounding: str = ROUND_CEILING) -> str:
    """Words a rate as a percentage. A failure rate is rounded up, so that is the default."""
    return "–" if rate is None else f"{float(Context(4, rounding).plus(Decimal(repr(rate))) * 100):g}%"


def confidence(level: float) -> str:
    return f"{(Decimal(repr(level)) * 100).normalize():f}% confidence"


def how_often(q: float, is_exceeded: bool = False) -> str:
    """Words a rate, as in "1 time in 100". A limit that is kept is rounded up, and one that is exceeded down."""
    if q > 1e-12 and math.isclose(1 / q, round(1 / q), rel_tol=1e-15):
        return f"1 time in {round(1 / q):,}"
    if q >= 0.001:
        return f"{percent(q, ROUND_FLOOR if is_exceeded else ROUND_CEILING)} of the time"
    odds = Context(3, ROUND_CEILING if is_exceeded else ROUND_FLOOR).divide(1, Decimal(repr(q)))
    return f"1 time in {int(odds):,}" if odds < 10**12 else f"1 time in {float(odds):g}".replace("e+", "e")


def duration(seconds: float) -> str:
    """Words a rough length of time, as in "3 minutes"."""
    unit, length = next((each for each in _TIME_UNITS if seconds >= 1.5 * each[1]), _TIME_UNITS[-1])
    count = float(f"{seconds / length:.2g}") if seconds < 1 else max(1, round(float(f"{seconds / length:.2g}")))
    return f"{count:,} {unit}{'s' * (count != 1)}"


def noise_words(distribution: str) -> Words:
    """Gives a law's own words, or neutral ones if the result comes from a version that has more laws."""
    if distribution in LAWS:
        return LAWS[distribution].words
    return Words(adjective=distribution, size="size", before_size=f"{distribution} noise of size", explanation="")


def property_of(target: str, subject: Subject | None) -> Property | None:
    """Gives what a result's `target` stands for, unless the result comes from a version that has more properties."""
    if subject and isinstance(subject.property, Kind):
        return subject.property
    return TARGETS.get(target)


def event_of(target: str, subject: Subject | None, common_prediction: int | None = None) -> Event:
    """Gives a property's words for a failure, or neutral ones if the result comes from a version that has more."""
    if known := property_of(target, subject):
        return known.event(subject or Subject(), common_prediction)
    return Event(
        they=f"break the property {target}",
        it=f"breaks the property {target}",
        it_did=f"broke the property {target}",
        happens=f"the property {target} is broken",
        never=f"the property {target} cannot be broken",
        safe=f"safe as to {target} alone",
        limits=(f"This version of noisecert does not know what the property {target} covers.",),
    )


def counted(count: int, one: str, several: str) -> str:
    """Joins a count to the words that agree with it, as in "1 is" and "2 are"."""
    return f"{count:,} {one if count == 1 else several}"


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    """Joins items as in "a, b and c"."""
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def feature_name(number: int, columns: Sequence[str]) -> str:
    """Names a feature by its column, or else by its place in the flat input."""
    return (short(columns[number]) if number < len(columns) else "") or str(number)


def listed_names(features: Sequence[int], columns: Sequence[str], most: int = 12) -> str:
    """Names some features in a sentence, as in "age, city and 3 more"."""
    names = [feature_name(number, columns) for number in features[:most]]
    names += [f"{len(features) - most:,} more"] * (len(features) > most)
    return listed(names) if columns else f"{'columns' if len(features) > 1 else 'column'} {listed(names)}"


def input_name(number: int, name: str | None) -> str:
    return f"{number} ({short(name)})" if name else str(number)


def class_name(number: int | None, subject: Subject | None) -> str:
    """Names a class by the model's own label if it has a list of them, and otherwise by its number and any name."""
    if subject and subject.class_names and number in subject.class_names:
        return f"{number} ({short(subject.class_names[number])})"
    labels = subject.outputs.labels if subject else None
    return short(labels[number]) if labels and number is not None and number < len(labels) else str(number)


def short(name: str) -> str:
    """Fits a user's name for something on one line. A path keeps its end, which tells it from the others."""
    line = " ".join(name.split())
    return line if len(line) <= _LONGEST_NAME else f"…{line[1 - _LONGEST_NAME :]}"


def reason(text: str, methods: Collection[str]) -> str:
    """Gives a row's reason, without the advice to sample if `methods` shows that this was done."""
    if "monte-carlo" not in methods or not (found := _ADVICE_TO_SAMPLE.search(text)):
        return text
    rest = text[: found.start()]
    return re.sub(r", ([^,;]*)$", r" or \1", rest) if found["list"] else rest


def _rounded(value: float | None, rounding: str) -> str:
    return "–" if value is None else f"{float(Context(4, rounding).plus(Decimal(repr(value)))):g}"

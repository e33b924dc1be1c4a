"""Finds labels among the names that the option `classes` gives."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from noisecert.errors import InvalidRequestError
from noisecert.readers.data.dataset import some
from noisecert.schemas.base import suggest
from noisecert.schemas.classes import ClassNames

_SUGGESTED_AMONG = 5000


class ClassList:
    """A name may be followed by synonyms after commas, and two classes may share one, as in ImageNet's lists."""

    def __init__(self, classes: ClassNames) -> None:
        pairs = classes.items() if isinstance(classes, dict) else ((name, place) for place, name in enumerate(classes))
        self._pairs = [(unicodedata.normalize("NFC", name), number) for name, number in pairs]
        self._exact = _index(self._pairs)
        self._any_case = _index((name.casefold(), number) for name, number in self._pairs)
        synonyms = [(each.strip(), number) for name, number in self._pairs for each in name.split(",")]
        self._synonyms = _index(synonyms)
        self._loose = _index((_loosely(name), number) for name, number in (*self._pairs, *synonyms))

    def numbers(self) -> dict[str, int]:
        """Gives every class by its name. Classes that share a name get their numbers added to it."""
        counts = Counter(name for name, _ in self._pairs)
        return {name if counts[name] == 1 else f"{name} #{number}": number for name, number in self._pairs}

    def has_whole_name(self, label: str) -> bool:
        return label.casefold() in self._any_case

    def candidates(self, label: str) -> set[int]:
        """Gives the classes whose names come nearest. In ImageNet, letter case alone tells Cardigan from cardigan."""
        label = unicodedata.normalize("NFC", label)
        near = self._any_case.get(label.casefold(), set()) | self._synonyms.get(label, set())
        return self._exact.get(label) or near or self._loose.get(_loosely(label), set())

    def number_of(self, label: str) -> int:
        found = sorted(self.candidates(label))
        if not found:
            advice = suggest(label, list(self._synonyms)[:_SUGGESTED_AMONG])
            if not advice.endswith("?"):
                advice = f"choose from {some(name for name, _ in self._pairs)}"
            raise InvalidRequestError(f"the option classes lacks {label[:80]!r}; {advice}")
        if len(found) > 1:
            meant = some((f"{number} ({name})" for name, number in self._pairs if number in found), 6, " or ")
            raise InvalidRequestError(
                f"the label {label[:80]!r} could be class {meant}; "
                f'give the number of each label in the option classes, as in {{"{label[:80]}": {found[0]}}}'
            )
        return found[0]


def display_names(classes: Mapping[str, int], count: int) -> dict[int, str] | None:
    """Gives the names of a model's `count` classes without their synonyms, unless only those tell two apart."""
    whole = {number: name for name, number in classes.items() if number < count and name != str(number)}
    first = {number: name.split(",")[0] for number, name in whole.items()}
    counts = Counter(first.values())
    return {number: name if name and counts[name] == 1 else whole[number] for number, name in first.items()} or None


def _index(pairs: Iterable[tuple[str, int]]) -> dict[str, set[int]]:
    found = defaultdict(set)
    for key, number in pairs:
        found[key].add(number)
    return dict(found)


def _loosely(name: str) -> str:
    """Folders' names often have underscores or hyphens for spaces. A leading hyphen is a sign."""
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", name.replace("_", " ").strip().casefold())

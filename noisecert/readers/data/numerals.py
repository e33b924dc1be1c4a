"""Numbers as spreadsheets write them. One that can be read in two ways is refused."""

import re
from collections.abc import Iterable

from noisecert.schemas.dataset import DecimalMark

TRUTH_VALUES = {"false": 0.0, "true": 1.0}
IS_MISSING = "is a missing value; fill it in or remove the row"
IS_NO_NUMBER = "is not a number; correct it, or choose the columns with the options inputs and labels"
_MISSING = re.compile(r"[-+]?(nan|inf|infinity)|<?n/?a>?|null|none|[-?–—]|#[a-z/0]+[!?]|#n/a|##+", re.IGNORECASE)
_TWO_WAYS = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_FULL_WIDTH = {code: code - 0xFEE0 for code in (*range(0xFF0B, 0xFF0F), *range(0xFF10, 0xFF1A))}
_NEGATIVE = re.compile(r"\(([0-9.,][^()]*)\)|([0-9.,][^-]*)-")


def _grammar(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}([{grouping} '\u2019\u00a0\u202f])[0-9]{{3}}(?:\1[0-9]{{3}})*"
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?")


_GRAMMARS: dict[DecimalMark, re.Pattern[str]] = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def _ordinary(cell: str) -> str:
    """Respells full-width digits, and the negatives of accounts: (1.5) and 1.5-."""
    cell = cell if cell.isascii() else cell.translate(_FULL_WIDTH)
    found = _NEGATIVE.fullmatch(cell) if cell.endswith((")", "-")) else None
    return f"-{found[1] or found[2]}" if found else cell


def is_number(cell: str) -> bool:
    """A whole number such as (1) or 65- may name a column or a class, so it counts only where a number is expected."""
    cell = ordinary if "." in (ordinary := _ordinary(cell)) or "," in ordinary else cell
    return any(grammar.fullmatch(cell) for grammar in _GRAMMARS.values()) or cell.lower() in TRUTH_VALUES


def is_value(cell: str) -> bool:
    """A number, or what programs write where one is missing."""
    return is_number(cell) or bool(_MISSING.fullmatch(cell))


def has_two_readings(cell: str) -> bool:
    """Whether it is a number such as 1,234, whose mark could be for thousands or for decimals."""
    return bool(_TWO_WAYS.fullmatch(_ordinary(cell)))


def find_decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """That of the first number which can be read in only one way."""
    for cell in map(_ordinary, cells):
        if len(marks := [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(cell)]) == 1:
            return marks[0]
    return None


def shows_thousands(text: str) -> bool:
    """Whether it holds a number such as 1,234.5 or 1.234.567, whose first mark cannot be the decimal one."""
    return bool(re.search(r"[.,][0-9]{3}[.,][0-9]", text))


def to_number(cell: str, mark: DecimalMark | None, has_thousands: bool) -> float:
    """`ValueError` ends a sentence about the cell. 1,234 is over a thousand only if the file `has_thousands`."""
    if cell.lower() in TRUTH_VALUES:
        return TRUTH_VALUES[cell.lower()]
    cell = _ordinary(cell)
    if has_two_readings(cell) and not has_thousands and cell[-4] != mark:
        raise ValueError(
            f"is ambiguous: {cell[-4]!r} could mark thousands or decimals; set the option decimal to '.' or ','"
        )
    if not (found := _GRAMMARS[mark or "."].fullmatch(cell)):
        if is_number(cell):
            raise ValueError(f"does not use the file's decimal mark {mark!r}; write all the numbers in one way")
        if not cell or is_value(cell):
            raise ValueError(IS_MISSING)
        raise ValueError(IS_NO_NUMBER)
    digits = cell.replace(found[1], "") if found[1] else cell
    return float(digits.replace(",", ".").replace("−", "-"))

"""Reads one sheet of a workbook. Only `child.py` runs this."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

_NUMERAL = re.compile(r"\s*[-+−]?[.,]?[0-9][-+0-9.,eE\s]*")
_LISTED_SHEETS = 12
_BOOK = "xl/workbook.xml"
_LINKS = "xl/_rels/workbook.xml.rels"
_ERROR_OR_FORMULA = re.compile(
    rb"<c (?P<attributes>[^<>]*+)(?<!/)>(?:(?P<formula><f\b[^<>]*+(?:(?<=/)>|>[^<]*+</f>))|(?=<v>#))"
    rb"(?:<v>(?P<value>[^<]*+)</v>)?"
)
_PLACE = re.compile(rb'\br="([A-Z]{1,3})([0-9]+)"')


def read(content: bytes, options: dict[str, Any]) -> tuple[dict[str, Any], tuple[int, int], Iterator[Any]]:
    book = CalamineWorkbook.from_filelike(BytesIO(content))
    sheet = _only_table(book) if options["sheet"] is None else _chosen(book, options["sheet"])
    if sheet.start is None:
        sys.exit(f"has nothing in its sheet {sheet.name[:80]!r}")
    notes = [f"The table is the sheet {sheet.name[:80]}."] if len(book.sheet_names) > 1 else []
    return {"sheet": sheet.name, "notes": notes}, (sheet.height, sheet.width), _rows(sheet, content)


def _chosen(book: CalamineWorkbook, wanted: str | int) -> CalamineSheet:
    names = book.sheet_names
    if isinstance(wanted, int):
        found = [names[wanted]] if -len(names) <= wanted < len(names) else []
    else:  # Excel allows no two names that differ only in letter case.
        found = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    if not found:
        sys.exit(f"has no sheet {repr(wanted)[:80]}; its sheets are {_listed(names)}, and a number counts them from 0")
    return book.get_sheet_by_name(wanted if wanted in found and isinstance(wanted, str) else found[0])


def _only_table(book: CalamineWorkbook) -> CalamineSheet:
    """Sheets that are hidden, or that hold no number, do not count."""
    names = [
        each.name
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    if len(names) > 1:
        filled = [name for name in names if book.get_sheet_by_name(name).start is not None]
        names = [name for name in filled if _has_number(book.get_sheet_by_name(name))] or filled
    if not names:
        sys.exit("has no visible sheet that holds a table")
    if len(names) > 1:
        sys.exit(
            f"is ambiguous: each of the sheets {_listed(names)} could be the table; "
            "choose one with the option sheet, or save it as a file of its own"
        )
    return book.get_sheet_by_name(names[0])


def _has_number(sheet: CalamineSheet) -> bool:
    cells = (cell for row in sheet.iter_rows() for cell in filter(lambda cell: cell != "", row))
    return any(_NUMERAL.fullmatch(cell) if isinstance(cell, str) else isinstance(cell, int | float) for cell in cells)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED_SHEETS:,} more" if len(names) > _LISTED_SHEETS else ""
    return ", ".join(repr(name[:80]) for name in names[:_LISTED_SHEETS]) + more


def _rows(sheet: CalamineSheet, content: bytes) -> Iterator[tuple[int, list[Any]]]:
    """calamine gives the rows from the sheet's top, and the columns from the first that is in use."""
    errors = _find_errors(content, sheet.name)
    _, left = sheet.start or (0, 0)
    for number, row in enumerate(sheet.iter_rows(), 1):
        for column, text in errors.get(number, []):
            row[column - left] = text
        if row.count("") < len(row):
            yield number, row


def _find_errors(content: bytes, name: str) -> dict[int, list[tuple[int, str]]]:
    """Gives each row's cells such as #DIV/0! in an .xlsx, and refuses a formula that has no result.

    calamine gives both as blanks, so a row of them would vanish.
    """
    errors = defaultdict(list)
    sheet, awaits_calculation = _sheet_xml(content, name)
    for cell in _ERROR_OR_FORMULA.finditer(sheet):
        if not (place := _PLACE.search(cell["attributes"])):
            continue
        letters = place[1].decode()
        row = int(place[2])
        is_blank = not cell["value"] and b't="str"' not in cell["attributes"]
        # XlsxWriter stores 0 as the result of every formula.
        if cell["formula"] and (is_blank or (awaits_calculation and cell["value"] == b"0")):
            sys.exit(
                f"has a formula that was never calculated, in cell {letters}{row} of the sheet {name[:80]!r}; "
                "open the file in a spreadsheet program, recalculate it and save it"
            )
        if cell["value"] and b't="e"' in cell["attributes"]:
            column = sum(26**power * (ord(letter) - ord("A") + 1) for power, letter in enumerate(reversed(letters)))
            errors[row].append((column - 1, cell["value"].decode()))
    return errors


def _sheet_xml(content: bytes, name: str) -> tuple[bytes, bool]:
    """Also tells whether the file asks to be calculated when it is opened. Other formats give no XML."""
    if not is_zipfile(BytesIO(content)):
        return b"", False
    with ZipFile(BytesIO(content)) as archive:
        members = {member.lower(): member for member in archive.namelist()}
        if _BOOK not in members or _LINKS not in members:
            return b"", False
        book, links = (ElementTree.fromstring(archive.read(members[part])) for part in (_BOOK, _LINKS))
        entry = next(each for each in book.iterfind(".//{*}sheet") if each.get("name") == name)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
        path = "xl/" + target.lower().removeprefix("/").removeprefix("xl/")
        awaits_calculation = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
        return archive.read(members[path]), awaits_calculation

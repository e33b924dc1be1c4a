import datetime
import decimal
import gzip
import random
import re
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisecert import InvalidRequestError, TooLargeError
from noisecert.readers.data.correlations import read_correlation
from noisecert.readers.data.residuals import load_residuals
from noisecert.readers.files import File
from noisecert.schemas import limits
from tests.support.input_files import npy, read, written, zipped
from tests.support.sweeps import sweep
from tests.support.typed_tables import SHEET, edited, members, ods, parquet, xlsx

NAMES, X, LABELS = ["°C", "Höhe"], [[1.234, -0.25], [1234.5, 3]], [1, 0]
ROWS = [[*NAMES, "label"], [1.234, -0.25, 1], [1234.5, 3, 0]]


def text(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows)


FORMATS = {
    "UTF-8": lambda rows: text(rows).encode(),
    "Excel's CSV": lambda rows: text(rows, ";").replace(".", ",").encode("cp1252"),
    "Excel's Unicode text": lambda rows: text(rows, "\t").encode("utf-16"),
    "gzip": lambda rows: gzip.compress(text(rows).encode("cp1252")),
    "xlsx": xlsx,
    "ods": ods,
    "parquet": lambda rows: parquet(**{name: values for name, *values in zip(*rows, strict=True)}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_reader_of_tables_takes_every_format(name, tmp_path):
    clean, data = read(text(ROWS)), read(FORMATS[name](ROWS))
    assert (data.x.tolist(), data.labels.tolist(), data.columns) == (X, LABELS, NAMES)
    assert data.notes[: len(clean.notes)] == clean.notes
    matrix = FORMATS[name]([NAMES, [1, 0.25], [0.25, 1]])
    assert read_correlation(File("matrix", matrix)) == {"°C": {"°C": 1, "Höhe": 0.25}, "Höhe": {"°C": 0.25, "Höhe": 1}}
    (tmp_path / "errors").write_bytes(matrix)
    assert list(load_residuals(tmp_path / "errors").columns) == NAMES


@settings(max_examples=sweep(quick=50, full=2000))
@given(st.text(st.characters(categories=["L", "S"], exclude_characters="|"), min_size=1, max_size=5), st.data())
def test_unicode_is_never_taken_for_a_code_page(name, data):
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    assert read(f"{name}_,b\n1,2".encode(encoding)).columns == [f"{name}_", "b"]


def test_the_numbers_of_another_code_page_are_read():
    assert read("Ťah,šířka\n1,2".encode("cp1250")).x.tolist() == [[1, 2]]


def test_a_sheet_as_people_lay_it_out():
    def lay_out(book):
        book["Data"].merge_cells("B2:E2")
        book["Old"].sheet_state = "hidden"

    header = [None, *ROWS[0], "remark"]
    rows = [[], [None, "Trial 7"], [], header, [None, 1.234, " -0,25 ", True], [], [None, "=1+1", "3", False, "#N/A"]]
    content = xlsx(rows, lay_out, Notes=[["Taken by hand"]], Old=ROWS, Empty=[])
    data = read(edited(content, b"</f><v />", b"</f><v>1234.5</v>"), inputs=NAMES)
    assert (data.x.tolist(), data.labels.tolist()) == (X, LABELS)
    assert data.notes[:2] == ["The table is the sheet Data.", "Line 2 was taken for a title."]


def test_the_option_sheet_chooses_among_several():
    content = xlsx([["a"], [7]], Test=ROWS)
    assert read(content, sheet="test").x.tolist() == read(content, sheet=1).x.tolist() == X
    with pytest.raises(InvalidRequestError, match=r"sheets 'Data', 'Test' could be the table; .* option sheet"):
        read(content)


@pytest.mark.parametrize("given", [{}, {"decimal": ","}, {"decimal": "."}])
def test_no_digit_is_lost_whatever_the_decimal_mark(given):
    x = np.random.default_rng(0).normal(size=(40, 3)) * 10.0 ** np.arange(-20, 20)[:, None]
    rows = [*x.tolist(), [1.234, 123.456, 2.0**53]]
    assert read(ods([["a", "b", "c"], *rows]), **given).x.tolist() == rows


def test_a_stored_number_is_never_read_as_thousands():
    assert read(xlsx([["a", "b"], ["1.234,5", 1.234]])).x.tolist() == [[1234.5, 1.234]]


def test_a_frame_keeps_its_index_categories_and_lists():
    x = np.float32([[0.1, 2], [3, 1e-20]])
    frame = pd.DataFrame({"features": list(x), "label": pd.Categorical(["dog", "cat"])}, pd.Index([7, 9], name="case"))
    data = read(written(frame.to_parquet))
    assert (data.x.tolist(), data.labels.tolist(), data.names) == (x.tolist(), LABELS, ["7", "9"])
    assert data.columns == ["features[0]", "features[1]"]


def test_columns_of_other_types_matter_only_if_they_are_asked_for():
    content = parquet(
        photo=[{"bytes": b"\xff"}],
        at=pa.array([0], pa.timestamp("ns", "Europe/Oslo")),
        price=[decimal.Decimal("1.250")],
        half=np.float16([0.5]),
        pair=pa.array([[3, 4]], pa.list_(pa.int8(), 2)),
    )
    assert read(content, inputs=["Pair", "price", "half"]).x.tolist() == [[3, 4, 1.25, 0.5]]


def test_parquet_without_its_extra_is_refused_by_name(tmp_path, monkeypatch):
    (tmp_path / "pyarrow.py").write_text("raise ModuleNotFoundError")
    content = parquet(a=[1])
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    with pytest.raises(InvalidRequestError, match=re.escape("noisecert[parquet]")):
        read(content)


REFUSED = {
    "sheet 'Data', line 3, column 'a': '#DIV/0!' is a missing": (lambda: xlsx([["a"], [1], ["#DIV/0!"]]), {}),
    "never calculated, in cell A3": (lambda: xlsx([["a"], [1], ["=A2"]]), {}),
    "never calculated, in cell A2": (lambda: edited(xlsx([["a"], ["=1"]]), b"<v />", b"<v>0</v>"), {}),
    "'2024-03-01' is not a number": (lambda: xlsx([["a", "b"], [datetime.date(2024, 3, 1), 1]]), {"inputs": "a"}),
    "the text '1.234' is ambiguous": (lambda: xlsx([["a", "b"], ["1.234", 0.5]]), {}),
    "has no sheet 'Train'; its sheets are 'Data'": (lambda: xlsx(ROWS), {"sheet": "Train"}),
    "has nothing in its sheet 'Data'": (lambda: xlsx([]), {}),
    "sheet does not apply": (lambda: text(ROWS), {"sheet": 0}),
    "sheet does not apply to a file": (lambda: npy(np.ones(2)), {"sheet": 0}),
    "lists of 2 and of 1 numbers in its column 'a' (see row 1": (lambda: parquet(a=[[1, 2], [3]]), {}),
    "or is no parquet file": (lambda: parquet(a=[1])[:-9], {}),
    "gzip that is damaged": (lambda: gzip.compress(b"a\n1")[:-9], {}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_doubtful_file_is_refused_with_the_cause(message):
    make, options = REFUSED[message]
    with pytest.raises(InvalidRequestError, match=re.escape(message)):
        _ = read(make(), **options).x


def repeated_text():
    """One long shared string in many cells, each of which calamine gives a copy."""
    parts = members(xlsx([[1]]))
    rows = b'<row><c t="s"><v>0</v></c></row>' * 2000
    sheet = b"<worksheet><sheetData>" + rows + b"</sheetData></worksheet>"
    strings = b"<sst><si><t>" + b"a" * 2**18 + b"</t></si></sst>"
    return zipped(parts | {SHEET: sheet, "xl/sharedStrings.xml": strings})


SWOLLEN = {
    "XML": ("BYTES", 10**5, lambda: edited(xlsx(ROWS), b"<sheetData>", b"<sheetData>" + b" " * 10**5)),
    "shared strings": ("MEMORY", 2**27, repeated_text),
    "a sheet's range": ("CELLS", 1000, lambda: xlsx(ROWS, lambda book: book["Data"].cell(100, 100, 1))),
    "a slow workbook": ("SECONDS", 0.001, lambda: xlsx(ROWS)),
    "parquet's rows": ("LINES", 1000, lambda: parquet(a=np.zeros(1001))),
    "parquet's lists": ("COLUMNS", 1000, lambda: parquet(a=[np.zeros(1001)])),
    "parquet's text": ("BYTES", 10**5, lambda: parquet(a=["a" * 1000] * 101)),
    "a gzip's bytes": ("BYTES", 1000, lambda: gzip.compress(b"1" * 1001)),
    "a gzip's lines": ("LINES", 1000, lambda: gzip.compress(b"\n" * 1001)),
    "a gzip's cells": ("CELLS", 1000, lambda: gzip.compress(b",,\n" * 501)),
    "a gzip's columns": ("COLUMNS", 1000, lambda: gzip.compress(b"1," * 1001)),
}


@pytest.mark.parametrize("name", SWOLLEN)
def test_a_file_that_swells_past_a_limit_is_refused(name, monkeypatch):
    limit, most, make = SWOLLEN[name]
    monkeypatch.setattr(limits, f"MAX_TABLE_{limit}", most)
    with pytest.raises(TooLargeError, match=f"limit of {most:,}"):
        read(make())


def damaged(content, chance):
    place = chance.randrange(len(content))
    splice = chance.choice([b"", chance.randbytes(2), content[place - 20 : place], b"9" * 9, b'"', b"\0"])
    return content[:place] + splice + content[place + chance.choice([len(splice), 0, 5]) :]


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_gives_finite_inputs_or_a_refusal(name):
    whole, chance = FORMATS[name](ROWS), random.Random(0)
    is_slow = name in ("xlsx", "ods", "parquet")
    refusals = 0
    for _ in range(sweep(quick=3, full=100) if is_slow else sweep(quick=100, full=5000)):
        if name in ("xlsx", "ods"):  # Damage to the zip itself would only fail its checksum.
            parts, part = members(whole), SHEET if name == "xlsx" else "content.xml"
            content = zipped(parts | {part: damaged(parts[part], chance)})
        else:
            content = damaged(whole, chance)
        refusals += 1
        with suppress(InvalidRequestError, TooLargeError):
            assert np.isfinite(read(content).x).all()
            refusals -= 1
        if not is_slow:
            with suppress(ValueError):
                read_correlation(File("matrix", content))
    assert refusals or is_slow


@pytest.mark.parametrize(
    "table",
    ["Run 7,Sensors\n,a,b\na,1,0.5\nb,0.5,1", "b,a,\n0.5,1,a\n1,0.5,b", ",a,b,Remarks\na,1,0.5,checked\nb,0.5,1,"],
    ids=["a title of two cells", "names at the end", "remarks"],
)
def test_a_correlation_matrix_as_people_lay_it_out(table):
    assert read_correlation(File("matrix", table.encode())) == {"a": {"a": 1, "b": 0.5}, "b": {"a": 0.5, "b": 1}}


def test_a_gap_in_a_correlation_matrix_makes_no_header():
    with pytest.raises(ValueError, match="first cell is empty"):
        read_correlation(File("matrix", b",0.5\n0.5,1"))

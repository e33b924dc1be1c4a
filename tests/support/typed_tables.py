"""Workbooks and parquet files as bytes."""

import zipfile
from io import BytesIO

import openpyxl
import pyarrow as pa
from pyarrow import parquet as parquet_format

from tests.support.input_files import written, zipped

SHEET = "xl/worksheets/sheet1.xml"


def xlsx(rows, change=None, **others):
    """`rows` fill the sheet Data, and each keyword is a further sheet. `change` may edit the workbook."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, own in ({"Data": rows} | others).items():
        sheet = book.create_sheet(name)
        for row in own:
            sheet.append(row)
    if change:
        change(book)
    return written(book.save)


def members(content):
    with zipfile.ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(content, old, new, part=SHEET):
    parts = members(content)
    assert old in parts[part]
    return zipped(parts | {part: parts[part].replace(old, new)})


def ods(rows):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    sheets = f'<office:spreadsheet><table:table table:name="Data">{body}</table:table></office:spreadsheet>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content><office:body>{sheets}</office:body></office:document-content>",
        }
    )


def parquet(**columns):
    return written(lambda buffer: parquet_format.write_table(pa.table(columns), buffer, compression="zstd"))

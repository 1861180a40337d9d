"""Spreadsheets (.xlsx, .xls, .ods), whose sheets are read as if each had been saved as text."""

import csv
import io
import zipfile
from dataclasses import replace
from typing import Any

from fewmark.formats.text import MAX_BYTES, LabelFile, check_size

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")


def is_workbook(file: LabelFile) -> bool:
    return file.worksheet is None and file.path.suffix.lower() in WORKBOOK_ENDINGS


def worksheets(file: LabelFile) -> list[LabelFile]:
    """The sheets that hold something. A row's number is its line."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        check_size(file.path)
        if zipfile.is_zipfile(file.path):
            with zipfile.ZipFile(file.path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise file.error(None, f"unpacks to more than the limit of {MAX_BYTES // 2**30} GiB. Save as CSV.")
        with CalamineWorkbook.from_path(file.path) as book:
            each = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
            sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in each}
    except (CalamineError, zipfile.BadZipFile, OSError) as error:
        raise file.error(None, f"cannot be opened as a spreadsheet ({error}). Save it again, or as CSV.") from None
    filled = {name: rows for name, rows in sheets.items() if rows}
    return [replace(file, worksheet=(name * (len(filled) > 1), _as_text(rows))) for name, rows in filled.items()]


def _as_text(rows: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode()


def _cell(value: Any) -> str:
    """A spreadsheet holds the specimen number 17 as 17.0."""
    return repr(value).removesuffix(".0") if isinstance(value, float) else " ".join(str(value).splitlines())

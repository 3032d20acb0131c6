"""From the bytes of a CSV or xlsx file to its sheets, as rows of text."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import lru_cache

import openpyxl
from bs4.dammit import UnicodeDammit
from openpyxl.worksheet.worksheet import Worksheet

from tenure import Permanent

Grid = list[list[str]]
Row = dict[str, str]

SPELLINGS = {
    "title": ["title", "name", "event", "event name", "event title"],
    "date": ["date", "start", "starts", "start date", "event date", "when"],
    "place": ["place", "location", "venue", "where"],
    "time": ["time", "start time"],
}


class Unreadable(Permanent):
    """Another attempt would read the same bytes, so this is not retried."""


@lru_cache(maxsize=4)
def read(content: bytes, name: str) -> dict[str, Grid]:
    """The sheets that are visible and not empty. The one sheet of a CSV file is called `name`."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unreadable("This is an old .xls file, or has a password. Save it as plain .xlsx or CSV.")
    sheets = _workbook(content) if content.startswith(b"PK\x03\x04") else {name: _csv(content, name)}
    sheets = {title: grid for title, grid in sheets.items() if any(map(any, grid))}
    if not sheets:
        raise Unreadable("The file is empty.")
    return sheets


def _workbook(content: bytes) -> dict[str, Grid]:
    try:
        book = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    except Exception as error:  # a damaged file can raise nearly anything
        raise Unreadable(f"This is not a readable .xlsx file ({error}). Save it again as .xlsx.") from None
    return {sheet.title: _grid(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _grid(sheet: Worksheet) -> Grid:
    grid = [[_text(value) for value in row] for row in sheet.values]
    for merged in sheet.merged_cells.ranges:  # one date beside several events is the date of each
        for row in grid[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return grid


def _csv(content: bytes, name: str) -> Grid:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""

    def rows(delimiter: str) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            yield [_text(cell) for cell in row]

    def finds_header(delimiter: str) -> bool:
        with suppress(csv.Error):
            return any(map(is_header, rows(delimiter)))
        return False

    grid: Grid = []
    try:
        grid.extend(rows(next(filter(finds_header, ",;\t|"), ",")))
    except csv.Error as error:
        raise Unreadable(f"Sheet {name!r}, row {len(grid) + 1}: {error}. Check its quotes.") from None
    return grid


def _text(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else " ".join(str(value).split())


def _columns(cells: list[str]) -> list[str]:
    names = [cell.casefold().replace("_", " ").strip(" :*") for cell in cells]
    for column, spellings in SPELLINGS.items():
        if found := next((spelling for spelling in spellings if spelling in names), None):
            names[names.index(found)] = column
    return names


def is_header(cells: list[str]) -> bool:
    return {"title", "date"} <= set(_columns(cells))


def rows(sheet: str, grid: Grid) -> dict[int, Row]:
    """The rows below the header, by the numbers that a spreadsheet shows. A title above it is passed over."""
    top = next((number for number, cells in enumerate(grid, 1) if is_header(cells)), None)
    if top is None:
        number, cells = max(enumerate(grid, 1), key=lambda row: sum(map(bool, row[1])))
        raise Unreadable(
            f"Sheet {sheet!r} needs a header with the columns 'title' and 'date'. "
            f"Row {number} has {', '.join(filter(None, cells))!r:.80}."
        )
    columns = _columns(grid[top - 1])
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise Unreadable(f"Sheet {sheet!r}, row {top}: two columns are called {column!r}. Rename one.")
    found = {}
    for number, cells in enumerate(grid[top:], top + 1):
        if not any(cells) or cells == grid[top - 1]:
            continue
        found[number] = dict.fromkeys(filter(None, columns), "")
        for index, cell in enumerate(cells):
            if index < len(columns) and columns[index]:
                found[number][columns[index]] = cell
            elif cell:
                raise Unreadable(
                    f"Sheet {sheet!r}, row {number}: {cell!r:.80} is in a column with no name. "
                    "Name the column, or put quotes around a value that has a comma."
                )
    return found

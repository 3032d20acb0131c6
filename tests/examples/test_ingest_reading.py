"""Spreadsheets as people save them are read right, or refused with the sheet, row and value."""

import io
import re
from datetime import datetime

import openpyxl
import pytest

from ingest import events, sheets

PLAIN = "title,date,place\nCafé Quiz,2027-03-14,Hall\n"


def read(content):
    ((name, grid),) = sheets.read(content, "quiz").items()
    return sheets.rows(name, grid)


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(encoding) for encoding in ["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        *(PLAIN.replace(",", delimiter).encode() for delimiter in [";", "\t", "|", ", "]),
        *(PLAIN.replace("\n", ending).encode() for ending in ["\r\n", "\r", ",,\n", "\n\n"]),
        f"Quizzes, spring\n\n{PLAIN}title,date,place\n".encode(),
        " Venue ,START_DATE,Event name\nHall,14 March 2027,Café\xa0 Quiz ".encode(),
    ],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(content):
    (row,) = read(content).values()
    assert events.event(row, None) == events.Event("Café Quiz", "2027-03-14", "Hall", {})


def test_a_merged_date_is_the_date_of_each_of_its_rows(workbook):
    day = datetime.fromisoformat("2027-02-01")
    book = openpyxl.load_workbook(io.BytesIO(workbook(A=[["date", "title"], [day, "a"], [None, "b"]])))
    book["A"].merge_cells("A2:A3")
    book.save(file := io.BytesIO())
    assert read(file.getvalue()) == {n: {"date": "2027-02-01", "title": t} for n, t in [(2, "a"), (3, "b")]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n", "The file is empty"),
        (b"PK\x03\x04cut short", "not a readable .xlsx"),
        (b"\xd0\xcf\x11\xe0", "old .xls"),
        (b"Quizzes\nday,place", "Sheet 'quiz' needs a header with the columns 'title' and 'date'. Row 2"),
        (b"title,date,Date", "Sheet 'quiz', row 1: two columns are called 'date'"),
        (b"title,date\nWine, cheese,2027-03-14", "Sheet 'quiz', row 2: '2027-03-14' is in a column with no"),
        (b'title,date\n"Quiz,2027-03-14\nTalk,2027-03-15', "Sheet 'quiz', row 2: unexpected end"),
    ],
)
def test_a_file_that_cannot_be_read_says_where_and_why(content, message):
    with pytest.raises(sheets.Unreadable, match=re.escape(message)):
        read(content)


@pytest.mark.parametrize(
    ("text", "dates", "starts"),
    [
        ("2027-01-02", "day-first", "2027-01-02"),
        ("01.02.2027", "day-first", "2027-02-01"),
        ("1/2/27", "month-first", "2027-01-02"),
        ("14/03/2027", None, "2027-03-14"),
        ("Mar 4, 2027 7:30 pm", None, "2027-03-04 19:30"),
        ("2027-03-04T19:30+01:00", None, "2027-03-04 19:30+01:00"),
    ],
)
def test_dates_are_read_as_they_were_meant(text, dates, starts):
    assert events.event({"title": "Quiz", "date": text}, dates).starts == starts


@pytest.mark.parametrize(
    "text", ["01/02/2027", "14 March", "March 2027", "46460", "2027-02-30", "2027-03-14 10:00-12:00"]
)
def test_a_date_is_never_guessed(text):
    with pytest.raises(ValueError, match=text):
        events.event({"title": "Quiz", "date": text}, None)


def test_two_showings_on_one_day_are_two_events():
    rows = read(
        b"title,date,Start time\nFilm,2027-03-14,15:00\nFilm,2027-03-14,20:00\nFILM,14 Mar 2027,20:00"
    )
    assert len({events.event(row, None).identity for row in rows.values()}) == 2


@pytest.mark.parametrize("price", ["", "n/a", "12,50", "$1,250.00", "1.25E+03"])
def test_another_way_to_write_a_number_is_not_drift(price):
    assert events.detect([{"price": price}], {"price": "number"}) == {"price": "number"}

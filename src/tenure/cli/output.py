"""Writing for people and for scripts. Text from a job is only ever shown, never obeyed."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

import msgspec
import typer

from tenure.model.codec import encode_json
from tenure.model.times import describe

_COLOURS = {
    "succeeded": "green",
    "running": "cyan",
    "scheduled": "blue",
    "waiting": "blue",
    **dict.fromkeys(
        ["failed", "permanent", "timeout", "deadline", "crashed", "stalled", "stuck", "timed_out"], "red"
    ),
    **dict.fromkeys(["cancelled", "blocked", "paused", "draining", "retrying"], "yellow"),
}
_NARROWEST = 12


def plain(text: object) -> str:
    """One line, with every control and direction mark spelled out."""
    line = str(text)
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def say(text: str = "", *, colour: str | None = None, bold: bool = False, indent: int = 0) -> None:
    for line in text.split("\n"):
        typer.echo(" " * indent + _styled(plain(line), colour, bold))


def complain(text: str) -> None:
    typer.echo(_styled("\n    ".join(map(plain, text.split("\n"))), "red"), err=True)


def json(value: object) -> None:
    text = msgspec.json.format(encode_json(value), indent=2).decode()
    # JSON may hold these raw, and a terminal would act on them.
    typer.echo(
        re.sub("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda c: f"\\u{ord(c[0]):04x}", text).encode()
    )


def compact(value: object) -> str:
    return msgspec.json.format(encode_json(value), indent=0).decode()


def count(number: int, noun: str = "job") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def relative(at: datetime | None) -> str:
    if at is None:
        return ""
    ahead = (at - datetime.now(UTC)).total_seconds()
    if abs(ahead) < 1:
        return "just now"
    return f"in {describe(round(ahead))}" if ahead > 0 else f"{describe(round(-ahead))} ago"


def moment(at: datetime | None) -> str:
    return "" if at is None else f"{at.astimezone():%Y-%m-%d %H:%M:%S %Z} ({relative(at)})"


def colour_of(word: str) -> str | None:
    return _COLOURS.get(word)


def fields(pairs: dict[str, object]) -> None:
    """Labels and their values. Those with no value are left out."""
    shown = {label: value for label, value in pairs.items() if value not in (None, "")}
    width = max(map(len, shown))
    for label, value in shown.items():
        typer.echo(f"{_styled(label.ljust(width), bold=True)}  {plain(value)}")


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], *, loose: Sequence[str] = ()) -> None:
    """One line a row, and no empty column. On a terminal, the `loose` columns are cut to fit."""
    from rich.cells import cell_len, set_cell_size  # Rich's own tables are slow to import and to lay out

    columns = {name: [row[at] for row in rows] for at, name in enumerate(headings)}
    texts = {name: [plain(cell) for cell in cells] for name, cells in columns.items() if set(cells) != {""}}
    widths = {name: max(map(cell_len, [name, *cells])) for name, cells in texts.items()}
    cuttable = [name for name in loose if name in widths]
    if cuttable and sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - 2 * (len(widths) - 1)
        widths |= {name: min(widths[name], max(room, _NARROWEST)) for name in cuttable}
        while (
            sum(widths.values()) > room
            and widths[widest := max(cuttable, key=widths.__getitem__)] > _NARROWEST
        ):
            widths[widest] -= 1
    numeric = {name for name in texts if all(re.fullmatch("[0-9,/]+", text) for text in texts[name])}

    def cell(name: str, text: str) -> str:
        spare = widths[name] - cell_len(text)
        if spare < 0:
            return set_cell_size(text, widths[name] - 1) + "…"
        styled = _styled(text, colour_of(text) if name == "STATE" else None)
        return " " * spare + styled if name in numeric else styled + " " * spare

    lines = ["  ".join(map(cell, texts, row)).rstrip() for row in zip(*texts.values(), strict=True)]
    typer.echo("\n".join([_styled("  ".join(map(cell, texts, texts)).rstrip(), bold=True), *lines]))


@contextlib.contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[int], object] | None]:
    """Gives what to call with each further amount done, if there is a terminal to show it on."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        row = bar.add_task(label, total=total)
        yield lambda amount: bar.advance(row, amount)


def _styled(text: str, colour: str | None = None, bold: bool = False) -> str:
    wanted = (colour or bold) and not os.environ.get("NO_COLOR")
    return typer.style(text, fg=colour, bold=bold or None) if wanted else text

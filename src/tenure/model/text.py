"""What text every store can hold: names are checked, and free text is made safe."""

import re
import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from tenure.errors import ConfigurationError

Word = TypeVar("Word", bound=str)

LONGEST_NAME = 200


class _Brief(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxother = 3, 80, 80

    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to print a number of thousands of digits.
        return super().repr_int(x, level) if x.bit_length() < 1000 else f"<int of {x.bit_length():,} bits>"


def shown(value: object) -> str:
    """A value's `repr` for an error message. It is short, however large or deep the value is."""
    return one_line(_Brief().repr(value), 100)


def one_line(message: object, limit: int = 400) -> str:
    """Text from elsewhere, such as a library's error, made fit to be part of an error message."""
    text = str(message)
    if len(text) > limit:
        text = f"{text[: limit * 2 // 3]}...{text[-limit // 3 :]}"
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in re.sub(r"\s*\n\s*", " ", text))


def name(value: object, what: str) -> str:
    """Check the name of a queue, task, tag or the like. Spaces around it are dropped."""
    text = str.strip(value) if isinstance(value, str) else ""
    if not text or len(text) > LONGEST_NAME or not text.isprintable():
        raise ConfigurationError(
            f"{what}={shown(value)} must be text of 1 to {LONGEST_NAME} printable characters."
        )
    return text


def queue_name(value: object) -> str:
    text = name(value, "queue")
    if "," in text:
        raise ConfigurationError(f"queue={text!r} must not contain a comma, which separates queues.")
    return text


def each(value: Any) -> Iterable[Any]:
    """For an option that takes one value or several."""
    return value if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def whole_number(value: object, what: str, least: int, most: int = 1_000_000_000) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise ConfigurationError(f"{what}={shown(value)} must be a whole number from {least:,} to {most:,}.")
    return int(value)


def storable(text: str, limit: int) -> str:
    """Escape NUL and lone surrogates, and cut the middle out of text that is longer than `limit`."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} [{len(text) - limit:,} characters cut] {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def refuse_unknown(
    given: Iterable[str], allowed: Collection[str], what: str = "option", synonyms: Mapping[str, str] = {}
) -> None:
    for name in given:
        if name not in allowed:
            import difflib

            close = difflib.get_close_matches(synonyms.get(name, str(name)), allowed, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(sorted(allowed))}."
            raise ConfigurationError(f"There is no {what} {shown(name)} here. {hint}")


def choice(value: object, what: str, choices: Sequence[Word]) -> Word:
    for word in choices:
        if isinstance(value, str) and value.strip().lower() == word:
            return word
    raise ConfigurationError(f"{what}={shown(value)} must be one of: {', '.join(choices)}.")

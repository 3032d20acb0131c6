"""What text every store can hold: names are checked, and free text is made safe."""

from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from tenure.errors import ConfigurationError

Word = TypeVar("Word", bound=str)

LONGEST_NAME = 200


def name(value: object, what: str) -> str:
    """Check the name of a queue, task, tag or the like. Spaces around it are dropped."""
    text = str.strip(value) if isinstance(value, str) else ""
    if not text or len(text) > LONGEST_NAME or not text.isprintable():
        raise ConfigurationError(
            f"{what}={value!r:.60} must be text of 1 to {LONGEST_NAME} printable characters."
        )
    return text


def queue_name(value: object) -> str:
    text = name(value, "queue")
    if "," in text:
        raise ConfigurationError(f"queue={text!r} must not contain a comma, which separates queues.")
    return text


def whole_number(value: object, what: str, least: int, most: int = 1_000_000_000) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise ConfigurationError(f"{what}={value!r:.60} must be a whole number from {least:,} to {most:,}.")
    return int(value)


def storable(text: str, limit: int) -> str:
    """Escape NUL and lone surrogates, and cut the middle out of text that is longer than `limit`."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} [{len(text) - limit:,} characters cut] {text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def refuse_unknown(given: Iterable[str], allowed: Collection[str], what: str = "option") -> None:
    for name in given:
        if name not in allowed:
            import difflib

            close = difflib.get_close_matches(str(name), allowed, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"There are: {', '.join(sorted(allowed))}."
            raise ConfigurationError(f"There is no {what} {name!r:.60} here. {hint}")


def choice(value: object, what: str, choices: Sequence[Word]) -> Word:
    for word in choices:
        if isinstance(value, str) and value.strip().lower() == word:
            return word
    raise ConfigurationError(f"{what}={value!r:.60} must be one of: {', '.join(choices)}.")

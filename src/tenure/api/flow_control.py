"""From a task's flow-control options, and a call's arguments, to the keys that are stored with its job."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any

from msgspec import structs

from tenure.api.options import Options
from tenure.errors import ConfigurationError
from tenure.model import keys
from tenure.model.codec import encode_json
from tenure.model.job import Template, read_spec, to_json

DEBOUNCE_PERIODS = 10
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_OPTIONS = attrgetter(
    *("concurrency_key", "concurrency_limit", "ordered", "unique", "unique_until"),
    *("supersede", "debounce", "debounce_max", "rate_limit", "rate_key"),
)
_UNUSED = _OPTIONS(Options())


def is_used(options: Options) -> bool:
    return bool(_OPTIONS(options) != _UNUSED)


class FlowControl:
    def __init__(self, options: Options, template: Template, parameters: list[str]) -> None:
        _check(options)
        self._options = options
        self._template = template
        self._spec = read_spec(template.spec_json)
        self._key = self._maker(options.concurrency_key, "concurrency_key", parameters)
        self._rate_key = self._maker(options.rate_key, "rate_key", parameters)
        self._unique = self._maker(None if options.unique is True else options.unique, "unique", parameters)
        rules = options.concurrency_key, options.rate_key, options.unique
        self.varies = any(rule and (not isinstance(rule, str) or keys.fields(rule)) for rule in rules)
        """Whether the keys depend on the arguments."""

    @staticmethod
    def _maker(rule: Any, what: str, parameters: list[str]) -> Callable[[Mapping[str, Any]], str | None]:
        return keys.maker(rule, what, parameters) if rule else lambda _: None

    def template(self, arguments: Mapping[str, Any]) -> Template:
        """`arguments` includes the defaults."""
        options, template, own_key = self._options, self._template, self._key(arguments)
        supersede = options.supersede or options.debounce is not None
        limit = options.concurrency_limit or int(options.ordered or own_key is not None)
        if options.concurrency_key and own_key is None:  # its function has exempted this call
            limit, supersede = 0, False
        rate_key = (self._rate_key(arguments) or _of_task(options)) if options.rate_limit else ""
        unique_key = (
            _by_arguments(options.name, arguments) if options.unique is True else self._unique(arguments)
        )
        quiet = (options.debounce or 0) if supersede else 0
        longest = options.debounce_max or quiet * DEBOUNCE_PERIODS
        spec = structs.replace(
            self._spec,
            limit=limit,
            ordered=options.ordered and limit > 0,
            keeps_key=self._spec.workflow and limit > 0 and (own_key is not None or options.ordered),
            supersede=supersede,
            debounce_max=template.delay + longest if quiet else None,
            rate=options.rate_limit,
            rate_key=rate_key,
            unique_until_start=unique_key is not None and options.unique_until == "start",
        )
        # A job with only a rate limit gets a key too, so that a flood of them can be passed over by it.
        # Neither that nor one that only supersedes may share a key with ordered jobs, as it wakes nobody.
        unheld = f"<newest {options.name}>" if supersede else f"<rate {rate_key}>"
        key = own_key or (_of_task(options) if limit else keys.short(unheld))
        return structs.replace(
            template,
            delay=template.delay + quiet,
            review=supersede,
            plain=template.plain and not limit,
            gated=bool(template.gated or limit or supersede or spec.rate or spec.unique_until_start),
            key=key if limit or supersede or spec.rate else None,
            unique_key=unique_key,
            spec_json=to_json(spec),
        )


def _check(options: Options) -> None:
    supersede = options.supersede or options.debounce is not None
    for wrong, why in (
        (
            options.ordered and (options.concurrency_limit or 1) > 1,
            "ordered jobs run one at a time, so their limit is 1",
        ),
        (options.rate_key and not options.rate_limit, "rate_key needs a rate_limit"),
        (options.debounce_max and not options.debounce, "debounce_max needs debounce"),
        (0 < (options.debounce_max or 0) < (options.debounce or 0), "debounce_max must be at least debounce"),
        (options.debounce and options.run_at, "debounce sets the time itself, so it cannot go with run_at"),
        (options.unique_until == "start" and not options.unique, "unique_until needs unique"),
        (options.unique and supersede, "unique keeps the oldest job and supersede the newest, so choose one"),
    ):
        if wrong:
            raise ConfigurationError(f"In the options of {options.name}: {why}.")


def _of_task(options: Options) -> str:
    return keys.short(f"<task {options.name}>")


def _by_arguments(task: str, arguments: Mapping[str, Any]) -> str:
    """Equal arguments give one key, in whatever order they, or the items of a dict or set, were given."""
    text = _canonical({name: value for name, value in arguments.items() if _is_data(value)})
    return keys.short(f"<{task} {hashlib.sha256(text.encode()).hexdigest()[:40]}>")


def _canonical(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(sorted(f"{_canonical(k)}:{_canonical(v)}" for k, v in value.items())) + "}"
    if isinstance(value, set | frozenset):
        return "[" + ",".join(sorted(map(_canonical, value))) + "]"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime) and value.tzinfo:
        return f"@{value - _EPOCH}"
    if (names := _field_names(value)) is not None:
        return type(value).__name__ + _canonical({name: getattr(value, name) for name in names})
    return encode_json(value).decode()


def _field_names(value: object) -> Iterable[str] | None:
    if dataclasses.is_dataclass(value):
        return [field.name for field in dataclasses.fields(value)]
    if hasattr(value, "model_dump"):
        return [name for name, _ in value]  # type: ignore[attr-defined]
    return getattr(value, "__struct_fields__", None)


def _is_data(value: object) -> bool:
    """A default may be anything, such as a client. One that cannot be passed is the same in every call."""
    try:
        encode_json(value)
    except (TypeError, ValueError):
        return False
    return True

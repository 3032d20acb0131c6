"""The one filter that counting, listing and every action on jobs share."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypedDict

import msgspec

from tenure.api.handle import job_id
from tenure.api.health import PAST_DUE
from tenure.errors import ConfigurationError, InvalidValue
from tenure.model import text
from tenure.model.codec import as_json_data, encode_json
from tenure.model.job import Job, Reason, State, join_tags
from tenure.model.times import Duration, seconds
from tenure.store.protocol import Query, Store

PAGE = 500
MOST_IDS = 1_000_000


class Filter(TypedDict, total=False):
    """Where a list is given, a job may match any of it; but it must have every tag."""

    state: str | Iterable[str] | None
    queue: str | Iterable[str] | None
    task: Any
    tag: str | Iterable[str] | None
    arguments: Mapping[str, Any] | None
    search: str | None
    """Text that occurs in the arguments, as it is."""
    redact: Callable[[Any], Any] | None
    """`search` and `arguments` see only what this function leaves of the arguments."""
    reason: str | None
    waiting_for: Any
    parent: Any
    past_due: bool | None
    older_than: Duration | None
    newer_than: Duration | None


class Selection:
    """A checked filter."""

    def __init__(self, store: Store, ids: Any, given: Filter) -> None:
        text.refuse_unknown(given, Filter.__optional_keys__ | {"ids"}, "filter")
        values: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        self.store = store
        self.query = query = Query()
        if ids is not None:
            query.ids = sorted({job_id(one) for one in text.each(ids)})
            text.whole_number(len(query.ids), "The number of ids", 0, MOST_IDS)
        if "state" in values:
            query.states = [read_state(one) for one in text.each(values["state"])]
        if "queue" in values:
            query.queues = [text.queue_name(one) for one in text.each(values["queue"])]
        if "task" in values:
            query.tasks = [text.name(getattr(one, "name", one), "task") for one in text.each(values["task"])]
        if "reason" in values:
            words = text.name(values["reason"], "reason").replace("-", "_").replace(" ", "_")
            query.reason = text.choice(words, "reason", [reason.value for reason in Reason])
        query.tags_contain = [join_tags([text.name(one, "tag")]) for one in text.each(values.get("tag", ()))]
        if "older_than" in values:
            query.created_before = store.now() - seconds(values["older_than"], "older_than")
        if "newer_than" in values:
            query.created_after = store.now() - seconds(values["newer_than"], "newer_than")
        self.arguments = _as_json(values.get("arguments", {}))
        query.args_contain = [_piece(name, value) for name, value in self.arguments.items()]
        signal = values.get("waiting_for")
        self.signal = None if signal is None else text.name(getattr(signal, "name", signal), "waiting_for")
        if self.signal:
            self.only([State.WAITING])
        if not isinstance(search := values.get("search", ""), str):
            search = str(as_json_data(search, "search="))  # such as a number or a UUID
        if words := text.storable(search.strip(), 1000):
            query.args_contain.append(encode_json(words).decode()[1:-1])
        self.redact = values.get("redact") if query.args_contain else None
        self.inexact = bool(self.arguments or self.signal or self.redact)
        """The store may find jobs that `matches` then leaves out."""
        if "parent" in values:
            query.parent = job_id(values["parent"])
        if values.get("past_due"):
            query.due_before = store.now() - PAST_DUE
            self.only([State.QUEUED, State.SCHEDULED])
        self.everything = query == Query(tags_contain=[], args_contain=[])

    def only(self, states: Iterable[State]) -> None:
        self.query.states = [
            state for state in states if self.query.states is None or state in self.query.states
        ]

    def page(
        self, query: Query, limit: int, *, newest_first: bool = False, payload: bool = False
    ) -> list[Job]:
        """Candidates, of which `matches` has the last word."""
        if query.ids is not None and len(query.ids) > PAGE:
            low, high = (
                bisect(query.ids, query.id_above or 0),
                bisect(query.ids, (query.id_below or 2**63) - 1),
            )
            starts = range(low, high, PAGE)
            for start in reversed(starts) if newest_first else starts:
                narrowed = msgspec.structs.replace(query, ids=query.ids[start : min(start + PAGE, high)])
                if found := self.page(narrowed, limit, newest_first=newest_first, payload=payload):
                    return found
            return []
        return self.store.find(
            query, limit, newest_first=newest_first, payload=payload or bool(self.arguments or self.redact)
        )

    def matches(self, job: Job) -> bool:
        """The store only narrows arguments down, by their text."""
        if self.signal and not any(wait.signal == self.signal for wait in job.status.waits):
            return False
        if not (self.arguments or self.redact):
            return True
        stored = msgspec.json.decode(job.args)
        if self.redact:
            shown = encode_json(stored := self.redact(stored)).decode()
            if not all(piece in shown for piece in self.query.args_contain):
                return False
        return all(name in stored and stored[name] == value for name, value in self.arguments.items())

    def newest(self, page_size: int, *, payload: bool) -> Iterator[Job]:
        query = self.query
        while jobs := self.page(query, page_size, newest_first=True, payload=payload):
            yield from filter(self.matches, jobs)
            query = msgspec.structs.replace(query, id_below=jobs[-1].id)


def read_state(value: object) -> State:
    word = value.strip().lower() if isinstance(value, str) else ""
    try:
        return State("cancelled" if word == "canceled" else word)
    except ValueError:
        raise ConfigurationError(
            f"{text.shown(value)} is not a state. There are: {', '.join(State)}."
        ) from None


def _as_json(arguments: object) -> dict[str, Any]:
    if not isinstance(data := as_json_data(arguments, "arguments="), dict):
        raise InvalidValue(f"arguments={text.shown(arguments)} must map argument names to values.")
    return data


def _piece(name: str, value: object) -> str:
    """Text that the arguments must contain. An object's keys may be in any order, and 1.0 is 1."""
    exact = isinstance(value, str | int) or value is None
    return (encode_json(name) + b":" + (encode_json(value) if exact else b"")).decode()

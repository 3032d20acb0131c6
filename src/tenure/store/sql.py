"""A `Query` as an SQL condition, for both SQL backends."""

from collections.abc import Callable, Sequence

from msgspec import structs

from tenure.model.job import Job, State
from tenure.store.protocol import Query

COLUMNS = Job.__struct_fields__
LIGHT_COLUMNS = COLUMNS[:-2]
"""All but the payload."""


def where(query: Query, mark: Callable[[int, object], str], position: str) -> tuple[str, list[object]]:
    """`mark` writes a parameter, given its number and value. `position` finds text in text."""
    values: list[object] = []

    def parameter(value: object) -> str:
        values.append(value)
        return mark(len(values), value)

    def among(column: str, options: Sequence[str]) -> str:
        return f"{column} in ({', '.join(map(parameter, options)) or 'null'})"

    # Ids and states are written out, as a partial index is used only for a literal.
    conditions = []
    if query.ids is not None:
        conditions.append(f"id in ({', '.join(f'{job_id:d}' for job_id in query.ids) or 'null'})")
    if query.states is not None:
        states = " or ".join(f"state = '{state.value}'" for state in query.states)
        conditions.append(f"({states or 'false'})")
        if list(query.states) == [State.RUNNING]:
            conditions.append("expires_at is not null")
    for column, options in ("queue", query.queues), ("task", query.tasks), ("unique_key", query.unique_keys):
        if options is not None:
            conditions.append(among(column, options))
    for test, value in (
        ("reason =", query.reason),
        ("worker =", query.worker),
        ("parent =", query.parent),
        ("key =", query.key),
        ("created_at <", query.created_before),
        ("created_at >", query.created_after),
        ("run_at <", query.due_before),
        ("id <", query.id_below),
        ("id >", query.id_above),
    ):
        if value is not None:
            conditions.append(f"{test} {parameter(value)}")
    for column, pieces in ("tags", query.tags_contain), ("args", query.args_contain):
        conditions += [f"{position}({column}, {parameter(piece)}) > 0" for piece in pieces]
    return " and ".join(conditions) or "true", values


def is_narrow(query: Query) -> bool:
    """Whether an index other than those on the state picks its jobs out."""
    return any(value is not None for value in (query.ids, query.key, query.parent, query.unique_keys))


def by_state(query: Query) -> list[Query]:
    """Each state has an index of its own, so each gets a statement of its own."""
    if not query.states or is_narrow(query):
        return [query]
    return [structs.replace(query, states=[state]) for state in dict.fromkeys(query.states)]

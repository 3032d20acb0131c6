"""A `Query` as an SQL condition, for both SQL backends."""

from collections.abc import Sequence

from tenure.model.job import Job
from tenure.store.protocol import Query

COLUMNS = Job.__struct_fields__
LIGHT_COLUMNS = COLUMNS[:-2]
"""All but the payload."""


def where(query: Query, mark: str, position: str) -> tuple[str, list[object]]:
    """`mark` starts a numbered parameter, and `position` is the function that finds text in text."""
    values: list[object] = []

    def parameter(value: object) -> str:
        values.append(value)
        return f"{mark}{len(values)}"

    def among(column: str, options: Sequence[str]) -> str:
        return f"{column} in ({', '.join(map(parameter, options)) or 'null'})"

    # Ids and states are written out, as a partial index is used only for a literal.
    conditions = []
    if query.ids is not None:
        conditions.append(f"id in ({', '.join(f'{job_id:d}' for job_id in query.ids) or 'null'})")
    if query.states is not None:
        conditions.append(f"state in ({', '.join(repr(state.value) for state in query.states) or 'null'})")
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

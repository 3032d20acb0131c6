"""The statements that store new jobs."""

from collections.abc import Sequence

import msgspec

from tenure.store.protocol import Batch, Inserted

_ONE_JOB = """
    insert into tenure.job (id, state, created_at, run_at, queue, task, priority, plain, gated, key, tags,
                            spec_json, args)
    values (nextval('tenure.job_id'), 'queued', date_part('epoch', statement_timestamp()),
            date_part('epoch', statement_timestamp()), $1, $2, $3, $4, $5, $6, $7, $8, $9)
    returning '{"ids":[' || id || ']}', case when $10 then pg_notify('tenure', '') end
"""
"""The commonest enqueue, of one job that is due now, costs a fifth less this way than through a function."""

_json = msgspec.json.encode
_decode = msgspec.json.Decoder(Inserted).decode


def call(batches: Sequence[Batch]) -> tuple[str, bytes]:
    """The name of a function, and its first argument."""
    rows = _json([{**msgspec.structs.asdict(batch.template), "args": batch.args} for batch in batches])
    return "enqueue_unique" if any(batch.template.unique_key for batch in batches) else "enqueue", rows


def statement(batches: Sequence[Batch], wake: bool) -> tuple[str, list[bytes | None]]:
    if len(batches) == 1 and len(batches[0].args) == 1:
        t = batches[0].template
        if t.run_at is None and t.deadline is None and not (t.delay or t.review or t.unique_key):
            return _ONE_JOB, [
                *(t.queue.encode(), t.task.encode(), _json(t.priority), _json(t.plain), _json(t.gated)),
                None if t.key is None else t.key.encode(),
                *(t.tags.encode(), t.spec_json.encode(), batches[0].args[0].encode(), _json(wake)),
            ]
    function, rows = call(batches)
    return f"select tenure.{function}($1, $2)", [rows, _json(wake)]


def read(answer: bytes | str | None) -> Inserted:
    return _decode(answer or b"")

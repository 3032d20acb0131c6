"""Finding the transaction that keeps PostgreSQL from clearing away the rows of finished jobs.

Each job leaves dead rows at the front of the claim's index. While anyone might still need to see
them, every claim has to visit them all.
"""

from msgspec import Struct

from tenure.model.times import describe

JOBS = 10_000
"""A transaction is in the way once this many jobs have ended during it."""

# Another role's start time may be hidden, so age is counted in transactions. Jobs that are not kept
# leave no history, and show only in the statistics.
OLDEST = f"""
    select * from (
        select format('process %s (user %s, application %L)', pid, usename, application_name) as name,
               format('select pg_terminate_backend(%s)', pid) as remedy,
               date_part('epoch', clock_timestamp() - xact_start) as seconds,
               greatest(age(backend_xmin), age(backend_xid)) as behind, age(backend_xid) as wrote
        from pg_stat_activity
        where (datname = current_database() or datname is null or backend_xid is not null)
            and usename is not null and pid <> pg_backend_pid()
            and pid not in (select pid from pg_stat_progress_vacuum)
        union all
        select format('the prepared transaction %L', gid), format('rollback prepared %L', gid),
               date_part('epoch', clock_timestamp() - prepared), age(transaction), age(transaction)
        from pg_prepared_xacts
        union all
        select format('the replication slot %L', slot_name),
               format('select pg_drop_replication_slot(%L)', slot_name), null, age(xmin), null
        from pg_replication_slots
    ) holder
    where behind > 0 and coalesce(seconds > 1, true) and (
        (select age(xmin) from tenure.history where state = 'succeeded'
         order by finished_at desc offset {JOBS - 1} limit 1) between 0 and behind
        or behind > {JOBS} and pg_stat_get_dead_tuples('tenure.job'::regclass) > {10 * JOBS}
    )
    order by behind desc, wrote desc nulls last limit 1
"""


class Holder(Struct):
    name: str
    remedy: str
    seconds: float | None

    def warning(self) -> str:
        held = f" for {describe(self.seconds)}" if self.seconds else ""
        return (
            f"An old transaction slows every claim: {self.name} has held a snapshot{held}, so PostgreSQL "
            f"cannot clear away finished jobs. Let it finish, or end it with: {self.remedy}"
        )

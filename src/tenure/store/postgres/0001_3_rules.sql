-- What the rules read and write through.

create view tenure.light_job as
select id, queue, task, state, priority, created_at, run_at, expires_at, started_at, finished_at, attempt, token,
       worker, version, plain, gated, key, unique_key, line, parent, tags, reason, spec_json, status_json
from tenure.job;

create view tenure.light_history as
select id, queue, task, state, priority, created_at, run_at, expires_at, started_at, finished_at, attempt, token,
       worker, version, plain, gated, key, unique_key, line, parent, tags, reason, spec_json, status_json
from tenure.history;

create function tenure.load(ids bigint[], keys jsonb, payload boolean) returns text language plpgsql as $$
declare
    jobs json;
    records json;
begin
    select json_agg(r) into records from jsonb_array_elements(keys) k, lateral (
        select * from tenure.record where kind = k ->> 0 and name = k ->> 1 limit 1
    ) r;
    if payload then
        select json_agg(j) into jobs from (
            select to_json(j) as j from tenure.job j where id = any(ids)
            union all select to_json(h) from tenure.history h where id = any(ids)
        ) both_tables;
    elsif cardinality(ids) > 0 then
        select json_agg(j) into jobs from (
            select * from tenure.light_job where id = any(ids)
            union all select * from tenure.light_history where id = any(ids)
        ) j;
    end if;
    return json_build_object('now', tenure.now(), 'jobs', coalesce(jobs, '[]'), 'records', coalesce(records, '[]'));
end $$;

create function tenure.expiring(states text[], within float8, most integer) returns text language plpgsql as $$
declare
    until float8 := tenure.now() + within;
begin
    return json_agg(j) from unnest(states) wanted, lateral (
        select * from tenure.light_job where state = wanted and expires_at <= until order by expires_at limit most
    ) j;
end $$;

-- Filters vary too much for fixed statements. Their values come as one JSON list, $1.
create function tenure.query(statement text, list jsonb, out answer text) language plpgsql set jit = off as $$
begin
    execute statement into answer using list;
end $$;

-- For a statement whose order is that of an index, and which should stop early whatever the statistics say.
create function tenure.query_by_index(statement text, list jsonb) returns text language sql
set enable_sort = off set enable_bitmapscan = off as $$ select tenure.query(statement, list) $$;

create function tenure.lanes() returns text language plpgsql as $$
begin
    return (
        with recursive lane as (
            (select queue, task from tenure.job where state = 'queued' order by queue, task limit 1)
            union all
            select next.* from lane, lateral (
                select queue, task from tenure.job
                where state = 'queued' and (queue, task) > (lane.queue, lane.task) order by queue, task limit 1
            ) next
        )
        select json_agg(array[queue, task]) from lane
    );
end $$;

create function tenure.waiters(lines jsonb) returns text language plpgsql as $$
begin
    return json_agg(j) from jsonb_each(lines) l (name, most), lateral (
        select * from tenure.light_job where line = name order by -priority, run_at, id limit most::integer
    ) j;
end $$;

create function tenure.oldest(keys jsonb) returns text language plpgsql as $$
begin
    -- Asked as "key = name order by id", the planner may walk the primary key instead.
    return json_agg(j) from jsonb_each(keys) k (name, most), lateral (
        select * from tenure.light_job where key >= name and key <= name order by key, id limit most::integer
    ) j;
end $$;

create function tenure.entries(ids bigint[], prefix text) returns text language plpgsql as $$
begin
    return json_agg(e) from unnest(ids) id, lateral (
        select * from tenure.entry where job = id and name >= prefix and name ^@ prefix offset 0
    ) e;
end $$;

create function tenure.put_record(fields jsonb, wake boolean) returns text language plpgsql as $$
begin
    insert into tenure.record (kind, name, value, version, due_at)
    select kind, name, value, version, due_at from jsonb_populate_record(null::tenure.record, fields)
    on conflict (kind, name) do update set value = excluded.value, version = excluded.version, due_at = excluded.due_at;
    if wake then notify tenure; end if;
    return '';
end $$;

-- Returns whether the versions held. See Changes in tenure.store.protocol.
create function tenure.commit(changes jsonb) returns text language plpgsql set lock_timeout = '500ms' as $$
declare
    stamp bigint := changes -> 'stamp';
    jobs jsonb := changes -> 'jobs';
    deleted jsonb := changes -> 'deleted_jobs';
    records jsonb := changes -> 'records';
    ids bigint[];
    unfinished bigint[];
    touched integer;
    gone record;
begin
    -- Every commit locks records by name and then jobs by id, so commits cannot deadlock each other.
    if records <> '[]' and exists (
        select from (
            select * from jsonb_to_recordset(records) as (kind text, name text, version bigint) order by kind, name
        ) c left join lateral (
            select version from tenure.record where kind = c.kind and name = c.name for update
        ) r on true
        where coalesce(r.version, 0) <> c.version
    ) then return 'false'; end if;
    if exists (
        select from (
            select * from jsonb_to_recordset(jobs || deleted) as (id bigint, version bigint) order by id
        ) c
        where c.version is distinct from coalesce(
            (select version from tenure.job where id = c.id for update),
            (select version from tenure.history where id = c.id for update))
    ) then return 'false'; end if;

    if records <> '[]' then
        with c as (
            select * from jsonb_to_recordset(records) as (kind text, name text, value text, version bigint, due_at float8)
        ), removed as (
            delete from tenure.record where ctid = any(array(
                select (select ctid from tenure.record where kind = c.kind and name = c.name)
                from c where value is null and version <> 0
            ))
        ), changed as (
            insert into tenure.record (kind, name, value, version, due_at)
            select kind, name, value, stamp, due_at from c where value is not null and version <> 0
            on conflict (kind, name) do update set value = excluded.value, version = stamp, due_at = excluded.due_at
        )
        insert into tenure.record (kind, name, value, version, due_at)
        select kind, name, value, stamp, due_at from c where value is not null and version = 0 order by kind, name;
    end if;

    if deleted <> '[]' then
        perform tenure.delete(array(select (j -> 'id')::bigint from jsonb_array_elements(deleted) j));
    end if;

    if jobs <> '[]' then
        select array_agg(id), array_agg(id) filter (where finished_at is null) into ids, unfinished
        from jsonb_to_recordset(jobs) as (id bigint, finished_at float8);
        update tenure.job j
        set version = version + 1, (state, run_at, expires_at, started_at, attempt, token, worker, plain, unique_key,
                                    line, reason, status_json, result) = (
            select state, run_at, expires_at, started_at, attempt, token, worker, plain, unique_key,
                   line, reason, status_json, result
            from jsonb_populate_record(null::tenure.job, jobs -> (array_position(ids, j.id) - 1))
        )
        where id = any(unfinished);
        get diagnostics touched = row_count;
        if touched < cardinality(ids) then perform tenure.move(jobs, ids, unfinished); end if;
    end if;

    if changes -> 'new_jobs' <> '[]' then
        insert into tenure.job (id, queue, task, state, priority, created_at, run_at, expires_at, plain, gated,
                                key, unique_key, line, parent, tags, spec_json, status_json, args)
        select id, queue, task, state, priority, created_at, run_at, expires_at, plain, gated,
               key, unique_key, line, parent, tags, spec_json, status_json, args
        from jsonb_populate_recordset(null::tenure.job, changes -> 'new_jobs') order by unique_key, id;
    end if;

    if changes -> 'new_entries' <> '[]' then
        insert into tenure.entry (job, name, value)
        select job, name, value from jsonb_populate_recordset(null::tenure.entry, changes -> 'new_entries');
    end if;
    if changes -> 'entries' <> '[]' then
        for gone in select * from jsonb_populate_recordset(null::tenure.entry, changes -> 'entries') where value is null
        loop
            delete from tenure.entry where job = gone.job and name = gone.name;
        end loop;
        insert into tenure.entry (job, name, value)
        select job, name, value from jsonb_populate_recordset(null::tenure.entry, changes -> 'entries')
        where value is not null
        on conflict (job, name) do update set value = excluded.value;
    end if;

    if (changes -> 'wake')::boolean then notify tenure; end if;
    return 'true';
end $$;

-- Moves the jobs that have become final to the history, and then those that no longer are back.
create function tenure.move(jobs jsonb, ids bigint[], unfinished bigint[]) returns void language plpgsql as $$
declare
    final bigint[] := array(select id from unnest(ids) id where id <> all(coalesce(unfinished, '{}')));
begin
    with moved as (
        delete from tenure.job where id = any(final) returning *
    )
    insert into tenure.history (id, queue, task, state, priority, created_at, run_at, expires_at, started_at,
                                finished_at, attempt, token, worker, version, plain, gated, key, unique_key,
                                line, parent, tags, reason, spec_json, status_json, args, result)
    select j.id, j.queue, j.task, c.state, j.priority, j.created_at, c.run_at, c.expires_at, c.started_at,
           c.finished_at, c.attempt, c.token, c.worker, j.version + 1, c.plain, j.gated, j.key, c.unique_key,
           c.line, j.parent, j.tags, c.reason, j.spec_json, c.status_json, j.args, c.result
    from moved j, jsonb_populate_record(null::tenure.job, jobs -> (array_position(ids, j.id) - 1)) c;
    with moved as (
        delete from tenure.history where id = any(unfinished) returning *
    )
    insert into tenure.job (id, queue, task, state, priority, created_at, run_at, expires_at, started_at,
                            finished_at, attempt, token, worker, version, plain, gated, key, unique_key,
                            line, parent, tags, reason, spec_json, status_json, args, result)
    select j.id, j.queue, j.task, c.state, j.priority, j.created_at, c.run_at, c.expires_at, c.started_at,
           c.finished_at, c.attempt, c.token, c.worker, j.version + 1, c.plain, j.gated, j.key, c.unique_key,
           c.line, j.parent, j.tags, c.reason, j.spec_json, c.status_json, j.args, c.result
    from moved j, jsonb_populate_record(null::tenure.job, jobs -> (array_position(ids, j.id) - 1)) c;
end $$;

create function tenure.delete(ids bigint[]) returns void language plpgsql as $$
begin
    delete from tenure.job where id = any(ids);
    delete from tenure.history where id = any(ids);
    delete from tenure.entry where job = any(ids);
end $$;

create function tenure.purge(final_state text, age float8, most integer) returns text language plpgsql as $$
declare
    before float8 := tenure.now() - age;
    ids bigint[] := array(
        select id from tenure.history where state = final_state and finished_at < before
        order by finished_at limit most for update skip locked
    );
begin
    perform tenure.delete(ids);
    return cardinality(ids);
end $$;

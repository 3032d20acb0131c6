SELECT pg_catalog.set_config('search_path', '', false);
CREATE SCHEMA tenure;
CREATE FUNCTION tenure.append(entries jsonb, hold boolean) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
declare
    pair jsonb;
    job_id bigint;
    accepted boolean[] := '{}';
begin
    for pair in select jsonb_array_elements(entries) loop
        job_id := pair -> 1 -> 'job';
        if hold then
            perform from tenure.job where id = job_id and token = (pair -> 0)::bigint for share;
        else
            perform from tenure.job where id = job_id and token = (pair -> 0)::bigint;
        end if;
        if found then
            insert into tenure.entry as e (job, name, value)
            values (job_id, pair -> 1 ->> 'name', pair -> 1 ->> 'value')
            on conflict (job, name) do update set value = e.value where e.value = excluded.value;
        end if;
        accepted := accepted || found;
    end loop;
    return to_json(accepted);
end $$;
CREATE FUNCTION tenure.claim_from(from_queue text, tasks text[], past_rank integer, past_run_at double precision, past_id bigint, room integer, skip_keys text[], claimer text, lease double precision, OUT taken integer, OUT jobs text) RETURNS record
    LANGUAGE plpgsql
    AS $$
declare
    at float8 := tenure.now();
    started text := at;
    quotas integer[] := array[room];
    depth integer := 2 * room / (cardinality(tasks) + 1) + 2;
begin
    -- See how many each task has among the first, so that only those rows are locked. Each is looked
    -- into for about twice its share, and deeper only if one of them uses all of that.
    while cardinality(tasks) > 1 loop
        select array_agg(name), array_agg(quota) into tasks, quotas from (
            select name, count(*)::integer as quota from (
                select name from unnest(tasks) name, lateral (
                    select -priority as rank, run_at, id from tenure.job
                    where state = 'queued' and queue = from_queue and task = name
                        and (-priority, run_at, id) > (past_rank, past_run_at, past_id)
                        and (key is null or key <> all(skip_keys))
                    order by -priority, run_at, id limit least(depth, room)
                ) head order by rank, run_at, id limit room
            ) first group by name
        ) counted;
        exit when depth >= room or depth > all(quotas);
        quotas := array[room];
        depth := 4 * depth;
    end loop;
    with claimed as (
        update tenure.job
        set state = case when gated then 'blocked' else 'running' end, attempt = attempt + (not gated)::integer,
            started_at = case when gated then started_at else at end, expires_at = at + lease,
            worker = claimer, token = version + 1, version = version + 1
        where ctid = any(array(
            select head.ctid from unnest(tasks, quotas) lane (name, quota), lateral (
                select ctid from tenure.job
                where state = 'queued' and queue = from_queue and task = name
                    and (-priority, run_at, id) > (past_rank, past_run_at, past_id)
                    and (key is null or key <> all(skip_keys))
                order by -priority, run_at, id limit quota for update skip locked
            ) head
        ))
        returning priority, run_at, id, concat_ws(
            ',', id, token, attempt, to_json(queue), to_json(task), priority, run_at, started,
            plain::text, gated::text, to_json(spec_json), to_json(status_json), to_json(args)
        ) as fields
    )
    select count(*), '[' || string_agg(fields, '],[' order by -priority, run_at, id) || ']'
    into taken, jobs from claimed;
end $$;
CREATE FUNCTION tenure.commit(changes jsonb) RETURNS text
    LANGUAGE plpgsql
    SET lock_timeout TO '500ms'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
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
CREATE FUNCTION tenure.delete(ids bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    delete from tenure.job where id = any(ids);
    delete from tenure.history where id = any(ids);
    delete from tenure.entry where job = any(ids);
end $$;
CREATE FUNCTION tenure.enqueue(batches jsonb, wake boolean) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
declare
    at float8 := tenure.now();
    ids text;
begin
    with made as (
        insert into tenure.job (id, created_at, queue, task, state, priority, run_at, expires_at,
                                plain, gated, key, unique_key, tags, spec_json, args)
        select nextval('tenure.job_id'), at, * from tenure.new_jobs(batches, at)
        returning id
    )
    select string_agg(id::text, ',') into ids from made;
    if wake then notify tenure; end if;
    return '{"ids":[' || ids || ']}';
end $$;
CREATE FUNCTION tenure.enqueue_unique(batches jsonb, wake boolean) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
declare
    at float8 := tenure.now();
    ids bigint[] := '{}';
    existing integer[] := '{}';
    n record;
    found_id bigint;
begin
    for n in
        select * from (
            select nextval('tenure.job_id') as id, row_number() over ()::integer as place,
                   count(*) over ()::integer as total, *
            from tenure.new_jobs(batches, at)
        ) numbered order by unique_key collate "C", place
    loop
        if cardinality(ids) = 0 then ids := array_fill(0::bigint, array[n.total]); end if;
        loop
            insert into tenure.job (id, created_at, queue, task, state, priority, run_at, expires_at,
                                    plain, gated, key, unique_key, tags, spec_json, args)
            values (n.id, at, n.queue, n.task, n.state, n.priority, n.run_at, n.expires_at,
                    n.plain, n.gated, n.key, n.unique_key, n.tags, n.spec_json, n.args)
            on conflict (unique_key) where unique_key is not null do nothing
            returning id into found_id;
            exit when found;
            -- The twin may have ended since, and then the insert is tried again.
            select id into found_id from tenure.job where unique_key = n.unique_key;
            if found then
                existing := existing || (n.place - 1);
                exit;
            end if;
        end loop;
        ids[n.place] := found_id;
    end loop;
    if wake then notify tenure; end if;
    return json_build_object('ids', ids, 'existing', existing);
end $$;
CREATE FUNCTION tenure.entries(ids bigint[], prefix text) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
begin
    return json_agg(e) from unnest(ids) id, lateral (
        select * from tenure.entry where job = id and name >= prefix and name ^@ prefix offset 0
    ) e;
end $$;
CREATE FUNCTION tenure.exchange(ids bigint[], tokens bigint[], results text[], extras jsonb, claimer text, known text[], queues text[], room integer, lease double precision, turn text, skip_keys text[], resume jsonb) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
declare
    refused bigint[] := '{}';
    paused text[];
    part record;
    claimed text;
    at_queue text := turn;
    wrapped boolean := false;
    at_task text;
    tasks text[];
begin
    if cardinality(ids) > 0 then refused := tenure.succeed(ids, tokens, results, extras); end if;
    if room > 0 then
        paused := array(select name from tenure.record where kind = 'pause');
        if '' = any(paused) then room := 0; end if;
    end if;
    if room > 0 and resume ->> 0 <> all(paused) and resume is not null then
        part := tenure.claim_from(
            resume ->> 0, array(select jsonb_array_elements_text(resume -> 1)), (resume -> 2)::integer,
            (resume -> 3)::float8, (resume -> 4)::bigint, room, skip_keys, claimer, lease);
        claimed := part.jobs;
        room := room - part.taken;
    end if;
    -- Queues and tasks are found by steps down the index, so those passed over cost one step each.
    while room > 0 loop
        if queues is null then
            select queue into at_queue from tenure.job
            where state = 'queued' and queue > at_queue collate "C" order by queue limit 1;
        else
            select min(name collate "C") into at_queue from unnest(queues) name where name > at_queue collate "C";
        end if;
        exit when wrapped and (at_queue is null or at_queue > turn collate "C");
        if at_queue is null then
            exit when turn = '';
            wrapped := true;
            at_queue := '';
            continue;
        end if;
        continue when at_queue = any(paused);
        tasks := '{}';
        at_task := '';
        loop
            select task into at_task from tenure.job
            where state = 'queued' and queue = at_queue and task > at_task order by task limit 1;
            exit when at_task is null;
            if at_task = any(known) then tasks := tasks || at_task; end if;
        end loop;
        continue when cardinality(tasks) = 0;
        part := tenure.claim_from(at_queue, tasks, -2147483647, 0, 0, room, skip_keys, claimer, lease);
        claimed := nullif(concat_ws(',', claimed, part.jobs), '');
        room := room - part.taken;
    end loop;
    return concat('[', to_json(refused), ',[', claimed, '],', coalesce(to_json(tasks), 'null'), ']');
end $$;
CREATE FUNCTION tenure.expiring(states text[], within double precision, most integer) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
declare
    until float8 := tenure.now() + within;
begin
    return json_agg(j) from unnest(states) wanted, lateral (
        select * from tenure.light_job where state = wanted and expires_at <= until order by expires_at limit most
    ) j;
end $$;
CREATE FUNCTION tenure.lanes() RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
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
CREATE FUNCTION tenure.load(ids bigint[], keys jsonb, payload boolean) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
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
CREATE FUNCTION tenure.move(jobs jsonb, ids bigint[], unfinished bigint[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION tenure.new_jobs(batches jsonb, at double precision) RETURNS TABLE(queue text, task text, state text, priority integer, run_at double precision, expires_at double precision, plain boolean, gated boolean, key text, unique_key text, tags text, spec_json text, args text)
    LANGUAGE sql STABLE
    AS $$
    select queue, task, case when due > at then 'scheduled' else 'queued' end, priority, due,
           case when review then at when due > at then due else due + deadline end,
           plain, gated, key, unique_key, tags, spec_json, jsonb_array_elements_text(args)
    from jsonb_to_recordset(batches) b (
        queue text, task text, priority integer, delay float8, run_at float8, deadline float8, review boolean,
        plain boolean, gated boolean, key text, unique_key text, tags text, spec_json text, args jsonb
    ), lateral (select coalesce(run_at, at + delay) as due) d
$$;
CREATE FUNCTION tenure.now() RETURNS double precision
    LANGUAGE sql
    AS $$ select date_part('epoch', clock_timestamp()) $$;
CREATE FUNCTION tenure.oldest(keys jsonb) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
begin
    -- Asked as "key = name order by id", the planner may walk the primary key instead.
    return json_agg(j) from jsonb_each(keys) k (name, most), lateral (
        select * from tenure.light_job where key >= name and key <= name order by key, id limit most::integer
    ) j;
end $$;
CREATE FUNCTION tenure.purge(final_state text, age double precision, most integer) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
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
CREATE FUNCTION tenure.put_record(fields jsonb, wake boolean) RETURNS text
    LANGUAGE plpgsql
    AS $$
begin
    insert into tenure.record (kind, name, value, version, due_at)
    select kind, name, value, version, due_at from jsonb_populate_record(null::tenure.record, fields)
    on conflict (kind, name) do update set value = excluded.value, version = excluded.version, due_at = excluded.due_at;
    if wake then notify tenure; end if;
    return '';
end $$;
CREATE FUNCTION tenure.query(statement text, list jsonb, OUT answer text) RETURNS text
    LANGUAGE plpgsql
    SET jit TO 'off'
    AS $$
begin
    execute statement into answer using list;
end $$;
CREATE FUNCTION tenure.query_by_index(statement text, list jsonb) RETURNS text
    LANGUAGE sql
    SET enable_sort TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$ select tenure.query(statement, list) $$;
CREATE FUNCTION tenure.renew(ids bigint[], tokens bigint[], lease double precision) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
declare
    renewed text;
begin
    -- A row that is locked is being ended or renewed. Waiting for it could deadlock.
    with held as (
        update tenure.job set expires_at = tenure.now() + lease, version = version + 1
        where id = any(array(
            select j.id from unnest(ids, tokens) d (id, token), lateral (
                select id from tenure.job where id = d.id and token = d.token for update skip locked
            ) j
        ))
        returning id
    )
    select json_agg(id) into renewed from held;
    return coalesce(renewed, '[]');
end $$;
CREATE FUNCTION tenure.succeed(ids bigint[], tokens bigint[], results text[], extras jsonb) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
declare
    at float8 := tenure.now();
    unkept bigint[] := '{}';
    recorded bigint[];
begin
    if extras is not null then
        unkept := array(select (e ->> 0)::bigint from jsonb_array_elements(extras) e where not (e -> 3)::boolean);
    end if;
    with gone as (
        delete from tenure.job where id = any(ids) and token = tokens[array_position(ids, id)] and plain
        returning id, queue, task, priority, created_at, run_at, started_at, attempt, worker, version, gated,
                  key, unique_key, parent, tags, spec_json, status_json, args,
                  results[array_position(ids, id)] as result
    ), kept as (
        insert into tenure.history (id, queue, task, priority, created_at, run_at, started_at, attempt, worker,
                                    version, gated, key, unique_key, parent, tags, spec_json, status_json, args,
                                    result, state, reason, finished_at, plain)
        select id, queue, task, priority, created_at, run_at, started_at, attempt, worker,
               version + 1, gated, key, unique_key, parent, tags, spec_json, status_json, args,
               result, 'succeeded', 'completed', at, true
        from gone where id <> all(unkept)
    )
    select coalesce(array_agg(id), '{}') into recorded from gone;
    if extras is not null then
        insert into tenure.entry (job, name, value)
        select (e ->> 0)::bigint, e -> 4 ->> 'name', e -> 4 ->> 'value' from jsonb_array_elements(extras) e
        where (e -> 3)::boolean and (e ->> 0)::bigint = any(recorded)
        on conflict (job, name) do update set value = excluded.value;
        delete from tenure.entry where job = any(array(select unnest(unkept) intersect select unnest(recorded)));
    end if;
    if cardinality(recorded) = cardinality(ids) then return '{}'; end if;
    return array(select unnest(ids) except select unnest(recorded));
end $$;
CREATE FUNCTION tenure.waiters(lines jsonb) RETURNS text
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET extra_float_digits TO '1'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET enable_material TO 'off'
    SET enable_memoize TO 'off'
    AS $$
begin
    return json_agg(j) from jsonb_each(lines) l (name, most), lateral (
        select * from tenure.light_job where line = name order by -priority, run_at, id limit most::integer
    ) j;
end $$;
CREATE TABLE tenure.entry (
    job bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL
);
ALTER TABLE ONLY tenure.entry ALTER COLUMN value SET COMPRESSION lz4;
CREATE TABLE tenure.history (
    id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    created_at double precision NOT NULL,
    run_at double precision NOT NULL,
    expires_at double precision,
    started_at double precision,
    finished_at double precision,
    attempt integer DEFAULT 0 NOT NULL,
    token bigint,
    worker text,
    version bigint DEFAULT 0 NOT NULL,
    plain boolean NOT NULL,
    gated boolean NOT NULL,
    key text COLLATE pg_catalog."C",
    unique_key text COLLATE pg_catalog."C",
    line text COLLATE pg_catalog."C",
    parent bigint,
    tags text NOT NULL,
    reason text,
    spec_json text NOT NULL,
    status_json text DEFAULT ''::text NOT NULL,
    args text NOT NULL,
    result text
);
ALTER TABLE ONLY tenure.history ALTER COLUMN args SET COMPRESSION lz4;
ALTER TABLE ONLY tenure.history ALTER COLUMN result SET COMPRESSION lz4;
CREATE TABLE tenure.job (
    id bigint NOT NULL,
    queue text NOT NULL COLLATE pg_catalog."C",
    task text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    priority integer NOT NULL,
    created_at double precision NOT NULL,
    run_at double precision NOT NULL,
    expires_at double precision,
    started_at double precision,
    finished_at double precision,
    attempt integer DEFAULT 0 NOT NULL,
    token bigint,
    worker text,
    version bigint DEFAULT 0 NOT NULL,
    plain boolean NOT NULL,
    gated boolean NOT NULL,
    key text COLLATE pg_catalog."C",
    unique_key text COLLATE pg_catalog."C",
    line text COLLATE pg_catalog."C",
    parent bigint,
    tags text NOT NULL,
    reason text,
    spec_json text NOT NULL,
    status_json text DEFAULT ''::text NOT NULL,
    args text NOT NULL,
    result text
)
WITH (autovacuum_vacuum_scale_factor='0.02', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
ALTER TABLE ONLY tenure.job ALTER COLUMN args SET COMPRESSION lz4;
CREATE SEQUENCE tenure.job_id
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE VIEW tenure.light_history AS
 SELECT id,
    queue,
    task,
    state,
    priority,
    created_at,
    run_at,
    expires_at,
    started_at,
    finished_at,
    attempt,
    token,
    worker,
    version,
    plain,
    gated,
    key,
    unique_key,
    line,
    parent,
    tags,
    reason,
    spec_json,
    status_json
   FROM tenure.history;
CREATE VIEW tenure.light_job AS
 SELECT id,
    queue,
    task,
    state,
    priority,
    created_at,
    run_at,
    expires_at,
    started_at,
    finished_at,
    attempt,
    token,
    worker,
    version,
    plain,
    gated,
    key,
    unique_key,
    line,
    parent,
    tags,
    reason,
    spec_json,
    status_json
   FROM tenure.job;
CREATE TABLE tenure.migration (
    version integer NOT NULL,
    oldest_code integer NOT NULL
);
CREATE TABLE tenure.record (
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL,
    version bigint NOT NULL,
    due_at double precision
);
INSERT INTO tenure.entry VALUES (7, 'audit:1025154643667027847', '{"at":1799073354.853291,"actor":"ada","action":"enqueue"}');
INSERT INTO tenure.entry VALUES (7, 'audit:142951556144419658', '{"at":1799073354.854823,"actor":"ada","action":"cancel"}');
INSERT INTO tenure.entry VALUES (8, 'flow:sent:1:', '{"name":"","kind":"signal","part":"sent","order":1,"at":1799073354.857315,"index":1,"value":"taken","signal":"note"}');
INSERT INTO tenure.entry VALUES (8, 'flow:sent:2:', '{"name":"","kind":"signal","part":"sent","order":2,"at":1799073354.857988,"index":2,"value":"kept","signal":"note"}');
INSERT INTO tenure.entry VALUES (1, 'attempt:1', '{"verdict":"failed","worker":"writer#14e0f971f248","started_at":1799073354.873666,"finished_at":1799073354.895799,"error":"ConnectionError: the bank is closed","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 49, in bill\n    raise ConnectionError(\"the bank is closed\")\nConnectionError: the bank is closed\n"}');
INSERT INTO tenure.entry VALUES (1, 'log:1', '[[1799073354.877383,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO tenure.entry VALUES (1, 'log:2', '[[1799073354.9060051,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO tenure.entry VALUES (2, 'attempt:1', '{"verdict":"permanent","worker":"writer#14e0f971f248","started_at":1799073354.911031,"finished_at":1799073354.913241,"error":"Permanent: no such account","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 55, in refuse\n    raise Permanent(\"no such account\")\ntenure.Permanent: no such account\n"}');
INSERT INTO tenure.entry VALUES (4, 'flow:begun:0:parts', '{"name":"parts","kind":"children","part":"begun","order":1,"at":1799073354.9167397,"token":1,"jobs":[9,10]}');
INSERT INTO tenure.entry VALUES (4, 'attempt:1', '{"verdict":"suspended","worker":"writer#14e0f971f248","started_at":1799073354.916598,"finished_at":1799073354.919331}');
INSERT INTO tenure.entry VALUES (8, 'flow:done:0:read', '{"name":"read","kind":"step","part":"done","order":1,"at":1799073354.9210975,"token":3,"began_at":1799073354.9210758,"value":"READ"}');
INSERT INTO tenure.entry VALUES (8, 'flow:begun:0:sheets', '{"name":"sheets","kind":"children","part":"begun","order":2,"at":1799073354.9219904,"token":3,"jobs":[11,12]}');
INSERT INTO tenure.entry VALUES (8, 'attempt:1', '{"verdict":"suspended","worker":"writer#14e0f971f248","started_at":1799073354.920691,"finished_at":1799073354.924216}');
INSERT INTO tenure.entry VALUES (4, 'flow:child:0:parts', '{"name":"parts","kind":"children","part":"child","order":1,"at":1799073354.925916,"value":"done","jobs":[9],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO tenure.entry VALUES (8, 'flow:child:0:sheets', '{"name":"sheets","kind":"children","part":"child","order":2,"at":1799073354.927714,"value":"a","jobs":[11],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO tenure.entry VALUES (8, 'flow:child:1:sheets', '{"name":"sheets","kind":"children","part":"child","order":2,"at":1799073354.928921,"index":1,"value":"b","jobs":[12],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO tenure.entry VALUES (8, 'flow:done:0:first note', '{"name":"first note","kind":"signal","part":"done","order":3,"at":1799073354.930453,"token":9,"value":"taken","signal":"note","took":"flow:sent:1:"}');
INSERT INTO tenure.entry VALUES (8, 'flow:begun:0:approve', '{"name":"approve","kind":"signal","part":"begun","order":4,"at":1799073354.9306886,"token":9,"signal":"approval"}');
INSERT INTO tenure.entry VALUES (8, 'attempt:2', '{"verdict":"suspended","worker":"writer#14e0f971f248","started_at":1799073354.930008,"finished_at":1799073354.931665}');
INSERT INTO tenure.history VALUES (7, 'default', 'echo', 'cancelled', 0, 1799073354.853063, 1799073354.853063, NULL, NULL, 1799073354.854823, 0, NULL, NULL, 1, true, false, NULL, NULL, NULL, NULL, '
cancelled
', 'cancelled', '', '', '{"word":"never"}', NULL);
INSERT INTO tenure.history VALUES (1, 'default', 'bill', 'succeeded', 5, 1799073354.849819, 1799073354.895799, NULL, 1799073354.902254, 1799073354.90746, 2, NULL, 'writer#14e0f971f248', 4, true, false, NULL, NULL, NULL, NULL, '
retried
', 'completed', '{"meta":{"tenant":"north"}}', '{"failures":1,"error":"ConnectionError: the bank is closed","progress":{"done":1,"total":2,"message":"half"}}', '{"invoice":{"total":"10.50","due":"2030-01-31"}}', '{"total":"10.50","due":"2030-01-31"}');
INSERT INTO tenure.history VALUES (2, 'default', 'refuse', 'failed', 0, 1799073354.850228, 1799073354.850228, NULL, 1799073354.911031, 1799073354.913241, 1, NULL, 'writer#14e0f971f248', 2, true, false, NULL, NULL, NULL, NULL, '
failed
', 'permanent', '', '{"failures":1,"error":"Permanent: no such account"}', '{}', NULL);
INSERT INTO tenure.history VALUES (3, 'default', 'pay', 'succeeded', 0, 1799073354.850454, 1799073354.850454, NULL, 1799073354.9141, 1799073354.916154, 1, NULL, 'writer#14e0f971f248', 3, true, false, NULL, NULL, NULL, NULL, '
paid
', 'completed', '', '', '{}', '"CHARGE"');
INSERT INTO tenure.history VALUES (9, 'default', 'echo', 'succeeded', 0, 1799073354.917401, 1799073354.917401, NULL, 1799073354.925048, 1799073354.925747, 1, NULL, 'writer#14e0f971f248', 2, false, false, NULL, NULL, NULL, 4, '', 'completed', '', '', '{"word":"done"}', '"done"');
INSERT INTO tenure.history VALUES (11, 'default', 'echo', 'succeeded', 0, 1799073354.923113, 1799073354.923113, NULL, 1799073354.927012, 1799073354.927577, 1, NULL, 'writer#14e0f971f248', 2, false, false, NULL, NULL, NULL, 8, '', 'completed', '', '', '{"word":"a"}', '"a"');
INSERT INTO tenure.history VALUES (12, 'default', 'echo', 'succeeded', 0, 1799073354.923113, 1799073354.923113, NULL, 1799073354.928319, 1799073354.928787, 1, NULL, 'writer#14e0f971f248', 2, false, false, NULL, NULL, NULL, 8, '', 'completed', '', '', '{"word":"b"}', '"b"');
INSERT INTO tenure.job VALUES (5, 'held', 'echo', 'queued', 0, 1799073354.851312, 1799073354.851312, NULL, NULL, NULL, 0, NULL, NULL, 0, false, false, NULL, 'word:once', NULL, NULL, '
unique
', NULL, '{"hooks":{"succeeded":{"template":{"queue":"default","task":"alert","delay":0.0},"parameter":"outcome"}}}', '', '{"word":"once"}', NULL);
INSERT INTO tenure.job VALUES (6, 'default', 'echo', 'scheduled', 0, 1799073354.852327, 4102444800, 4102444800, NULL, NULL, 0, NULL, NULL, 0, true, false, NULL, NULL, NULL, NULL, '
scheduled
', NULL, '', '', '{"word":"later"}', NULL);
INSERT INTO tenure.job VALUES (8, 'default', 'review', 'waiting', 0, 1799073354.856663, 1799073354.928921, NULL, 1799073354.930008, NULL, 2, NULL, 'writer#14e0f971f248', 11, false, true, 'file:1', NULL, NULL, NULL, '
suspended
', NULL, '{"limit":1,"keeps_key":true,"workflow":true}', '{"holds_key":true,"waits":[{"step":"approve","kind":"signal","signal":"approval"}],"wakes":3}', '{"file":1}', NULL);
INSERT INTO tenure.job VALUES (10, 'held', 'echo', 'queued', 0, 1799073354.917401, 1799073354.917401, NULL, NULL, NULL, 0, NULL, NULL, 0, false, false, NULL, NULL, NULL, 4, '', NULL, '', '{"waiters":[[4,"parts",1,1]]}', '{"word":"held"}', NULL);
INSERT INTO tenure.job VALUES (13, 'default', 'echo', 'blocked', 0, 1799073354.949025, 1799073354.949025, NULL, NULL, NULL, 0, NULL, 'writer#4b5fa7a0e187', 2, false, true, 'file:1', NULL, '8ea81b435d8c9d13e15305294ccfb409', NULL, '
blocked
', NULL, '{"limit":1}', '', '{"word":"behind"}', NULL);
INSERT INTO tenure.job VALUES (4, 'default', 'fan_out', 'waiting', 0, 1799073354.850722, 1799073354.850722, NULL, 1799073354.916598, NULL, 1, NULL, 'writer#14e0f971f248', 4, false, false, NULL, NULL, NULL, NULL, '
parent
', NULL, '{"workflow":true}', '{"waits":[{"step":"parts","kind":"children"}],"pending":{"parts":[1,1,1]}}', '{}', NULL);
INSERT INTO tenure.job VALUES (14, 'default', 'echo', 'running', 0, 1799073355.028006, 1799073355.028006, 1799073355.0303378, 1799073355.029338, NULL, 1, 1, 'writer#dead', 1, true, false, NULL, NULL, NULL, NULL, '
running
', NULL, '', '', '{"word":"lost"}', NULL);
INSERT INTO tenure.migration VALUES (1, 1);
INSERT INTO tenure.record VALUES ('pause', 'held', '1799073354.846528', 3218726057738598148, NULL);
INSERT INTO tenure.record VALUES ('effect', 'charge:7', '{"lease":[3,1],"call":"95df54d8cfda4ca2be3310a1b9e4a16a","value":"\"CHARGE\""}', 1387112523500020745, 4952673354.915512);
INSERT INTO tenure.record VALUES ('activity', '300:99948', '{"5996911":[10,5,2,0.3024938106536865]}', 2433152197262732475, 1799764554.942452);
INSERT INTO tenure.record VALUES ('activity', '5:5996911', '{"359814670":[10,5,2,0.3024938106536865]}', 2433152197262732475, 1799076954.942452);
INSERT INTO tenure.record VALUES ('activity', 'totals', '{"default":[10,5,2,0.3024938106536865]}', 2433152197262732475, NULL);
INSERT INTO tenure.record VALUES ('key', 'file:1', '{"limits":{"8":1},"lines":[["default","echo",1,0.0]]}', 2388698818242760316, NULL);
INSERT INTO tenure.record VALUES ('tick', '', '{"report":{"started_at":"2027-01-04T14:35:54.949813Z","duration":0.0778949810000995,"stopped_by":"idle","node":"writer","queues":null,"fired":0,"recovered":0,"purged":0,"ran":0,"succeeded":0,"failed":0},"tasks":["alert","bill","echo","fan_out","pay","refuse","review"]}', 1981144141456956491, 1799678154.949813);
INSERT INTO tenure.record VALUES ('cursor', 'pulse', '{"timing":{"every":1.0},"anchor":1799073355.031,"last":1799073355.030989}', 3847940503445115947, NULL);
INSERT INTO tenure.record VALUES ('schedule', 'pulse', '{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"pulse\"}"],"timing":{"every":1.0},"put_at":1799073355.030989}', 3847940503445115947, 1799073356.031);
INSERT INTO tenure.record VALUES ('cursor', 'nightly', '{"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"anchor":1799073355.032,"last":1799073355.031727,"paused":true}', 1779934854843315797, NULL);
INSERT INTO tenure.record VALUES ('schedule', 'nightly', '{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"night\"}"],"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"put_at":1799073355.031727}', 1779934854843315797, NULL);
SELECT pg_catalog.setval('tenure.job_id', 14, true);
ALTER TABLE ONLY tenure.entry
    ADD CONSTRAINT entry_pkey PRIMARY KEY (job, name);
ALTER TABLE ONLY tenure.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tenure.job
    ADD CONSTRAINT job_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tenure.migration
    ADD CONSTRAINT migration_pkey PRIMARY KEY (version);
ALTER TABLE ONLY tenure.record
    ADD CONSTRAINT record_pkey PRIMARY KEY (kind, name);
CREATE INDEX history_age ON tenure.history USING btree (state, finished_at);
CREATE INDEX history_parent ON tenure.history USING btree (parent) WHERE (parent IS NOT NULL);
CREATE INDEX history_unsuccessful ON tenure.history USING btree (state, id) WHERE (state <> 'succeeded'::text);
CREATE INDEX job_expiry ON tenure.job USING btree (state, expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX job_key ON tenure.job USING btree (key, id) WHERE (key IS NOT NULL);
CREATE INDEX job_line ON tenure.job USING btree (line, ((- priority)), run_at, id) WHERE (line IS NOT NULL);
CREATE INDEX job_parent ON tenure.job USING btree (parent) WHERE (parent IS NOT NULL);
CREATE INDEX job_ready ON tenure.job USING btree (queue, task, ((- priority)), run_at, id) WHERE (state = 'queued'::text);
CREATE INDEX job_state ON tenure.job USING btree (state, id) WHERE (state = ANY (ARRAY['scheduled'::text, 'blocked'::text, 'waiting'::text]));
CREATE UNIQUE INDEX job_unique ON tenure.job USING btree (unique_key) WHERE (unique_key IS NOT NULL);
CREATE INDEX record_due ON tenure.record USING btree (kind, due_at) WHERE (due_at IS NOT NULL);

-- A request is one call of a function, so it takes one round trip and holds no lock beyond it.
-- Functions keep their plans on the server, which prepared statements cannot do behind a pooler.
-- The last file of this migration pins those plans. No statement joins a table to its input, because a
-- table that was empty when it was last analysed would be scanned whole, once for each batch.

create function tenure.now() returns float8 language sql
as $$ select date_part('epoch', clock_timestamp()) $$;

-- The jobs of a JSON list of batches, each a template's fields and its "args". See Template.timing.
create function tenure.new_jobs(batches jsonb, at float8)
returns table (queue text, task text, state text, priority integer, run_at float8, expires_at float8,
               plain boolean, gated boolean, key text, unique_key text, tags text, spec_json text, args text)
language sql stable as $$
    select queue, task, case when due > at then 'scheduled' else 'queued' end, priority, due,
           case when review then at when due > at then due else due + deadline end,
           plain, gated, key, unique_key, tags, spec_json, jsonb_array_elements_text(args)
    from jsonb_to_recordset(batches) b (
        queue text, task text, priority integer, delay float8, run_at float8, deadline float8, review boolean,
        plain boolean, gated boolean, key text, unique_key text, tags text, spec_json text, args jsonb
    ), lateral (select coalesce(run_at, at + delay) as due) d
$$;

create function tenure.enqueue(batches jsonb, wake boolean) returns text language plpgsql as $$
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

-- The same, where some jobs have a unique key. Those go in by key, so that two callers cannot deadlock.
create function tenure.enqueue_unique(batches jsonb, wake boolean) returns text language plpgsql as $$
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

-- Records successes and returns the ids that it refused. `extras` lists those with an entry or not kept.
create function tenure.succeed(ids bigint[], tokens bigint[], results text[], extras jsonb)
returns bigint[] language plpgsql as $$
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

-- Claims from one queue, past a place in its order, and returns the jobs as comma-separated JSON.
create function tenure.claim_from(
    from_queue text, tasks text[], past_rank integer, past_run_at float8, past_id bigint,
    room integer, skip_keys text[], claimer text, lease float8, out taken integer, out jobs text
) language plpgsql as $$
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

-- `resume` is where the last claim ended: [queue, tasks, rank, run_at, id]. See postgres/bookmark.py.
create function tenure.exchange(
    ids bigint[], tokens bigint[], results text[], extras jsonb,
    claimer text, known text[], queues text[], room integer, lease float8, turn text, skip_keys text[], resume jsonb
) returns text language plpgsql as $$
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

create function tenure.renew(ids bigint[], tokens bigint[], lease float8) returns text language plpgsql as $$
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

-- `entries` is a JSON list of [token, entry]. With `hold`, the job cannot be taken until the commit.
create function tenure.append(entries jsonb, hold boolean) returns text language plpgsql as $$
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

-- Times are seconds since the epoch. tenure.model.job explains each column.

-- An administrator may have made the schema for a role that could not.
do $$ begin
    if to_regnamespace('tenure') is null then create schema tenure; end if;
end $$;

create table tenure.migration (
    version integer primary key,
    oldest_code integer not null
);

create sequence tenure.job_id;

-- Unfinished jobs. Final ones move to tenure.history, so that claims work on a small table.
create table tenure.job (
    id bigint primary key,
    queue text collate "C" not null,
    task text collate "C" not null,
    state text collate "C" not null,
    priority integer not null,
    created_at float8 not null,
    run_at float8 not null,
    expires_at float8,
    started_at float8,
    finished_at float8,
    attempt integer not null default 0,
    token bigint,
    worker text,
    version bigint not null default 0,
    plain boolean not null,
    gated boolean not null,
    key text collate "C",
    unique_key text collate "C",
    line text collate "C",
    parent bigint,
    tags text not null,
    reason text,
    spec_json text not null,
    status_json text not null default '',
    args text not null,
    result text
) with (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

create index job_ready on tenure.job (queue, task, (-priority), run_at, id) where state = 'queued';
create index job_expiry on tenure.job (state, expires_at) where expires_at is not null;
create index job_state on tenure.job (state, id) where state in ('scheduled', 'blocked', 'waiting');
create index job_key on tenure.job (key, id) where key is not null;
create index job_line on tenure.job (line, (-priority), run_at, id) where line is not null;
create index job_parent on tenure.job (parent) where parent is not null;
create unique index job_unique on tenure.job (unique_key) where unique_key is not null;

create table tenure.history (like tenure.job including defaults, primary key (id));

create index history_age on tenure.history (state, finished_at);
create index history_unsuccessful on tenure.history (state, id) where state <> 'succeeded';
create index history_parent on tenure.history (parent) where parent is not null;

create table tenure.entry (
    job bigint,
    name text collate "C",
    value text not null,
    primary key (job, name)
);

-- Large values are stored several times faster with LZ4, which a server may have been built without.
do $$ begin
    alter table tenure.job alter args set compression lz4;
    alter table tenure.history alter args set compression lz4, alter result set compression lz4;
    alter table tenure.entry alter value set compression lz4;
exception when feature_not_supported then null;
end $$;

create table tenure.record (
    kind text collate "C",
    name text collate "C",
    value text not null,
    version bigint not null,
    due_at float8,
    primary key (kind, name)
);

create index record_due on tenure.record (kind, due_at) where due_at is not null;

insert into tenure.migration values (1, 1);

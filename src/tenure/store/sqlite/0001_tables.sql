-- The file may hold the application's own tables too, so every name starts with "tenure_".
-- Times are seconds since the epoch. tenure.model.job explains each column.

create table tenure_migration (
    version integer primary key,
    oldest_code integer not null
);

create table tenure_job (
    id integer primary key,
    queue text not null,
    task text not null,
    state text not null,
    priority integer not null,
    created_at real not null,
    run_at real not null,
    expires_at real,
    started_at real,
    finished_at real,
    attempt integer not null default 0,
    token integer,
    worker text,
    version integer not null default 0,
    plain integer not null,
    gated integer not null,
    key text,
    unique_key text,
    line text,
    parent integer,
    tags text not null,
    reason text,
    spec_json text not null,
    status_json text not null default '',
    args text not null,
    result text
);

-- Each index is partial, so a plain job is in one of them at a time.
create index tenure_job_ready on tenure_job (queue, task, priority desc, run_at) where state = 'queued';
create index tenure_job_expiry on tenure_job (state, expires_at) where expires_at is not null;
create index tenure_job_final on tenure_job (state, finished_at) where finished_at is not null;
create index tenure_job_state on tenure_job (state)
    where state = 'scheduled' or state = 'blocked' or state = 'waiting' or state = 'failed' or state = 'cancelled';
create index tenure_job_key on tenure_job (key) where key is not null and finished_at is null;
create index tenure_job_line on tenure_job (line, priority desc, run_at) where line is not null;
create index tenure_job_parent on tenure_job (parent) where parent is not null;
create unique index tenure_job_unique on tenure_job (unique_key)
    where unique_key is not null and finished_at is null;

-- New ids are above this and above every job's. AUTOINCREMENT would write one more page with each enqueue.
create table tenure_used_id (highest integer not null);

create trigger tenure_job_deleted after delete on tenure_job
begin update tenure_used_id set highest = old.id where highest < old.id; end;

create table tenure_entry (
    job integer not null,
    name text not null,
    value text not null,
    primary key (job, name)
) without rowid;

create table tenure_record (
    kind text not null,
    name text not null,
    value text not null,
    version integer not null,
    due_at real,
    primary key (kind, name)
) without rowid;

create index tenure_record_due on tenure_record (kind, due_at) where due_at is not null;

insert into tenure_used_id values (0);
insert into tenure_migration values (1, 1);

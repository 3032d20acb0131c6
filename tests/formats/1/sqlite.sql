BEGIN TRANSACTION;
CREATE TABLE tenure_entry (
    job integer not null,
    name text not null,
    value text not null,
    primary key (job, name)
) without rowid;
INSERT INTO "tenure_entry" VALUES(1,'attempt:1','{"verdict":"failed","worker":"writer#dd86792feec2","started_at":1799070953.2942252,"finished_at":1799070953.2969968,"error":"ConnectionError: the bank is closed","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 49, in bill\n    raise ConnectionError(\"the bank is closed\")\nConnectionError: the bank is closed\n"}');
INSERT INTO "tenure_entry" VALUES(1,'log:1','[[1799070953.295877,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO "tenure_entry" VALUES(1,'log:2','[[1799070953.3005984,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO "tenure_entry" VALUES(2,'attempt:1','{"verdict":"permanent","worker":"writer#dd86792feec2","started_at":1799070953.3015015,"finished_at":1799070953.3023896,"error":"Permanent: no such account","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 55, in refuse\n    raise Permanent(\"no such account\")\ntenure.Permanent: no such account\n"}');
INSERT INTO "tenure_entry" VALUES(4,'attempt:1','{"verdict":"suspended","worker":"writer#dd86792feec2","started_at":1799070953.3048236,"finished_at":1799070953.3070047}');
INSERT INTO "tenure_entry" VALUES(4,'flow:begun:0:parts','{"name":"parts","kind":"children","part":"begun","order":1,"at":1799070953.3049726,"token":1,"jobs":[9,10]}');
INSERT INTO "tenure_entry" VALUES(4,'flow:child:0:parts','{"name":"parts","kind":"children","part":"child","order":1,"at":1799070953.3131616,"value":"done","jobs":[9],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(7,'audit:1996514318855229894','{"at":1799070953.2731419,"actor":"ada","action":"cancel"}');
INSERT INTO "tenure_entry" VALUES(7,'audit:339530476944125128','{"at":1799070953.2724004,"actor":"ada","action":"enqueue"}');
INSERT INTO "tenure_entry" VALUES(8,'attempt:1','{"verdict":"suspended","worker":"writer#dd86792feec2","started_at":1799070953.3081396,"finished_at":1799070953.3107846}');
INSERT INTO "tenure_entry" VALUES(8,'attempt:2','{"verdict":"suspended","worker":"writer#dd86792feec2","started_at":1799070953.317642,"finished_at":1799070953.3193495}');
INSERT INTO "tenure_entry" VALUES(8,'flow:begun:0:approve','{"name":"approve","kind":"signal","part":"begun","order":4,"at":1799070953.3183546,"token":9,"signal":"approval"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:begun:0:sheets','{"name":"sheets","kind":"children","part":"begun","order":2,"at":1799070953.3089297,"token":3,"jobs":[11,12]}');
INSERT INTO "tenure_entry" VALUES(8,'flow:child:0:sheets','{"name":"sheets","kind":"children","part":"child","order":2,"at":1799070953.3155234,"value":"a","jobs":[11],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:child:1:sheets','{"name":"sheets","kind":"children","part":"child","order":2,"at":1799070953.3167045,"index":1,"value":"b","jobs":[12],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:done:0:first note','{"name":"first note","kind":"signal","part":"done","order":3,"at":1799070953.3178523,"token":9,"value":"taken","signal":"note","took":"flow:sent:1:"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:done:0:read','{"name":"read","kind":"step","part":"done","order":1,"at":1799070953.308301,"token":3,"began_at":1799070953.3082883,"value":"READ"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:sent:1:','{"name":"","kind":"signal","part":"sent","order":1,"at":1799070953.2747338,"index":1,"value":"taken","signal":"note"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:sent:2:','{"name":"","kind":"signal","part":"sent","order":2,"at":1799070953.275168,"index":2,"value":"kept","signal":"note"}');
CREATE TABLE tenure_job (
    id integer primary key autoincrement,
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
INSERT INTO "tenure_job" VALUES(1,'default','bill','succeeded',5,1.7990709532686715126e+09,1.79907095329699683191e+09,NULL,1.79907095329969120029e+09,1.79907095330095195776e+09,2,NULL,'writer#dd86792feec2',4,1,0,NULL,NULL,NULL,NULL,'
retried
','completed','{"meta":{"tenant":"north"}}','{"failures":1,"error":"ConnectionError: the bank is closed","progress":{"done":1,"total":2,"message":"half"}}','{"invoice":{"total":"10.50","due":"2030-01-31"}}','{"total":"10.50","due":"2030-01-31"}');
INSERT INTO "tenure_job" VALUES(2,'default','refuse','failed',0,1.79907095326901125906e+09,1.79907095326901125906e+09,NULL,1.79907095330150151252e+09,1.79907095330238962173e+09,1,NULL,'writer#dd86792feec2',2,1,0,NULL,NULL,NULL,NULL,'
failed
','permanent','','{"failures":1,"error":"Permanent: no such account"}','{}',NULL);
INSERT INTO "tenure_job" VALUES(3,'default','pay','succeeded',0,1.79907095326924848554e+09,1.79907095326924848554e+09,NULL,1.79907095330296492577e+09,1.79907095330482363695e+09,1,NULL,'writer#dd86792feec2',3,1,0,NULL,NULL,NULL,NULL,'
paid
','completed','','','{}','"CHARGE"');
INSERT INTO "tenure_job" VALUES(4,'default','fan_out','waiting',0,1.79907095326947402951e+09,1.79907095326947402951e+09,NULL,1.79907095330482363695e+09,NULL,1,NULL,'writer#dd86792feec2',4,0,0,NULL,NULL,NULL,NULL,'
parent
',NULL,'{"workflow":true}','{"waits":[{"step":"parts","kind":"children"}],"pending":{"parts":[1,1,1]}}','{}',NULL);
INSERT INTO "tenure_job" VALUES(5,'held','echo','queued',0,1.79907095326989936831e+09,1.79907095326989936831e+09,NULL,NULL,NULL,0,NULL,NULL,0,0,0,NULL,'word:once',NULL,NULL,'
unique
',NULL,'{"hooks":{"succeeded":{"template":{"queue":"default","task":"alert","delay":0.0},"parameter":"outcome"}}}','','{"word":"once"}',NULL);
INSERT INTO "tenure_job" VALUES(6,'default','echo','scheduled',0,1.79907095327066087722e+09,4102444800.0,4102444800.0,NULL,NULL,0,NULL,NULL,0,1,0,NULL,NULL,NULL,NULL,'
scheduled
',NULL,'','','{"word":"later"}',NULL);
INSERT INTO "tenure_job" VALUES(7,'default','echo','cancelled',0,1.79907095327178359039e+09,1.79907095327178359039e+09,NULL,NULL,1.79907095327314186096e+09,0,NULL,NULL,1,1,0,NULL,NULL,NULL,NULL,'
cancelled
','cancelled','','','{"word":"never"}',NULL);
INSERT INTO "tenure_job" VALUES(8,'default','review','waiting',0,1799070953.27378,1.79907095331670451162e+09,NULL,1.79907095331764197354e+09,NULL,2,NULL,'writer#dd86792feec2',11,0,1,'file:1',NULL,NULL,NULL,'
suspended
',NULL,'{"limit":1,"keeps_key":true,"workflow":true}','{"holds_key":true,"waits":[{"step":"approve","kind":"signal","signal":"approval"}],"wakes":3}','{"file":1}',NULL);
INSERT INTO "tenure_job" VALUES(9,'default','echo','succeeded',0,1.79907095330579447746e+09,1.79907095330579447746e+09,NULL,1.7990709533113794327e+09,1.79907095331194686891e+09,1,NULL,'writer#dd86792feec2',2,0,0,NULL,NULL,NULL,4,'','completed','','','{"word":"done"}','"done"');
INSERT INTO "tenure_job" VALUES(10,'held','echo','queued',0,1.79907095330579447746e+09,1.79907095330579447746e+09,NULL,NULL,NULL,0,NULL,NULL,0,0,0,NULL,NULL,NULL,4,'',NULL,'','{"waiters":[[4,"parts",1,1]]}','{"word":"held"}',NULL);
INSERT INTO "tenure_job" VALUES(11,'default','echo','succeeded',0,1.79907095330963540079e+09,1.79907095330963540079e+09,NULL,1.7990709533147382736e+09,1.79907095331546545025e+09,1,NULL,'writer#dd86792feec2',2,0,0,NULL,NULL,NULL,8,'','completed','','','{"word":"a"}','"a"');
INSERT INTO "tenure_job" VALUES(12,'default','echo','succeeded',0,1.79907095330963540079e+09,1.79907095330963540079e+09,NULL,1.7990709533160443306e+09,1.79907095331662893297e+09,1,NULL,'writer#dd86792feec2',2,0,0,NULL,NULL,NULL,8,'','completed','','','{"word":"b"}','"b"');
INSERT INTO "tenure_job" VALUES(13,'default','echo','blocked',0,1.79907095333261609075e+09,1.79907095333261609075e+09,NULL,NULL,NULL,0,NULL,'writer#ad96a0256f20',3,0,1,'file:1',NULL,'8ea81b435d8c9d13e15305294ccfb409',NULL,'
blocked
',NULL,'{"limit":1}','','{"word":"behind"}',NULL);
INSERT INTO "tenure_job" VALUES(14,'default','echo','running',0,1.79907095338719129557e+09,1.79907095338719129557e+09,1.7990709533886985778e+09,1.79907095338769865036e+09,NULL,1,1,'writer#dead',1,1,0,NULL,NULL,NULL,NULL,'
running
',NULL,'','','{"word":"lost"}',NULL);
CREATE TABLE tenure_migration (
    version integer primary key,
    oldest_code integer not null
);
INSERT INTO "tenure_migration" VALUES(1,1);
CREATE TABLE tenure_record (
    kind text not null,
    name text not null,
    value text not null,
    version integer not null,
    due_at real,
    primary key (kind, name)
) without rowid;
INSERT INTO "tenure_record" VALUES('activity','300:99948','{"5996903":[10,5,2,0.18219804763793945]}',4065524230476756749,1.79976215332737350463e+09);
INSERT INTO "tenure_record" VALUES('activity','5:5996903','{"359814190":[10,5,2,0.18219804763793945]}',4065524230476756749,1.79907455332737350461e+09);
INSERT INTO "tenure_record" VALUES('activity','totals','{"default":[10,5,2,0.18219804763793945]}',4065524230476756749,NULL);
INSERT INTO "tenure_record" VALUES('cursor','nightly','{"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"anchor":1799070953.391,"last":1799070953.3909185,"paused":true}',414924613650122308,NULL);
INSERT INTO "tenure_record" VALUES('cursor','pulse','{"timing":{"every":1.0},"anchor":1799070953.389,"last":1799070953.3891325}',1135902316753034608,NULL);
INSERT INTO "tenure_record" VALUES('effect','charge:7','{"lease":[3,1],"call":"bc4448c32aa2407eb419896a14cc081f","value":"\"CHARGE\""}',1681986828562724392,4.95267095330434226974e+09);
INSERT INTO "tenure_record" VALUES('key','file:1','{"limits":{"8":1},"lines":[["default","echo",1,0.0]]}',3185290579349519681,NULL);
INSERT INTO "tenure_record" VALUES('pause','held','1799070953.2642105',2905086958297816767,NULL);
INSERT INTO "tenure_record" VALUES('schedule','nightly','{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"night\"}"],"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"put_at":1799070953.3909185}',414924613650122308,NULL);
INSERT INTO "tenure_record" VALUES('schedule','pulse','{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"pulse\"}"],"timing":{"every":1.0},"put_at":1799070953.3891325}',1135902316753034608,1799070954.389);
INSERT INTO "tenure_record" VALUES('tick','','{"report":{"started_at":"2027-01-04T13:55:53.333451Z","duration":0.05337160400006269,"stopped_by":"idle","node":"writer","queues":null,"fired":0,"recovered":0,"purged":0,"ran":0,"succeeded":0,"failed":0},"tasks":["alert","bill","echo","fan_out","pay","refuse","review"]}',3492048024813977393,1.79967575333345103263e+09);
CREATE INDEX tenure_job_ready on tenure_job (queue, task, priority desc, run_at) where state = 'queued';
CREATE INDEX tenure_job_expiry on tenure_job (state, expires_at) where expires_at is not null;
CREATE INDEX tenure_job_final on tenure_job (state, finished_at) where finished_at is not null;
CREATE INDEX tenure_job_state on tenure_job (state)
    where state = 'scheduled' or state = 'blocked' or state = 'waiting' or state = 'failed' or state = 'cancelled';
CREATE INDEX tenure_job_key on tenure_job (key) where key is not null and finished_at is null;
CREATE INDEX tenure_job_line on tenure_job (line, priority desc, run_at) where line is not null;
CREATE INDEX tenure_job_parent on tenure_job (parent) where parent is not null;
CREATE UNIQUE INDEX tenure_job_unique on tenure_job (unique_key)
    where unique_key is not null and finished_at is null;
CREATE INDEX tenure_record_due on tenure_record (kind, due_at) where due_at is not null;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('tenure_job',14);
COMMIT;

BEGIN TRANSACTION;
CREATE TABLE tenure_entry (
    job integer not null,
    name text not null,
    value text not null,
    primary key (job, name)
) without rowid;
INSERT INTO "tenure_entry" VALUES(1,'attempt:1','{"verdict":"failed","worker":"writer#87c91c15f4a3","started_at":1799071736.1185186,"finished_at":1799071736.1231933,"error":"ConnectionError: the bank is closed","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 49, in bill\n    raise ConnectionError(\"the bank is closed\")\nConnectionError: the bank is closed\n"}');
INSERT INTO "tenure_entry" VALUES(1,'log:1','[[1799071736.121724,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO "tenure_entry" VALUES(1,'log:2','[[1799071736.1277912,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO "tenure_entry" VALUES(2,'attempt:1','{"verdict":"permanent","worker":"writer#87c91c15f4a3","started_at":1799071736.129248,"finished_at":1799071736.1305199,"error":"Permanent: no such account","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 55, in refuse\n    raise Permanent(\"no such account\")\ntenure.Permanent: no such account\n"}');
INSERT INTO "tenure_entry" VALUES(4,'attempt:1','{"verdict":"suspended","worker":"writer#87c91c15f4a3","started_at":1799071736.1339858,"finished_at":1799071736.1400876}');
INSERT INTO "tenure_entry" VALUES(4,'flow:begun:0:parts','{"name":"parts","kind":"children","part":"begun","order":1,"at":1799071736.1341667,"token":1,"jobs":[9,10]}');
INSERT INTO "tenure_entry" VALUES(4,'flow:child:0:parts','{"name":"parts","kind":"children","part":"child","order":1,"at":1799071736.1494617,"value":"done","jobs":[9],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(7,'audit:3180559768065161239','{"at":1799071736.0846267,"actor":"ada","action":"enqueue"}');
INSERT INTO "tenure_entry" VALUES(7,'audit:996382237355852364','{"at":1799071736.0914044,"actor":"ada","action":"cancel"}');
INSERT INTO "tenure_entry" VALUES(8,'attempt:1','{"verdict":"suspended","worker":"writer#87c91c15f4a3","started_at":1799071736.1417885,"finished_at":1799071736.146803}');
INSERT INTO "tenure_entry" VALUES(8,'attempt:2','{"verdict":"suspended","worker":"writer#87c91c15f4a3","started_at":1799071736.1574717,"finished_at":1799071736.1636865}');
INSERT INTO "tenure_entry" VALUES(8,'flow:begun:0:approve','{"name":"approve","kind":"signal","part":"begun","order":4,"at":1799071736.1585739,"token":9,"signal":"approval"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:begun:0:sheets','{"name":"sheets","kind":"children","part":"begun","order":2,"at":1799071736.1431549,"token":3,"jobs":[11,12]}');
INSERT INTO "tenure_entry" VALUES(8,'flow:child:0:sheets','{"name":"sheets","kind":"children","part":"child","order":2,"at":1799071736.1516252,"value":"a","jobs":[11],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:child:1:sheets','{"name":"sheets","kind":"children","part":"child","order":2,"at":1799071736.154227,"index":1,"value":"b","jobs":[12],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:done:0:first note','{"name":"first note","kind":"signal","part":"done","order":3,"at":1799071736.1578321,"token":9,"value":"taken","signal":"note","took":"flow:sent:1:"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:done:0:read','{"name":"read","kind":"step","part":"done","order":1,"at":1799071736.1420066,"token":3,"began_at":1799071736.1419897,"value":"READ"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:sent:1:','{"name":"","kind":"signal","part":"sent","order":1,"at":1799071736.0934956,"index":1,"value":"taken","signal":"note"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:sent:2:','{"name":"","kind":"signal","part":"sent","order":2,"at":1799071736.0942264,"index":2,"value":"kept","signal":"note"}');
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
INSERT INTO "tenure_job" VALUES(1,'default','bill','succeeded',5,1.7990717360793263912e+09,1.79907173612319326401e+09,NULL,1.79907173612439441677e+09,1.799071736128462553e+09,2,NULL,'writer#87c91c15f4a3',4,1,0,NULL,NULL,NULL,NULL,'
retried
','completed','{"meta":{"tenant":"north"}}','{"failures":1,"error":"ConnectionError: the bank is closed","progress":{"done":1,"total":2,"message":"half"}}','{"invoice":{"total":"10.50","due":"2030-01-31"}}','{"total":"10.50","due":"2030-01-31"}');
INSERT INTO "tenure_job" VALUES(2,'default','refuse','failed',0,1.79907173607976269722e+09,1.79907173607976269722e+09,NULL,1.79907173612924790387e+09,1.79907173613051986696e+09,1,NULL,'writer#87c91c15f4a3',2,1,0,NULL,NULL,NULL,NULL,'
failed
','permanent','','{"failures":1,"error":"Permanent: no such account"}','{}',NULL);
INSERT INTO "tenure_job" VALUES(3,'default','pay','succeeded',0,1.79907173608034396177e+09,1.79907173608034396177e+09,NULL,1.79907173613166332243e+09,1.79907173613398575781e+09,1,NULL,'writer#87c91c15f4a3',3,1,0,NULL,NULL,NULL,NULL,'
paid
','completed','','','{}','"CHARGE"');
INSERT INTO "tenure_job" VALUES(4,'default','fan_out','waiting',0,1.79907173608077716828e+09,1.79907173608077716828e+09,NULL,1.79907173613398575781e+09,NULL,1,NULL,'writer#87c91c15f4a3',4,0,0,NULL,NULL,NULL,NULL,'
parent
',NULL,'{"workflow":true}','{"waits":[{"step":"parts","kind":"children"}],"pending":{"parts":[1,1,1]}}','{}',NULL);
INSERT INTO "tenure_job" VALUES(5,'held','echo','queued',0,1.79907173608123850823e+09,1.79907173608123850823e+09,NULL,NULL,NULL,0,NULL,NULL,0,0,0,NULL,'word:once',NULL,NULL,'
unique
',NULL,'{"hooks":{"succeeded":{"template":{"queue":"default","task":"alert","delay":0.0},"parameter":"outcome"}}}','','{"word":"once"}',NULL);
INSERT INTO "tenure_job" VALUES(6,'default','echo','scheduled',0,1.79907173608165931702e+09,4102444800.0,4102444800.0,NULL,NULL,0,NULL,NULL,0,1,0,NULL,NULL,NULL,NULL,'
scheduled
',NULL,'','','{"word":"later"}',NULL);
INSERT INTO "tenure_job" VALUES(7,'default','echo','cancelled',0,1.79907173608192229273e+09,1.79907173608192229273e+09,NULL,NULL,1.79907173609140443796e+09,0,NULL,NULL,1,1,0,NULL,NULL,NULL,NULL,'
cancelled
','cancelled','','','{"word":"never"}',NULL);
INSERT INTO "tenure_job" VALUES(8,'default','review','waiting',0,1.7990717360925340653e+09,1.79907173615422701831e+09,NULL,1.7990717361574716568e+09,NULL,2,NULL,'writer#87c91c15f4a3',11,0,1,'file:1',NULL,NULL,NULL,'
suspended
',NULL,'{"limit":1,"keeps_key":true,"workflow":true}','{"holds_key":true,"waits":[{"step":"approve","kind":"signal","signal":"approval"}],"wakes":3}','{"file":1}',NULL);
INSERT INTO "tenure_job" VALUES(9,'default','echo','succeeded',0,1.79907173613521099084e+09,1.79907173613521099084e+09,NULL,1.79907173614837932588e+09,1.79907173614940333371e+09,1,NULL,'writer#87c91c15f4a3',2,0,0,NULL,NULL,NULL,4,'','completed','','','{"word":"done"}','"done"');
INSERT INTO "tenure_job" VALUES(10,'held','echo','queued',0,1.79907173613521099084e+09,1.79907173613521099084e+09,NULL,NULL,NULL,0,NULL,NULL,0,0,0,NULL,NULL,NULL,4,'',NULL,'','{"waiters":[[4,"parts",1,1]]}','{"word":"held"}',NULL);
INSERT INTO "tenure_job" VALUES(11,'default','echo','succeeded',0,1.79907173614465355866e+09,1.79907173614465355866e+09,NULL,1.79907173615025925634e+09,1.79907173615157175063e+09,1,NULL,'writer#87c91c15f4a3',2,0,0,NULL,NULL,NULL,8,'','completed','','','{"word":"a"}','"a"');
INSERT INTO "tenure_job" VALUES(12,'default','echo','succeeded',0,1.79907173614465355866e+09,1.79907173614465355866e+09,NULL,1.79907173615290260316e+09,1.79907173615416693685e+09,1,NULL,'writer#87c91c15f4a3',2,0,0,NULL,NULL,NULL,8,'','completed','','','{"word":"b"}','"b"');
INSERT INTO "tenure_job" VALUES(13,'default','echo','blocked',0,1.79907173617507267003e+09,1.79907173617507267003e+09,NULL,NULL,NULL,0,NULL,'writer#a6cb91aa1ddf',2,0,1,'file:1',NULL,'8ea81b435d8c9d13e15305294ccfb409',NULL,'
blocked
',NULL,'{"limit":1}','','{"word":"behind"}',NULL);
INSERT INTO "tenure_job" VALUES(14,'default','echo','running',0,1.79907173624548506743e+09,1.79907173624548506743e+09,1.79907173624754428858e+09,1.79907173624654436114e+09,NULL,1,1,'writer#dead',1,1,0,NULL,NULL,NULL,NULL,'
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
INSERT INTO "tenure_record" VALUES('activity','300:99948','{"5996905":[10,5,2,0.2739286422729492]}',3421781863715715082,1.79976293617293786998e+09);
INSERT INTO "tenure_record" VALUES('activity','5:5996905','{"359814347":[10,5,2,0.2739286422729492]}',3421781863715715082,1.79907533617293786997e+09);
INSERT INTO "tenure_record" VALUES('activity','totals','{"default":[10,5,2,0.2739286422729492]}',3421781863715715082,NULL);
INSERT INTO "tenure_record" VALUES('cursor','nightly','{"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"anchor":1799071736.25,"last":1799071736.2497132,"paused":true}',3860958572458469182,NULL);
INSERT INTO "tenure_record" VALUES('cursor','pulse','{"timing":{"every":1.0},"anchor":1799071736.248,"last":1799071736.2476597}',1745105430360919792,NULL);
INSERT INTO "tenure_record" VALUES('effect','charge:7','{"lease":[3,1],"call":"ee10951710af494aa4ce8bac786ff2d5","value":"\"CHARGE\""}',1941216626683638490,4.95267173613323402397e+09);
INSERT INTO "tenure_record" VALUES('key','file:1','{"limits":{"8":1},"lines":[["default","echo",1,0.0]]}',4372200685484082943,NULL);
INSERT INTO "tenure_record" VALUES('pause','held','1799071736.0745118',2927318094357405565,NULL);
INSERT INTO "tenure_record" VALUES('schedule','nightly','{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"night\"}"],"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"put_at":1799071736.2497132}',3860958572458469182,NULL);
INSERT INTO "tenure_record" VALUES('schedule','pulse','{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"pulse\"}"],"timing":{"every":1.0},"put_at":1799071736.2476597}',1745105430360919792,1799071737.248);
INSERT INTO "tenure_record" VALUES('tick','','{"report":{"started_at":"2027-01-04T14:08:56.177036Z","duration":0.06856024700005037,"stopped_by":"idle","node":"writer","queues":null,"fired":0,"recovered":0,"purged":0,"ran":0,"succeeded":0,"failed":0},"tasks":["alert","bill","echo","fan_out","pay","refuse","review"]}',3518331996169741228,1.79967653617703604693e+09);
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

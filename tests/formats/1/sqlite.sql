BEGIN TRANSACTION;
CREATE TABLE tenure_entry (
    job integer not null,
    name text not null,
    value text not null,
    primary key (job, name)
) without rowid;
INSERT INTO "tenure_entry" VALUES(1,'attempt:1','{"verdict":"failed","worker":"writer#6214a17146cf","started_at":1799073354.221821,"finished_at":1799073354.2251842,"error":"ConnectionError: the bank is closed","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 49, in bill\n    raise ConnectionError(\"the bank is closed\")\nConnectionError: the bank is closed\n"}');
INSERT INTO "tenure_entry" VALUES(1,'log:1','[[1799073354.2240782,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO "tenure_entry" VALUES(1,'log:2','[[1799073354.2278948,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO "tenure_entry" VALUES(2,'attempt:1','{"verdict":"permanent","worker":"writer#6214a17146cf","started_at":1799073354.228788,"finished_at":1799073354.2296689,"error":"Permanent: no such account","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 55, in refuse\n    raise Permanent(\"no such account\")\ntenure.Permanent: no such account\n"}');
INSERT INTO "tenure_entry" VALUES(4,'attempt:1','{"verdict":"suspended","worker":"writer#6214a17146cf","started_at":1799073354.2317677,"finished_at":1799073354.2336679}');
INSERT INTO "tenure_entry" VALUES(4,'flow:begun:0:parts','{"name":"parts","kind":"children","part":"begun","order":1,"at":1799073354.2318687,"token":1,"jobs":[9,10]}');
INSERT INTO "tenure_entry" VALUES(4,'flow:child:0:parts','{"name":"parts","kind":"children","part":"child","order":1,"at":1799073354.2374864,"value":"done","jobs":[9],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(7,'audit:3185490310412250772','{"at":1799073354.1997736,"actor":"ada","action":"enqueue"}');
INSERT INTO "tenure_entry" VALUES(7,'audit:4307073513066788480','{"at":1799073354.200343,"actor":"ada","action":"cancel"}');
INSERT INTO "tenure_entry" VALUES(8,'attempt:1','{"verdict":"suspended","worker":"writer#6214a17146cf","started_at":1799073354.2345574,"finished_at":1799073354.236384}');
INSERT INTO "tenure_entry" VALUES(8,'attempt:2','{"verdict":"suspended","worker":"writer#6214a17146cf","started_at":1799073354.2403245,"finished_at":1799073354.2415752}');
INSERT INTO "tenure_entry" VALUES(8,'flow:begun:0:approve','{"name":"approve","kind":"signal","part":"begun","order":4,"at":1799073354.2407796,"token":9,"signal":"approval"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:begun:0:sheets','{"name":"sheets","kind":"children","part":"begun","order":2,"at":1799073354.2350144,"token":3,"jobs":[11,12]}');
INSERT INTO "tenure_entry" VALUES(8,'flow:child:0:sheets','{"name":"sheets","kind":"children","part":"child","order":2,"at":1799073354.2384996,"value":"a","jobs":[11],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:child:1:sheets','{"name":"sheets","kind":"children","part":"child","order":2,"at":1799073354.2394931,"index":1,"value":"b","jobs":[12],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:done:0:first note','{"name":"first note","kind":"signal","part":"done","order":3,"at":1799073354.2405393,"token":9,"value":"taken","signal":"note","took":"flow:sent:1:"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:done:0:read','{"name":"read","kind":"step","part":"done","order":1,"at":1799073354.2347019,"token":3,"began_at":1799073354.2346897,"value":"READ"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:sent:1:','{"name":"","kind":"signal","part":"sent","order":1,"at":1799073354.2012873,"index":1,"value":"taken","signal":"note"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:sent:2:','{"name":"","kind":"signal","part":"sent","order":2,"at":1799073354.2016776,"index":2,"value":"kept","signal":"note"}');
CREATE TABLE tenure_job (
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
INSERT INTO "tenure_job" VALUES(1,'default','bill','succeeded',5,1.79907335419775080685e+09,1.79907335422518420212e+09,NULL,1.79907335422593235964e+09,1.7990733542282478809e+09,2,NULL,'writer#6214a17146cf',4,1,0,NULL,NULL,NULL,NULL,'
retried
','completed','{"meta":{"tenant":"north"}}','{"failures":1,"error":"ConnectionError: the bank is closed","progress":{"done":1,"total":2,"message":"half"}}','{"invoice":{"total":"10.50","due":"2030-01-31"}}','{"total":"10.50","due":"2030-01-31"}');
INSERT INTO "tenure_job" VALUES(2,'default','refuse','failed',0,1.79907335419810295107e+09,1.79907335419810295107e+09,NULL,1.79907335422878789901e+09,1.79907335422966885565e+09,1,NULL,'writer#6214a17146cf',2,1,0,NULL,NULL,NULL,NULL,'
failed
','permanent','','{"failures":1,"error":"Permanent: no such account"}','{}',NULL);
INSERT INTO "tenure_job" VALUES(3,'default','pay','succeeded',0,1.79907335419834852217e+09,1.79907335419834852217e+09,NULL,1.79907335423022460936e+09,1.79907335423176765448e+09,1,NULL,'writer#6214a17146cf',3,1,0,NULL,NULL,NULL,NULL,'
paid
','completed','','','{}','"CHARGE"');
INSERT INTO "tenure_job" VALUES(4,'default','fan_out','waiting',0,1.79907335419857025149e+09,1.79907335419857025149e+09,NULL,1.79907335423176765448e+09,NULL,1,NULL,'writer#6214a17146cf',4,0,0,NULL,NULL,NULL,NULL,'
parent
',NULL,'{"workflow":true}','{"waits":[{"step":"parts","kind":"children"}],"pending":{"parts":[1,1,1]}}','{}',NULL);
INSERT INTO "tenure_job" VALUES(5,'held','echo','queued',0,1.79907335419899463654e+09,1.79907335419899463654e+09,NULL,NULL,NULL,0,NULL,NULL,0,0,0,NULL,'word:once',NULL,NULL,'
unique
',NULL,'{"hooks":{"succeeded":{"template":{"queue":"default","task":"alert","delay":0.0},"parameter":"outcome"}}}','','{"word":"once"}',NULL);
INSERT INTO "tenure_job" VALUES(6,'default','echo','scheduled',0,1.79907335419930672643e+09,4102444800.0,4102444800.0,NULL,NULL,0,NULL,NULL,0,1,0,NULL,NULL,NULL,NULL,'
scheduled
',NULL,'','','{"word":"later"}',NULL);
INSERT INTO "tenure_job" VALUES(7,'default','echo','cancelled',0,1.79907335419955587392e+09,1.79907335419955587392e+09,NULL,NULL,1.79907335420034289355e+09,0,NULL,NULL,1,1,0,NULL,NULL,NULL,NULL,'
cancelled
','cancelled','','','{"word":"never"}',NULL);
INSERT INTO "tenure_job" VALUES(8,'default','review','waiting',0,1.7990733542009010315e+09,1.79907335423949313159e+09,NULL,1.79907335424032449721e+09,NULL,2,NULL,'writer#6214a17146cf',11,0,1,'file:1',NULL,NULL,NULL,'
suspended
',NULL,'{"limit":1,"keeps_key":true,"workflow":true}','{"holds_key":true,"waits":[{"step":"approve","kind":"signal","signal":"approval"}],"wakes":3}','{"file":1}',NULL);
INSERT INTO "tenure_job" VALUES(9,'default','echo','succeeded',0,1.79907335423255658156e+09,1.79907335423255658156e+09,NULL,1.79907335423693633081e+09,1.79907335423744273181e+09,1,NULL,'writer#6214a17146cf',2,0,0,NULL,NULL,NULL,4,'','completed','','','{"word":"done"}','"done"');
INSERT INTO "tenure_job" VALUES(10,'held','echo','queued',0,1.79907335423255658156e+09,1.79907335423255658156e+09,NULL,NULL,NULL,0,NULL,NULL,0,0,0,NULL,NULL,NULL,4,'',NULL,'','{"waiters":[[4,"parts",1,1]]}','{"word":"held"}',NULL);
INSERT INTO "tenure_job" VALUES(11,'default','echo','succeeded',0,1.79907335423561406135e+09,1.79907335423561406135e+09,NULL,1.79907335423797035221e+09,1.79907335423846077913e+09,1,NULL,'writer#6214a17146cf',2,0,0,NULL,NULL,NULL,8,'','completed','','','{"word":"a"}','"a"');
INSERT INTO "tenure_job" VALUES(12,'default','echo','succeeded',0,1.79907335423561406135e+09,1.79907335423561406135e+09,NULL,1.79907335423901319501e+09,1.79907335423944950104e+09,1,NULL,'writer#6214a17146cf',2,0,0,NULL,NULL,NULL,8,'','completed','','','{"word":"b"}','"b"');
INSERT INTO "tenure_job" VALUES(13,'default','echo','blocked',0,1.7990733542548069954e+09,1.7990733542548069954e+09,NULL,NULL,NULL,0,NULL,'writer#7e760da73849',3,0,1,'file:1',NULL,'8ea81b435d8c9d13e15305294ccfb409',NULL,'
blocked
',NULL,'{"limit":1}','','{"word":"behind"}',NULL);
INSERT INTO "tenure_job" VALUES(14,'default','echo','running',0,1.79907335430346632001e+09,1.79907335430346632001e+09,1.79907335430496859553e+09,1.79907335430396866796e+09,NULL,1,1,'writer#dead',1,1,0,NULL,NULL,NULL,NULL,'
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
INSERT INTO "tenure_record" VALUES('activity','300:99948','{"5996911":[10,5,2,0.16519975662231445]}',339073812442509978,1.79976455424955272669e+09);
INSERT INTO "tenure_record" VALUES('activity','5:5996911','{"359814670":[10,5,2,0.16519975662231445]}',339073812442509978,1.79907695424955272681e+09);
INSERT INTO "tenure_record" VALUES('activity','totals','{"default":[10,5,2,0.16519975662231445]}',339073812442509978,NULL);
INSERT INTO "tenure_record" VALUES('cursor','nightly','{"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"anchor":1799073354.307,"last":1799073354.3065782,"paused":true}',3360527519841895298,NULL);
INSERT INTO "tenure_record" VALUES('cursor','pulse','{"timing":{"every":1.0},"anchor":1799073354.305,"last":1799073354.304791}',2373176517773180024,NULL);
INSERT INTO "tenure_record" VALUES('effect','charge:7','{"lease":[3,1],"call":"7e37dec97d2b400093844fc6d930383c","value":"\"CHARGE\""}',2273140450249454648,4.95267335423134422286e+09);
INSERT INTO "tenure_record" VALUES('key','file:1','{"limits":{"8":1},"lines":[["default","echo",1,0.0]]}',4403235523116393074,NULL);
INSERT INTO "tenure_record" VALUES('pause','held','1799073354.1939719',3550941031800368213,NULL);
INSERT INTO "tenure_record" VALUES('schedule','nightly','{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"night\"}"],"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"put_at":1799073354.3065782}',3360527519841895298,NULL);
INSERT INTO "tenure_record" VALUES('schedule','pulse','{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"pulse\"}"],"timing":{"every":1.0},"put_at":1799073354.304791}',2373176517773180024,1799073355.305);
INSERT INTO "tenure_record" VALUES('tick','','{"report":{"started_at":"2027-01-04T14:35:54.255749Z","duration":0.04760477399986485,"stopped_by":"idle","node":"writer","queues":null,"fired":0,"recovered":0,"purged":0,"ran":0,"succeeded":0,"failed":0},"tasks":["alert","bill","echo","fan_out","pay","refuse","review"]}',1429509208198917205,1.79967815425574898715e+09);
CREATE TABLE tenure_used_id (highest integer not null);
INSERT INTO "tenure_used_id" VALUES(12);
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
CREATE TRIGGER tenure_job_deleted after delete on tenure_job
begin update tenure_used_id set highest = old.id where highest < old.id; end;
CREATE INDEX tenure_record_due on tenure_record (kind, due_at) where due_at is not null;
COMMIT;

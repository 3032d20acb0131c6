BEGIN TRANSACTION;
CREATE TABLE tenure_entry (
    job integer not null,
    name text not null,
    value text not null,
    primary key (job, name)
) without rowid;
INSERT INTO "tenure_entry" VALUES(1,'attempt:1','{"verdict":"failed","worker":"writer#69bd914e4e63","started_at":1799072776.9594908,"finished_at":1799072776.9642882,"error":"ConnectionError: the bank is closed","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 49, in bill\n    raise ConnectionError(\"the bank is closed\")\nConnectionError: the bank is closed\n"}');
INSERT INTO "tenure_entry" VALUES(1,'log:1','[[1799072776.962304,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO "tenure_entry" VALUES(1,'log:2','[[1799072777.0048454,"WARNING","sample","Billing 10.50 €"]]');
INSERT INTO "tenure_entry" VALUES(2,'attempt:1','{"verdict":"permanent","worker":"writer#69bd914e4e63","started_at":1799072777.0064127,"finished_at":1799072777.0165632,"error":"Permanent: no such account","traceback":"Traceback (most recent call last):\n  File \"tests/formats/sample.py\", line 55, in refuse\n    raise Permanent(\"no such account\")\ntenure.Permanent: no such account\n"}');
INSERT INTO "tenure_entry" VALUES(4,'attempt:1','{"verdict":"suspended","worker":"writer#69bd914e4e63","started_at":1799072777.0238092,"finished_at":1799072777.0315585}');
INSERT INTO "tenure_entry" VALUES(4,'flow:begun:0:parts','{"name":"parts","kind":"children","part":"begun","order":1,"at":1799072777.0239184,"token":1,"jobs":[9,10]}');
INSERT INTO "tenure_entry" VALUES(4,'flow:child:0:parts','{"name":"parts","kind":"children","part":"child","order":1,"at":1799072777.0578573,"value":"done","jobs":[9],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(7,'audit:1969964345809078523','{"at":1799072776.9003243,"actor":"ada","action":"cancel"}');
INSERT INTO "tenure_entry" VALUES(7,'audit:2355945127235848544','{"at":1799072776.8983274,"actor":"ada","action":"enqueue"}');
INSERT INTO "tenure_entry" VALUES(8,'attempt:1','{"verdict":"suspended","worker":"writer#69bd914e4e63","started_at":1799072777.0393472,"finished_at":1799072777.0535793}');
INSERT INTO "tenure_entry" VALUES(8,'attempt:2','{"verdict":"suspended","worker":"writer#69bd914e4e63","started_at":1799072777.0615861,"finished_at":1799072777.0630138}');
INSERT INTO "tenure_entry" VALUES(8,'flow:begun:0:approve','{"name":"approve","kind":"signal","part":"begun","order":4,"at":1799072777.0621216,"token":9,"signal":"approval"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:begun:0:sheets','{"name":"sheets","kind":"children","part":"begun","order":2,"at":1799072777.044011,"token":3,"jobs":[11,12]}');
INSERT INTO "tenure_entry" VALUES(8,'flow:child:0:sheets','{"name":"sheets","kind":"children","part":"child","order":2,"at":1799072777.0595057,"value":"a","jobs":[11],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:child:1:sheets','{"name":"sheets","kind":"children","part":"child","order":2,"at":1799072777.0605152,"index":1,"value":"b","jobs":[12],"task":"echo","state":"succeeded","reason":"completed"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:done:0:first note','{"name":"first note","kind":"signal","part":"done","order":3,"at":1799072777.0617552,"token":9,"value":"taken","signal":"note","took":"flow:sent:1:"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:done:0:read','{"name":"read","kind":"step","part":"done","order":1,"at":1799072777.039493,"token":3,"began_at":1799072777.0394807,"value":"READ"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:sent:1:','{"name":"","kind":"signal","part":"sent","order":1,"at":1799072776.9060543,"index":1,"value":"taken","signal":"note"}');
INSERT INTO "tenure_entry" VALUES(8,'flow:sent:2:','{"name":"","kind":"signal","part":"sent","order":2,"at":1799072776.9069426,"index":2,"value":"kept","signal":"note"}');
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
INSERT INTO "tenure_job" VALUES(1,'default','bill','succeeded',5,1.79907277689029884335e+09,1.79907277696428823466e+09,NULL,1.79907277698028039928e+09,1.79907277700524568554e+09,2,NULL,'writer#69bd914e4e63',4,1,0,NULL,NULL,NULL,NULL,'
retried
','completed','{"meta":{"tenant":"north"}}','{"failures":1,"error":"ConnectionError: the bank is closed","progress":{"done":1,"total":2,"message":"half"}}','{"invoice":{"total":"10.50","due":"2030-01-31"}}','{"total":"10.50","due":"2030-01-31"}');
INSERT INTO "tenure_job" VALUES(2,'default','refuse','failed',0,1.79907277689237499237e+09,1.79907277689237499237e+09,NULL,1.79907277700641274453e+09,1.7990727770165631771e+09,1,NULL,'writer#69bd914e4e63',2,1,0,NULL,NULL,NULL,NULL,'
failed
','permanent','','{"failures":1,"error":"Permanent: no such account"}','{}',NULL);
INSERT INTO "tenure_job" VALUES(3,'default','pay','succeeded',0,1.79907277689335584635e+09,1.79907277689335584635e+09,NULL,1.79907277701775336264e+09,1.79907277702380919456e+09,1,NULL,'writer#69bd914e4e63',3,1,0,NULL,NULL,NULL,NULL,'
paid
','completed','','','{}','"CHARGE"');
INSERT INTO "tenure_job" VALUES(4,'default','fan_out','waiting',0,1.79907277689406013485e+09,1.79907277689406013485e+09,NULL,1.79907277702380919456e+09,NULL,1,NULL,'writer#69bd914e4e63',4,0,0,NULL,NULL,NULL,NULL,'
parent
',NULL,'{"workflow":true}','{"waits":[{"step":"parts","kind":"children"}],"pending":{"parts":[1,1,1]}}','{}',NULL);
INSERT INTO "tenure_job" VALUES(5,'held','echo','queued',0,1.79907277689537262914e+09,1.79907277689537262914e+09,NULL,NULL,NULL,0,NULL,NULL,0,0,0,NULL,'word:once',NULL,NULL,'
unique
',NULL,'{"hooks":{"succeeded":{"template":{"queue":"default","task":"alert","delay":0.0},"parameter":"outcome"}}}','','{"word":"once"}',NULL);
INSERT INTO "tenure_job" VALUES(6,'default','echo','scheduled',0,1.79907277689694404597e+09,4102444800.0,4102444800.0,NULL,NULL,0,NULL,NULL,0,1,0,NULL,NULL,NULL,NULL,'
scheduled
',NULL,'','','{"word":"later"}',NULL);
INSERT INTO "tenure_job" VALUES(7,'default','echo','cancelled',0,1.79907277689749217032e+09,1.79907277689749217032e+09,NULL,NULL,1.79907277690032434461e+09,0,NULL,NULL,1,1,0,NULL,NULL,NULL,NULL,'
cancelled
','cancelled','','','{"word":"never"}',NULL);
INSERT INTO "tenure_job" VALUES(8,'default','review','waiting',0,1.79907277690184950829e+09,1.79907277706051516529e+09,NULL,1.79907277706158614163e+09,NULL,2,NULL,'writer#69bd914e4e63',11,0,1,'file:1',NULL,NULL,NULL,'
suspended
',NULL,'{"limit":1,"keeps_key":true,"workflow":true}','{"holds_key":true,"waits":[{"step":"approve","kind":"signal","signal":"approval"}],"wakes":3}','{"file":1}',NULL);
INSERT INTO "tenure_job" VALUES(9,'default','echo','succeeded',0,1.79907277702813982959e+09,1.79907277702813982959e+09,NULL,1.79907277705618548393e+09,1.79907277705781197549e+09,1,NULL,'writer#69bd914e4e63',2,0,0,NULL,NULL,NULL,4,'','completed','','','{"word":"done"}','"done"');
INSERT INTO "tenure_job" VALUES(10,'held','echo','queued',0,1.79907277702813982959e+09,1.79907277702813982959e+09,NULL,NULL,NULL,0,NULL,NULL,0,0,0,NULL,NULL,NULL,4,'',NULL,'','{"waiters":[[4,"parts",1,1]]}','{"word":"held"}',NULL);
INSERT INTO "tenure_job" VALUES(11,'default','echo','succeeded',0,1.79907277704784226415e+09,1.79907277704784226415e+09,NULL,1.7990727770584568978e+09,1.79907277705946707724e+09,1,NULL,'writer#69bd914e4e63',2,0,0,NULL,NULL,NULL,8,'','completed','','','{"word":"a"}','"a"');
INSERT INTO "tenure_job" VALUES(12,'default','echo','succeeded',0,1.79907277704784226415e+09,1.79907277704784226415e+09,NULL,1.79907277705997180935e+09,1.79907277706044912337e+09,1,NULL,'writer#69bd914e4e63',2,0,0,NULL,NULL,NULL,8,'','completed','','','{"word":"b"}','"b"');
INSERT INTO "tenure_job" VALUES(13,'default','echo','blocked',0,1.79907277708047485349e+09,1.79907277708047485349e+09,NULL,NULL,NULL,0,NULL,'writer#8f43ea4d3c5f',3,0,1,'file:1',NULL,'8ea81b435d8c9d13e15305294ccfb409',NULL,'
blocked
',NULL,'{"limit":1}','','{"word":"behind"}',NULL);
INSERT INTO "tenure_job" VALUES(14,'default','echo','running',0,1.79907277712083768844e+09,1.79907277712083768844e+09,1.79907277712265968325e+09,1.79907277712165975568e+09,NULL,1,1,'writer#dead',1,1,0,NULL,NULL,NULL,NULL,'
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
INSERT INTO "tenure_record" VALUES('activity','300:99948','{"5996909":[10,5,2,0.6427268981933594]}',3933578929575101289,1.79976397707565498353e+09);
INSERT INTO "tenure_record" VALUES('activity','5:5996909','{"359814555":[10,5,2,0.6427268981933594]}',3933578929575101289,1.79907637707565498351e+09);
INSERT INTO "tenure_record" VALUES('activity','totals','{"default":[10,5,2,0.6427268981933594]}',3933578929575101289,NULL);
INSERT INTO "tenure_record" VALUES('cursor','nightly','{"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"anchor":1799072777.125,"last":1799072777.1252272,"paused":true}',1525156359794677121,NULL);
INSERT INTO "tenure_record" VALUES('cursor','pulse','{"timing":{"every":1.0},"anchor":1799072777.123,"last":1799072777.1229413}',2415314537661005097,NULL);
INSERT INTO "tenure_record" VALUES('effect','charge:7','{"lease":[3,1],"call":"4516dfa9f5464a13916fb2834d254d80","value":"\"CHARGE\""}',1376434599624678773,4.95267277702267932903e+09);
INSERT INTO "tenure_record" VALUES('key','file:1','{"limits":{"8":1},"lines":[["default","echo",1,0.0]]}',1528912887483308451,NULL);
INSERT INTO "tenure_record" VALUES('pause','held','1799072776.8780775',4148691194366240958,NULL);
INSERT INTO "tenure_record" VALUES('schedule','nightly','{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"night\"}"],"timing":{"cron":"0 5 * * *","tz":"Europe/Berlin"},"put_at":1799072777.1252272}',1525156359794677121,NULL);
INSERT INTO "tenure_record" VALUES('schedule','pulse','{"call":[{"queue":"default","task":"echo","delay":0.0},"{\"word\":\"pulse\"}"],"timing":{"every":1.0},"put_at":1799072777.1229413}',2415314537661005097,1799072778.123);
INSERT INTO "tenure_record" VALUES('tick','','{"report":{"started_at":"2027-01-04T14:26:17.081473Z","duration":0.03866172200014262,"stopped_by":"idle","node":"writer","queues":null,"fired":0,"recovered":0,"purged":0,"ran":0,"succeeded":0,"failed":0},"tasks":["alert","bill","echo","fan_out","pay","refuse","review"]}',2822276060710222281,1.79967757708147311213e+09);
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

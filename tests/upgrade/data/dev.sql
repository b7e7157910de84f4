BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE archives (
	namespace TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	used_at DOUBLE NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (namespace, digest)
);
CREATE TABLE attempts (
	run BIGINT NOT NULL, 
	task_id TEXT NOT NULL, 
	map_index INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	try_number INTEGER NOT NULL, 
	handle TEXT, 
	stop_reason TEXT, 
	verdict TEXT, 
	reason TEXT NOT NULL, 
	message TEXT NOT NULL, 
	exit_code INTEGER, 
	rendered TEXT, 
	is_log_saved BOOLEAN NOT NULL, 
	ready_at DOUBLE NOT NULL, 
	queued_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	ended_at DOUBLE, 
	PRIMARY KEY (run, task_id, map_index, number)
)
 WITHOUT ROWID

;
INSERT INTO "attempts" VALUES(1,'a',-1,1,'kept-a-48c3f1835024-1',1,'23985',NULL,'success','','',0,'test "$AIRFLOW_CONN_DB" = postgres://u:example@db && test "$AIRFLOW_VAR_TOKEN" && echo 서울',1,1.79890259789970755577e+09,1.79890259789980125427e+09,1798902597.98779,1.79890259802769327164e+09);
INSERT INTO "attempts" VALUES(2,'a',-1,1,'held-a-6f643166b29b-1',1,'23990',NULL,'success','','',0,'echo before',1,1.79890259809263491631e+09,1.7989025980927195549e+09,1.79890259809755206108e+09,1.79890259812142539024e+09);
CREATE TABLE backfills (
	uid TEXT NOT NULL, 
	namespace TEXT NOT NULL, 
	name TEXT NOT NULL, 
	dag TEXT NOT NULL, 
	cursor BIGINT, 
	succeeded INTEGER NOT NULL, 
	failed INTEGER NOT NULL, 
	kept INTEGER NOT NULL, 
	is_finished BOOLEAN NOT NULL, 
	PRIMARY KEY (uid)
);
CREATE TABLE dags (
	namespace TEXT NOT NULL, 
	name TEXT NOT NULL, 
	dag_id TEXT NOT NULL, 
	version TEXT, 
	is_present BOOLEAN NOT NULL, 
	is_paused BOOLEAN NOT NULL, 
	problem_reason TEXT, 
	problem TEXT, 
	summary TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	cursor TEXT, 
	next_run_at DOUBLE, 
	next_logical_date BIGINT, 
	backfilled_until BIGINT, 
	updated_assets TEXT NOT NULL, 
	forget_at DOUBLE, 
	PRIMARY KEY (namespace, name)
);
INSERT INTO "dags" VALUES('default','kept','kept','7301f60746ce13dd',1,1,NULL,NULL,'{"description":null,"tags":[],"owner":null,"schedule":"@yearly","timezone":"UTC","assets":[],"tasks":1}',1.79890259753131079674e+09,NULL,NULL,NULL,NULL,'{}',NULL);
INSERT INTO "dags" VALUES('default','held','held','ce052d391612f283',1,0,NULL,NULL,'{"description":null,"tags":[],"owner":null,"schedule":null,"timezone":"UTC","assets":[],"tasks":3}',1.79890259753194284439e+09,NULL,NULL,NULL,NULL,'{}',NULL);
INSERT INTO "dags" VALUES('default','gate','gate','d8f98534017212ac',1,0,NULL,NULL,'{"description":null,"tags":[],"owner":null,"schedule":null,"timezone":"UTC","assets":[],"tasks":1}',1.79890259753232336044e+09,NULL,NULL,NULL,NULL,'{}',NULL);
CREATE TABLE identity (
	id TEXT NOT NULL, 
	epoch BIGINT NOT NULL, 
	last_run_id BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "identity" VALUES('1cafaec3ef8c7583',1,2);
CREATE TABLE log_chunks (
	run BIGINT NOT NULL, 
	attempt TEXT NOT NULL, 
	start BIGINT NOT NULL, 
	size INTEGER NOT NULL, 
	cursor TEXT NOT NULL, 
	url TEXT, 
	data BLOB, 
	PRIMARY KEY (run, attempt, start)
);
INSERT INTO "log_chunks" VALUES(1,'kept-a-48c3f1835024-1',0,7,'',NULL,X'1F8B08000000000004037BD332E7CDAC1D5C00CA815F6807000000');
INSERT INTO "log_chunks" VALUES(2,'held-a-6f643166b29b-1',0,7,'',NULL,X'1F8B08000000000004034B4A4DCB2F4AE5020021B3610307000000');
CREATE TABLE runs (
	id INTEGER NOT NULL, 
	namespace TEXT NOT NULL, 
	dag TEXT NOT NULL, 
	name TEXT NOT NULL, 
	uid TEXT, 
	run_id TEXT NOT NULL, 
	run_type TEXT NOT NULL, 
	backfill TEXT, 
	version TEXT NOT NULL, 
	code TEXT, 
	archive TEXT, 
	conf TEXT NOT NULL, 
	extra TEXT NOT NULL, 
	logical_date BIGINT NOT NULL, 
	data_interval_start BIGINT NOT NULL, 
	data_interval_end BIGINT NOT NULL, 
	run_after BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	message TEXT NOT NULL, 
	counts TEXT NOT NULL, 
	is_open BOOLEAN NOT NULL, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	ended_at DOUBLE, 
	has_dag_run BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "runs" VALUES(1,'default','kept','kept-20270102-1509-7dfec306',NULL,'manual__2027-01-02T15:09:57.894655+00:00','manual',NULL,'7301f60746ce13dd','{"path":"$FOLDER"}',NULL,'{}','{}',1798902597894655,1767225600000000,1798761600000000,1798902597894655,'success','Succeeded','','{"total":1,"success":1}',0,1.79890259789496326447e+09,1.79890259789531350136e+09,1.79890259802796721458e+09,0);
INSERT INTO "runs" VALUES(2,'default','held','held-20240301-0000-004e671d',NULL,'manual__2027-01-02T15:09:58.090938+00:00','manual',NULL,'ce052d391612f283','{"path":"$FOLDER"}',NULL,'{}','{}',1709251200000000,1709251200000000,1709251200000000,1798902598090938,'running','','hold: waiting for Dag "gate" to succeed for 2024-03-01T00:00:00+00:00','{"total":3,"success":1}',1,1.79890259809098601341e+09,1.79890259809117484093e+09,NULL,0);
CREATE TABLE tasks (
	run BIGINT NOT NULL, 
	task_id TEXT NOT NULL, 
	map_index INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	message TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	tries INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	false_starts INTEGER NOT NULL, 
	width INTEGER, 
	detail TEXT, 
	ready_at DOUBLE, 
	not_before DOUBLE, 
	started_at DOUBLE, 
	ended_at DOUBLE, 
	PRIMARY KEY (run, task_id, map_index)
)
 WITHOUT ROWID

;
INSERT INTO "tasks" VALUES(1,'a',-1,'success','','',1,1,0,0,NULL,NULL,1.79890259789970755577e+09,NULL,1798902597.98779,1.79890259802775216103e+09);
INSERT INTO "tasks" VALUES(2,'a',-1,'success','','',1,1,0,0,NULL,NULL,1.79890259809263491631e+09,NULL,1.79890259809755206108e+09,1.79890259812150216103e+09);
INSERT INTO "tasks" VALUES(2,'b',-1,'none','','',0,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "tasks" VALUES(2,'hold',-1,'deferred','','waiting for Dag "gate" to succeed for 2024-03-01T00:00:00+00:00',0,1,0,0,NULL,NULL,1.7989025981216032505e+09,NULL,1.79890259812162184715e+09,NULL);
CREATE TABLE variables (
	namespace TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	value TEXT NOT NULL, 
	description TEXT, 
	updated_at DOUBLE NOT NULL, 
	PRIMARY KEY (namespace, "key")
);
CREATE TABLE versions (
	namespace TEXT NOT NULL, 
	dag TEXT NOT NULL, 
	hash TEXT NOT NULL, 
	spec TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (namespace, dag, hash)
);
INSERT INTO "versions" VALUES('default','kept','7301f60746ce13dd','{"schedule":"@yearly","tasks":[{"bash":"test \"$AIRFLOW_CONN_DB\" = postgres://u:example@db && test \"$AIRFLOW_VAR_TOKEN\" && echo {{ var.value.region }}","connections":["db"],"id":"a","pool":"few","secretVariables":["token"]}]}',1.79890259753171157837e+09);
INSERT INTO "versions" VALUES('default','held','ce052d391612f283','{"tasks":[{"bash":"echo before","id":"a"},{"id":"hold","upstream":["a"],"wait":{"dag":"gate"}},{"bash":"echo {{ ti.xcom_pull(''a'') }} and after","id":"b","upstream":["hold"]}]}',1.79890259753216958046e+09);
INSERT INTO "versions" VALUES('default','gate','d8f98534017212ac','{"tasks":[{"empty":{},"id":"a"}]}',1.79890259753257536888e+09);
CREATE TABLE xcoms (
	run BIGINT NOT NULL, 
	task_id TEXT NOT NULL, 
	"key" TEXT NOT NULL, 
	map_index INTEGER NOT NULL, 
	value BLOB NOT NULL, 
	PRIMARY KEY (run, task_id, "key", map_index)
);
INSERT INTO "xcoms" VALUES(1,'a','return_value',-1,X'22EC849CEC9AB822');
INSERT INTO "xcoms" VALUES(2,'a','return_value',-1,X'226265666F726522');
CREATE INDEX runs_by_namespace ON runs (namespace, id);
CREATE INDEX runs_by_name ON runs (namespace, name);
CREATE INDEX runs_by_date ON runs (namespace, dag, logical_date);
CREATE INDEX runs_by_openness ON runs (is_open);
CREATE INDEX runs_by_dag ON runs (namespace, dag, id);
COMMIT;

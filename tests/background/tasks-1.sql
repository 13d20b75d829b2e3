PRAGMA application_id = 1096040775;
PRAGMA user_version = 1;
CREATE TABLE tasks (
    id TEXT PRIMARY KEY, state TEXT NOT NULL, workspace TEXT NOT NULL, spec TEXT NOT NULL,
    created DOUBLE PRECISION NOT NULL, due DOUBLE PRECISION,
    runs INTEGER NOT NULL DEFAULT 0, ticket INTEGER NOT NULL DEFAULT 0, holder TEXT);
CREATE INDEX tasks_open ON tasks (due) WHERE state = 'active' OR holder IS NOT NULL;
CREATE TABLE task_runs (
    task TEXT NOT NULL, number INTEGER NOT NULL, result TEXT NOT NULL,
    untold INTEGER NOT NULL, PRIMARY KEY (task, number));
CREATE INDEX task_runs_untold ON task_runs (untold) WHERE untold = 1;
CREATE TABLE task_events (
    task TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task, number));
INSERT INTO tasks VALUES ('0a1b2c3d', 'active', '/project',
    '{"message":"Report.","workspace":"/project","schedule":{"cron":"0 9 1 1 *","tz":"Europe/Paris"},"name":"","model":null,"workers":[],"mode":"default","budget":null,"max_steps":1000,"notify":null}',
    1700000000, 1735718400, 1, 1, NULL);
INSERT INTO task_runs VALUES ('0a1b2c3d', 1,
    '{"status":"ok","session":"0a1b2c3d-1","ended":1704096005.0,"text":"Before.","reason":"","files":[],"kept":[],"cost_usd":0.003,"machine":"laptop"}',
    0);

BEGIN TRANSACTION;
CREATE TABLE events (
            id INTEGER PRIMARY KEY, session TEXT NOT NULL, number INTEGER NOT NULL,
            time REAL NOT NULL, type TEXT NOT NULL, body BLOB NOT NULL,
            UNIQUE (session, number));
INSERT INTO "events" VALUES(1,'b3aa17549473',0,1.79906939136875772475e+09,'turn.started',CAST('{"type":"turn.started","text":"Make a.","context":"[You are the planner for this turn.]\nFiles:\nnone","images":[],"role":"planner","mode":"auto","model":"lab/big"}' AS BLOB));
INSERT INTO "events" VALUES(2,'b3aa17549473',1,1.79906939137768769262e+09,'model.requested',CAST('{"type":"model.requested","model":"lab/big"}' AS BLOB));
INSERT INTO "events" VALUES(3,'b3aa17549473',2,1.79906939142962837225e+09,'model.replied',CAST('{"type":"model.replied","message":{"role":"assistant","calls":[{"id":"call_0","name":"fusion_delegate","arguments":"{\"tasks\": [{\"id\": \"a\", \"goal\": \"Do <a>.\", \"files\": [\"a\"], \"checks\": [\"test -e a\"]}], \"final\": true}"}]},"model":"lab/big","usage":{"requests":1,"input":1000,"cached":0,"output":100,"cache_write":0,"estimated":false},"cost_usd":0.003,"stop":"end","seconds":0.052}' AS BLOB));
INSERT INTO "events" VALUES(4,'b3aa17549473',3,1.79906939143071150774e+09,'tool.started',CAST('{"type":"tool.started","call":"call_0","tool":"fusion.delegate","intent":{"effect":"delegate","summary":"a"},"reason":"needs no approval"}' AS BLOB));
INSERT INTO "events" VALUES(5,'b3aa17549473',4,1.7990693915259652137e+09,'delegation.started',CAST('{"type":"delegation.started","tasks":[{"id":"a","title":"Do <a>.","kind":"change","files":["a"],"checks":["test -e a"],"after":[]}]}' AS BLOB));
INSERT INTO "events" VALUES(6,'b3aa17549473',5,1.79906939161945223807e+09,'check.finished',CAST('{"type":"check.finished","task":"a","stage":"before","result":{"command":"test -e a","passed":false,"output":"[Exit code 1]","seconds":0.049}}' AS BLOB));
INSERT INTO "events" VALUES(7,'b3aa17549473',6,1.79906939162009501457e+09,'task.attempt',CAST('{"type":"task.attempt","task":"a","attempt":1,"worker":"lab/small"}' AS BLOB));
INSERT INTO "events" VALUES(8,'b3aa17549473',7,1.79906939162053012845e+09,'task.event',CAST('{"type":"task.event","task":"a","event":{"type":"turn.started","text":"The user asked:\nMake a.\n\nYour task:\nDo <a>.\n\nYour files: a\n\nFailing now:\n$ test -e a\n[Exit code 1]\n\na does not exist yet.","context":"","images":[],"role":"worker","mode":"default","model":"lab/small"}}' AS BLOB));
INSERT INTO "events" VALUES(9,'b3aa17549473',8,1.79906939162073063851e+09,'task.event',CAST('{"type":"task.event","task":"a","event":{"type":"model.requested","model":"lab/small"}}' AS BLOB));
INSERT INTO "events" VALUES(10,'b3aa17549473',9,1.79906939163460588451e+09,'task.event',CAST('{"type":"task.event","task":"a","event":{"type":"model.replied","message":{"role":"assistant","calls":[{"id":"call_1","name":"fs_write","arguments":"{\"path\": \"a\", \"content\": \"x\"}"}]},"model":"lab/small","usage":{"requests":1,"input":1000,"cached":0,"output":100,"cache_write":0,"estimated":false},"cost_usd":0.0,"stop":"end","seconds":0.014}}' AS BLOB));
INSERT INTO "events" VALUES(11,'b3aa17549473',10,1799069391.63743,'task.event',CAST('{"type":"task.event","task":"a","event":{"type":"tool.started","call":"call_1","tool":"fs.write","intent":{"effect":"write","summary":"a","paths":["/home/ada/project/a"]},"reason":"inside a view"}}' AS BLOB));
INSERT INTO "events" VALUES(12,'b3aa17549473',11,1.79906939164077472686e+09,'task.event',CAST('{"type":"task.event","task":"a","event":{"type":"tool.finished","call":"call_1","tool":"fs.write","text":"Created a.","outcome":"ok","change":true,"images":[],"final":null,"seen":{"/home/ada/project/a":"2d711642b726b044"}}}' AS BLOB));
INSERT INTO "events" VALUES(13,'b3aa17549473',12,1.79906939164258146282e+09,'task.event',CAST('{"type":"task.event","task":"a","event":{"type":"model.requested","model":"lab/small"}}' AS BLOB));
INSERT INTO "events" VALUES(14,'b3aa17549473',13,1.79906939164908123013e+09,'task.event',CAST('{"type":"task.event","task":"a","event":{"type":"model.replied","message":{"role":"assistant","text":"Done."},"model":"lab/small","usage":{"requests":1,"input":1000,"cached":0,"output":100,"cache_write":0,"estimated":false},"cost_usd":0.0,"stop":"end","seconds":0.006}}' AS BLOB));
INSERT INTO "events" VALUES(15,'b3aa17549473',14,1.79906939171258544929e+09,'check.finished',CAST('{"type":"check.finished","task":"a","stage":"after","result":{"command":"test -e a","passed":true,"output":"","seconds":0.054}}' AS BLOB));
INSERT INTO "events" VALUES(16,'b3aa17549473',15,1.79906939173974895476e+09,'changes.applied',CAST('{"type":"changes.applied","id":"43f98419","files":["a"]}' AS BLOB));
INSERT INTO "events" VALUES(17,'b3aa17549473',16,1.79906939173996901519e+09,'task.finished',CAST('{"type":"task.finished","result":{"id":"a","status":"verified","files":["a"],"scope":["a"],"checks":["test -e a"],"failed_before":true}}' AS BLOB));
INSERT INTO "events" VALUES(18,'b3aa17549473',17,1.79906939174010157582e+09,'tool.finished',CAST('{"type":"tool.finished","call":"call_0","tool":"fusion.delegate","text":"Delegation: ok\na: verified. Applied: a.","outcome":"ok","change":true,"images":[],"final":"- a: verified. Changed a. Passes `test -e a`.","seen":{}}' AS BLOB));
INSERT INTO "events" VALUES(19,'b3aa17549473',18,1.79906939174040722845e+09,'turn.finished',CAST('{"type":"turn.finished","status":"ok","text":"- a: verified. Changed a. Passes `test -e a`.","session":"b3aa17549473","tasks":[{"id":"a","status":"verified","files":["a"],"scope":["a"],"checks":["test -e a"],"failed_before":true}],"usage":{"main":{"requests":1,"input":1000,"cached":0,"output":100,"cache_write":0,"estimated":false},"workers":{"requests":2,"input":2000,"cached":0,"output":200,"cache_write":0,"estimated":false}},"cost_usd":0.003,"solo_estimate_usd":0.0071,"reason":"","files":["a"],"seconds":0.385,"misconfigured":false}' AS BLOB));
CREATE TABLE holds (process INTEGER NOT NULL, amount REAL NOT NULL, time REAL NOT NULL);
CREATE TABLE sessions (
            id TEXT PRIMARY KEY, workspace TEXT NOT NULL, title TEXT NOT NULL,
            created REAL NOT NULL, updated REAL NOT NULL);
INSERT INTO "sessions" VALUES('b3aa17549473','/home/ada/project','Make a.',1.79906939136875772475e+09,1.79906939136875772475e+09);
CREATE TABLE usage (
        day TEXT NOT NULL, model TEXT NOT NULL, project TEXT NOT NULL,
        requests INTEGER NOT NULL, input INTEGER NOT NULL, cached INTEGER NOT NULL,
        output INTEGER NOT NULL, cost REAL NOT NULL, solo REAL NOT NULL, unpriced INTEGER NOT NULL,
        PRIMARY KEY (day, model, project)) WITHOUT ROWID;
INSERT INTO "usage" VALUES('2027-01-04','lab/big','/home/ada/project',1,1000,0,100,0.003,0.0071,0);
INSERT INTO "usage" VALUES('2027-01-04','lab/small','/home/ada/project',2,2000,0,200,0.0,0.0,0);
CREATE INDEX sessions_by_workspace ON sessions (workspace, updated);
COMMIT;
PRAGMA application_id = 1096040775;
PRAGMA user_version = 1;

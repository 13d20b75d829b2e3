BEGIN TRANSACTION;
CREATE TABLE document_bodies (document TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO "document_bodies" VALUES('c2fa734e5703be13','{"blocks":[{"id":"first","source":"One.","type":"paragraph","revision":1,"by":"ada"}],"revision":1,"questions":[{"id":"590c8b9e74500670","job":"312db9e65ee91ee2","header":"Money","question":"Cents?","options":[],"multiple":false,"blocks":[],"status":"answered","answers":["Yes"],"by":"ada"}],"tasks":[{"id":"cart","title":"cart","context":"","goal":"cart.","acceptance":["cart has a check that passes","Nothing else changes"],"dependsOn":[]}],"graph_revision":1,"approval":{"by":"ada","revisions":[1,1]},"run":{"by":"ada","progress":{"run":"r","status":"ok","verdicts":{"cart":{"status":"verified","files":["cart.py"]}}},"heard":1799071881.8714638},"references":[]}');
CREATE TABLE document_events (
            document TEXT NOT NULL, number BIGINT NOT NULL, thread TEXT NOT NULL,
            author TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (document, number));
INSERT INTO "document_events" VALUES('c2fa734e5703be13',3,'room','ada','{"type":"message.added","text":"@planner go","source":"user"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',7,'turns','','{"type":"turn.started","text":"[Plan \"Checkout\", on acme/shop]\n\nada: @planner go","context":"","images":[],"role":"solo","mode":"default","model":"lab/big"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',9,'turns','','{"type":"model.requested","model":"lab/big"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',11,'turns','','{"type":"model.replied","message":{"role":"assistant","calls":[{"id":"call_0","name":"ask","arguments":"{\"revision\": 1, \"questions\": [{\"header\": \"Money\", \"question\": \"Cents?\"}]}"}]},"model":"lab/big","usage":{"requests":1,"input":1000,"cached":0,"output":100,"cache_write":0,"estimated":false},"cost_usd":0.003,"stop":"end","seconds":0.047}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',13,'turns','','{"type":"tool.started","call":"call_0","tool":"ask","intent":{},"reason":"bypass mode"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',20,'turns','','{"type":"tool.finished","call":"call_0","tool":"ask","text":"{\"ok\":true,\"revision\":1,\"outcomes\":[{\"id\":\"590c8b9e74500670\",\"header\":\"Money\",\"status\":\"answered\",\"answers\":[\"Yes\"],\"by\":\"ada\"}]}","outcome":"ok","change":true,"images":[],"final":null,"seen":{}}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',22,'turns','','{"type":"model.requested","model":"lab/big"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',24,'turns','','{"type":"model.replied","message":{"role":"assistant","calls":[{"id":"call_1","name":"edit_implementation_graph","arguments":"{\"plan_revision\": 1, \"graph_revision\": 0, \"operations\": [{\"op\": \"add\", \"task\": {\"id\": \"cart\", \"title\": \"cart\", \"goal\": \"cart.\", \"acceptance\": [\"cart has a check that passes\", \"Nothing else changes\"], \"dependsOn\": []}}]}"}]},"model":"lab/big","usage":{"requests":1,"input":1000,"cached":0,"output":100,"cache_write":0,"estimated":false},"cost_usd":0.003,"stop":"end","seconds":0.018}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',26,'turns','','{"type":"tool.started","call":"call_1","tool":"edit_implementation_graph","intent":{},"reason":"bypass mode"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',30,'turns','','{"type":"tool.finished","call":"call_1","tool":"edit_implementation_graph","text":"{\"ok\":true,\"graph_revision\":1}","outcome":"ok","change":true,"images":[],"final":null,"seen":{}}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',32,'turns','','{"type":"model.requested","model":"lab/big"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',34,'turns','','{"type":"model.replied","message":{"role":"assistant","text":"Done."},"model":"lab/big","usage":{"requests":1,"input":1000,"cached":0,"output":100,"cache_write":0,"estimated":false},"cost_usd":0.003,"stop":"end","seconds":0.006}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',36,'turns','','{"type":"turn.finished","status":"ok","text":"Done.","session":"c2fa734e5703be13","tasks":[],"usage":{"main":{"requests":3,"input":3000,"cached":0,"output":300,"cache_write":0,"estimated":false},"workers":{"requests":0,"input":0,"cached":0,"output":0,"cache_write":0,"estimated":false}},"cost_usd":0.009,"solo_estimate_usd":0.009,"reason":"","files":[],"seconds":0.036,"misconfigured":false}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',40,'room','','{"type":"notice","text":"Tasks approved by ada.","level":"info"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',42,'room','','{"type":"notice","text":"Run started by ada.","level":"info"}');
INSERT INTO "document_events" VALUES('c2fa734e5703be13',43,'room','','{"type":"notice","text":"Run ended: 1 of 1 task passed.","level":"info"}');
CREATE TABLE document_history (
            document TEXT NOT NULL, revision INTEGER NOT NULL, author TEXT NOT NULL,
            at DOUBLE PRECISION NOT NULL, diff TEXT NOT NULL, PRIMARY KEY (document, revision));
INSERT INTO "document_history" VALUES('c2fa734e5703be13',1,'ada',1.79907188081211280822e+09,'[["+","One."]]');
CREATE TABLE document_jobs (
            id TEXT PRIMARY KEY, document TEXT NOT NULL, number BIGINT NOT NULL, kind TEXT NOT NULL,
            sign_in TEXT NOT NULL, login TEXT NOT NULL, prompt TEXT NOT NULL,
            state TEXT NOT NULL DEFAULT 'queued', ticket INTEGER NOT NULL DEFAULT 0, holder TEXT,
            began BIGINT, stopped INTEGER NOT NULL DEFAULT 0,
            allowance DOUBLE PRECISION NOT NULL DEFAULT 0, draft TEXT NOT NULL DEFAULT '',
            receipt TEXT, ending TEXT);
INSERT INTO "document_jobs" VALUES('312db9e65ee91ee2','c2fa734e5703be13',4,'turn','0944cf0789d279e19e71aed9eaffffa055c3aeb1fb6374fd66c4b3920945d9cd','ada','[Plan "Checkout", on acme/shop]

ada: @planner go','ended',2,NULL,5,0,0.0,'',NULL,NULL);
CREATE TABLE documents (
            id TEXT PRIMARY KEY, repository TEXT NOT NULL, title TEXT NOT NULL,
            updated DOUBLE PRECISION NOT NULL, version BIGINT NOT NULL DEFAULT 0,
            spent DOUBLE PRECISION NOT NULL DEFAULT 0);
INSERT INTO "documents" VALUES('c2fa734e5703be13','101','Checkout',1.79907188081213974956e+09,43,9.00000000000000105471e-03);
CREATE TABLE run_links (
            id TEXT PRIMARY KEY, document TEXT NOT NULL, sign_in TEXT NOT NULL,
            revision INTEGER NOT NULL, graph_revision INTEGER NOT NULL,
            expires DOUBLE PRECISION NOT NULL);
INSERT INTO "run_links" VALUES('9b18983a434bb367937258ae3b7d5889c95bcd6c9bbc834b92baa73dcadc36f2','c2fa734e5703be13','0944cf0789d279e19e71aed9eaffffa055c3aeb1fb6374fd66c4b3920945d9cd',1,1,1.7996766818427209854e+09);
CREATE TABLE shelves (
            account TEXT NOT NULL, repository TEXT NOT NULL, PRIMARY KEY (account, repository));
INSERT INTO "shelves" VALUES('1','101');
CREATE TABLE sign_ins (
            id TEXT PRIMARY KEY, account TEXT NOT NULL, login TEXT NOT NULL, token TEXT NOT NULL,
            expires DOUBLE PRECISION NOT NULL, renewing DOUBLE PRECISION NOT NULL DEFAULT 0);
CREATE INDEX documents_by_repository ON documents (repository);
CREATE INDEX document_jobs_in_order ON document_jobs (document, number);
CREATE INDEX document_jobs_open ON document_jobs (state) WHERE state != 'ended';
COMMIT;
PRAGMA application_id = 1096040775;
PRAGMA user_version = 1;

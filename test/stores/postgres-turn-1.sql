-- A dump of format 1, cut in a turn that waits for an approval, with commands that no owner has taken. It lacks the rollouts.
CREATE SCHEMA format_one;
CREATE TABLE format_one.commands (
    key text NOT NULL,
    "position" integer NOT NULL,
    id_key text,
    id text NOT NULL,
    body text,
    characters integer,
    keep interval NOT NULL,
    result text,
    expires timestamp with time zone
);
CREATE TABLE format_one.conversations (
    key text NOT NULL,
    id text NOT NULL,
    owner text,
    epoch integer DEFAULT 0 NOT NULL,
    due_since timestamp with time zone,
    posted integer DEFAULT 0 NOT NULL,
    taken integer DEFAULT 0 NOT NULL
);
CREATE TABLE format_one.decisions (
    id_key text NOT NULL,
    key text NOT NULL
);
CREATE TABLE format_one.format (
    version integer NOT NULL
);
CREATE TABLE format_one.hosts (
    id text NOT NULL,
    lease_until timestamp with time zone NOT NULL,
    has_room boolean NOT NULL
);
CREATE TABLE format_one.records (
    key text NOT NULL,
    name text NOT NULL,
    value text NOT NULL,
    revision integer NOT NULL
);
CREATE TABLE format_one.rollouts (
    key text NOT NULL,
    thread text NOT NULL,
    name text NOT NULL,
    start bigint NOT NULL,
    bytes bytea NOT NULL
);
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 1, 'yj9m1HVLDBYEw49AqjxXc-uju8rbiEewAbD9fP46uLo', '"eee940a2-9eed-4006-85f2-a315f1f91c7e"', NULL, 4, '168:00:00', '{"status":"completed","threadId":"01a2ca92-83b4-7721-98ec-1b5b2664d481","turnId":"01a2ca92-83ee-7321-aaee-72620b82176f","text":"Re: Zero","usage":{"inputTokens":100,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":10,"reasoningOutputTokens":0,"totalTokens":110},"subAgentUsage":{"inputTokens":0,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":0,"reasoningOutputTokens":0,"totalTokens":0},"deliveryError":{"code":"delivery_failed","message":"The reply was not delivered, but it is in the transcript. Away","retryable":true,"details":{"willRetry":true}}}', '2027-01-07 05:28:49.600549+00');
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 2, '7cM_u0N8tPGwJV0T6i7hNvAXZqzCNQCtS9g21x8Sieg', '"af473628-54dc-4466-b595-33bfec78b63c"', NULL, NULL, '00:10:00', '{"status":"completed","threadId":"","text":"","usage":{"inputTokens":0,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":0,"reasoningOutputTokens":0,"totalTokens":0},"subAgentUsage":{"inputTokens":0,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":0,"reasoningOutputTokens":0,"totalTokens":0}}', '2026-12-31 05:38:49.646163+00');
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 3, 'iWgO1L8lDhDnSVeMa-Wx9nU8gnoQFL41a70lHkmzqTc', '"8dd6c214-51af-4296-ade4-d75469232e77"', NULL, NULL, '00:10:00', '{"status":"completed","threadId":"","text":"","usage":{"inputTokens":0,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":0,"reasoningOutputTokens":0,"totalTokens":0},"subAgentUsage":{"inputTokens":0,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":0,"reasoningOutputTokens":0,"totalTokens":0}}', '2026-12-31 05:38:49.669413+00');
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 4, 'Sen8-1YXqtMy1W1Y_9DHAg0p7B0NCgO318R_JoggrPM', '"one"', NULL, 3, '168:00:00', '{"status":"completed","threadId":"01a2ca92-852b-75e2-9cfa-cf34c0a27028","turnId":"01a2ca92-854f-73c2-bfb9-b4658e4b2c09","text":"Re: One","usage":{"inputTokens":100,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":10,"reasoningOutputTokens":0,"totalTokens":110},"subAgentUsage":{"inputTokens":0,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":0,"reasoningOutputTokens":0,"totalTokens":0},"deliveryError":{"code":"delivery_failed","message":"The reply was not delivered, but it is in the transcript. Away","retryable":true,"details":{"willRetry":true}}}', '2027-01-07 05:28:49.908617+00');
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 5, 'uF043HGoAncAvr08MNOUJIUs9TKIPYjwoNmS078Oups', '"two"', NULL, 3, '168:00:00', NULL, NULL);
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 6, 'CXpN-39DD_PkSqI5lUmgOMHylGVUDR4YcB6LXNP9LMs', '"three"', NULL, 5, '168:00:00', NULL, NULL);
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 7, 'piy3eAj_SibsuACvBLWT6pCKyQv-A99jh-c2AQTNTC4', '"a2bee250-c3df-48e2-84eb-8920824188ed"', NULL, NULL, '00:10:00', NULL, NULL);
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 8, '9X_C-RlfYakISuplHjyctasEEsFEOPovOKxSuPWaDcM', '"four"', '{"type":"job","job":{"type":"message","id":"four","durable":true,"input":[{"type":"text","text":"Four"}]}}', 4, '168:00:00', NULL, NULL);
INSERT INTO format_one.commands VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 9, 'JdOoWPxPe-S2UuC8dR_lJ29BNoLIWocKqNO4qstxdKE', '"bef2ba3f-ec14-467a-b4c0-c45510a32554"', '{"type":"configure","changes":{"effort":"medium"}}', NULL, '00:10:00', NULL, NULL);
INSERT INTO format_one.commands VALUES ('gCcOOatajlD5SbEofpQyzvcj6EOWQFbvBOHxhaTTswE', 1, 'Wqdirjg_u3J688ejbUlApbjECpiUUtIwT8lY_z81Tno', '"hello"', '{"type":"job","job":{"type":"message","id":"hello","durable":true,"input":[{"type":"text","text":"Hello"}]}}', 5, '168:00:00', NULL, NULL);
INSERT INTO format_one.conversations VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', '"room"', '723cf73c-9733-4d52-8a7d-9fa66f429a0f', 2, '2026-12-31 05:28:48.647002+00', 9, 7);
INSERT INTO format_one.conversations VALUES ('gCcOOatajlD5SbEofpQyzvcj6EOWQFbvBOHxhaTTswE', '"new"', NULL, 1, '2026-12-31 05:28:50.872134+00', 1, 0);
INSERT INTO format_one.decisions VALUES ('M99M8Okj8Ess_9T51iAqeRrYPlUSlVnIyesgDJf5esI', '5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4');
INSERT INTO format_one.format VALUES (1);
INSERT INTO format_one.hosts VALUES ('723cf73c-9733-4d52-8a7d-9fa66f429a0f', '2026-12-31 05:28:52.612926+00', true);
INSERT INTO format_one.records VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 'mirror-0', '{"entries":[{"type":"user","text":"Zero","messageId":"eee940a2-9eed-4006-85f2-a315f1f91c7e","turn":"codex-harness-myb4ipf2.op229i1jg7","at":1798694929411,"index":0},{"type":"assistant","text":"Re: Zero","turn":"codex-harness-myb4ipf2.op229i1jg7","at":1798694929575,"index":1},{"type":"user","text":"One","messageId":"one","turn":"codex-harness-myb4iq6m.s670l8gy1bg","at":1798694929797,"index":2},{"type":"assistant","text":"Re: One","turn":"codex-harness-myb4iq6m.s670l8gy1bg","at":1798694929901,"index":3},{"type":"user","text":"Two","sender":{"id":"U1","name":"Ann"},"messageId":"two","turn":"codex-harness-myb4iqdy.m69yt8rlcr","at":1798694929985,"index":4},{"type":"tool","callId":"call_1e2ccaa0-2787-459c-bc9b-9564bc348eee","tool":"weather","sender":{"id":"U1","name":"Ann"},"success":true,"input":{"city":"Oslo"},"text":"Sunny in Oslo","turn":"codex-harness-myb4iqdy.m69yt8rlcr","at":1798694930080,"index":5}],"format":1}', 6);
INSERT INTO format_one.records VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 'binding', '{"settings":{"effort":"low"},"seedFrom":2,"thread":{"id":"01a2ca92-852b-75e2-9cfa-cf34c0a27028","tools":"v2:2775e57abad61b902cf86f35d992801ef0fb7173de8d06eb21c3bf3caeebc287","told":{"thread":"eac12ccd2579cd1d76e60f8af178f21c0e122d5fe5c4c43f026d2e3297c096ca"},"hadTurn":true},"earlierThreads":["01a2ca92-83b4-7721-98ec-1b5b2664d481"],"format":1}', 6);
INSERT INTO format_one.records VALUES ('5PW13KNjB01xAMNnqZUuPu-XvJgXYWSzYmtYEI62-y4', 'work', '{"work":{"inbox":[{"type":"message","id":"three","durable":true,"input":[{"type":"text","text":"Three"}],"settings":{"effort":"high"}},{"type":"compact","timeoutMs":300000,"id":"a2bee250-c3df-48e2-84eb-8920824188ed","durable":true}],"decisions":[{"id":"11307be7-0767-4079-8cb9-b5d8d7dd70c6","kind":"approval","key":"adf70d5a47dd175e64fd57835deedf11934dbec791464497effef7a5b9685da1"}],"outbox":[{"type":"reply","id":"2070d2ae-6da7-4448-84da-dd07c13ba72f","reply":{"id":"2070d2ae-6da7-4448-84da-dd07c13ba72f","inReplyTo":["eee940a2-9eed-4006-85f2-a315f1f91c7e"],"text":"Re: Zero","media":[]},"durable":true,"since":1798694929575,"failures":2},{"type":"end","id":"f24d7099-9f91-4695-8137-156840834e1b","durable":true,"since":1798694929578,"failures":2,"outcome":{"status":"completed","threadId":"01a2ca92-83b4-7721-98ec-1b5b2664d481","turnId":"01a2ca92-83ee-7321-aaee-72620b82176f","text":"Re: Zero","usage":{"inputTokens":100,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":10,"reasoningOutputTokens":0,"totalTokens":110},"subAgentUsage":{"inputTokens":0,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":0,"reasoningOutputTokens":0,"totalTokens":0}},"messageIds":["eee940a2-9eed-4006-85f2-a315f1f91c7e"]},{"type":"reply","id":"9af6d53b-5f9c-4599-8d79-28c92faa7dd4","reply":{"id":"9af6d53b-5f9c-4599-8d79-28c92faa7dd4","inReplyTo":["one"],"text":"Re: One","media":[]},"durable":true,"since":1798694929901,"failures":0},{"type":"end","id":"fdcd46aa-080e-47a3-931b-808bafcd29c4","durable":true,"since":1798694929901,"failures":0,"outcome":{"status":"completed","threadId":"01a2ca92-852b-75e2-9cfa-cf34c0a27028","turnId":"01a2ca92-854f-73c2-bfb9-b4658e4b2c09","text":"Re: One","usage":{"inputTokens":100,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":10,"reasoningOutputTokens":0,"totalTokens":110},"subAgentUsage":{"inputTokens":0,"cachedInputTokens":0,"cacheWriteInputTokens":0,"outputTokens":0,"reasoningOutputTokens":0,"totalTokens":0}},"messageIds":["one"]}],"settled":[],"archive":{},"running":{"job":{"type":"message","id":"two","durable":true,"input":[],"sender":{"id":"U1","name":"Ann"}},"batches":[{"clientId":"codex-harness-myb4iqdy.m69yt8rlcr","messages":[{"type":"message","id":"two","durable":true,"input":[{"type":"text","text":"Two"}],"sender":{"id":"U1","name":"Ann"}}],"state":"taken"}],"sharers":[],"calls":[{"callId":"call_1e2ccaa0-2787-459c-bc9b-9564bc348eee","response":{"success":true,"contentItems":[{"type":"inputText","text":"Sunny in Oslo"}]}}],"threadId":"01a2ca92-852b-75e2-9cfa-cf34c0a27028","turnId":"01a2ca92-8627-7fb3-be59-ccdc2dc7001b"}},"commitId":"c1bacdff-00b5-493a-89e9-7a31c361fa0a","format":1}', 22);
ALTER TABLE ONLY format_one.commands
    ADD CONSTRAINT commands_key_id_key_key UNIQUE (key, id_key);
ALTER TABLE ONLY format_one.commands
    ADD CONSTRAINT commands_pkey PRIMARY KEY (key, "position");
ALTER TABLE ONLY format_one.conversations
    ADD CONSTRAINT conversations_pkey PRIMARY KEY (key);
ALTER TABLE ONLY format_one.decisions
    ADD CONSTRAINT decisions_pkey PRIMARY KEY (id_key);
ALTER TABLE ONLY format_one.format
    ADD CONSTRAINT format_pkey PRIMARY KEY (version);
ALTER TABLE ONLY format_one.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY format_one.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (key, name);
ALTER TABLE ONLY format_one.rollouts
    ADD CONSTRAINT rollouts_pkey PRIMARY KEY (key, thread, name, start);
CREATE INDEX commands_expiry ON format_one.commands USING btree (expires) WHERE (expires IS NOT NULL);
CREATE INDEX commands_open ON format_one.commands USING btree (key, "position") WHERE (result IS NULL);
CREATE INDEX conversations_due ON format_one.conversations USING btree (due_since) WHERE ((owner IS NULL) AND (due_since IS NOT NULL));
CREATE INDEX conversations_owned ON format_one.conversations USING btree (owner) WHERE (owner IS NOT NULL);
CREATE INDEX decisions_conversation ON format_one.decisions USING btree (key);
ALTER TABLE ONLY format_one.conversations
    ADD CONSTRAINT conversations_owner_fkey FOREIGN KEY (owner) REFERENCES format_one.hosts(id) ON DELETE SET NULL;

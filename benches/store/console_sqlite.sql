-- Multiplies finished tasks, their dead letters and their usage. Each copy is :step milliseconds older than the one before.
PRAGMA cache_size = -1000000;
BEGIN;

CREATE TEMP TABLE copies AS
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :factor)
SELECT n, n * (SELECT max(id) FROM appends) AS shift, n * :step AS age FROM numbers ORDER BY n DESC;

INSERT INTO appends
SELECT id + shift, minus(task, 6, age), previous + shift, position, NULL, NULL, place, outline, artifacts, lineage
FROM copies CROSS JOIN appends;

INSERT INTO tasks
SELECT minus(id, 6, age), shelf, updated - age, context || n, agent_task, agent_context, endpoint, counted, hooked,
    queued, renewed, session, lineage, path, user, delegation_closed, n || '-' || message_ids
FROM copies CROSS JOIN tasks;

INSERT INTO stretches SELECT minus(task, 6, age), number, position, last + shift FROM copies CROSS JOIN stretches;

INSERT INTO dead_letters (at, task, agent, caller, kind, reason)
SELECT at - age, minus(task, 6, age), agent, caller, kind, reason FROM copies CROSS JOIN dead_letters;

INSERT OR IGNORE INTO usage
SELECT minus(key, 4, n), day - n, agent, caller, user, groups, messages, completed, failed, canceled, rejected,
    interrupted, millis, bytes_in, bytes_out, batch
FROM copies CROSS JOIN usage WHERE n < :days;

UPDATE shelves SET tasks = tasks * :factor;
UPDATE indexed SET up_to = (SELECT max(id) FROM appends);
COMMIT;

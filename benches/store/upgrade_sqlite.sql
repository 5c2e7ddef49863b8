-- Multiplies the finished tasks of a format 1 file. A copy's task id and retry key end in its number.
PRAGMA cache_size = -1000000;
BEGIN;

CREATE TEMP TABLE copies AS
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :factor)
SELECT n, n * (SELECT max(id) FROM appends) AS shift, four_bytes(n) AS suffix FROM numbers;

INSERT INTO appends
SELECT id + shift, CAST(substr(task, 1, 12) || suffix AS BLOB), previous + shift, position,
    CAST(substr(retry_key, 1, length(retry_key) - 4) || suffix AS BLOB), turn, place, outline, artifacts
FROM copies CROSS JOIN appends;

INSERT INTO tasks
SELECT CAST(substr(id, 1, 12) || suffix AS BLOB), shelf, updated - 1000 * n,
    substr(context, 1, 28) || lower(hex(suffix)), agent_task, agent_context, endpoint, counted, hooked
FROM copies CROSS JOIN tasks;

INSERT INTO stretches
SELECT CAST(substr(task, 1, 12) || suffix AS BLOB), number, position, last + shift
FROM copies CROSS JOIN stretches;

INSERT INTO retry_keys
SELECT CAST(substr(key, 1, length(key) - 4) || suffix AS BLOB), CAST(substr(task, 1, 12) || suffix AS BLOB), turn
FROM copies CROSS JOIN retry_keys;

UPDATE shelves SET tasks = tasks * :factor;
UPDATE indexed SET up_to = (SELECT max(id) FROM appends);
COMMIT;

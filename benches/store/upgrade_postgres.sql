-- Multiplies the finished tasks of a format 1 schema. A copy's ids and retry key end in its number.
SET search_path = a2a_gateway;

CREATE TEMP TABLE copies AS SELECT generate_series(1, :factor - 1) AS n;
CREATE FUNCTION pg_temp.copied(id uuid, n integer) RETURNS uuid LANGUAGE sql IMMUTABLE
RETURN (left(id::text, 28) || lpad(to_hex(n), 8, '0'))::uuid;

INSERT INTO tasks
SELECT pg_temp.copied(id, n), owner, pg_temp.copied(context, n), position, updated - 1000 * n, node, state, stripe,
    listed, counted, hooked, agent, caller, context_id, agent_task, agent_context, endpoint
FROM copies, tasks;

INSERT INTO appends
SELECT pg_temp.copied(task, n), position, writer, pg_temp.copied(retry_key, n), outline, artifacts
FROM copies, appends;

INSERT INTO retry_keys SELECT pg_temp.copied(key, n), pg_temp.copied(task, n), turn FROM copies, retry_keys;

UPDATE counts SET tasks = tasks * :factor;

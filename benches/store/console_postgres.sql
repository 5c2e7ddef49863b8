-- Multiplies finished tasks, their dead letters and their usage. Each copy is :step milliseconds older than the one before.
SET search_path = a2a_gateway;

CREATE TEMP TABLE copies AS SELECT n, n * :step::bigint AS age FROM generate_series(:factor - 1, 1, -1) n;

-- Subtracts from the number in the first bytes of an id.
CREATE FUNCTION pg_temp.minus(id uuid, bytes integer, amount bigint) RETURNS uuid LANGUAGE sql IMMUTABLE
RETURN (
    lpad(to_hex(('x' || lpad(encode(substr(uuid_send(id), 1, bytes), 'hex'), 16, '0'))::bit(64)::bigint - amount), 2 * bytes, '0')
    || encode(substr(uuid_send(id), bytes + 1), 'hex')
)::uuid;

INSERT INTO tasks (id, owner, context, position, updated, state, stripe, listed, counted, hooked, agent, caller,
    context_id, agent_task, agent_context, endpoint, message_ids)
SELECT pg_temp.minus(id, 6, age), owner, md5(context::text || n)::uuid, position, updated - age, state, stripe, listed,
    counted, hooked, agent, caller, context_id || n::text::bytea, agent_task, agent_context, endpoint,
    (n || '-')::bytea || message_ids
FROM copies, tasks ORDER BY 1;

INSERT INTO appends SELECT pg_temp.minus(task, 6, age), position, writer, NULL, outline, artifacts FROM copies, appends;

INSERT INTO dead_letters (at, task, agent, caller, kind, reason)
SELECT at - age, pg_temp.minus(task, 6, age), agent, caller, kind, reason FROM copies, dead_letters;

INSERT INTO usage
SELECT pg_temp.minus(key, 4, n), day - n, agent, caller, for_user, groups, messages, completed, failed, canceled,
    rejected, interrupted, millis, bytes_in, bytes_out, batch
FROM copies, usage WHERE n < :days ORDER BY n DESC ON CONFLICT DO NOTHING;

UPDATE counts SET tasks = tasks * :factor;
UPDATE totals SET tasks = tasks * :factor;

-- Every write is one statement, so no lock is ever held while the server waits for a gateway.
--
-- Locks are taken in one order, so nodes do not deadlock: tasks by id, retry keys by key, then counts. A task's
-- lock covers its webhooks and dead letters.

CREATE FUNCTION recount(came tasks[], went tasks[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO counts
    SELECT s.scope, t.state, t.listed, t.stripe, s.agent, s.caller, sum(t.change)
    FROM (SELECT *, 1 AS change FROM unnest(came) UNION ALL SELECT *, -1 FROM unnest(went)) t,
        LATERAL (VALUES (t.owner, t.agent, t.caller), (CASE WHEN t.counted THEN t.context END, NULL, NULL))
            s (scope, agent, caller)
    WHERE s.scope IS NOT NULL
    GROUP BY 1, 2, 3, 4, 5, 6 HAVING sum(t.change) <> 0 ORDER BY 1, 2, 3, 4
    ON CONFLICT (scope, state, listed, stripe) DO UPDATE SET tasks = counts.tasks + excluded.tasks;
END $$;

CREATE TYPE addition AS (
    id uuid, owner uuid, context uuid, after bigint, position bigint, updated bigint, state smallint,
    listed boolean, active boolean, notifies boolean,
    agent bytea, caller bytea, context_id bytea, agent_task bytea, agent_context bytea, endpoint bytea,
    outline bytea, artifacts bytea,
    retry_key uuid, replaces_task uuid, replaces_turn bigint,
    webhook_name bytea, receiver text, webhook bytea,
    failure_kind bytea, failure_reason bytea
);

-- The batch comes in lock order. A row of the result either refuses the item of that number, for `holder`'s
-- claim or else as fenced, or names a receiver that has become due.
CREATE FUNCTION append_all(me bigint, batch addition[])
RETURNS TABLE (refused integer, holder uuid, holder_turn bigint, woken text) LANGUAGE plpgsql AS $$
DECLARE
    item integer := -1;
    a addition;
    was tasks;
    stored tasks;
    came tasks[] := '{}';
    went tasks[] := '{}';
BEGIN
    -- A node that wakes may write before its next heartbeat, and its new tasks must not look abandoned.
    UPDATE nodes SET status = 'alive', seen = now(), since = now() WHERE id = me AND status = 'lapsed';

    FOREACH a IN ARRAY batch LOOP
        item := item + 1;
        SELECT * INTO was FROM tasks WHERE id = a.id FOR UPDATE;
        IF coalesce(was.position, 0) <> a.after OR was.node NOT IN (0, me) THEN
            -- A node that never heard the answer to an append makes it again, and may then go on.
            RETURN QUERY SELECT item, NULL::uuid, NULL::bigint, NULL::text WHERE NOT EXISTS (
                SELECT FROM appends p
                WHERE p.task = a.id AND p.position = a.position AND p.writer = me
                    AND p.outline = a.outline AND p.artifacts IS NOT DISTINCT FROM a.artifacts
                    AND was.position = a.position AND coalesce(was.node, me) = me);
            CONTINUE;
        END IF;

        IF a.retry_key IS NOT NULL THEN
            INSERT INTO retry_keys AS k VALUES (a.retry_key, a.id, a.after + 1)
            ON CONFLICT (key) DO UPDATE SET task = excluded.task, turn = excluded.turn
                WHERE k.task = a.replaces_task AND k.turn = a.replaces_turn;
            IF NOT FOUND THEN
                RETURN QUERY SELECT item, k.task, k.turn, NULL::text FROM retry_keys k WHERE k.key = a.retry_key;
                CONTINUE;
            END IF;
        END IF;

        IF was.id IS NULL THEN
            INSERT INTO tasks VALUES (
                a.id, a.owner, a.context, a.position, a.updated, CASE WHEN a.active THEN me END, a.state,
                me % 32, a.listed, EXISTS (SELECT FROM tasks WHERE context = a.context), false,
                a.agent, a.caller, a.context_id, a.agent_task, a.agent_context, a.endpoint)
            RETURNING * INTO stored;
            came := array_append(came, stored);
        ELSE
            UPDATE tasks SET position = a.position, updated = a.updated, node = CASE WHEN a.active THEN me END,
                state = a.state, listed = a.listed,
                agent_task = a.agent_task, agent_context = a.agent_context, endpoint = a.endpoint
            WHERE id = a.id RETURNING * INTO stored;
            IF was.state <> a.state OR was.listed <> a.listed THEN
                came := array_append(came, stored);
                went := array_append(went, was);
            END IF;
        END IF;
        INSERT INTO appends VALUES (a.id, a.position, me, a.retry_key, a.outline, a.artifacts);

        IF a.webhook IS NOT NULL AND put_webhook(me, a.id, a.after, a.webhook_name, a.receiver, a.webhook) THEN
            RETURN QUERY SELECT NULL::integer, NULL::uuid, NULL::bigint, a.receiver;
        END IF;
        IF a.notifies AND (was.hooked OR a.webhook IS NOT NULL) THEN
            RETURN QUERY UPDATE webhooks SET due = 0, node = me WHERE task = a.id AND due IS NULL AND NOT given_up
                RETURNING NULL::integer, NULL::uuid, NULL::bigint, receiver;
        END IF;
        IF a.failure_kind IS NOT NULL THEN
            INSERT INTO dead_letters (at, task, agent, caller, kind, reason)
            VALUES (a.updated, a.id, a.agent, a.caller, a.failure_kind, a.failure_reason);
        END IF;
    END LOOP;
    IF cardinality(came) > 0 THEN
        PERFORM recount(came, went);
    END IF;
END $$;

CREATE FUNCTION erase_all(ids uuid[]) RETURNS SETOF uuid LANGUAGE plpgsql AS $$
DECLARE
    went tasks[] := ARRAY(SELECT t FROM tasks t WHERE id = ANY (ids) ORDER BY id FOR UPDATE);
    keys uuid[];
BEGIN
    ids := ARRAY(SELECT id FROM unnest(went));
    WITH gone AS (DELETE FROM appends WHERE task = ANY (ids) RETURNING retry_key)
    SELECT array_agg(retry_key) INTO keys FROM gone WHERE retry_key IS NOT NULL;
    -- A key that a later attempt took over is that attempt's to erase.
    DELETE FROM retry_keys WHERE key = ANY (ARRAY(
        SELECT key FROM retry_keys WHERE key = ANY (keys) AND task = ANY (ids) ORDER BY key FOR UPDATE));
    DELETE FROM webhooks WHERE task = ANY (ids);
    DELETE FROM dead_letters WHERE task = ANY (ids);
    DELETE FROM tasks WHERE id = ANY (ids);
    PERFORM recount('{}', went);
    -- So that a caller's name leaves with its last task.
    DELETE FROM counts WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM counts
        WHERE scope = ANY (ARRAY(SELECT unnest(ARRAY[owner, context]) FROM unnest(went))) AND tasks = 0
        FOR UPDATE SKIP LOCKED));
    RETURN QUERY SELECT unnest(ids);
END $$;

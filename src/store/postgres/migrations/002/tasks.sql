-- A node that still runs format 1 calls these, so its writes fail from here on.
DROP FUNCTION append_all, erase_all;
DROP TYPE addition;

ALTER TABLE tasks
    ADD COLUMN queued bigint,                     -- arrival of the oldest message that its context waits for
    ADD COLUMN session text,                      -- JSON: the cookies and session headers of its context
    ADD COLUMN renewed bigint NOT NULL DEFAULT 0; -- arrival of its latest follow-up
-- State 1 is SUBMITTED.
UPDATE tasks SET queued = updated WHERE node IS NOT NULL AND state = 1 AND agent_task = '';
CREATE INDEX tasks_queued ON tasks (context, queued, id) WHERE queued IS NOT NULL;

CREATE TABLE documents (
    kind    smallint NOT NULL,
    name    bytea NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TYPE addition AS (
    id uuid, owner uuid, context uuid, after bigint, position bigint, updated bigint, state smallint,
    listed boolean, active boolean, notifies boolean,
    agent bytea, caller bytea, context_id bytea, agent_task bytea, agent_context bytea, endpoint bytea,
    outline bytea, artifacts bytea,
    retry_key uuid, replaces_task uuid,
    webhook_name bytea, receiver text, webhook bytea,
    failure_kind bytea, failure_reason bytea, supersedes uuid,
    queued bigint, renewed bigint, session text
);

-- The batch comes in lock order. A row of the result either refuses the item of that number, for `holder`'s
-- claim or else as fenced, or names a receiver that has become due.
CREATE FUNCTION append_all(me bigint, batch addition[])
RETURNS TABLE (refused integer, holder uuid, woken text) LANGUAGE plpgsql AS $$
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
            RETURN QUERY SELECT item, NULL::uuid, NULL::text WHERE NOT EXISTS (
                SELECT FROM appends p
                WHERE p.task = a.id AND p.position = a.position AND p.writer = me
                    AND p.outline = a.outline AND p.artifacts IS NOT DISTINCT FROM a.artifacts
                    AND was.position = a.position AND coalesce(was.node, me) = me);
            CONTINUE;
        END IF;

        IF a.retry_key IS NOT NULL THEN
            INSERT INTO retry_keys AS k VALUES (a.retry_key, a.id, a.after + 1)
            ON CONFLICT (key) DO UPDATE SET task = excluded.task, turn = excluded.turn
                WHERE k.task = a.replaces_task;
            IF NOT FOUND THEN
                RETURN QUERY SELECT item, k.task, NULL::text FROM retry_keys k WHERE k.key = a.retry_key;
                CONTINUE;
            END IF;
        END IF;

        IF was.id IS NULL THEN
            INSERT INTO tasks VALUES (
                a.id, a.owner, a.context, a.position, a.updated, CASE WHEN a.active THEN me END, a.state,
                me % 32, a.listed, EXISTS (SELECT FROM tasks WHERE context = a.context), false,
                a.agent, a.caller, a.context_id, a.agent_task, a.agent_context, a.endpoint, a.queued, a.session,
                a.renewed)
            RETURNING * INTO stored;
            came := array_append(came, stored);
        ELSE
            UPDATE tasks SET position = a.position, updated = a.updated, node = CASE WHEN a.active THEN me END,
                state = a.state, listed = a.listed, queued = a.queued, renewed = a.renewed, session = a.session,
                agent_task = a.agent_task, agent_context = a.agent_context, endpoint = a.endpoint
            WHERE id = a.id RETURNING * INTO stored;
            IF was.state <> a.state OR was.listed <> a.listed THEN
                came := array_append(came, stored);
                went := array_append(went, was);
            END IF;
        END IF;
        INSERT INTO appends VALUES (a.id, a.position, me, a.retry_key, a.outline, a.artifacts);

        IF a.webhook IS NOT NULL AND put_webhook(me, a.id, a.after, a.webhook_name, a.receiver, a.webhook) THEN
            RETURN QUERY SELECT NULL::integer, NULL::uuid, a.receiver;
        END IF;
        IF a.notifies AND (was.hooked OR a.webhook IS NOT NULL) THEN
            RETURN QUERY UPDATE webhooks SET due = 0, node = me WHERE task = a.id AND due IS NULL AND NOT given_up
                RETURNING NULL::integer, NULL::uuid, receiver;
        END IF;
        IF a.supersedes IS NOT NULL THEN
            DELETE FROM dead_letters WHERE task = a.supersedes AND webhook IS NULL;
        END IF;
        IF a.failure_kind IS NOT NULL THEN
            DELETE FROM dead_letters WHERE task = a.id AND webhook IS NULL;
            INSERT INTO dead_letters (at, task, agent, caller, kind, reason)
            VALUES (greatest(a.updated, a.renewed), a.id, a.agent, a.caller, a.failure_kind, a.failure_reason);
        END IF;
    END LOOP;
    IF cardinality(came) > 0 THEN
        PERFORM recount(came, went);
    END IF;
END $$;

CREATE FUNCTION erase_tasks(ids uuid[]) RETURNS SETOF tasks LANGUAGE plpgsql AS $$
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
    RETURN QUERY SELECT * FROM unnest(went);
END $$;

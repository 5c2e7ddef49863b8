-- For an operator's search. `task/message_ids.rs` explains it.
ALTER TABLE tasks ADD COLUMN message_ids bytea NOT NULL DEFAULT '';

-- Locks are taken in this order: the node's own journal, tasks, trees, other nodes' journals, objects, retry keys,
-- counts, totals, the journals' entries.

CREATE FUNCTION recount_all(came tasks[], went tasks[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM recount(came, went);
    INSERT INTO totals
    SELECT agent, state, stripe, sum(change)
    FROM (SELECT *, 1 AS change FROM unnest(came) UNION ALL SELECT *, -1 FROM unnest(went)) t
    GROUP BY 1, 2, 3 HAVING sum(change) <> 0 ORDER BY 1, 2, 3
    ON CONFLICT (agent, state, stripe) DO UPDATE SET tasks = totals.tasks + excluded.tasks;
END $$;

CREATE TYPE addition AS (
    id uuid, owner uuid, context uuid, after bigint, position bigint, updated bigint, state smallint,
    listed boolean, active boolean, notifies boolean,
    agent bytea, caller bytea, context_id bytea, agent_task bytea, agent_context bytea, endpoint bytea,
    content bytea, replaces_after bigint, summary bytea,
    retry_key uuid, replaces_task uuid,
    webhook_name bytea, receiver text, webhook bytea,
    failure_kind bytea, failure_reason bytea, supersedes uuid,
    queued bigint, renewed bigint, session text,
    lineage bytea, path bytea, for_user bytea, tree_limit bigint, delegation_closed boolean, cascades boolean,
    message_ids bytea
);

-- The highest UUID stands for any task.
CREATE FUNCTION may_replace(replaces_task uuid, holder uuid) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(replaces_task IN (holder, 'ffffffff-ffff-ffff-ffff-ffffffffffff'), false)
$$;

-- A node that never heard the answer to an append makes it again, and may then go on.
CREATE FUNCTION is_repeated(me bigint, t tasks, log_end bigint, content bytea) RETURNS boolean LANGUAGE sql STABLE AS '
    SELECT EXISTS (
        SELECT FROM appends p
        WHERE p.task = t.id AND p.position = log_end AND p.writer = me AND p.outline = content
            AND t.position = log_end AND coalesce(t.node, me) = me)';

-- The batch comes in lock order. A row of the result either refuses the item of that number or names a receiver
-- that has become due. An item that comes `alone` may have files, and waits for its task's lock. The others do not.
CREATE FUNCTION append_rows(me bigint, stamp bigint, alone boolean, files file[], batch addition[])
RETURNS TABLE (item integer, why text, holder uuid, woken text) LANGUAGE plpgsql AS $$
DECLARE
    a addition;
    was tasks;
    stored tasks;
    refusal text;
    came tasks[] := '{}';
    went tasks[] := '{}';
BEGIN
    -- A node that wakes may write before its next heartbeat, and its new tasks must not look abandoned.
    UPDATE gateways SET status = 'alive', seen = now(), since = now() WHERE id = me AND status = 'lapsed';

    FOREACH a IN ARRAY batch LOOP
        item := coalesce(item + 1, 0);
        IF a.path IS NOT NULL AND NOT lock_tree(a.path, wait => alone) THEN
            RETURN QUERY SELECT item, 'locked', NULL::uuid, NULL::text;
            CONTINUE;
        END IF;
        IF alone THEN
            SELECT * INTO was FROM tasks WHERE id = a.id FOR UPDATE;
            IF NOT lock_objects(files) THEN
                RETURN QUERY SELECT item, 'object gone', NULL::uuid, NULL::text;
                CONTINUE;
            END IF;
        ELSE
            SELECT * INTO was FROM tasks WHERE id = a.id FOR UPDATE SKIP LOCKED;
            IF NOT FOUND AND a.after > 0 THEN
                RETURN QUERY SELECT item, 'locked', NULL::uuid, NULL::text;
                CONTINUE;
            END IF;
        END IF;
        IF was.tail_node IS NOT NULL AND was.node IN (0, me) THEN
            was := settle_tail(me, stamp, was);
        END IF;
        IF coalesce(was.position, 0) <> a.after OR was.node NOT IN (0, me) OR was.tail_node IS NOT NULL THEN
            RETURN QUERY SELECT item, 'fenced', NULL::uuid, NULL::text
            WHERE NOT is_repeated(me, was, a.position, a.content);
            CONTINUE;
        END IF;

        IF a.path IS NOT NULL AND a.tree_limit IS NOT NULL THEN
            refusal := tree_refusal(a.path, a.tree_limit);
            IF refusal IS NOT NULL THEN
                -- A retry is answered by its first attempt, whatever has become of the tree.
                RETURN QUERY SELECT item, CASE WHEN k.task IS NULL THEN refusal ELSE 'claimed' END, k.task, NULL::text
                FROM (SELECT) one LEFT JOIN retry_keys k ON k.key = a.retry_key AND NOT may_replace(a.replaces_task, k.task);
                CONTINUE;
            END IF;
        END IF;
        IF a.retry_key IS NOT NULL THEN
            INSERT INTO retry_keys AS k VALUES (a.retry_key, a.id, a.after + 1)
            ON CONFLICT (key) DO UPDATE SET task = excluded.task, turn = excluded.turn
                WHERE may_replace(a.replaces_task, k.task);
            IF NOT FOUND THEN
                RETURN QUERY SELECT item, 'claimed', k.task, NULL::text FROM retry_keys k WHERE k.key = a.retry_key;
                CONTINUE;
            END IF;
        END IF;

        IF was.id IS NULL THEN
            INSERT INTO tasks VALUES (
                a.id, a.owner, a.context, a.position, a.updated, CASE WHEN a.active THEN me END, a.state,
                me % 32, a.listed, EXISTS (SELECT FROM tasks WHERE context = a.context), false,
                a.agent, a.caller, a.context_id, a.agent_task, a.agent_context, a.endpoint, a.queued, a.session,
                a.renewed, NULL, NULL, a.lineage, a.path, a.for_user, a.delegation_closed, a.message_ids)
            RETURNING * INTO stored;
            IF a.path IS NOT NULL THEN
                INSERT INTO trees AS t VALUES (root_of(a.path), 1) ON CONFLICT (root) DO UPDATE SET tasks = t.tasks + 1;
            END IF;
            came := array_append(came, stored);
        ELSE
            UPDATE tasks SET position = a.position, updated = a.updated, node = CASE WHEN a.active THEN me END,
                state = a.state, listed = a.listed, queued = a.queued, renewed = a.renewed, session = a.session,
                agent_task = a.agent_task, agent_context = a.agent_context, endpoint = a.endpoint,
                delegation_closed = a.delegation_closed, message_ids = a.message_ids
            WHERE id = a.id RETURNING * INTO stored;
            IF was.state <> a.state OR was.listed <> a.listed THEN
                came := array_append(came, stored);
                went := array_append(went, was);
            END IF;
        END IF;
        IF a.cascades THEN
            INSERT INTO cascades SELECT path_to(a.id, stored.path), a.position
            FROM tasks_below(path_to(a.id, stored.path)) LIMIT 1 ON CONFLICT DO NOTHING;
        END IF;
        IF a.replaces_after IS NOT NULL THEN
            DELETE FROM appends p WHERE p.task = a.id AND p.position > a.replaces_after;
        END IF;
        INSERT INTO appends VALUES (a.id, a.position, me, a.retry_key, a.content, NULL);
        IF a.summary IS NOT NULL THEN
            INSERT INTO summaries VALUES (a.id, a.summary) ON CONFLICT (task) DO UPDATE SET content = excluded.content;
        END IF;
        IF cardinality(files) > 0 THEN
            PERFORM attach_files(a.id, files);
        END IF;

        IF a.webhook IS NOT NULL AND put_webhook(me, a.id, a.after, a.webhook_name, a.receiver, a.webhook) THEN
            RETURN QUERY SELECT NULL::integer, NULL::text, NULL::uuid, a.receiver;
        END IF;
        IF a.notifies AND (was.hooked OR a.webhook IS NOT NULL) THEN
            RETURN QUERY SELECT NULL::integer, NULL::text, NULL::uuid, mark_due(me, a.id, a.position);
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
        PERFORM recount_all(came, went);
    END IF;
END $$;

-- Removes rows of the logs of erased tasks, and then their files, up to a bound. Says whether that was all.
CREATE FUNCTION erase_content(ids uuid[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    most constant integer := 2000;
    keys uuid[];
BEGIN
    IF NOT detach_files(ids, most) THEN
        RETURN false;
    END IF;
    WITH gone AS (
        DELETE FROM appends p USING (
            SELECT task, position, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS before FROM (
                SELECT task, position, length(outline) + coalesce(length(artifacts), 0) AS size
                FROM appends WHERE task = ANY (ids) LIMIT most) few) next
        WHERE next.before < 16 << 20 AND p.task = next.task AND p.position = next.position
        RETURNING retry_key)
    SELECT array_agg(retry_key) INTO keys FROM gone WHERE retry_key IS NOT NULL;
    -- A key that a later attempt took over is that attempt's to erase.
    DELETE FROM retry_keys WHERE key = ANY (ARRAY(
        SELECT key FROM retry_keys WHERE key = ANY (keys) AND task = ANY (ids) ORDER BY key FOR UPDATE));
    RETURN NOT EXISTS (SELECT FROM appends WHERE task = ANY (ids));
END $$;

-- Says whether there was anything to do.
CREATE FUNCTION finish_erasing() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    ids uuid[] := ARRAY(SELECT task FROM erased ORDER BY task LIMIT 200 FOR UPDATE SKIP LOCKED);
BEGIN
    IF erase_content(ids) THEN
        DELETE FROM erased WHERE task = ANY (ids);
    END IF;
    RETURN cardinality(ids) > 0;
END $$;

CREATE FUNCTION erase_tasks(ids uuid[]) RETURNS SETOF tasks LANGUAGE plpgsql AS $$
DECLARE
    went tasks[] := ARRAY(SELECT t FROM tasks t WHERE id = ANY (ids) ORDER BY id FOR UPDATE);
    roots bytea[];
BEGIN
    ids := ARRAY(SELECT id FROM unnest(went));
    IF NOT erase_content(ids) THEN
        INSERT INTO erased SELECT unnest(ids);
    END IF;
    DELETE FROM summaries WHERE task = ANY (ids);
    DELETE FROM webhooks WHERE task = ANY (ids);
    DELETE FROM dead_letters WHERE task = ANY (ids);
    DELETE FROM tasks WHERE id = ANY (ids);
    PERFORM recount_all('{}', went);
    -- So that a caller's name leaves with its last task.
    DELETE FROM counts WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM counts
        WHERE scope = ANY (ARRAY(SELECT unnest(ARRAY[owner, context]) FROM unnest(went))) AND tasks = 0
        FOR UPDATE SKIP LOCKED));
    -- A tree whose row is locked is just getting another task. The second statement sees any that it got before the lock.
    roots := ARRAY(
        SELECT root FROM trees WHERE root = ANY (ARRAY(SELECT root_of(path_to(id, path)) FROM unnest(went)))
        FOR UPDATE SKIP LOCKED);
    DELETE FROM trees WHERE root = ANY (roots) AND (SELECT id FROM tasks_below(root) LIMIT 1) IS NULL;
    RETURN QUERY SELECT * FROM unnest(went);
END $$;

-- For tasks that may be running, or have only just ended. Their latest tokens are in a journal too.
CREATE FUNCTION erase_tasks_and_tokens(me bigint, ids uuid[]) RETURNS SETOF tasks LANGUAGE plpgsql AS $$
BEGIN
    UPDATE journals SET epoch = txid_current()
    WHERE node <> me AND node = ANY (ARRAY(SELECT tail_node FROM tasks WHERE id = ANY (ids) ORDER BY id FOR UPDATE));
    -- States 3, 4, 5 and 7 are the terminal ones.
    INSERT INTO erased_unfinished SELECT id FROM tasks
    WHERE id = ANY (ids) AND (state NOT IN (3, 4, 5, 7) OR delegation_closed) ON CONFLICT DO NOTHING;
    RETURN QUERY SELECT * FROM erase_tasks(ids);
    UPDATE journal_entries SET contents = ARRAY(
        SELECT CASE WHEN task = ANY (ids) THEN '' ELSE content END FROM unnest(tasks, contents) item (task, content))
    WHERE node = ANY (ARRAY(SELECT node FROM journals)) AND tasks && ids;
END $$;

-- Erases up to `most` of a task or of a caller's tasks, those below them first. It returns none only if none is left.
CREATE FUNCTION erase_selected(me bigint, one_task uuid, of_caller bytea, most bigint)
RETURNS SETOF tasks LANGUAGE plpgsql AS $$
DECLARE
    ids uuid[];
BEGIN
    -- It locks some tasks before it knows which are below them, so it cannot keep to the order of ids. Two at once could
    -- each wait for a task that the other has.
    PERFORM pg_advisory_xact_lock(hashtext('a2a_gateway erasure'));
    LOOP
        IF one_task IS NOT NULL THEN
            ids := ARRAY(SELECT id FROM tasks WHERE id = one_task);
        ELSE
            ids := ARRAY(
                SELECT id FROM tasks WHERE for_user = of_caller
                UNION ALL
                SELECT t.id FROM (SELECT DISTINCT scope FROM counts WHERE agent IS NOT NULL AND caller = of_caller) s,
                    LATERAL (SELECT id FROM tasks WHERE owner = s.scope LIMIT most) t
                LIMIT most);
        END IF;
        EXIT WHEN cardinality(ids) = 0;
        RETURN QUERY SELECT * FROM erase_tasks_and_tokens(me, descendants_first(ids, most));
        -- Otherwise retention has just taken all of these.
        EXIT WHEN FOUND;
    END LOOP;
END $$;

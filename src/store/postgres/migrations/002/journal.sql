-- The journal: one row for all the tokens of a commit. `store/journal.rs` explains it.
--
-- A task with a tail names the node whose journal has it, and the first entry that may. That node adds to the tail
-- without looking at the task. So any other node that settles the tail gives that journal a new epoch, and the next
-- entry from the old epoch is refused.
--
-- Nor may the node's own statements end a tail that it is adding to. One that has timed out can still run, long after
-- its retry. So each has a `stamp` from the series of the entries' ids, and leaves alone a tail that began after that.

ALTER TABLE tasks ADD COLUMN tail_node bigint, ADD COLUMN tail_since bigint;

CREATE TABLE journals (node bigint PRIMARY KEY, epoch bigint NOT NULL);

CREATE TABLE journal_entries (
    node      bigint NOT NULL,
    id        bigint NOT NULL,
    tasks     uuid[] NOT NULL,
    positions bigint[] NOT NULL,
    contents  bytea[] NOT NULL,
    PRIMARY KEY (node, id)
) WITH (toast_tuple_target = 8160);
ALTER TABLE journal_entries
    ALTER tasks SET STORAGE EXTERNAL, ALTER positions SET STORAGE EXTERNAL, ALTER contents SET STORAGE EXTERNAL;

-- The rows of a task's tail that end past `after`, from the last backwards, and `most` at most. A subscriber that
-- keeps up needs only the latest entries.
CREATE FUNCTION tail_rows(task uuid, of_node bigint, since bigint, after bigint, most integer)
RETURNS TABLE ("position" bigint, content bytea) LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    entries CURSOR FOR
        SELECT positions[array_position(tasks, task)], contents[array_position(tasks, task)] FROM journal_entries
        WHERE node = of_node AND id >= since AND task = ANY (tasks) ORDER BY id DESC;
BEGIN
    OPEN entries;
    FOR counted IN 1..most LOOP
        FETCH entries INTO "position", content;
        EXIT WHEN NOT FOUND OR "position" <= after;
        RETURN NEXT;
    END LOOP;
    CLOSE entries;
END $$;

CREATE FUNCTION tail_end(task uuid, of_node bigint, since bigint, stored bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT r.position FROM tail_rows(task, of_node, since, stored, 1) r), stored);
END $$;

-- Simple enough to be inlined, so a task without a tail costs no call.
CREATE FUNCTION log_end(task uuid, of_node bigint, since bigint, stored bigint) RETURNS bigint
LANGUAGE sql STABLE AS 'SELECT CASE WHEN $2 IS NULL THEN $4 ELSE tail_end($1, $2, $3, $4) END';

-- For a tail that its node does not have in memory, or cannot be asked for. The caller has locked the task.
CREATE FUNCTION settle_tail(me bigint, stamp bigint, INOUT t tasks) LANGUAGE plpgsql AS $$
BEGIN
    IF t.tail_node = me AND t.tail_since >= stamp THEN
        RETURN;
    END IF;
    -- This waits for an entry that is being written, so the next statement sees the last of them.
    UPDATE journals SET epoch = txid_current() WHERE node = t.tail_node AND node <> me;
    WITH moved AS (
        INSERT INTO appends SELECT t.id, r.position, t.tail_node, NULL, r.content, NULL
        FROM tail_rows(t.id, t.tail_node, t.tail_since, t.position, 1 << 30) r RETURNING position)
    UPDATE tasks SET position = coalesce((SELECT max(position) FROM moved), position), tail_node = NULL, tail_since = NULL
    WHERE id = t.id RETURNING * INTO t;
END $$;

CREATE FUNCTION settle_own_task(me bigint, stamp bigint, task uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM settle_tail(me, stamp, t)
    FROM (SELECT t FROM tasks t WHERE id = task AND node = me AND tail_node IS NOT NULL FOR UPDATE) locked;
END $$;

-- Returns the receivers that have become due.
CREATE FUNCTION mark_due(me bigint, of_task uuid, log_end bigint) RETURNS SETOF text LANGUAGE sql AS '
    UPDATE webhooks SET due = 0, node = me WHERE task = of_task AND due IS NULL AND NOT given_up AND delivered < log_end
    RETURNING receiver';

-- Events for a task's log that change nothing else of it, but for the time of its status. Either they are new and
-- have the `item` number of their write, or they are the tail that began with the entry `settles`.
CREATE TYPE increment AS (
    item integer, settles bigint, id uuid, after bigint, position bigint, updated bigint, content bytea
);

-- Writes an entry with the id `stamp`, and then the batch. An item that comes `alone` waits for its task's lock.
--
-- The result is as that of `append_rows`, and has two more kinds of row. One gives the journal's epoch: if that is
-- not the `known` one, the entry was not written. The others say which items have begun a tail.
CREATE FUNCTION extend_logs(
    me bigint, stamp bigint, alone boolean, known bigint, tasks_in uuid[], positions_in bigint[], contents_in bytea[],
    batch increment[]
) RETURNS TABLE (item integer, why text, holder uuid, woken text, epoch bigint) LANGUAGE plpgsql AS $$
DECLARE
    i increment;
    was tasks;
    begins boolean;
BEGIN
    IF NOT alone THEN
        SELECT j.epoch INTO epoch FROM journals j WHERE node = me FOR UPDATE;
        IF NOT FOUND THEN
            INSERT INTO journals AS j VALUES (me, txid_current()) RETURNING j.epoch INTO epoch;
        END IF;
        IF epoch = known AND cardinality(tasks_in) > 0 THEN
            INSERT INTO journal_entries VALUES (me, stamp, tasks_in, positions_in, contents_in);
        END IF;
        RETURN NEXT;
    END IF;

    FOREACH i IN ARRAY batch LOOP
        IF alone THEN
            SELECT * INTO was FROM tasks WHERE id = i.id FOR UPDATE;
        ELSE
            SELECT * INTO was FROM tasks WHERE id = i.id FOR UPDATE SKIP LOCKED;
        END IF;
        IF i.item IS NULL THEN
            -- A tail that is not settled here stays in the journal, and is settled from there.
            CONTINUE WHEN (was.tail_node, was.tail_since, was.position) IS DISTINCT FROM (me, i.settles, i.after);
        ELSIF was.id IS NULL AND NOT alone THEN
            RETURN QUERY SELECT i.item, 'locked', NULL::uuid, NULL::text, NULL::bigint;
            CONTINUE;
        ELSE
            IF was.tail_node IS NOT NULL AND was.node = me THEN
                was := settle_tail(me, stamp, was);
            END IF;
            IF (was.node, was.position) IS DISTINCT FROM (me, i.after) OR was.tail_node IS NOT NULL THEN
                RETURN QUERY SELECT i.item, 'fenced', NULL::uuid, NULL::text, NULL::bigint
                WHERE NOT is_repeated(me, was, i.position, i.content);
                CONTINUE;
            END IF;
        END IF;

        -- Webhooks and the order of listings go by `tasks` alone, so neither may depend on a tail.
        begins := i.item IS NOT NULL AND i.updated IS NULL AND NOT (was.hooked OR alone);
        UPDATE tasks SET position = i.position, updated = coalesce(i.updated, updated),
            tail_node = CASE WHEN begins THEN me END, tail_since = CASE WHEN begins THEN stamp END
        WHERE id = i.id;
        IF i.position > i.after THEN
            INSERT INTO appends VALUES (i.id, i.position, me, NULL, i.content, NULL);
        END IF;
        IF begins THEN
            RETURN QUERY SELECT i.item, 'tail', NULL::uuid, NULL::text, NULL::bigint;
        ELSIF was.hooked THEN
            RETURN QUERY SELECT NULL::integer, NULL::text, NULL::uuid, mark_due(me, i.id, i.position), NULL::bigint;
        END IF;
    END LOOP;
END $$;

-- Deletes the entries that no tail needs. Returns the id of the first that is kept, if there is one.
CREATE FUNCTION trim_journal(of_node bigint) RETURNS bigint LANGUAGE sql AS '
    WITH needed AS (SELECT min(tail_since) AS since FROM tasks WHERE node IS NOT NULL AND tail_node = $1),
        gone AS (
            DELETE FROM journal_entries
            WHERE node = $1 AND id < (SELECT coalesce(since, 9223372036854775807) FROM needed))
    SELECT since FROM needed';

-- The node has settled the tails before `below` that it has in memory. A failed commit may have left it others.
CREATE FUNCTION sweep_journal(me bigint, below bigint) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM settle_tail(me, below, t) FROM (
        SELECT t FROM tasks t WHERE node = me AND tail_node = me AND tail_since < below LIMIT 64 FOR UPDATE SKIP LOCKED
    ) locked;
    RETURN trim_journal(me);
END $$;

CREATE FUNCTION remove_abandoned_journals() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    gone bigint;
BEGIN
    FOR gone IN SELECT node FROM journals j WHERE (SELECT status FROM gateways WHERE id = j.node) IS DISTINCT FROM 'alive'
        FOR UPDATE SKIP LOCKED
    LOOP
        IF trim_journal(gone) IS NULL THEN
            DELETE FROM journals WHERE node = gone;
        END IF;
    END LOOP;
END $$;

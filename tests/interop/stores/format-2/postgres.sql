--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'SQL_ASCII';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: a2a_gateway; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA a2a_gateway;


--
-- Name: addition; Type: TYPE; Schema: a2a_gateway; Owner: -
--

CREATE TYPE a2a_gateway.addition AS (
	id uuid,
	owner uuid,
	context uuid,
	after bigint,
	"position" bigint,
	updated bigint,
	state smallint,
	listed boolean,
	active boolean,
	notifies boolean,
	agent bytea,
	caller bytea,
	context_id bytea,
	agent_task bytea,
	agent_context bytea,
	endpoint bytea,
	content bytea,
	replaces_after bigint,
	summary bytea,
	retry_key uuid,
	replaces_task uuid,
	webhook_name bytea,
	receiver text,
	webhook bytea,
	failure_kind bytea,
	failure_reason bytea,
	supersedes uuid,
	queued bigint,
	renewed bigint,
	session text
);


--
-- Name: file; Type: TYPE; Schema: a2a_gateway; Owner: -
--

CREATE TYPE a2a_gateway.file AS (
	digest bytea,
	key uuid,
	object uuid
);


--
-- Name: increment; Type: TYPE; Schema: a2a_gateway; Owner: -
--

CREATE TYPE a2a_gateway.increment AS (
	item integer,
	settles bigint,
	id uuid,
	after bigint,
	"position" bigint,
	updated bigint,
	content bytea
);


--
-- Name: advance_webhook(bigint, bigint, bigint, bigint, bigint, bytea, bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.advance_webhook(me bigint, cursor_id bigint, reached bigint, due_at bigint, failed bigint, cause_kind bytea, cause bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    t tasks;
    named bytea;
BEGIN
    SELECT * INTO t FROM tasks WHERE id = (SELECT task FROM webhooks WHERE id = cursor_id) FOR UPDATE;
    UPDATE webhooks SET delivered = reached, failures = coalesce(failed, 0), given_up = cause IS NOT NULL,
        due = CASE WHEN cause IS NULL AND (failed IS NOT NULL OR reached < t.position) THEN due_at END
    WHERE id = cursor_id AND node = me AND NOT given_up RETURNING name INTO named;
    IF FOUND AND cause IS NOT NULL THEN
        INSERT INTO dead_letters (at, task, agent, caller, kind, reason, webhook)
        VALUES (due_at, t.id, t.agent, t.caller, cause_kind, cause, named);
    END IF;
END $$;


--
-- Name: append_rows(bigint, bigint, boolean, a2a_gateway.file[], a2a_gateway.addition[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.append_rows(me bigint, stamp bigint, alone boolean, files a2a_gateway.file[], batch a2a_gateway.addition[]) RETURNS TABLE(item integer, why text, holder uuid, woken text)
    LANGUAGE plpgsql
    AS $$
DECLARE
    a addition;
    was tasks;
    stored tasks;
    came tasks[] := '{}';
    went tasks[] := '{}';
BEGIN
    -- A node that wakes may write before its next heartbeat, and its new tasks must not look abandoned.
    UPDATE gateways SET status = 'alive', seen = now(), since = now() WHERE id = me AND status = 'lapsed';

    FOREACH a IN ARRAY batch LOOP
        item := coalesce(item + 1, 0);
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

        IF a.retry_key IS NOT NULL THEN
            INSERT INTO retry_keys AS k VALUES (a.retry_key, a.id, a.after + 1)
            ON CONFLICT (key) DO UPDATE SET task = excluded.task, turn = excluded.turn
                WHERE k.task = a.replaces_task;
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


--
-- Name: attach_file(uuid, a2a_gateway.file); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.attach_file(of_task uuid, f a2a_gateway.file) RETURNS text
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM FROM tasks WHERE id = of_task FOR UPDATE;
    IF NOT FOUND THEN
        RETURN 'fenced';
    ELSIF NOT lock_objects(ARRAY[f]) THEN
        RETURN 'object gone';
    END IF;
    PERFORM attach_files(of_task, ARRAY[f]);
    RETURN NULL;
END $$;


--
-- Name: attach_files(uuid, a2a_gateway.file[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.attach_files(of_task uuid, files a2a_gateway.file[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    f file;
BEGIN
    FOREACH f IN ARRAY files LOOP
        INSERT INTO attachments VALUES (of_task, f.object, f.digest) ON CONFLICT DO NOTHING;
        IF FOUND THEN
            UPDATE objects SET key = f.key, writer = NULL WHERE id = f.object AND key IS NULL;
        END IF;
    END LOOP;
END $$;


--
-- Name: delete_webhook(uuid, bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.delete_webhook(of_task uuid, named bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM FROM tasks WHERE id = of_task FOR UPDATE;
    DELETE FROM webhooks WHERE task = of_task AND name = named;
    DELETE FROM dead_letters WHERE task = of_task AND webhook = named;
END $$;


--
-- Name: detach_files(uuid[], integer); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.detach_files(ids uuid[], most integer) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    freed uuid[];
BEGIN
    WITH gone AS (
        DELETE FROM attachments a USING (SELECT task, digest FROM attachments WHERE task = ANY (ids) LIMIT most) next
        WHERE a.task = next.task AND a.digest = next.digest RETURNING object)
    SELECT array_agg(object) INTO freed FROM gone;
    IF freed IS NULL THEN
        RETURN true;
    END IF;
    -- A statement of its own, so that the next one sees a task that has just been given one of them.
    PERFORM FROM objects WHERE id = ANY (freed) ORDER BY id FOR UPDATE;
    UPDATE objects o SET key = NULL WHERE id = ANY (freed) AND NOT EXISTS (SELECT FROM attachments WHERE object = o.id);
    RETURN cardinality(freed) < most;
END $$;


--
-- Name: erase_content(uuid[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.erase_content(ids uuid[]) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: tasks; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.tasks (
    id uuid NOT NULL,
    owner uuid NOT NULL,
    context uuid NOT NULL,
    "position" bigint NOT NULL,
    updated bigint NOT NULL,
    node bigint,
    state smallint NOT NULL,
    stripe smallint NOT NULL,
    listed boolean NOT NULL,
    counted boolean NOT NULL,
    hooked boolean NOT NULL,
    agent bytea NOT NULL,
    caller bytea NOT NULL,
    context_id bytea NOT NULL,
    agent_task bytea NOT NULL,
    agent_context bytea NOT NULL,
    endpoint bytea NOT NULL,
    queued bigint,
    session text,
    renewed bigint DEFAULT 0 NOT NULL,
    tail_node bigint,
    tail_since bigint
)
WITH (fillfactor='85', autovacuum_vacuum_scale_factor='0.05');


--
-- Name: erase_tasks(uuid[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.erase_tasks(ids uuid[]) RETURNS SETOF a2a_gateway.tasks
    LANGUAGE plpgsql
    AS $$
DECLARE
    went tasks[] := ARRAY(SELECT t FROM tasks t WHERE id = ANY (ids) ORDER BY id FOR UPDATE);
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
    RETURN QUERY SELECT * FROM unnest(went);
END $$;


--
-- Name: erase_tasks_and_tokens(bigint, uuid[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.erase_tasks_and_tokens(me bigint, ids uuid[]) RETURNS SETOF a2a_gateway.tasks
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE journals SET epoch = txid_current()
    WHERE node <> me AND node = ANY (ARRAY(SELECT tail_node FROM tasks WHERE id = ANY (ids) ORDER BY id FOR UPDATE));
    RETURN QUERY SELECT * FROM erase_tasks(ids);
    UPDATE journal_entries SET contents = ARRAY(
        SELECT CASE WHEN task = ANY (ids) THEN '' ELSE content END FROM unnest(tasks, contents) item (task, content))
    WHERE node = ANY (ARRAY(SELECT node FROM journals)) AND tasks && ids;
END $$;


--
-- Name: extend_logs(bigint, bigint, boolean, bigint, uuid[], bigint[], bytea[], a2a_gateway.increment[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.extend_logs(me bigint, stamp bigint, alone boolean, known bigint, tasks_in uuid[], positions_in bigint[], contents_in bytea[], batch a2a_gateway.increment[]) RETURNS TABLE(item integer, why text, holder uuid, woken text, epoch bigint)
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: finish_erasing(); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.finish_erasing() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    ids uuid[] := ARRAY(SELECT task FROM erased ORDER BY task LIMIT 200 FOR UPDATE SKIP LOCKED);
BEGIN
    IF erase_content(ids) THEN
        DELETE FROM erased WHERE task = ANY (ids);
    END IF;
    RETURN cardinality(ids) > 0;
END $$;


--
-- Name: is_repeated(bigint, a2a_gateway.tasks, bigint, bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.is_repeated(me bigint, t a2a_gateway.tasks, log_end bigint, content bytea) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT EXISTS (
        SELECT FROM appends p
        WHERE p.task = t.id AND p.position = log_end AND p.writer = me AND p.outline = content
            AND t.position = log_end AND coalesce(t.node, me) = me)$$;


--
-- Name: lock_objects(a2a_gateway.file[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.lock_objects(files a2a_gateway.file[]) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN cardinality(files) = cardinality(ARRAY(
        SELECT id FROM objects
        WHERE id = ANY (ARRAY(SELECT object FROM unnest(files))) AND (key IS NOT NULL OR writer IS NOT NULL)
        ORDER BY id FOR UPDATE));
END $$;


--
-- Name: log_end(uuid, bigint, bigint, bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.log_end(task uuid, of_node bigint, since bigint, stored bigint) RETURNS bigint
    LANGUAGE sql STABLE
    AS $_$SELECT CASE WHEN $2 IS NULL THEN $4 ELSE tail_end($1, $2, $3, $4) END$_$;


--
-- Name: mark_due(bigint, uuid, bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.mark_due(me bigint, of_task uuid, log_end bigint) RETURNS SETOF text
    LANGUAGE sql
    AS $$
    UPDATE webhooks SET due = 0, node = me WHERE task = of_task AND due IS NULL AND NOT given_up AND delivered < log_end
    RETURNING receiver$$;


--
-- Name: put_webhook(bigint, uuid, bigint, bytea, text, bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.put_webhook(me bigint, of_task uuid, log_end bigint, named bytea, origin text, config bytea) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    was webhooks;
BEGIN
    SELECT * INTO was FROM webhooks WHERE task = of_task AND name = named;
    IF was.webhook = config AND NOT was.given_up THEN
        RETURN false;
    ELSIF FOUND THEN
        PERFORM delete_webhook(of_task, named);
    END IF;
    INSERT INTO webhooks (task, node, delivered, due, name, receiver, webhook)
    VALUES (of_task, me, coalesce(was.delivered, log_end), CASE WHEN was.delivered < log_end THEN 0 END,
        named, origin, config);
    UPDATE tasks SET hooked = true WHERE id = of_task AND NOT hooked;
    RETURN coalesce(was.delivered < log_end, false);
END $$;


--
-- Name: recount(a2a_gateway.tasks[], a2a_gateway.tasks[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.recount(came a2a_gateway.tasks[], went a2a_gateway.tasks[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: recount_all(a2a_gateway.tasks[], a2a_gateway.tasks[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.recount_all(came a2a_gateway.tasks[], went a2a_gateway.tasks[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM recount(came, went);
    INSERT INTO totals
    SELECT agent, state, stripe, sum(change)
    FROM (SELECT *, 1 AS change FROM unnest(came) UNION ALL SELECT *, -1 FROM unnest(went)) t
    GROUP BY 1, 2, 3 HAVING sum(change) <> 0 ORDER BY 1, 2, 3
    ON CONFLICT (agent, state, stripe) DO UPDATE SET tasks = totals.tasks + excluded.tasks;
END $$;


--
-- Name: refuse_format_1(); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.refuse_format_1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF current_setting('application_name') LIKE 'a2a-gateway %'
        AND current_setting('a2a_gateway.format', true) IS NULL THEN
        RAISE 'the store has been upgraded to a newer format; upgrade this gateway';
    END IF;
    RETURN NULL;
END $$;


--
-- Name: remove_abandoned_journals(); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.remove_abandoned_journals() RETURNS void
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: remove_letter(bigint, bigint, boolean); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.remove_letter(me bigint, letter bigint, deliver boolean) RETURNS SETOF text
    LANGUAGE plpgsql
    AS $$
DECLARE
    t tasks;
    named bytea;
    woken text;
BEGIN
    SELECT * INTO t FROM tasks WHERE id = (SELECT task FROM dead_letters WHERE id = letter) FOR UPDATE;
    DELETE FROM dead_letters WHERE id = letter RETURNING webhook INTO named;
    IF FOUND THEN
        UPDATE webhooks SET given_up = false, node = me, due = CASE WHEN deliver THEN 0 END,
            delivered = CASE WHEN deliver THEN delivered ELSE t.position END
        WHERE task = t.id AND name = named RETURNING CASE WHEN deliver THEN receiver END INTO woken;
        RETURN NEXT woken;
    END IF;
END $$;


--
-- Name: remove_object(uuid); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.remove_object(unused uuid) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM pieces WHERE object = unused AND number = ANY (ARRAY(SELECT number FROM pieces WHERE object = unused LIMIT 64));
    IF EXISTS (SELECT FROM pieces WHERE object = unused) THEN
        RETURN false;
    END IF;
    DELETE FROM objects WHERE id = unused;
    RETURN true;
END $$;


--
-- Name: renew_leases(bigint, interval, interval); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.renew_leases(me bigint, lease interval, steady interval) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    moment timestamptz := clock_timestamp();
    may_judge boolean;
    silent bigint;
BEGIN
    INSERT INTO gateways AS n VALUES (me, 'alive', moment, moment)
    ON CONFLICT (id) DO UPDATE
        SET status = 'alive', seen = moment, since = CASE WHEN n.seen < moment - steady THEN moment ELSE n.since END
        WHERE n.status <> 'left'
    RETURNING since <= moment - steady INTO may_judge;

    IF may_judge THEN
        FOR silent IN SELECT id FROM gateways WHERE status = 'alive' AND seen < moment - lease FOR UPDATE SKIP LOCKED LOOP
            UPDATE gateways SET status = 'lapsed' WHERE id = silent;
            -- A node that froze while it was sending or being answered may hold a lock after all, and one that
            -- does not read its notifications keeps the server from discarding any.
            PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE application_name = 'a2a-gateway ' || silent AND datname = current_database()
                AND usename = current_user;
        END LOOP;
        DELETE FROM gateways WHERE id IN (
            SELECT id FROM gateways n WHERE status <> 'alive' AND seen < moment - interval '1 hour'
                AND NOT EXISTS (SELECT FROM tasks WHERE node = n.id)
                AND NOT EXISTS (SELECT FROM webhooks WHERE node = n.id AND due IS NOT NULL)
            FOR UPDATE SKIP LOCKED);
        DELETE FROM requests WHERE ticket IN (
            SELECT ticket FROM requests WHERE made < moment - 2 * lease FOR UPDATE SKIP LOCKED);
    END IF;
    RETURN (SELECT count(*) FROM gateways WHERE status = 'alive');
END $$;


--
-- Name: settle_own_task(bigint, bigint, uuid); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.settle_own_task(me bigint, stamp bigint, task uuid) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM settle_tail(me, stamp, t)
    FROM (SELECT t FROM tasks t WHERE id = task AND node = me AND tail_node IS NOT NULL FOR UPDATE) locked;
END $$;


--
-- Name: settle_tail(bigint, bigint, a2a_gateway.tasks); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.settle_tail(me bigint, stamp bigint, INOUT t a2a_gateway.tasks) RETURNS a2a_gateway.tasks
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: sweep_journal(bigint, bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.sweep_journal(me bigint, below bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM settle_tail(me, below, t) FROM (
        SELECT t FROM tasks t WHERE node = me AND tail_node = me AND tail_since < below LIMIT 64 FOR UPDATE SKIP LOCKED
    ) locked;
    RETURN trim_journal(me);
END $$;


--
-- Name: tail_end(uuid, bigint, bigint, bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.tail_end(task uuid, of_node bigint, since bigint, stored bigint) RETURNS bigint
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN coalesce((SELECT r.position FROM tail_rows(task, of_node, since, stored, 1) r), stored);
END $$;


--
-- Name: tail_rows(uuid, bigint, bigint, bigint, integer); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.tail_rows(task uuid, of_node bigint, since bigint, after bigint, most integer) RETURNS TABLE("position" bigint, content bytea)
    LANGUAGE plpgsql STABLE STRICT
    AS $$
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


--
-- Name: trim_journal(bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.trim_journal(of_node bigint) RETURNS bigint
    LANGUAGE sql
    AS $_$
    WITH needed AS (SELECT min(tail_since) AS since FROM tasks WHERE node IS NOT NULL AND tail_node = $1),
        gone AS (
            DELETE FROM journal_entries
            WHERE node = $1 AND id < (SELECT coalesce(since, 9223372036854775807) FROM needed))
    SELECT since FROM needed$_$;


--
-- Name: appends; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.appends (
    task uuid NOT NULL,
    "position" bigint NOT NULL,
    writer bigint NOT NULL,
    retry_key uuid,
    outline bytea NOT NULL,
    artifacts bytea
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY a2a_gateway.appends ALTER COLUMN outline SET STORAGE EXTERNAL;
ALTER TABLE ONLY a2a_gateway.appends ALTER COLUMN artifacts SET STORAGE EXTERNAL;


--
-- Name: attachments; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.attachments (
    task uuid NOT NULL,
    object uuid NOT NULL,
    digest bytea NOT NULL
);


--
-- Name: counts; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.counts (
    scope uuid NOT NULL,
    state smallint NOT NULL,
    listed boolean NOT NULL,
    stripe smallint NOT NULL,
    agent bytea,
    caller bytea,
    tasks bigint NOT NULL
)
WITH (fillfactor='50');


--
-- Name: dead_letters; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.dead_letters (
    id bigint NOT NULL,
    at bigint NOT NULL,
    task uuid NOT NULL,
    agent bytea NOT NULL,
    caller bytea NOT NULL,
    kind bytea NOT NULL,
    reason bytea NOT NULL,
    webhook bytea
);


--
-- Name: dead_letters_id_seq; Type: SEQUENCE; Schema: a2a_gateway; Owner: -
--

ALTER TABLE a2a_gateway.dead_letters ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME a2a_gateway.dead_letters_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: documents; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.documents (
    kind smallint NOT NULL,
    name bytea NOT NULL,
    content bytea NOT NULL
);


--
-- Name: erased; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.erased (
    task uuid NOT NULL
);


--
-- Name: format; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.format (
    version integer
);


--
-- Name: gateways; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.gateways (
    id bigint NOT NULL,
    status text NOT NULL,
    seen timestamp with time zone NOT NULL,
    since timestamp with time zone NOT NULL,
    CONSTRAINT nodes_status_check CHECK ((status = ANY (ARRAY['alive'::text, 'lapsed'::text, 'left'::text])))
);


--
-- Name: journal_entries; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.journal_entries (
    node bigint NOT NULL,
    id bigint NOT NULL,
    tasks uuid[] NOT NULL,
    positions bigint[] NOT NULL,
    contents bytea[] NOT NULL
)
WITH (toast_tuple_target='8160');
ALTER TABLE ONLY a2a_gateway.journal_entries ALTER COLUMN tasks SET STORAGE EXTERNAL;
ALTER TABLE ONLY a2a_gateway.journal_entries ALTER COLUMN positions SET STORAGE EXTERNAL;
ALTER TABLE ONLY a2a_gateway.journal_entries ALTER COLUMN contents SET STORAGE EXTERNAL;


--
-- Name: journals; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.journals (
    node bigint NOT NULL,
    epoch bigint NOT NULL
);


--
-- Name: objects; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.objects (
    id uuid NOT NULL,
    key uuid,
    writer bigint,
    pieces bigint NOT NULL,
    bucket text
);


--
-- Name: pieces; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.pieces (
    object uuid NOT NULL,
    number bigint NOT NULL,
    bytes bytea NOT NULL
);
ALTER TABLE ONLY a2a_gateway.pieces ALTER COLUMN bytes SET STORAGE EXTERNAL;


--
-- Name: requests; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE UNLOGGED TABLE a2a_gateway.requests (
    ticket bigint NOT NULL,
    node bigint NOT NULL,
    task uuid NOT NULL,
    made timestamp with time zone DEFAULT now() NOT NULL,
    taken boolean DEFAULT false NOT NULL,
    request bytea NOT NULL,
    answer bytea
);


--
-- Name: retry_keys; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.retry_keys (
    key uuid NOT NULL,
    task uuid NOT NULL,
    turn bigint NOT NULL
);


--
-- Name: summaries; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.summaries (
    task uuid NOT NULL,
    content bytea NOT NULL
);


--
-- Name: totals; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.totals (
    agent bytea NOT NULL,
    state smallint NOT NULL,
    stripe smallint NOT NULL,
    tasks bigint NOT NULL
)
WITH (fillfactor='50');


--
-- Name: webhooks; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.webhooks (
    id bigint NOT NULL,
    task uuid NOT NULL,
    node bigint NOT NULL,
    delivered bigint NOT NULL,
    failures bigint DEFAULT 0 NOT NULL,
    due bigint,
    given_up boolean DEFAULT false NOT NULL,
    name bytea NOT NULL,
    receiver text NOT NULL,
    webhook bytea NOT NULL
);


--
-- Name: webhooks_id_seq; Type: SEQUENCE; Schema: a2a_gateway; Owner: -
--

ALTER TABLE a2a_gateway.webhooks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME a2a_gateway.webhooks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Data for Name: appends; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8ac9-7013-acbf-a1648c09e4b6', 2, 4440015532261318066, '67c3a1c0-b6ae-79c0-a579-44907917152c', '\x0002000f8703a1687265636569766564a36261741b000001a2e1db8ac9676d657373616765bf696d6573736167654964782439663932613436382d313336342d343663312d383634382d32393134626164373962376569636f6e746578744964782430316132653164622d386163392d386530382d616131342d663031646238353464666465667461736b4964782430316132653164622d386163392d373031332d616362662d61313634386330396534623664726f6c6569524f4c455f5553455265706172747384bf647465787464776f726bffbf63726177440001feff6866696c656e616d6566c3a92e62696e696d656469615479706578186170706c69636174696f6e2f6f637465742d73747265616dffbf646461746178287b227a223a5b312c312e352c6e756c6c5d2c226964223a393030373139393235343734303939337d686d65746164617461737b226e6f7465223a22615c6e5c22625c22227dffbf6375726c7568747470733a2f2f6578616d706c652e636f6d2f61ffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8ac9-7013-acbf-a1648c09e4b6', 11, 4440015532261318066, NULL, '\x0009000f8701a1666c696e6b6564a3667461736b4964782466623439343562352d326338392d343465662d616637662d34356463613232373866633269636f6e746578744964782465303065323930302d336631302d346561372d383230312d32326138353133636362383868656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3bde171a0fbc5200ff000834a1686172746966616374a1686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff01610843a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66617070656e64f5656a6f696e73f501620001630001640001650f42a166737461747573a166737461747573bf657374617465745441534b5f53544154455f434f4d504c455445446974696d657374616d70821a6b3bde171a2dd60240ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8cdf-739a-9632-afc277cf95d3', 2, 4440015532261318066, '64afc598-90c5-c588-72c0-c4b8b1ec7bd0', '\x0002000fde01a1687265636569766564a36261741b000001a2e1db8cdf676d657373616765bf696d6573736167654964782431666438386566612d323062322d346430382d383462632d63313532326662613637643069636f6e746578744964782430316132653164622d386364662d383162312d623036622d623166376634353038373834667461736b4964782430316132653164622d386364662d373339612d393633322d61666332373763663935643364726f6c6569524f4c455f5553455265706172747381bf6474657874646661696cffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8cdf-739a-9632-afc277cf95d3', 5, 4440015532261318066, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782433306266303231342d616134332d343134642d383836662d35363866306439326165653869636f6e746578744964782432356330366332372d663037392d343864322d383535642d39346563346564336662336568656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f3fa166737461747573a166737461747573bf657374617465715441534b5f53544154455f4641494c45446974696d657374616d70821a6b3bde171a2e6e98c0ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8cee-73d5-89a8-44aab1d3c6b2', 4, 4440015532261318066, 'b0c0e28b-b1c8-cbfc-f872-d4a546eeb2d1', '\x0004000fb101a1687265636569766564a26261741b000001a2e1db8ce9676d657373616765bf696d6573736167654964782433336565396430382d646436332d343235382d616631332d64646339316236393638303269636f6e746578744964676d6164652d7570667461736b4964782430316132653164622d386365652d373364352d383961382d34346161623164336336623264726f6c6569524f4c455f5553455265706172747381bf64746578746361736bffff000f2da1666c696e6b6564a3667461736b49646069636f6e746578744964676d6164652d757068656e64706f696e7460000f086777617463686564000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8cee-73d5-89a8-44aab1d3c6b2', 7, 4440015532261318066, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782434613464393838652d663261632d346534312d393935662d38613536656234353631663669636f6e746578744964782461363065373562382d623666632d346632342d386166642d38316333626361343262396668656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f56a166737461747573a266737461747573bf65737461746578195441534b5f53544154455f494e5055545f52455155495245446974696d657374616d70821a6b3bde171a2f814140ff646d61726b1b0f319dec3769bbe400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8cfa-72f0-a9eb-30d8def19e51', 2, 4440015532261318066, '6d77b8be-f19e-4e5b-7c75-d7a8f0a4c075', '\x0002000fe801a1687265636569766564a46261741b000001a2e1db8cfa676d657373616765bf696d6573736167654964782465353838363663372d343665352d343563612d613030372d35366634336635326662633369636f6e746578744964782430316132653164622d386366612d383138332d616661322d363862386334373034353431667461736b4964782430316132653164622d386366612d373266302d613965622d33306438646566313965353164726f6c6569524f4c455f5553455265706172747381bf647465787464686f6c64ffff686465746163686564f56c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8cfa-72f0-a9eb-30d8def19e51', 6, 4440015532261318066, NULL, '\x0004000f8701a1666c696e6b6564a3667461736b4964782433313034333139342d316235302d343330332d396136302d65656465613061393934343769636f6e746578744964782466613432303835332d333361392d343631622d396562392d34613963656336626136366568656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e0100083ca1686172746966616374a2686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66697352656164f5046f6e65200f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3bde171a30479e80ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8cfa-72f0-a9eb-30d8def19e51', 7, 4440015532261318066, NULL, '\x0001000f12a16f63616e63656c526571756573746564a000', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8cfa-72f0-a9eb-30d8def19e51', 9, 4440015532261318066, NULL, '\x0002000f0f6e63616e63656c416e737765726564000f41a166737461747573a166737461747573bf657374617465735441534b5f53544154455f43414e43454c45446974696d657374616d70821a6b3bde171a342770c0ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8d49-70ec-912c-4fc12ace110d', 2, 4440015532261318066, 'fe213bc9-e8a0-49e7-9c5c-d3412b01bfec', '\x0002000fdd01a1687265636569766564a36261741b000001a2e1db8d49676d657373616765bf696d6573736167654964782432373030653262632d663531642d343463372d616637642d36633266346538343432366569636f6e746578744964782430316132653164622d386434392d383339362d393435632d363935323161613262376264667461736b4964782430316132653164622d386434392d373065632d393132632d34666331326163653131306464726f6c6569524f4c455f5553455265706172747381bf64746578746361736bffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8d49-70ec-912c-4fc12ace110d', 5, 4440015532261318066, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782466353631303965612d316162662d343038332d386134362d31333539653661623562343969636f6e746578744964782430623861313037352d646337302d346434632d626431312d62373438333932633935613768656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f56a166737461747573a266737461747573bf65737461746578195441534b5f53544154455f494e5055545f52455155495245446974696d657374616d70821a6b3bde171a34cf4980ff646d61726b1b0f319dec3769bbe400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8d49-70ec-912c-4fc12ace110d', 7, 4440015532261318066, NULL, '\x0002000fcf01a1687265636569766564a26261741b000001a2e1db8d52676d657373616765bf696d6573736167654964782465303364633932652d633166312d343264332d396531302d66353331613130353363373969636f6e746578744964782430316132653164622d386434392d383339362d393435632d363935323161613262376264667461736b4964782430316132653164622d386434392d373065632d393132632d34666331326163653131306464726f6c6569524f4c455f5553455265706172747381bf647465787463796573ffff000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8d49-70ec-912c-4fc12ace110d', 11, 4440015532261318066, NULL, '\x0004000f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3bde171a35a4e900ff000f11a1686163636570746564a1647475726e06000847a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff696c6173744368756e6bf566697352656164f5037965730f42a166737461747573a166737461747573bf657374617465745441534b5f53544154455f434f4d504c455445446974696d657374616d70821a6b3bde171a35a4e900ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8d64-77f5-bcf4-4b0e9313d31c', 2, 4440015532261318066, '3bceb15b-1b98-6dc1-dbe3-cd42e945530c', '\x0002000fe801a1687265636569766564a46261741b000001a2e1db8d64676d657373616765bf696d6573736167654964782430633766623361332d616235662d343766332d396631322d61613932613361663362396569636f6e746578744964782430316132653164622d386436342d383936632d386366652d393862633136663161383232667461736b4964782430316132653164622d386436342d373766352d626366342d34623065393331336433316364726f6c6569524f4c455f5553455265706172747381bf647465787464686f6c64ffff686465746163686564f56c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8d64-77f5-bcf4-4b0e9313d31c', 6, 4440015532261318066, NULL, '\x0004000f8701a1666c696e6b6564a3667461736b4964782434306361626465362d623538662d343465632d613934392d35363938303636333038396569636f6e746578744964782431633932636335352d653865322d343932352d616134392d36356266623566613066653068656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e0100083ca1686172746966616374a2686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66697352656164f5046f6e65200f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3bde171a3689cac0ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e1db-8d64-77f5-bcf4-4b0e9313d31c', 18, 4440015532261318066, NULL, '\x020c000843a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66617070656e64f5656a6f696e73f502302000023120000232200002332000023420000235200002362000023720000238200002392000033130200003313120', NULL);


--
-- Data for Name: attachments; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: counts; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 4, true, 18, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 5, true, 18, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 1, false, 18, '\x7769746e657373', '\x', 0);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 3, true, 18, '\x7769746e657373', '\x', 2);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 6, true, 18, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 1, true, 18, '\x7769746e657373', '\x', 0);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 2, true, 18, '\x7769746e657373', '\x', 1);


--
-- Data for Name: dead_letters; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.dead_letters OVERRIDING SYSTEM VALUE VALUES (1, 1799085591779, '01a2e1db-8cdf-739a-9632-afc277cf95d3', '\x7769746e657373', '\x', '\x226167656e745f6661696c656422', '\x746865206167656e742773207461736b206661696c65642c2077697468206e6f20726561736f6e20676976656e', NULL);


--
-- Data for Name: documents; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.documents VALUES (3, '\x', '\x108c8ecc4025989f5f5943ec3da03aeb156d6a10121c2aa7c29440ecc5f7113b');
INSERT INTO a2a_gateway.documents VALUES (2, '\x7769746e657373', '\x33313533363030303030303030');
INSERT INTO a2a_gateway.documents VALUES (1, '\x7769746e657373', '\x7b22736f75726365223a2265373736393966623639643134316136306635336664646135373032386235643866613232636231613261643331323961316231656135346532396539613439222c226c6f636174696f6e223a302c2263617264223a7b226e616d65223a225769746e657373222c226465736372697074696f6e223a225769746e657373222c22737570706f72746564496e7465726661636573223a5b7b2275726c223a22687474703a2f2f3132372e302e302e313a3139373431222c2270726f746f636f6c42696e64696e67223a224a534f4e525043222c2270726f746f636f6c56657273696f6e223a22312e30227d5d2c2276657273696f6e223a22302e302e30222c226361706162696c6974696573223a7b2273747265616d696e67223a747275657d2c2264656661756c74496e7075744d6f646573223a5b22746578742f706c61696e225d2c2264656661756c744f75747075744d6f646573223a5b22746578742f706c61696e225d2c22736b696c6c73223a5b5d7d7d');


--
-- Data for Name: erased; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: format; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.format VALUES (2);


--
-- Data for Name: gateways; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.gateways VALUES (0, 'left', 'infinity', 'infinity');
INSERT INTO a2a_gateway.gateways VALUES (4440015532261318066, 'alive', '2027-01-04 17:59:51.121579+00', '2027-01-04 17:59:51.121579+00');


--
-- Data for Name: journal_entries; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.journal_entries VALUES (4440015532261318066, 975690, '{01a2e1db-8d64-77f5-bcf4-4b0e9313d31c}', '{106}', '{"\\x02580c0003313220000331332000033134200003313520000331362000033137200003313820000331392000033230200003323120000332322000033233200003323420000332352000033236200003323720000332382000033239200003333020000333312000033332200003333320000333342000033335200003333620000333372000033338200003333920000334302000033431200003343220000334332000033434200003343520000334362000033437200003343820000334392000033530200003353120000335322000033533200003353420000335352000033536200003353720000335382000033539200003363020000336312000033632200003363320000336342000033635200003363620000336372000033638200003363920000337302000033731200003373220000337332000033734200003373520000337362000033737200003373820000337392000033830200003383120000338322000033833200003383420000338352000033836200003383720000338382000033839200003393020000339312000033932200003393320000339342000033935200003393620000339372000033938200003393920"}');


--
-- Data for Name: journals; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.journals VALUES (4440015532261318066, 734);


--
-- Data for Name: objects; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: pieces; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: requests; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: retry_keys; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.retry_keys VALUES ('67c3a1c0-b6ae-79c0-a579-44907917152c', '01a2e1db-8ac9-7013-acbf-a1648c09e4b6', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('64afc598-90c5-c588-72c0-c4b8b1ec7bd0', '01a2e1db-8cdf-739a-9632-afc277cf95d3', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('b0c0e28b-b1c8-cbfc-f872-d4a546eeb2d1', '01a2e1db-8cee-73d5-89a8-44aab1d3c6b2', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('6d77b8be-f19e-4e5b-7c75-d7a8f0a4c075', '01a2e1db-8cfa-72f0-a9eb-30d8def19e51', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('fe213bc9-e8a0-49e7-9c5c-d3412b01bfec', '01a2e1db-8d49-70ec-912c-4fc12ace110d', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('3bceb15b-1b98-6dc1-dbe3-cd42e945530c', '01a2e1db-8d64-77f5-bcf4-4b0e9313d31c', 1);


--
-- Data for Name: summaries; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: tasks; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.tasks VALUES ('01a2e1db-8ac9-7013-acbf-a1648c09e4b6', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '5e18e2f0-d970-8c63-b64a-ceb0e33ffa4c', 11, 1799085591769, NULL, 3, 18, true, false, false, '\x7769746e657373', '\x', '\x30316132653164622d386163392d386530382d616131342d663031646238353464666465', '\x66623439343562352d326338392d343465662d616637662d343564636132323738666332', '\x65303065323930302d336631302d346561372d383230312d323261383531336363623838', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, NULL, NULL);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e1db-8cdf-739a-9632-afc277cf95d3', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 'a26805eb-381e-8a96-8eb2-11429cfc24cf', 5, 1799085591779, NULL, 4, 18, true, false, false, '\x7769746e657373', '\x', '\x30316132653164622d386364662d383162312d623036622d623166376634353038373834', '\x33306266303231342d616134332d343134642d383836662d353638663064393261656538', '\x32356330366332372d663037392d343864322d383535642d393465633465643366623365', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, NULL, NULL);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e1db-8cee-73d5-89a8-44aab1d3c6b2', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '4afd4c98-7f55-87c3-a0d7-6d1d47ca2e5b', 7, 1799085591797, 4440015532261318066, 6, 18, true, false, true, '\x7769746e657373', '\x', '\x6d6164652d7570', '\x34613464393838652d663261632d346534312d393935662d386135366562343536316636', '\x61363065373562382d623666632d346632342d386166642d383163336263613432623966', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, NULL, NULL);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e1db-8cfa-72f0-a9eb-30d8def19e51', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '21a0e9f7-3f2f-8a54-8119-699c17974dbc', 9, 1799085591875, NULL, 5, 18, true, false, false, '\x7769746e657373', '\x', '\x30316132653164622d386366612d383138332d616661322d363862386334373034353431', '\x33313034333139342d316235302d343330332d396136302d656564656130613939343437', '\x66613432303835332d333361392d343631622d396562392d346139636563366261363665', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, NULL, NULL);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e1db-8d49-70ec-912c-4fc12ace110d', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '42eb4c6f-8d82-8743-87a2-e74b16b02714', 11, 1799085591900, NULL, 3, 18, true, false, false, '\x7769746e657373', '\x', '\x30316132653164622d386434392d383339362d393435632d363935323161613262376264', '\x66353631303965612d316162662d343038332d386134362d313335396536616235623439', '\x30623861313037352d646337302d346434632d626431312d623734383339326339356137', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 1799085591890, NULL, NULL);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e1db-8d64-77f5-bcf4-4b0e9313d31c', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '0ac8f5d4-382d-84e1-b82e-e1c36c345efb', 18, 1799085591915, 4440015532261318066, 2, 18, true, false, false, '\x7769746e657373', '\x', '\x30316132653164622d386436342d383936632d386366652d393862633136663161383232', '\x34306361626465362d623538662d343465632d613934392d353639383036363330383965', '\x31633932636335352d653865322d343932352d616134392d363562666235666130666530', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, 4440015532261318066, 964064);


--
-- Data for Name: totals; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 4, 18, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 5, 18, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 3, 18, 2);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 6, 18, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 1, 18, 0);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 2, 18, 1);


--
-- Data for Name: webhooks; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.webhooks OVERRIDING SYSTEM VALUE VALUES (1, '01a2e1db-8cee-73d5-89a8-44aab1d3c6b2', 4440015532261318066, 0, 1, 1799085592952, false, '\x39653532643332302d653230612d386265372d383337372d643162616630383338333766', 'http://127.0.0.1:19741', '\x7b22636f6e666967223a7b226964223a2239653532643332302d653230612d386265372d383337372d643162616630383338333766222c227461736b4964223a2230316132653164622d386365652d373364352d383961382d343461616231643363366232222c2275726c223a22687474703a2f2f3132372e302e302e313a31393734312f686f6f6b222c22746f6b656e223a22612d746f6b656e227d2c226469616c656374223a22312e30222c227461736b416c696173223a6e756c6c7d');


--
-- Name: dead_letters_id_seq; Type: SEQUENCE SET; Schema: a2a_gateway; Owner: -
--

SELECT pg_catalog.setval('a2a_gateway.dead_letters_id_seq', 1, true);


--
-- Name: webhooks_id_seq; Type: SEQUENCE SET; Schema: a2a_gateway; Owner: -
--

SELECT pg_catalog.setval('a2a_gateway.webhooks_id_seq', 1, true);


--
-- Name: appends appends_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.appends
    ADD CONSTRAINT appends_pkey PRIMARY KEY (task, "position");


--
-- Name: attachments attachments_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.attachments
    ADD CONSTRAINT attachments_pkey PRIMARY KEY (task, digest);


--
-- Name: counts counts_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.counts
    ADD CONSTRAINT counts_pkey PRIMARY KEY (scope, state, listed, stripe);


--
-- Name: dead_letters dead_letters_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (id);


--
-- Name: documents documents_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.documents
    ADD CONSTRAINT documents_pkey PRIMARY KEY (kind, name);


--
-- Name: erased erased_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.erased
    ADD CONSTRAINT erased_pkey PRIMARY KEY (task);


--
-- Name: journal_entries journal_entries_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.journal_entries
    ADD CONSTRAINT journal_entries_pkey PRIMARY KEY (node, id);


--
-- Name: journals journals_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.journals
    ADD CONSTRAINT journals_pkey PRIMARY KEY (node);


--
-- Name: gateways nodes_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.gateways
    ADD CONSTRAINT nodes_pkey PRIMARY KEY (id);


--
-- Name: objects objects_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.objects
    ADD CONSTRAINT objects_pkey PRIMARY KEY (id);


--
-- Name: pieces pieces_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.pieces
    ADD CONSTRAINT pieces_pkey PRIMARY KEY (object, number);


--
-- Name: requests requests_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (ticket);


--
-- Name: retry_keys retry_keys_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.retry_keys
    ADD CONSTRAINT retry_keys_pkey PRIMARY KEY (key);


--
-- Name: summaries summaries_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.summaries
    ADD CONSTRAINT summaries_pkey PRIMARY KEY (task);


--
-- Name: tasks tasks_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);


--
-- Name: totals totals_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.totals
    ADD CONSTRAINT totals_pkey PRIMARY KEY (agent, state, stripe);


--
-- Name: webhooks webhooks_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);


--
-- Name: attachments_by_object; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX attachments_by_object ON a2a_gateway.attachments USING btree (object);


--
-- Name: counts_by_agent; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX counts_by_agent ON a2a_gateway.counts USING btree (agent) WHERE (agent IS NOT NULL);


--
-- Name: dead_letters_by_task; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX dead_letters_by_task ON a2a_gateway.dead_letters USING btree (task);


--
-- Name: dead_letters_by_time; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX dead_letters_by_time ON a2a_gateway.dead_letters USING btree (at);


--
-- Name: objects_by_key; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX objects_by_key ON a2a_gateway.objects USING btree (key) WHERE (key IS NOT NULL);


--
-- Name: objects_not_in_use; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX objects_not_in_use ON a2a_gateway.objects USING btree (id) WHERE (key IS NULL);


--
-- Name: tasks_by_agent; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX tasks_by_agent ON a2a_gateway.tasks USING btree (agent, state, updated, id);


--
-- Name: tasks_by_context; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX tasks_by_context ON a2a_gateway.tasks USING btree (context, counted, state, listed, updated, id);


--
-- Name: tasks_by_node; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX tasks_by_node ON a2a_gateway.tasks USING btree (node) WHERE (node IS NOT NULL);


--
-- Name: tasks_by_owner; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX tasks_by_owner ON a2a_gateway.tasks USING btree (owner, state, listed, updated, id);


--
-- Name: tasks_queued; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX tasks_queued ON a2a_gateway.tasks USING btree (context, queued, id) WHERE (queued IS NOT NULL);


--
-- Name: webhooks_by_task; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX webhooks_by_task ON a2a_gateway.webhooks USING btree (task);


--
-- Name: webhooks_due; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX webhooks_due ON a2a_gateway.webhooks USING btree (node, "left"(receiver, 300), due, id) WHERE (due IS NOT NULL);


--
-- Name: dead_letters format_1; Type: TRIGGER; Schema: a2a_gateway; Owner: -
--

CREATE TRIGGER format_1 BEFORE INSERT OR DELETE OR UPDATE ON a2a_gateway.dead_letters FOR EACH STATEMENT EXECUTE FUNCTION a2a_gateway.refuse_format_1();


--
-- Name: webhooks format_1; Type: TRIGGER; Schema: a2a_gateway; Owner: -
--

CREATE TRIGGER format_1 BEFORE INSERT OR DELETE OR UPDATE ON a2a_gateway.webhooks FOR EACH STATEMENT EXECUTE FUNCTION a2a_gateway.refuse_format_1();


--
-- PostgreSQL database dump complete
--



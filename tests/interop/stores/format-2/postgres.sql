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
	session text,
	lineage bytea,
	path bytea,
	for_user bytea,
	tree_limit bigint,
	delegation_closed boolean,
	cascades boolean,
	message_ids bytea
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
-- Name: descendants_first(uuid[], bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.descendants_first(ids uuid[], most bigint) RETURNS uuid[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    below uuid[];
BEGIN
    PERFORM FROM tasks WHERE id = ANY (ids) ORDER BY id FOR UPDATE;
    below := ARRAY(
        SELECT d.id FROM unnest(ids) given (task),
            LATERAL (SELECT path_to(task, (SELECT path FROM tasks WHERE id = task)) AS path OFFSET 0) p,
            LATERAL (SELECT id FROM tasks_below(p.path) LIMIT most) d
        LIMIT most);
    RETURN CASE WHEN cardinality(below) > 0 THEN below ELSE ids END;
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
    tail_since bigint,
    lineage bytea,
    path bytea,
    for_user bytea,
    delegation_closed boolean DEFAULT false NOT NULL,
    message_ids bytea DEFAULT '\x'::bytea NOT NULL
)
WITH (fillfactor='85', autovacuum_vacuum_scale_factor='0.05');


--
-- Name: erase_selected(bigint, uuid, bytea, bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.erase_selected(me bigint, one_task uuid, of_caller bytea, most bigint) RETURNS SETOF a2a_gateway.tasks
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: erase_tasks(uuid[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.erase_tasks(ids uuid[]) RETURNS SETOF a2a_gateway.tasks
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: erase_tasks_and_tokens(bigint, uuid[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.erase_tasks_and_tokens(me bigint, ids uuid[]) RETURNS SETOF a2a_gateway.tasks
    LANGUAGE plpgsql
    AS $$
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
-- Name: ids_in(bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.ids_in(path bytea) RETURNS uuid[]
    LANGUAGE sql IMMUTABLE
    AS $_$ SELECT ARRAY(SELECT encode(substr($1, start, 16), 'hex')::uuid FROM generate_series(1, length($1), 16) start) $_$;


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
-- Name: lock_tree(bytea, boolean); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.lock_tree(above bytea, wait boolean) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
DECLARE
    ancestors uuid[] := ids_in(above);
    tree bigint := hashtextextended(ancestors[1]::text, 0);
BEGIN
    IF wait THEN
        PERFORM FROM tasks WHERE id = ANY (ancestors) ORDER BY id FOR KEY SHARE;
        PERFORM pg_advisory_xact_lock(tree);
        RETURN true;
    END IF;
    RETURN (SELECT count(*) FROM tasks WHERE id = ANY (ancestors))
            = (SELECT count(*) FROM (SELECT FROM tasks WHERE id = ANY (ancestors) FOR KEY SHARE SKIP LOCKED) locked)
        AND pg_try_advisory_xact_lock(tree);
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
-- Name: may_replace(uuid, uuid); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.may_replace(replaces_task uuid, holder uuid) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT coalesce(replaces_task IN (holder, 'ffffffff-ffff-ffff-ffff-ffffffffffff'), false)
$$;


--
-- Name: path_to(uuid, bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.path_to(task uuid, above bytea) RETURNS bytea
    LANGUAGE sql IMMUTABLE
    AS $_$ SELECT coalesce($2, '') || uuid_send($1) $_$;


--
-- Name: put_entry(smallint, bytea, bytea, bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.put_entry(its_kind smallint, its_name bytea, its_content bytea, last_seen bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    next_version bigint;
BEGIN
    -- One writer at a time, so that no version is committed after a higher one. Readers and vacuums do not wait.
    PERFORM pg_advisory_xact_lock(hashtext('a2a_gateway registry'));
    IF EXISTS (SELECT FROM registry WHERE version > last_seen AND kind = its_kind) THEN
        RETURN NULL;
    END IF;
    SELECT coalesce(max(version), 0) + 1 INTO next_version FROM registry;
    INSERT INTO registry VALUES (next_version, its_kind, its_name, its_content, sha256(int2send(its_kind) || its_name))
    ON CONFLICT (entry) DO UPDATE SET version = next_version, content = its_content;
    RETURN next_version;
END $$;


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
-- Name: root_of(bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.root_of(path bytea) RETURNS bytea
    LANGUAGE sql IMMUTABLE
    AS $_$SELECT substr($1, 1, 16)$_$;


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
-- Name: take_from_counter(bigint, uuid, bigint, bigint, bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.take_from_counter(its_end bigint, its_id uuid, wanted bigint, most bigint, its_account bytea) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    granted bigint;
BEGIN
    INSERT INTO counters VALUES (its_end, its_id, 0, its_account) ON CONFLICT DO NOTHING;
    SELECT greatest(least(wanted, greatest(most - used, 0)), -used) INTO granted FROM counters
    WHERE ends = its_end AND id = its_id FOR UPDATE;
    UPDATE counters SET used = used + granted WHERE ends = its_end AND id = its_id AND granted <> 0;
    RETURN granted;
END $$;


--
-- Name: tasks_below(bytea); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.tasks_below(path bytea) RETURNS SETOF a2a_gateway.tasks
    LANGUAGE sql STABLE
    AS $_$ SELECT * FROM tasks t WHERE t.path >= $1 AND t.path < $1 || '\xff'::bytea $_$;


--
-- Name: tree_refusal(bytea, bigint); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.tree_refusal(above bytea, most bigint) RETURNS text
    LANGUAGE plpgsql
    AS $$
DECLARE
    ancestors uuid[] := ids_in(above);
BEGIN
    RETURN (
        SELECT CASE
            WHEN bool_or(id = ancestors[cardinality(ancestors)]) IS NOT TRUE THEN 'parent gone'
            WHEN bool_or(delegation_closed) THEN 'tree closed'
            WHEN coalesce((SELECT t.tasks FROM trees t WHERE root = root_of(above)), 0) >= most THEN 'tree full' END
        FROM tasks WHERE id = ANY (ancestors));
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
-- Name: cascades; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.cascades (
    path bytea NOT NULL,
    "position" bigint NOT NULL
);


--
-- Name: counters; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.counters (
    ends bigint NOT NULL,
    id uuid NOT NULL,
    used bigint NOT NULL,
    account bytea NOT NULL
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
-- Name: erased_unfinished; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.erased_unfinished (
    task uuid NOT NULL
);


--
-- Name: figures; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE UNLOGGED TABLE a2a_gateway.figures (
    series uuid NOT NULL,
    start bigint NOT NULL,
    node bigint NOT NULL,
    written timestamp with time zone NOT NULL,
    content bytea NOT NULL
)
WITH (fillfactor='70');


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
    bucket text,
    encrypted boolean NOT NULL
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
-- Name: registry; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.registry (
    version bigint NOT NULL,
    kind smallint NOT NULL,
    name bytea NOT NULL,
    content bytea NOT NULL,
    entry bytea NOT NULL
);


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
-- Name: trees; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.trees (
    root bytea NOT NULL,
    tasks bigint NOT NULL
);


--
-- Name: usage; Type: TABLE; Schema: a2a_gateway; Owner: -
--

CREATE TABLE a2a_gateway.usage (
    key uuid NOT NULL,
    day bigint NOT NULL,
    agent bytea NOT NULL,
    caller bytea NOT NULL,
    for_user bytea NOT NULL,
    groups bytea NOT NULL,
    messages bigint NOT NULL,
    completed bigint NOT NULL,
    failed bigint NOT NULL,
    canceled bigint NOT NULL,
    rejected bigint NOT NULL,
    interrupted bigint NOT NULL,
    millis bigint NOT NULL,
    bytes_in bigint NOT NULL,
    bytes_out bigint NOT NULL,
    batch uuid NOT NULL
);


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

INSERT INTO a2a_gateway.appends VALUES ('01a2e767-27d6-7025-9319-6ac880c85315', 2, 57359448392512709, '568259df-56ac-b3c1-65c9-e42fd7f68b20', '\x0002000f8703a1687265636569766564a36261741b000001a2e76727d6676d657373616765bf696d6573736167654964782437623664623062392d653833652d343563372d383539642d34303766633161356666363369636f6e746578744964782430316132653736372d323764362d383530652d626538362d666565353330666530326232667461736b4964782430316132653736372d323764362d373032352d393331392d36616338383063383533313564726f6c6569524f4c455f5553455265706172747384bf647465787464776f726bffbf63726177440001feff6866696c656e616d6566c3a92e62696e696d656469615479706578186170706c69636174696f6e2f6f637465742d73747265616dffbf646461746178287b227a223a5b312c312e352c6e756c6c5d2c226964223a393030373139393235343734303939337d686d65746164617461737b226e6f7465223a22615c6e5c22625c22227dffbf6375726c7568747470733a2f2f6578616d706c652e636f6d2f61ffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-27d6-7025-9319-6ac880c85315', 11, 57359448392512709, NULL, '\x0009000f8701a1666c696e6b6564a3667461736b4964782438643938613634392d356237612d346133392d613439612d33346437666632313663613769636f6e746578744964782462363937363965312d383936342d343734312d383032372d30333632366430633566343168656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3d49831a03b20b80ff000834a1686172746966616374a1686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff01610843a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66617070656e64f5656a6f696e73f501620001630001640001650f42a166737461747573a166737461747573bf657374617465745441534b5f53544154455f434f4d504c455445446974696d657374616d70821a6b3d49831a21f98280ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-29fc-70d8-a78c-7a0cd8209290', 2, 57359448392512709, '1c767d86-716a-07b6-1feb-7996e43fb027', '\x0002000fde01a1687265636569766564a36261741b000001a2e76729fb676d657373616765bf696d6573736167654964782461326161643962632d326237642d343238312d616261622d66346366643166613961373369636f6e746578744964782430316132653736372d323966622d383137302d383332352d306535373065306539613035667461736b4964782430316132653736372d323966632d373064382d613738632d37613063643832303932393064726f6c6569524f4c455f5553455265706172747381bf6474657874646661696cffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-29fc-70d8-a78c-7a0cd8209290', 5, 57359448392512709, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782437386531333236312d366461322d343439352d613764612d30376238386339623161386469636f6e746578744964782464323563663736392d376635362d346665392d626638382d34646364346632666632313768656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f3fa166737461747573a166737461747573bf657374617465715441534b5f53544154455f4641494c45446974696d657374616d70821a6b3d49831a230c2b00ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2a28-721d-8091-144ee4cf865e', 4, 57359448392512709, 'b3bc6a51-092f-de7c-298b-275b94b6262d', '\x0004000fb101a1687265636569766564a26261741b000001a2e7672a16676d657373616765bf696d6573736167654964782437643232663931622d626664302d346133652d616630322d63363336666639366636326269636f6e746578744964676d6164652d7570667461736b4964782430316132653736372d326132382d373231642d383039312d31343465653463663836356564726f6c6569524f4c455f5553455265706172747381bf64746578746361736bffff000f2da1666c696e6b6564a3667461736b49646069636f6e746578744964676d6164652d757068656e64706f696e7460000f086777617463686564000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2a28-721d-8091-144ee4cf865e', 7, 57359448392512709, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782430623765646137622d653236352d346666352d613565332d65386536353539363438363769636f6e746578744964782465633834313662642d323865392d343734322d393434612d62313766613030326532626668656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f56a166737461747573a266737461747573bf65737461746578195441534b5f53544154455f494e5055545f52455155495245446974696d657374616d70821a6b3d49831a26ebfd40ff646d61726b1b0f319dec3769bbe400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2a5b-74ea-8f8e-dedae93a13f5', 2, 57359448392512709, '6cf4e422-2612-bff0-1628-be21d6440dc1', '\x0002000fe801a1687265636569766564a46261741b000001a2e7672a5b676d657373616765bf696d6573736167654964782439646136643366312d366366332d343961642d623139392d64613539353465616531646669636f6e746578744964782430316132653736372d326135622d383066312d626539362d343733393734316130613163667461736b4964782430316132653736372d326135622d373465612d386638652d64656461653933613133663564726f6c6569524f4c455f5553455265706172747381bf647465787464686f6c64ffff686465746163686564f56c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2a5b-74ea-8f8e-dedae93a13f5', 6, 57359448392512709, NULL, '\x0004000f8701a1666c696e6b6564a3667461736b4964782462666431303236322d656539632d343632382d626130612d34643233666439333536616669636f6e746578744964782466363332623166652d646431312d343839362d393339652d62613032383831613062626568656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e0100083ca1686172746966616374a2686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66697352656164f5046f6e65200f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3d49831a299aa280ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2a5b-74ea-8f8e-dedae93a13f5', 7, 57359448392512709, NULL, '\x0001000f12a16f63616e63656c526571756573746564a000', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2a5b-74ea-8f8e-dedae93a13f5', 8, 57359448392512709, NULL, '\x0001000f41a166737461747573a166737461747573bf657374617465735441534b5f53544154455f43414e43454c45446974696d657374616d70821a6b3d49831a2d3d6bc0ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2ab9-73ab-b722-ad93d4edc74e', 2, 57359448392512709, '9d5802d2-0831-cf3b-4e5f-d20c89676577', '\x0002000fdd01a1687265636569766564a36261741b000001a2e7672ab9676d657373616765bf696d6573736167654964782461613564303865382d643039632d343138352d383466662d34363463623766373736313669636f6e746578744964782430316132653736372d326162392d383538652d613937652d316335633136613037333332667461736b4964782430316132653736372d326162392d373361622d623732322d61643933643465646337346564726f6c6569524f4c455f5553455265706172747381bf64746578746361736bffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2ab9-73ab-b722-ad93d4edc74e', 5, 57359448392512709, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782433643466366231352d633636302d346661622d393832332d33353166626433333765373369636f6e746578744964782430336336393335622d663665392d346331352d383336612d61383865626335663865656668656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f56a166737461747573a266737461747573bf65737461746578195441534b5f53544154455f494e5055545f52455155495245446974696d657374616d70821a6b3d49831a2e501440ff646d61726b1b0f319dec3769bbe400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2ab9-73ab-b722-ad93d4edc74e', 7, 57359448392512709, NULL, '\x0002000fcf01a1687265636569766564a26261741b000001a2e7672ac8676d657373616765bf696d6573736167654964782464326430363265632d353030342d343735342d616436652d66356334613365356165396469636f6e746578744964782430316132653736372d326162392d383538652d613937652d316335633136613037333332667461736b4964782430316132653736372d326162392d373361622d623732322d61643933643465646337346564726f6c6569524f4c455f5553455265706172747381bf647465787463796573ffff000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2ab9-73ab-b722-ad93d4edc74e', 11, 57359448392512709, NULL, '\x0004000f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3d49831a2f71ff00ff000f11a1686163636570746564a1647475726e06000847a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff696c6173744368756e6bf566697352656164f5037965730f42a166737461747573a166737461747573bf657374617465745441534b5f53544154455f434f4d504c455445446974696d657374616d70821a6b3d49831a2f71ff00ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2adc-7210-88dd-86a40aa700e7', 2, 57359448392512709, '2b5305fd-a2e8-d5fa-fe83-9cce101d6f53', '\x0002000fe801a1687265636569766564a46261741b000001a2e7672adc676d657373616765bf696d6573736167654964782436663465353939642d663936612d346333312d623136382d31346564333664393565333769636f6e746578744964782430316132653736372d326164632d386161302d623636312d336234323034653935323564667461736b4964782430316132653736372d326164632d373231302d383864642d38366134306161373030653764726f6c6569524f4c455f5553455265706172747381bf647465787464686f6c64ffff686465746163686564f56c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2adc-7210-88dd-86a40aa700e7', 6, 57359448392512709, NULL, '\x0004000f8701a1666c696e6b6564a3667461736b4964782463373262643561382d333039342d346432612d383333622d39653233626137353566623669636f6e746578744964782463353065393865652d323731642d343731382d623261612d37343765643363373630383868656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e0100083ca1686172746966616374a2686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66697352656164f5046f6e65200f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3d49831a30756540ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e767-2adc-7210-88dd-86a40aa700e7', 7, 57359448392512709, NULL, '\x0201000843a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66617070656e64f5656a6f696e73f5023020', NULL);


--
-- Data for Name: attachments; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: cascades; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: counters; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: counts; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 4, true, 5, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 5, true, 5, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 1, false, 5, '\x7769746e657373', '\x', 0);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 3, true, 5, '\x7769746e657373', '\x', 2);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 6, true, 5, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 1, true, 5, '\x7769746e657373', '\x', 0);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 2, true, 5, '\x7769746e657373', '\x', 1);


--
-- Data for Name: dead_letters; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.dead_letters OVERRIDING SYSTEM VALUE VALUES (1, 1799178627588, '01a2e767-29fc-70d8-a78c-7a0cd8209290', '\x7769746e657373', '\x', '\x226167656e745f6661696c656422', '\x746865206167656e742773207461736b206661696c65642c2077697468206e6f20726561736f6e20676976656e', NULL);


--
-- Data for Name: documents; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.documents VALUES (3, '\x', '\xc0eb990ccb49b6d9355ac873f9b9aa09dcdbfe9e99246eb86338ce88a0ed3c10');
INSERT INTO a2a_gateway.documents VALUES (2, '\x7769746e657373', '\x33313533363030303030303030');
INSERT INTO a2a_gateway.documents VALUES (1, '\x7769746e657373', '\x7b22736f75726365223a2265373736393966623639643134316136306635336664646135373032386235643866613232636231613261643331323961316231656135346532396539613439222c226c6f636174696f6e223a302c2263617264223a7b226e616d65223a225769746e657373222c226465736372697074696f6e223a225769746e657373222c22737570706f72746564496e7465726661636573223a5b7b2275726c223a22687474703a2f2f3132372e302e302e313a3139373431222c2270726f746f636f6c42696e64696e67223a224a534f4e525043222c2270726f746f636f6c56657273696f6e223a22312e30227d5d2c2276657273696f6e223a22302e302e30222c226361706162696c6974696573223a7b2273747265616d696e67223a747275657d2c2264656661756c74496e7075744d6f646573223a5b22746578742f706c61696e225d2c2264656661756c744f75747075744d6f646573223a5b22746578742f706c61696e225d2c22736b696c6c73223a5b5d7d7d');


--
-- Data for Name: erased; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: erased_unfinished; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: figures; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.figures VALUES ('235f6d24-c29d-114f-2078-f96bc86acdc9', 0, 57359448392512709, '2027-01-05 19:50:27.022961+00', '\x7b226f70656e5f73747265616d73223a302c2272756e6e696e675f7461736b73223a302c2274726f75626c65223a7b7d7d');


--
-- Data for Name: format; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.format VALUES (2);


--
-- Data for Name: gateways; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.gateways VALUES (0, 'left', 'infinity', 'infinity');
INSERT INTO a2a_gateway.gateways VALUES (57359448392512709, 'alive', '2027-01-05 19:50:27.905606+00', '2027-01-05 19:50:26.899392+00');


--
-- Data for Name: journal_entries; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.journal_entries VALUES (57359448392512709, 1150433, '{01a2e767-2adc-7210-88dd-86a40aa700e7}', '{106}', '{"\\x026301000231200002322000023320000234200002352000023620000237200002382000023920000331302000033131200003313220000331332000033134200003313520000331362000033137200003313820000331392000033230200003323120000332322000033233200003323420000332352000033236200003323720000332382000033239200003333020000333312000033332200003333320000333342000033335200003333620000333372000033338200003333920000334302000033431200003343220000334332000033434200003343520000334362000033437200003343820000334392000033530200003353120000335322000033533200003353420000335352000033536200003353720000335382000033539200003363020000336312000033632200003363320000336342000033635200003363620000336372000033638200003363920000337302000033731200003373220000337332000033734200003373520000337362000033737200003373820000337392000033830200003383120000338322000033833200003383420000338352000033836200003383720000338382000033839200003393020000339312000033932200003393320000339342000033935200003393620000339372000033938200003393920"}');


--
-- Data for Name: journals; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.journals VALUES (57359448392512709, 736);


--
-- Data for Name: objects; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: pieces; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: registry; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.registry VALUES (1, 3, '\x7769746e65737320687474703a2f2f3132372e302e302e313a31393734312f', '\x7b22696e5f66696c65223a7b2275726c223a22687474703a2f2f3132372e302e302e313a31393734312f222c22656e64706f696e74223a6e756c6c2c2262696e64696e67223a6e756c6c2c227061737365645f6f6e223a5b5d2c2263726564656e7469616c73223a2231643931653530326362313939613865643533333436373539396332373231376532643531666430623064396461623239613735366530336439336362663363227d7d', '\xe7e1b87fcee4dd4ccf223005db0cee59a57055ce2a75b97767d093074b4f65c3');


--
-- Data for Name: requests; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: retry_keys; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.retry_keys VALUES ('568259df-56ac-b3c1-65c9-e42fd7f68b20', '01a2e767-27d6-7025-9319-6ac880c85315', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('1c767d86-716a-07b6-1feb-7996e43fb027', '01a2e767-29fc-70d8-a78c-7a0cd8209290', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('b3bc6a51-092f-de7c-298b-275b94b6262d', '01a2e767-2a28-721d-8091-144ee4cf865e', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('6cf4e422-2612-bff0-1628-be21d6440dc1', '01a2e767-2a5b-74ea-8f8e-dedae93a13f5', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('9d5802d2-0831-cf3b-4e5f-d20c89676577', '01a2e767-2ab9-73ab-b722-ad93d4edc74e', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('2b5305fd-a2e8-d5fa-fe83-9cce101d6f53', '01a2e767-2adc-7210-88dd-86a40aa700e7', 1);


--
-- Data for Name: summaries; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: tasks; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.tasks VALUES ('01a2e767-27d6-7025-9319-6ac880c85315', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '27d3856e-d30a-85f2-a930-5982f34f9b6d', 11, 1799178627570, NULL, 3, 5, true, false, false, '\x7769746e657373', '\x', '\x30316132653736372d323764362d383530652d626538362d666565353330666530326232', '\x38643938613634392d356237612d346133392d613439612d333464376666323136636137', '\x62363937363965312d383936342d343734312d383032372d303336323664306335663431', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, false, '\x37623664623062392d653833652d343563372d383539642d3430376663316135666636330a');
INSERT INTO a2a_gateway.tasks VALUES ('01a2e767-29fc-70d8-a78c-7a0cd8209290', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 'd1b5c533-2478-8bf3-8a8b-34a4ac65293b', 5, 1799178627588, NULL, 4, 5, true, false, false, '\x7769746e657373', '\x', '\x30316132653736372d323966622d383137302d383332352d306535373065306539613035', '\x37386531333236312d366461322d343439352d613764612d303762383863396231613864', '\x64323563663736392d376635362d346665392d626638382d346463643466326666323137', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, false, '\x61326161643962632d326237642d343238312d616261622d6634636664316661396137330a');
INSERT INTO a2a_gateway.tasks VALUES ('01a2e767-2a28-721d-8091-144ee4cf865e', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '4afd4c98-7f55-87c3-a0d7-6d1d47ca2e5b', 7, 1799178627653, 57359448392512709, 6, 5, true, false, true, '\x7769746e657373', '\x', '\x6d6164652d7570', '\x30623765646137622d653236352d346666352d613565332d653865363535393634383637', '\x65633834313662642d323865392d343734322d393434612d623137666130303265326266', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, false, '\x37643232663931622d626664302d346133652d616630322d6336333666663936663632620a');
INSERT INTO a2a_gateway.tasks VALUES ('01a2e767-2a5b-74ea-8f8e-dedae93a13f5', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 'f07ca318-c05a-8a23-81b3-960c7a99b9b2', 8, 1799178627759, NULL, 5, 5, true, false, false, '\x7769746e657373', '\x', '\x30316132653736372d326135622d383066312d626539362d343733393734316130613163', '\x62666431303236322d656539632d343632382d626130612d346432336664393335366166', '\x66363332623166652d646431312d343839362d393339652d626130323838316130626265', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, NULL, NULL, NULL, NULL, NULL, true, '\x39646136643366312d366366332d343961642d623139392d6461353935346561653164660a');
INSERT INTO a2a_gateway.tasks VALUES ('01a2e767-2ab9-73ab-b722-ad93d4edc74e', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '4e4e273b-37db-8288-a8ef-ee51f412eaac', 11, 1799178627796, NULL, 3, 5, true, false, false, '\x7769746e657373', '\x', '\x30316132653736372d326162392d383538652d613937652d316335633136613037333332', '\x33643466366231352d633636302d346661622d393832332d333531666264333337653733', '\x30336336393335622d663665392d346331352d383336612d613838656263356638656566', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 1799178627784, NULL, NULL, NULL, NULL, NULL, false, '\x61613564303865382d643039632d343138352d383466662d3436346362376637373631360a64326430363265632d353030342d343735342d616436652d6635633461336535616539640a');
INSERT INTO a2a_gateway.tasks VALUES ('01a2e767-2adc-7210-88dd-86a40aa700e7', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '10781d94-d64b-8ef2-911d-8aed31b082de', 7, 1799178627813, 57359448392512709, 2, 5, true, false, false, '\x7769746e657373', '\x', '\x30316132653736372d326164632d386161302d623636312d336234323034653935323564', '\x63373262643561382d333039342d346432612d383333622d396532336261373535666236', '\x63353065393865652d323731642d343731382d623261612d373437656433633736303838', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0, 57359448392512709, 1142668, NULL, NULL, NULL, false, '\x36663465353939642d663936612d346333312d623136382d3134656433366439356533370a');


--
-- Data for Name: totals; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 4, 5, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 5, 5, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 3, 5, 2);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 6, 5, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 1, 5, 0);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 2, 5, 1);


--
-- Data for Name: trees; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: usage; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: webhooks; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.webhooks OVERRIDING SYSTEM VALUE VALUES (1, '01a2e767-2a28-721d-8091-144ee4cf865e', 57359448392512709, 0, 1, 1799178628677, false, '\x39653532643332302d653230612d386265372d383337372d643162616630383338333766', 'http://127.0.0.1:19741', '\x7b22636f6e666967223a7b226964223a2239653532643332302d653230612d386265372d383337372d643162616630383338333766222c227461736b4964223a2230316132653736372d326132382d373231642d383039312d313434656534636638363565222c2275726c223a22687474703a2f2f3132372e302e302e313a31393734312f686f6f6b222c22746f6b656e223a22612d746f6b656e227d2c226469616c656374223a22312e30222c227461736b416c696173223a6e756c6c7d');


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
-- Name: cascades cascades_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.cascades
    ADD CONSTRAINT cascades_pkey PRIMARY KEY (path, "position");


--
-- Name: counters counters_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (ends, id);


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
-- Name: erased_unfinished erased_unfinished_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.erased_unfinished
    ADD CONSTRAINT erased_unfinished_pkey PRIMARY KEY (task);


--
-- Name: figures figures_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.figures
    ADD CONSTRAINT figures_pkey PRIMARY KEY (series, start, node);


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
-- Name: registry registry_entry_key; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.registry
    ADD CONSTRAINT registry_entry_key UNIQUE (entry);


--
-- Name: registry registry_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.registry
    ADD CONSTRAINT registry_pkey PRIMARY KEY (version);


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
-- Name: trees trees_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.trees
    ADD CONSTRAINT trees_pkey PRIMARY KEY (root);


--
-- Name: usage usage_pkey; Type: CONSTRAINT; Schema: a2a_gateway; Owner: -
--

ALTER TABLE ONLY a2a_gateway.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (key);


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
-- Name: tasks_by_path; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX tasks_by_path ON a2a_gateway.tasks USING btree (path) WHERE (path IS NOT NULL);


--
-- Name: tasks_by_user; Type: INDEX; Schema: a2a_gateway; Owner: -
--

CREATE INDEX tasks_by_user ON a2a_gateway.tasks USING btree (for_user, context, updated, id) WHERE (for_user IS NOT NULL);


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



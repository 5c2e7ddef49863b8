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
-- Name: append_rows(bigint, boolean, a2a_gateway.file[], a2a_gateway.addition[]); Type: FUNCTION; Schema: a2a_gateway; Owner: -
--

CREATE FUNCTION a2a_gateway.append_rows(me bigint, alone boolean, files a2a_gateway.file[], batch a2a_gateway.addition[]) RETURNS TABLE(refused integer, why text, holder uuid, woken text)
    LANGUAGE plpgsql
    AS $$
DECLARE
    item integer := -1;
    a addition;
    was tasks;
    stored tasks;
    came tasks[] := '{}';
    went tasks[] := '{}';
BEGIN
    -- A node that wakes may write before its next heartbeat, and its new tasks must not look abandoned.
    UPDATE gateways SET status = 'alive', seen = now(), since = now() WHERE id = me AND status = 'lapsed';

    FOREACH a IN ARRAY batch LOOP
        item := item + 1;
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
        IF coalesce(was.position, 0) <> a.after OR was.node NOT IN (0, me) THEN
            -- A node that never heard the answer to an append makes it again, and may then go on.
            RETURN QUERY SELECT item, 'fenced', NULL::uuid, NULL::text WHERE NOT EXISTS (
                SELECT FROM appends p
                WHERE p.task = a.id AND p.position = a.position AND p.writer = me AND p.outline = a.content
                    AND was.position = a.position AND coalesce(was.node, me) = me);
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
            RETURN QUERY UPDATE webhooks SET due = 0, node = me WHERE task = a.id AND due IS NULL AND NOT given_up
                RETURNING NULL::integer, NULL::text, NULL::uuid, receiver;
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
    renewed bigint DEFAULT 0 NOT NULL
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

INSERT INTO a2a_gateway.appends VALUES ('01a2e129-be1f-74d1-97ea-8ef4a91ed1c0', 2, 1140839990274649672, 'f27451b0-4c62-ad4c-1aa0-2f268dfc61e1', '\x0002000f8703a1687265636569766564a36261741b000001a2e129be1f676d657373616765bf696d6573736167654964782466333961626136632d326162642d343232342d396566392d65346163303138363031316469636f6e746578744964782430316132653132392d626531662d386230632d613633392d303361613338316138643561667461736b4964782430316132653132392d626531662d373464312d393765612d38656634613931656431633064726f6c6569524f4c455f5553455265706172747384bf647465787464776f726bffbf63726177440001feff6866696c656e616d6566c3a92e62696e696d656469615479706578186170706c69636174696f6e2f6f637465742d73747265616dffbf646461746178287b227a223a5b312c312e352c6e756c6c5d2c226964223a393030373139393235343734303939337d686d65746164617461737b226e6f7465223a22615c6e5c22625c22227dffbf6375726c7568747470733a2f2f6578616d706c652e636f6d2f61ffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-be1f-74d1-97ea-8ef4a91ed1c0', 11, 1140839990274649672, NULL, '\x0009000f8701a1666c696e6b6564a3667461736b4964782439366331333939332d643562362d343062622d613236372d63343934663161353462663269636f6e746578744964782465313835313665332d306664612d343831362d623936372d30623438616130353761356668656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3bb0921a3b5dc100ff000834a1686172746966616374a1686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff01610843a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66617070656e64f5656a6f696e73f501620001630001640001650f42a166737461747573a166737461747573bf657374617465745441534b5f53544154455f434f4d504c455445446974696d657374616d70821a6b3bb0931a1dcd6500ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c02e-76a9-9b4b-91cd1933cfc4', 2, 1140839990274649672, '5b1cc7e3-6277-4f93-fdb2-2bb1870c0b1c', '\x0002000fde01a1687265636569766564a36261741b000001a2e129c02e676d657373616765bf696d6573736167654964782434326436386332362d626461322d346436642d383063332d39643734646462623765393069636f6e746578744964782430316132653132392d633032652d386633332d623937632d396464666166666130386231667461736b4964782430316132653132392d633032652d373661392d396234622d39316364313933336366633464726f6c6569524f4c455f5553455265706172747381bf6474657874646661696cffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c02e-76a9-9b4b-91cd1933cfc4', 5, 1140839990274649672, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782434376437616434652d353165342d343938652d393164332d64333035643335373534336469636f6e746578744964782438343732336131612d373961322d343135612d386466332d32616561366433383532613468656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f3fa166737461747573a166737461747573bf657374617465715441534b5f53544154455f4641494c45446974696d657374616d70821a6b3bb0931a1e19b040ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c039-7053-93fc-24de4e2a5619', 4, 1140839990274649672, '420077b8-6c77-6c6f-8f9f-9a4cd8d41c00', '\x0004000fb101a1687265636569766564a26261741b000001a2e129c035676d657373616765bf696d6573736167654964782438323164363464372d363733622d343361642d396135322d35396263656164643439613069636f6e746578744964676d6164652d7570667461736b4964782430316132653132392d633033392d373035332d393366632d32346465346532613536313964726f6c6569524f4c455f5553455265706172747381bf64746578746361736bffff000f2da1666c696e6b6564a3667461736b49646069636f6e746578744964676d6164652d757068656e64706f696e7460000f086777617463686564000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c039-7053-93fc-24de4e2a5619', 7, 1140839990274649672, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782438656664396334312d326233352d343330342d613165642d30336435336432356539633969636f6e746578744964782461363564306132342d376237362d343136612d386266322d36333533646335643634343368656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f56a166737461747573a266737461747573bf65737461746578195441534b5f53544154455f494e5055545f52455155495245446974696d657374616d70821a6b3bb0931a1ee00d80ff646d61726b1b0f319dec3769bbe400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c042-747f-9250-eae1e1a10b07', 2, 1140839990274649672, 'd4e59988-fbd2-1ae5-13ee-7edb7fed5b7b', '\x0002000fe801a1687265636569766564a46261741b000001a2e129c042676d657373616765bf696d6573736167654964782438623237356639652d666236332d343031652d616139332d33343335343032643930383269636f6e746578744964782430316132653132392d633034322d386564622d386632302d373739303438663261366638667461736b4964782430316132653132392d633034322d373437662d393235302d65616531653161313062303764726f6c6569524f4c455f5553455265706172747381bf647465787464686f6c64ffff686465746163686564f56c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c042-747f-9250-eae1e1a10b07', 6, 1140839990274649672, NULL, '\x0004000f8701a1666c696e6b6564a3667461736b4964782462363931383332322d646464612d343763662d613436652d39323061643335393537643369636f6e746578744964782461383339343264622d643438352d343564352d386539332d63323561336339303334303668656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e0100083ca1686172746966616374a2686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66697352656164f5046f6e65200f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3bb0931a1f5a1f80ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c042-747f-9250-eae1e1a10b07', 7, 1140839990274649672, NULL, '\x0001000f12a16f63616e63656c526571756573746564a000', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c042-747f-9250-eae1e1a10b07', 9, 1140839990274649672, NULL, '\x0002000f0f6e63616e63656c416e737765726564000f41a166737461747573a166737461747573bf657374617465735441534b5f53544154455f43414e43454c45446974696d657374616d70821a6b3bb0931a22cf2200ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c084-76fc-8cc0-f520d1f050e8', 2, 1140839990274649672, '645bc6f8-1677-0793-6061-996429bfdfa5', '\x0002000fdd01a1687265636569766564a36261741b000001a2e129c084676d657373616765bf696d6573736167654964782434333366336231332d363838382d346332612d383835642d30643731626565343337316469636f6e746578744964782430316132653132392d633038342d383035312d616661612d663130363965343533623736667461736b4964782430316132653132392d633038342d373666632d386363302d66353230643166303530653864726f6c6569524f4c455f5553455265706172747381bf64746578746361736bffff6c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c084-76fc-8cc0-f520d1f050e8', 5, 1140839990274649672, NULL, '\x0003000f8701a1666c696e6b6564a3667461736b4964782462356164613232632d383932392d346239362d393665312d62336537333734303666393969636f6e746578744964782439343937323537612d363333352d343164382d613739302d36303261306436643761646168656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e01000f56a166737461747573a266737461747573bf65737461746578195441534b5f53544154455f494e5055545f52455155495245446974696d657374616d70821a6b3bb0931a2339f1c0ff646d61726b1b0f319dec3769bbe400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c084-76fc-8cc0-f520d1f050e8', 7, 1140839990274649672, NULL, '\x0002000fcf01a1687265636569766564a26261741b000001a2e129c089676d657373616765bf696d6573736167654964782463343764646334312d303433392d343965302d393563302d30666563336330303332353169636f6e746578744964782430316132653132392d633038342d383035312d616661612d663130363965343533623736667461736b4964782430316132653132392d633038342d373666632d386363302d66353230643166303530653864726f6c6569524f4c455f5553455265706172747381bf647465787463796573ffff000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c084-76fc-8cc0-f520d1f050e8', 11, 1140839990274649672, NULL, '\x0004000f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3bb0931a23b403c0ff000f11a1686163636570746564a1647475726e06000847a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff696c6173744368756e6bf566697352656164f5037965730f42a166737461747573a166737461747573bf657374617465745441534b5f53544154455f434f4d504c455445446974696d657374616d70821a6b3bb0931a23b403c0ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c092-7648-a73c-58155445e7bc', 2, 1140839990274649672, '0e9a6ef7-5000-819e-e51e-5a30dd06b687', '\x0002000fe801a1687265636569766564a46261741b000001a2e129c092676d657373616765bf696d6573736167654964782431336131326436642d623937332d343334382d396535642d65386463626431386436626369636f6e746578744964782430316132653132392d633039322d383264322d386264632d316464383961313130653133667461736b4964782430316132653132392d633039322d373634382d613733632d35383135353434356537626364726f6c6569524f4c455f5553455265706172747381bf647465787464686f6c64ffff686465746163686564f56c6f70656e73436f6e74657874f5000f0b6a6469737061746368656400', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c092-7648-a73c-58155445e7bc', 6, 1140839990274649672, NULL, '\x0004000f8701a1666c696e6b6564a3667461736b4964782438623233363636622d363766312d346464632d626138362d33656665616333333137393569636f6e746578744964782432346534346134652d323234642d346263322d383032302d61633237333634323235623468656e64706f696e7477687474703a2f2f3132372e302e302e313a31393734312f000f11a1686163636570746564a1647475726e0100083ca1686172746966616374a2686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66697352656164f5046f6e65200f40a166737461747573a166737461747573bf657374617465725441534b5f53544154455f574f524b494e476974696d657374616d70821a6b3bb0931a240f9140ff00', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c092-7648-a73c-58155445e7bc', 18, 1140839990274649672, NULL, '\x020c000843a1686172746966616374a3686172746966616374bf6a61727469666163744964636f757465706172747381bf647465787460ffff66617070656e64f5656a6f696e73f502302000023120000232200002332000023420000235200002362000023720000238200002392000033130200003313120', NULL);
INSERT INTO a2a_gateway.appends VALUES ('01a2e129-c092-7648-a73c-58155445e7bc', 106, 1140839990274649672, NULL, '\x02580c0003313220000331332000033134200003313520000331362000033137200003313820000331392000033230200003323120000332322000033233200003323420000332352000033236200003323720000332382000033239200003333020000333312000033332200003333320000333342000033335200003333620000333372000033338200003333920000334302000033431200003343220000334332000033434200003343520000334362000033437200003343820000334392000033530200003353120000335322000033533200003353420000335352000033536200003353720000335382000033539200003363020000336312000033632200003363320000336342000033635200003363620000336372000033638200003363920000337302000033731200003373220000337332000033734200003373520000337362000033737200003373820000337392000033830200003383120000338322000033833200003383420000338352000033836200003383720000338382000033839200003393020000339312000033932200003393320000339342000033935200003393620000339372000033938200003393920', NULL);


--
-- Data for Name: attachments; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: counts; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 4, true, 8, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 5, true, 8, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 1, false, 8, '\x7769746e657373', '\x', 0);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 3, true, 8, '\x7769746e657373', '\x', 2);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 6, true, 8, '\x7769746e657373', '\x', 1);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 1, true, 8, '\x7769746e657373', '\x', 0);
INSERT INTO a2a_gateway.counts VALUES ('8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 2, true, 8, '\x7769746e657373', '\x', 1);


--
-- Data for Name: dead_letters; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.dead_letters OVERRIDING SYSTEM VALUE VALUES (1, 1799073939505, '01a2e129-c02e-76a9-9b4b-91cd1933cfc4', '\x7769746e657373', '\x', '\x226167656e745f6661696c656422', '\x746865206167656e742773207461736b206661696c65642c2077697468206e6f20726561736f6e20676976656e', NULL);


--
-- Data for Name: documents; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.documents VALUES (3, '\x', '\x8bd02ab840e05580d8e65ff4e1eb4f5ceabafd95683840d1d71702bc453b6b78');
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
INSERT INTO a2a_gateway.gateways VALUES (1140839990274649672, 'alive', '2027-01-04 14:45:38.889291+00', '2027-01-04 14:45:38.889291+00');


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

INSERT INTO a2a_gateway.retry_keys VALUES ('f27451b0-4c62-ad4c-1aa0-2f268dfc61e1', '01a2e129-be1f-74d1-97ea-8ef4a91ed1c0', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('5b1cc7e3-6277-4f93-fdb2-2bb1870c0b1c', '01a2e129-c02e-76a9-9b4b-91cd1933cfc4', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('420077b8-6c77-6c6f-8f9f-9a4cd8d41c00', '01a2e129-c039-7053-93fc-24de4e2a5619', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('d4e59988-fbd2-1ae5-13ee-7edb7fed5b7b', '01a2e129-c042-747f-9250-eae1e1a10b07', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('645bc6f8-1677-0793-6061-996429bfdfa5', '01a2e129-c084-76fc-8cc0-f520d1f050e8', 1);
INSERT INTO a2a_gateway.retry_keys VALUES ('0e9a6ef7-5000-819e-e51e-5a30dd06b687', '01a2e129-c092-7648-a73c-58155445e7bc', 1);


--
-- Data for Name: summaries; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--



--
-- Data for Name: tasks; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.tasks VALUES ('01a2e129-be1f-74d1-97ea-8ef4a91ed1c0', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '2c879436-d2fa-88ac-a830-b097e41634cb', 11, 1799073939500, NULL, 3, 8, true, false, false, '\x7769746e657373', '\x', '\x30316132653132392d626531662d386230632d613633392d303361613338316138643561', '\x39366331333939332d643562362d343062622d613236372d633439346631613534626632', '\x65313835313665332d306664612d343831362d623936372d306234386161303537613566', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e129-c02e-76a9-9b4b-91cd1933cfc4', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', 'ca30d921-35d4-892d-b797-162558f18e9f', 5, 1799073939505, NULL, 4, 8, true, false, false, '\x7769746e657373', '\x', '\x30316132653132392d633032652d386633332d623937632d396464666166666130386231', '\x34376437616434652d353165342d343938652d393164332d643330356433353735343364', '\x38343732336131612d373961322d343135612d386466332d326165613664333835326134', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e129-c039-7053-93fc-24de4e2a5619', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '4afd4c98-7f55-87c3-a0d7-6d1d47ca2e5b', 7, 1799073939518, 1140839990274649672, 6, 8, true, false, true, '\x7769746e657373', '\x', '\x6d6164652d7570', '\x38656664396334312d326233352d343330342d613165642d303364353364323565396339', '\x61363564306132342d376237362d343136612d386266322d363335336463356436343433', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e129-c042-747f-9250-eae1e1a10b07', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '536f9fe4-7d7e-8349-a1b8-a298ce389ef7', 9, 1799073939584, NULL, 5, 8, true, false, false, '\x7769746e657373', '\x', '\x30316132653132392d633034322d386564622d386632302d373739303438663261366638', '\x62363931383332322d646464612d343763662d613436652d393230616433353935376433', '\x61383339343264622d643438352d343564352d386539332d633235613363393033343036', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e129-c084-76fc-8cc0-f520d1f050e8', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '23af1d54-e1e3-82cf-860d-113289f97272', 11, 1799073939599, NULL, 3, 8, true, false, false, '\x7769746e657373', '\x', '\x30316132653132392d633038342d383035312d616661612d663130363965343533623736', '\x62356164613232632d383932392d346239362d393665312d623365373337343036663939', '\x39343937323537612d363333352d343164382d613739302d363032613064366437616461', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 1799073939593);
INSERT INTO a2a_gateway.tasks VALUES ('01a2e129-c092-7648-a73c-58155445e7bc', '8f12b843-75f9-8d2c-a26f-f5895cd8c99b', '07b48bd2-d647-841d-9317-161069065b62', 106, 1799073939605, 1140839990274649672, 2, 8, true, false, false, '\x7769746e657373', '\x', '\x30316132653132392d633039322d383264322d386264632d316464383961313130653133', '\x38623233363636622d363766312d346464632d626138362d336566656163333331373935', '\x32346534346134652d323234642d346263322d383032302d616332373336343232356234', '\x687474703a2f2f3132372e302e302e313a31393734312f', NULL, NULL, 0);


--
-- Data for Name: totals; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 4, 8, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 5, 8, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 3, 8, 2);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 6, 8, 1);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 1, 8, 0);
INSERT INTO a2a_gateway.totals VALUES ('\x7769746e657373', 2, 8, 1);


--
-- Data for Name: webhooks; Type: TABLE DATA; Schema: a2a_gateway; Owner: -
--

INSERT INTO a2a_gateway.webhooks OVERRIDING SYSTEM VALUE VALUES (1, '01a2e129-c039-7053-93fc-24de4e2a5619', 1140839990274649672, 0, 1, 1799073940701, false, '\x39653532643332302d653230612d386265372d383337372d643162616630383338333766', 'http://127.0.0.1:19741', '\x7b22636f6e666967223a7b226964223a2239653532643332302d653230612d386265372d383337372d643162616630383338333766222c227461736b4964223a2230316132653132392d633033392d373035332d393366632d323464653465326135363139222c2275726c223a22687474703a2f2f3132372e302e302e313a31393734312f686f6f6b222c22746f6b656e223a22612d746f6b656e227d2c226469616c656374223a22312e30222c227461736b416c696173223a6e756c6c7d');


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



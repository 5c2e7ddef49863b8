-- A webhook is leased to the node that made it due. A due time of 0 means at once.

CREATE FUNCTION delete_webhook(of_task uuid, named bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM tasks WHERE id = of_task FOR UPDATE;
    DELETE FROM webhooks WHERE task = of_task AND name = named;
    DELETE FROM dead_letters WHERE task = of_task AND webhook = named;
END $$;

-- A new webhook starts after `log_end`, and a changed one goes on from where it was. Says whether that made it
-- due. The caller has locked the task.
CREATE FUNCTION put_webhook(me bigint, of_task uuid, log_end bigint, named bytea, origin text, config bytea)
RETURNS boolean LANGUAGE plpgsql AS $$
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

-- Gives up if there is a `cause`. With no failures to wait out, it is due only if the log goes on.
CREATE FUNCTION advance_webhook(
    me bigint, cursor_id bigint, reached bigint, due_at bigint, failed bigint, cause_kind bytea, cause bytea
) RETURNS void LANGUAGE plpgsql AS $$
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

-- One row if the letter was there, with the receiver that has become due, if any.
CREATE FUNCTION remove_letter(me bigint, letter bigint, deliver boolean) RETURNS SETOF text LANGUAGE plpgsql AS $$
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

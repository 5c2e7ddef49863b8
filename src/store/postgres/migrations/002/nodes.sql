-- Renews a node's leases, ends those of silent nodes, and says how many nodes are alive.
--
-- A node judges others only after it has itself renewed for `steady` with no gap as long as that. So after an
-- outage of the database, which silences all alike, each has that long to come back.
CREATE FUNCTION renew_leases(me bigint, lease interval, steady interval) RETURNS bigint LANGUAGE plpgsql AS $$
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

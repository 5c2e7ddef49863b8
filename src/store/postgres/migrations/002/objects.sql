CREATE TYPE file AS (digest bytea, key uuid, object uuid);

-- Says whether all of them can still be given to a task.
CREATE FUNCTION lock_objects(files file[]) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN cardinality(files) = cardinality(ARRAY(
        SELECT id FROM objects
        WHERE id = ANY (ARRAY(SELECT object FROM unnest(files))) AND (key IS NOT NULL OR writer IS NOT NULL)
        ORDER BY id FOR UPDATE));
END $$;

-- The caller has locked the task and the objects. A task that has a file already keeps the object that it has.
CREATE FUNCTION attach_files(of_task uuid, files file[]) RETURNS void LANGUAGE plpgsql AS $$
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

-- Says why not, if it does not.
CREATE FUNCTION attach_file(of_task uuid, f file) RETURNS text LANGUAGE plpgsql AS $$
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

-- Takes up to `most` files from erased tasks. Says whether that was all.
CREATE FUNCTION detach_files(ids uuid[], most integer) RETURNS boolean LANGUAGE plpgsql AS $$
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

-- Says whether the object is gone.
CREATE FUNCTION remove_object(unused uuid) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM pieces WHERE object = unused AND number = ANY (ARRAY(SELECT number FROM pieces WHERE object = unused LIMIT 64));
    IF EXISTS (SELECT FROM pieces WHERE object = unused) THEN
        RETURN false;
    END IF;
    DELETE FROM objects WHERE id = unused;
    RETURN true;
END $$;

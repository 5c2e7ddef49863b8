-- Usage and quotas. `store/counts.rs` explains them.
CREATE TABLE usage (
    key      uuid PRIMARY KEY,
    day      bigint NOT NULL,
    agent    bytea NOT NULL,
    caller   bytea NOT NULL,
    for_user bytea NOT NULL,
    groups   bytea NOT NULL,
    messages bigint NOT NULL,
    completed bigint NOT NULL,
    failed bigint NOT NULL,
    canceled bigint NOT NULL,
    rejected bigint NOT NULL,
    interrupted bigint NOT NULL,
    millis bigint NOT NULL,
    bytes_in bigint NOT NULL,
    bytes_out bigint NOT NULL,
    batch    uuid NOT NULL
);

CREATE TABLE counters (ends bigint, id uuid, used bigint NOT NULL, account bytea NOT NULL, PRIMARY KEY (ends, id));

CREATE FUNCTION take_from_counter(its_end bigint, its_id uuid, wanted bigint, most bigint, its_account bytea)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    granted bigint;
BEGIN
    INSERT INTO counters VALUES (its_end, its_id, 0, its_account) ON CONFLICT DO NOTHING;
    SELECT greatest(least(wanted, greatest(most - used, 0)), -used) INTO granted FROM counters
    WHERE ends = its_end AND id = its_id FOR UPDATE;
    UPDATE counters SET used = used + granted WHERE ends = its_end AND id = its_id AND granted <> 0;
    RETURN granted;
END $$;

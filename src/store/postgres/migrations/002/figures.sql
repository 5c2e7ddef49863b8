-- What each node has measured lately, for the console. `store/cluster.rs` explains it. Losing it costs only charts.
CREATE UNLOGGED TABLE figures (
    series  uuid NOT NULL, -- a digest of its name
    start   bigint NOT NULL,
    node    bigint NOT NULL,
    written timestamptz NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (series, start, node)
) WITH (fillfactor = 70);

-- Whatever a client or an agent wrote is bytea, since text cannot hold NUL. Where it is searched, the key is a
-- digest of it, since an index entry cannot be long. Times are milliseconds since 1970.

-- A node renews its one row, and with it its lease on every task and webhook that names it.
CREATE TABLE nodes (
    id     bigint PRIMARY KEY,
    status text NOT NULL CHECK (status IN ('alive', 'lapsed', 'left')),
    seen   timestamptz NOT NULL,
    since  timestamptz NOT NULL -- it has renewed without a break from then on
);
-- Holds the tasks that were handed over.
INSERT INTO nodes VALUES (0, 'left', 'infinity', 'infinity');

CREATE TABLE tasks (
    id            uuid PRIMARY KEY,
    owner         uuid NOT NULL,     -- a digest of agent and caller
    context       uuid NOT NULL,     -- a digest of those and context_id
    position      bigint NOT NULL,
    updated       bigint NOT NULL,
    node          bigint,            -- null unless it is active
    state         smallint NOT NULL,
    stripe        smallint NOT NULL, -- which rows of `counts` it is in
    listed        boolean NOT NULL,
    counted       boolean NOT NULL,  -- it is in its context's counts, as all but a context's first are
    hooked        boolean NOT NULL,  -- it has had a webhook
    agent         bytea NOT NULL,
    caller        bytea NOT NULL,
    context_id    bytea NOT NULL,
    agent_task    bytea NOT NULL,
    agent_context bytea NOT NULL,
    endpoint      bytea NOT NULL
) WITH (fillfactor = 85, autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX tasks_by_owner ON tasks (owner, state, listed, updated, id);
CREATE INDEX tasks_by_context ON tasks (context, counted, state, listed, updated, id);
CREATE INDEX tasks_by_node ON tasks (node) WHERE node IS NOT NULL;

-- Totals are sums of these rows. Nodes count in different stripes, so one seldom waits for another's commit.
CREATE TABLE counts (
    scope  uuid NOT NULL, -- an owner or a context
    state  smallint NOT NULL,
    listed boolean NOT NULL,
    stripe smallint NOT NULL,
    agent  bytea,         -- null for a context
    caller bytea,
    tasks  bigint NOT NULL,
    PRIMARY KEY (scope, state, listed, stripe)
) WITH (fillfactor = 50);
CREATE INDEX counts_by_agent ON counts (agent) WHERE agent IS NOT NULL;

CREATE TABLE appends (
    task      uuid NOT NULL,
    position  bigint NOT NULL, -- of the last event
    writer    bigint NOT NULL,
    retry_key uuid,
    outline   bytea NOT NULL,  -- CBOR: the events, with null in place of each artifact
    artifacts bytea,           -- CBOR: those artifacts
    PRIMARY KEY (task, position)
) WITH (toast_tuple_target = 8160);
-- Compressing would cost the one writer more time than it saves.
ALTER TABLE appends ALTER outline SET STORAGE EXTERNAL, ALTER artifacts SET STORAGE EXTERNAL;

CREATE TABLE retry_keys (
    key  uuid PRIMARY KEY,
    task uuid NOT NULL,
    turn bigint NOT NULL
);

CREATE TABLE webhooks (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task      uuid NOT NULL,
    node      bigint NOT NULL, -- the one that delivers while it is due
    delivered bigint NOT NULL,
    failures  bigint NOT NULL DEFAULT 0,
    due       bigint,          -- null when it has caught up or was given up
    given_up  boolean NOT NULL DEFAULT false,
    name      bytea NOT NULL,  -- the id that clients know
    receiver  text NOT NULL,
    webhook   bytea NOT NULL   -- JSON
);
CREATE INDEX webhooks_by_task ON webhooks (task);
CREATE INDEX webhooks_due ON webhooks (node, left(receiver, 300), due, id) WHERE due IS NOT NULL;

CREATE TABLE dead_letters (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at      bigint NOT NULL,
    task    uuid NOT NULL,
    agent   bytea NOT NULL,
    caller  bytea NOT NULL,
    kind    bytea NOT NULL, -- JSON
    reason  bytea NOT NULL,
    webhook bytea
);
CREATE INDEX dead_letters_by_task ON dead_letters (task);
CREATE INDEX dead_letters_by_time ON dead_letters (at);

-- Requests on their way to the node that holds their task. One that is lost is made again.
CREATE UNLOGGED TABLE requests (
    ticket  bigint PRIMARY KEY,
    node    bigint NOT NULL,
    task    uuid NOT NULL,
    made    timestamptz NOT NULL DEFAULT now(),
    taken   boolean NOT NULL DEFAULT false,
    request bytea NOT NULL,
    answer  bytea
);

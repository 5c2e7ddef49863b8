CREATE TABLE appends (
    id        INTEGER PRIMARY KEY,
    task      BLOB NOT NULL,
    previous  INTEGER,          -- the append before it in its task's log
    position  INTEGER NOT NULL, -- of its last event
    retry_key BLOB,
    turn      INTEGER,          -- the position that the key leads to
    place     BLOB,             -- CBOR: the task's columns from `shelf` to `endpoint`, if they changed
    outline   BLOB NOT NULL,    -- CBOR: the events, with null in place of each artifact
    artifacts BLOB              -- CBOR: those artifacts
);

-- Tasks, stretches, retry keys and counts follow from `appends`, and have taken it in up to this id.
CREATE TABLE indexed (up_to INTEGER NOT NULL);
INSERT INTO indexed VALUES (0);

-- Tasks that agree in owner and condition share a shelf. Every query over tasks is a few range scans, one
-- for each shelf that fits, so one index serves listing, recovery and expiry, and totals are sums of `tasks`.
CREATE TABLE shelves (
    id      INTEGER PRIMARY KEY,
    agent   TEXT NOT NULL,
    caller  TEXT NOT NULL,
    state   INTEGER NOT NULL,
    listed  INTEGER NOT NULL,
    active  INTEGER NOT NULL,
    linked  INTEGER NOT NULL, -- the agent's context id is known
    tasks   INTEGER NOT NULL DEFAULT 0,
    UNIQUE (agent, caller, state, listed, active, linked)
);

CREATE TABLE tasks (
    id            BLOB PRIMARY KEY,
    shelf         INTEGER NOT NULL,
    updated       INTEGER NOT NULL,
    context       TEXT NOT NULL,
    agent_task    TEXT NOT NULL,
    agent_context TEXT NOT NULL,
    endpoint      TEXT NOT NULL,
    counted       INTEGER NOT NULL, -- it is in `context_counts`
    hooked        INTEGER NOT NULL  -- it has had a webhook
) WITHOUT ROWID;
CREATE INDEX tasks_by_shelf ON tasks (shelf, updated);
CREATE INDEX tasks_by_context ON tasks (context, shelf, updated);

-- Most contexts have one task, and no row here. From its second task on, all of a context is counted.
CREATE TABLE context_counts (
    context TEXT NOT NULL,
    shelf   INTEGER NOT NULL,
    tasks   INTEGER NOT NULL,
    PRIMARY KEY (context, shelf)
) WITHOUT ROWID;

-- The last append that ends in each stretch of 64 positions. A task's highest row is the end of its log.
CREATE TABLE stretches (
    task     BLOB NOT NULL,
    number   INTEGER NOT NULL,
    position INTEGER NOT NULL,
    last     INTEGER NOT NULL,
    PRIMARY KEY (task, number)
) WITHOUT ROWID;

CREATE TABLE retry_keys (
    key  BLOB PRIMARY KEY,
    task BLOB NOT NULL,
    turn INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE webhooks (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    task      BLOB NOT NULL,
    name      TEXT NOT NULL,    -- the id that clients know
    receiver  TEXT NOT NULL,
    delivered INTEGER NOT NULL,
    failures  INTEGER NOT NULL DEFAULT 0,
    due       INTEGER,          -- null when it has caught up or was given up
    given_up  INTEGER NOT NULL DEFAULT 0,
    webhook   TEXT NOT NULL,    -- JSON
    UNIQUE (task, name)
);
CREATE INDEX webhooks_due ON webhooks (receiver, due) WHERE due IS NOT NULL;

CREATE TABLE dead_letters (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    at      INTEGER NOT NULL,
    task    BLOB NOT NULL,
    agent   TEXT NOT NULL,
    caller  TEXT NOT NULL,
    kind    TEXT NOT NULL,
    reason  TEXT NOT NULL,
    webhook TEXT
);
CREATE INDEX dead_letters_by_task ON dead_letters (task);
CREATE INDEX dead_letters_by_time ON dead_letters (at);

-- The arrival time of the task's oldest message that later messages of its context wait for.
ALTER TABLE tasks ADD COLUMN queued INTEGER;
-- The arrival time of its latest follow-up.
ALTER TABLE tasks ADD COLUMN renewed INTEGER NOT NULL DEFAULT 0;
-- JSON: the cookies and session headers of its context.
ALTER TABLE tasks ADD COLUMN session TEXT;

-- State 1 is SUBMITTED.
UPDATE tasks SET queued = updated
WHERE shelf IN (SELECT id FROM shelves WHERE active AND state = 1) AND agent_task = '';
CREATE INDEX tasks_queued ON tasks (context, queued) WHERE queued IS NOT NULL;

CREATE TABLE documents (
    kind    INTEGER NOT NULL,
    name    TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (kind, name)
);

-- From here on an append has its events in `outline` alone, as `store/rows` encodes them.

-- What a listing shows of a task whose log is long.
CREATE TABLE summaries (task BLOB PRIMARY KEY, content BLOB NOT NULL);

-- The logs of erased tasks that were too large to go at once. `last` is the next append to remove.
CREATE TABLE erased (task BLOB PRIMARY KEY, last INTEGER) WITHOUT ROWID;

CREATE TABLE objects (
    id     BLOB PRIMARY KEY,
    state  TEXT NOT NULL CHECK (state IN ('unfinished', 'in use', 'unused')),
    key    BLOB,            -- a digest of its owner and its bytes, while it is in use
    bucket TEXT,            -- null if its pieces are in `pieces`
    pieces INTEGER NOT NULL,
    encrypted INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX objects_by_key ON objects (key) WHERE key IS NOT NULL;
CREATE INDEX objects_not_in_use ON objects (state, id) WHERE key IS NULL;

CREATE TABLE pieces (
    object BLOB NOT NULL,
    number INTEGER NOT NULL,
    bytes  BLOB NOT NULL,
    PRIMARY KEY (object, number)
);

CREATE TABLE attachments (
    task   BLOB NOT NULL,
    digest BLOB NOT NULL,
    object BLOB NOT NULL,
    PRIMARY KEY (task, digest)
) WITHOUT ROWID;
CREATE INDEX attachments_by_object ON attachments (object);

-- Every caller's tasks in one order, for operators. A timeline has the tasks of one agent in one state.
CREATE TABLE timelines (
    id    INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    state INTEGER NOT NULL,
    tasks INTEGER NOT NULL DEFAULT 0,
    UNIQUE (agent, state)
);
CREATE TABLE timeline_tasks (
    timeline INTEGER NOT NULL,
    updated  INTEGER NOT NULL,
    task     BLOB NOT NULL,
    PRIMARY KEY (timeline, updated, task)
) WITHOUT ROWID;
ALTER TABLE shelves ADD COLUMN timeline INTEGER;

INSERT INTO timelines (agent, state, tasks) SELECT agent, state, sum(tasks) FROM shelves GROUP BY 1, 2;
UPDATE shelves SET timeline = (SELECT id FROM timelines WHERE (agent, state) = (shelves.agent, shelves.state));
INSERT INTO timeline_tasks
SELECT s.timeline, t.updated, t.id FROM shelves s CROSS JOIN tasks t INDEXED BY tasks_by_shelf ON t.shelf = s.id
ORDER BY 1, 2, 3;

CREATE TRIGGER shelf_added AFTER INSERT ON shelves BEGIN
    INSERT INTO timelines (agent, state) SELECT new.agent, new.state
    WHERE NOT EXISTS (SELECT 1 FROM timelines WHERE (agent, state) = (new.agent, new.state));
    UPDATE shelves SET timeline = (SELECT id FROM timelines WHERE (agent, state) = (new.agent, new.state))
    WHERE id = new.id;
END;
CREATE TRIGGER shelf_counted AFTER UPDATE OF tasks ON shelves BEGIN
    UPDATE timelines SET tasks = tasks + new.tasks - old.tasks WHERE id = new.timeline;
END;
CREATE TRIGGER task_added AFTER INSERT ON tasks BEGIN
    INSERT INTO timeline_tasks VALUES ((SELECT timeline FROM shelves WHERE id = new.shelf), new.updated, new.id);
END;
CREATE TRIGGER task_moved AFTER UPDATE OF shelf, updated ON tasks BEGIN
    UPDATE timeline_tasks SET timeline = (SELECT timeline FROM shelves WHERE id = new.shelf), updated = new.updated
    WHERE (timeline, updated, task) = ((SELECT timeline FROM shelves WHERE id = old.shelf), old.updated, old.id);
END;
CREATE TRIGGER task_erased AFTER DELETE ON tasks BEGIN
    DELETE FROM timeline_tasks
    WHERE (timeline, updated, task) = ((SELECT timeline FROM shelves WHERE id = old.shelf), old.updated, old.id);
END;

-- One row for all the tokens of a commit, until they are in `appends`. `store/journal.rs` explains it.
CREATE TABLE journal (id INTEGER PRIMARY KEY, content BLOB NOT NULL);

-- Delegation. `store/trees.rs` explains it.
-- CBOR. In `appends`, only a task's first has it.
ALTER TABLE appends ADD COLUMN lineage BLOB;
ALTER TABLE tasks ADD COLUMN lineage BLOB;
-- Only for a child: the ids of its ancestors, and its root's caller.
ALTER TABLE tasks ADD COLUMN path BLOB;
ALTER TABLE tasks ADD COLUMN user TEXT;
ALTER TABLE tasks ADD COLUMN delegation_closed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tasks_by_path ON tasks (path) WHERE path IS NOT NULL;
CREATE INDEX tasks_by_user ON tasks (user, context, updated) WHERE user IS NOT NULL;

-- How many descendants a root has had. The row goes with the last of them.
CREATE TABLE trees (root BLOB PRIMARY KEY, tasks INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE cascades (path BLOB, position INTEGER, PRIMARY KEY (path, position)) WITHOUT ROWID;

CREATE TABLE erased_unfinished (task BLOB PRIMARY KEY) WITHOUT ROWID;

-- For an operator's search. `task/message_ids.rs` explains it.
ALTER TABLE tasks ADD COLUMN message_ids TEXT NOT NULL DEFAULT '';

-- Registered agents and keys. `store/registry.rs` explains it.
CREATE TABLE registry (
    version INTEGER PRIMARY KEY,
    kind    INTEGER NOT NULL,
    name    TEXT NOT NULL,
    content BLOB NOT NULL, -- JSON
    UNIQUE (kind, name)
);

-- Usage and quotas. `store/counts.rs` explains them.
CREATE TABLE usage (
    key    BLOB PRIMARY KEY,
    day    INTEGER NOT NULL,
    agent  TEXT NOT NULL,
    caller TEXT NOT NULL,
    user   TEXT NOT NULL,
    groups TEXT NOT NULL,
    messages INTEGER NOT NULL,
    completed INTEGER NOT NULL,
    failed INTEGER NOT NULL,
    canceled INTEGER NOT NULL,
    rejected INTEGER NOT NULL,
    interrupted INTEGER NOT NULL,
    millis INTEGER NOT NULL,
    bytes_in INTEGER NOT NULL,
    bytes_out INTEGER NOT NULL,
    batch  BLOB NOT NULL
) WITHOUT ROWID;

CREATE TABLE counters (
    ends    INTEGER,
    id      BLOB,
    used    INTEGER NOT NULL,
    account TEXT NOT NULL,
    PRIMARY KEY (ends, id)
) WITHOUT ROWID;

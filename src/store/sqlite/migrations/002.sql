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

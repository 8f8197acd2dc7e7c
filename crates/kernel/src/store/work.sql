-- The work ledger. All text is sealed. The plain columns repeat what the indexes need of it.

CREATE TABLE goals (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    workspace_key BLOB NOT NULL,
    sealed BLOB NOT NULL
) STRICT;
CREATE INDEX goals_by_workspace ON goals (workspace_key);

-- `goal` is all zeros for an item with none. `token_key` is the keyed hash of its lease's token.
CREATE TABLE work_items (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    workspace_key BLOB NOT NULL,
    goal BLOB NOT NULL,
    role_key BLOB NOT NULL,
    state TEXT NOT NULL,
    token_key BLOB,
    expires_at INTEGER,
    sealed BLOB NOT NULL
) STRICT;
-- Every index ends in `seq`, so a page of any listing is one seek and a short scan, with no sort.
CREATE INDEX work_by_workspace ON work_items (workspace_key);
CREATE INDEX work_by_workspace_state ON work_items (workspace_key, state);
CREATE INDEX work_by_workspace_role ON work_items (workspace_key, state, role_key);
CREATE INDEX work_by_goal ON work_items (goal);
CREATE INDEX work_by_goal_state ON work_items (goal, state);
CREATE INDEX work_by_goal_role ON work_items (goal, state, role_key);
CREATE UNIQUE INDEX work_by_token ON work_items (token_key) WHERE token_key IS NOT NULL;
CREATE INDEX work_by_expiry ON work_items (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE work_dependents (
    item BLOB NOT NULL,
    dependent BLOB NOT NULL,
    PRIMARY KEY (item, dependent)
) STRICT, WITHOUT ROWID;

CREATE TABLE work_events (
    item BLOB NOT NULL,
    sequence INTEGER NOT NULL,
    type TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (item, sequence)
) STRICT;

-- Handoffs, the files that an item started from, and what each idempotency key created.
CREATE TABLE work_papers (paper_key BLOB PRIMARY KEY, sealed BLOB NOT NULL) STRICT;

-- Format 1. Columns named `sealed` are AES-256-GCM envelopes. Columns named `*_key` are keyed hashes,
-- which find a row without saying what was looked for.

CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE journal (seq INTEGER PRIMARY KEY, entry TEXT NOT NULL, hash BLOB NOT NULL) STRICT;

-- A client in a workspace, with the settings that it brought.
CREATE TABLE origins (
    id INTEGER PRIMARY KEY,
    origin_key BLOB NOT NULL UNIQUE,
    sealed BLOB NOT NULL
) STRICT;

-- Workspace-and-policy pairs that the person has let in.
CREATE TABLE workspaces (pair_key BLOB PRIMARY KEY, sealed BLOB NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE tasks (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    origin INTEGER NOT NULL REFERENCES origins,
    revision INTEGER NOT NULL,
    status TEXT NOT NULL,
    capability TEXT NOT NULL,
    target TEXT NOT NULL,
    updated_at INTEGER NOT NULL,
    operation_key BLOB NOT NULL,
    idempotency_key BLOB,
    sealed BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX tasks_by_idempotency ON tasks (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX open_tasks ON tasks (status, operation_key)
    WHERE status IN ('planned', 'awaiting_approval', 'running', 'recovery_required');

-- A task's request, preview, change and output.
CREATE TABLE payloads (
    task INTEGER NOT NULL REFERENCES tasks,
    purpose TEXT NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (task, purpose)
) STRICT;

-- Redacted, and so in plain JSON. The journal holds each one's digest.
CREATE TABLE receipts (id BLOB PRIMARY KEY, body TEXT NOT NULL, mac BLOB NOT NULL) STRICT;
CREATE TABLE certificates (id BLOB PRIMARY KEY, body TEXT NOT NULL, mac BLOB NOT NULL) STRICT;

CREATE TABLE allowances (id BLOB PRIMARY KEY, sealed BLOB NOT NULL) STRICT;

CREATE TABLE preimages (
    content_key BLOB PRIMARY KEY,
    needed_at INTEGER NOT NULL,
    sealed BLOB NOT NULL
) STRICT;
CREATE INDEX preimages_by_age ON preimages (needed_at);

INSERT INTO meta VALUES ('preimage_bytes', 0);
CREATE TRIGGER preimage_added AFTER INSERT ON preimages BEGIN
    UPDATE meta SET value = value + length(new.sealed) WHERE name = 'preimage_bytes';
END;
CREATE TRIGGER preimage_removed AFTER DELETE ON preimages BEGIN
    UPDATE meta SET value = value - length(old.sealed) WHERE name = 'preimage_bytes';
END;

-- Workflow runs. `sealed` is the projection of the run's events, and what was decided along the way.
CREATE TABLE runs (
    seq INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    origin INTEGER NOT NULL REFERENCES origins,
    status TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    sealed BLOB NOT NULL
) STRICT;
CREATE INDEX runs_by_status ON runs (status);

CREATE TABLE definitions (run INTEGER PRIMARY KEY REFERENCES runs, sealed BLOB NOT NULL) STRICT;

CREATE TABLE events (
    run INTEGER NOT NULL REFERENCES runs,
    sequence INTEGER NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (run, sequence)
) STRICT;

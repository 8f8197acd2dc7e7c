-- Format 2: what the console searches by, retention, and OAuth.

-- `effect` is null in tasks of format 1.
ALTER TABLE tasks ADD COLUMN effect TEXT;
ALTER TABLE tasks ADD COLUMN pruned INTEGER NOT NULL DEFAULT 0;
-- It holds all that the console counts by, so that counting reads no task.
CREATE INDEX tasks_by_time ON tasks (updated_at, seq, status, origin, capability, effect, pruned);

ALTER TABLE runs ADD COLUMN updated_at INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET updated_at = created_at;
CREATE INDEX runs_by_time ON runs (updated_at);

CREATE TABLE clients (id TEXT NOT NULL UNIQUE, approved INTEGER NOT NULL, sealed BLOB NOT NULL) STRICT;
CREATE TABLE tokens (token_key BLOB NOT NULL UNIQUE, client TEXT NOT NULL, sealed BLOB NOT NULL) STRICT;

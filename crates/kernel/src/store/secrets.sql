-- Secrets, and how often each of the policies' credential rules has been used.

CREATE TABLE secrets (name TEXT PRIMARY KEY, sealed BLOB NOT NULL) STRICT;

CREATE TABLE rule_uses (rule_key BLOB PRIMARY KEY, uses INTEGER NOT NULL) STRICT, WITHOUT ROWID;

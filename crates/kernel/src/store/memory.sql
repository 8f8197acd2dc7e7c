-- Memory. Whatever is made of words is sealed or is a keyed hash; docs/memory.md says what that leaves.

-- One scope of one workspace. Each record written to it takes the next slot, and no slot is used twice.
CREATE TABLE memory_shelves (
    id INTEGER PRIMARY KEY,
    shelf_key BLOB NOT NULL UNIQUE,
    next_slot INTEGER NOT NULL,
    records INTEGER NOT NULL,
    sealed BLOB NOT NULL
) STRICT;

CREATE TABLE memories (
    shelf INTEGER NOT NULL REFERENCES memory_shelves,
    slot INTEGER NOT NULL,
    id_key BLOB NOT NULL UNIQUE,
    episode_key BLOB,
    sequence INTEGER,
    expires_at INTEGER,
    superseded_at INTEGER,
    sealed BLOB NOT NULL,
    PRIMARY KEY (shelf, slot)
) STRICT;
CREATE INDEX memories_by_episode ON memories (shelf, episode_key, sequence, slot) WHERE episode_key IS NOT NULL;
CREATE INDEX memories_by_expiry ON memories (shelf, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX memories_superseded ON memories (shelf, superseded_at) WHERE superseded_at IS NOT NULL;

CREATE TRIGGER memory_added AFTER INSERT ON memories BEGIN
    UPDATE memory_shelves SET records = records + 1, next_slot = new.slot + 1 WHERE id = new.shelf;
END;
CREATE TRIGGER memory_removed AFTER DELETE ON memories BEGIN
    UPDATE memory_shelves SET records = records - 1 WHERE id = old.shelf;
END;

-- Where one term occurs in one block of slots. The block leads the key so that a write stays in few pages.
CREATE TABLE memory_postings (
    shelf INTEGER NOT NULL REFERENCES memory_shelves,
    block INTEGER NOT NULL,
    term_key BLOB NOT NULL,
    sealed BLOB NOT NULL,
    PRIMARY KEY (shelf, block, term_key)
) STRICT;

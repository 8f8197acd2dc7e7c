-- Journal entries, receipts and certificates may be zstd frames, so their columns take either form.

CREATE TABLE new_journal (seq INTEGER PRIMARY KEY, entry ANY NOT NULL, hash BLOB NOT NULL) STRICT;
INSERT INTO new_journal SELECT * FROM journal;
DROP TABLE journal;
ALTER TABLE new_journal RENAME TO journal;

-- Ids start with their time, so these grow at one end and need no second index.
CREATE TABLE new_receipts (id BLOB PRIMARY KEY, body ANY NOT NULL, mac BLOB NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO new_receipts SELECT * FROM receipts;
DROP TABLE receipts;
ALTER TABLE new_receipts RENAME TO receipts;

CREATE TABLE new_certificates (id BLOB PRIMARY KEY, body ANY NOT NULL, mac BLOB NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO new_certificates SELECT * FROM certificates;
DROP TABLE certificates;
ALTER TABLE new_certificates RENAME TO certificates;

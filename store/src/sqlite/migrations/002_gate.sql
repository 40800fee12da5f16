-- One row for each session that the gate has dealt with.
CREATE TABLE hold (
    session          INTEGER PRIMARY KEY,
    revision         INTEGER NOT NULL,
    halt             BLOB,
    forgiven_through INTEGER,
    memory           BLOB NOT NULL
) STRICT;

CREATE TABLE decision (
    id      INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    entry   BLOB NOT NULL
) STRICT;
CREATE INDEX decision_by_session ON decision (session);

-- Finds a session's newest chunks without passing over its others.
CREATE INDEX chunk_by_session ON chunk (session);
CREATE INDEX label_by_run ON label (value) WHERE key = 'run_id';

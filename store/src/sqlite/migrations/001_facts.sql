CREATE TABLE session (
    id               INTEGER PRIMARY KEY,
    agent            TEXT NOT NULL,
    name             TEXT NOT NULL,               -- the agent's own id
    parent           INTEGER,                     -- set on a subagent or a trace with an id of its own
    revision         INTEGER NOT NULL DEFAULT 0,  -- grows with every change
    stamp            INTEGER,                     -- what its summary was made under; NULL when stale
    project          TEXT,                        -- as the user gave it
    finished_through INTEGER,
    UNIQUE (agent, name)
) STRICT;
CREATE INDEX session_by_parent ON session (parent) WHERE parent IS NOT NULL;
CREATE INDEX session_by_stamp ON session (stamp) WHERE parent IS NULL;

-- The labels that the user gave.
CREATE TABLE label (
    session INTEGER NOT NULL,
    key     TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (session, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE file (
    id       INTEGER PRIMARY KEY,
    path     TEXT NOT NULL UNIQUE,
    bookmark BLOB
) STRICT;

-- Facts, as many to a row as arrived together.
CREATE TABLE chunk (
    id      INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    file    INTEGER NOT NULL,  -- 0 for facts that came from no file
    digest  INTEGER NOT NULL,
    source  TEXT NOT NULL,
    facts   BLOB NOT NULL,
    UNIQUE (session, file, digest)
) STRICT;
CREATE INDEX chunk_by_file ON chunk (file, session) WHERE file != 0;

-- Marks by which sessions find their kin, such as their forks.
CREATE TABLE lineage (
    mark    INTEGER NOT NULL,
    session INTEGER NOT NULL,
    PRIMARY KEY (mark, session)
) STRICT, WITHOUT ROWID;

-- The newest marks. They fall at random, so that in the large table each would cost a page at every commit.
CREATE TABLE recent_lineage (
    mark    INTEGER NOT NULL,
    session INTEGER NOT NULL,
    PRIMARY KEY (mark, session)
) STRICT, WITHOUT ROWID;

CREATE TABLE unindexed_lineage (
    mark    INTEGER NOT NULL,
    session INTEGER NOT NULL
) STRICT;

CREATE TABLE kin (
    session INTEGER NOT NULL,
    other   INTEGER NOT NULL,
    PRIMARY KEY (session, other)
) STRICT, WITHOUT ROWID;

CREATE TABLE sighting (
    agent    TEXT NOT NULL,
    route    TEXT NOT NULL,
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL,
    records  INTEGER NOT NULL,
    used     INTEGER,
    PRIMARY KEY (agent, route)
) STRICT, WITHOUT ROWID;

-- Derived from the tables above.
CREATE TABLE summary (
    session    INTEGER PRIMARY KEY,
    project    TEXT,
    started_ms INTEGER NOT NULL,
    ended_ms   INTEGER NOT NULL,
    body       BLOB NOT NULL
) STRICT;
CREATE INDEX summary_by_project ON summary (project);

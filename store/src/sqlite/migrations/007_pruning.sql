-- The summary that a session had when its events were dropped. It cannot be made again.
CREATE TABLE pruned (
    session  INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL,
    body     BLOB NOT NULL
) STRICT;
CREATE INDEX role_by_session ON role (session);

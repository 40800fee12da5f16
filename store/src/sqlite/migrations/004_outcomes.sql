-- Users' data, which is never recomputed. A session may arrive after its outcome, so it is known by its id alone.
CREATE TABLE outcome (
    id         INTEGER PRIMARY KEY,
    key        INTEGER NOT NULL UNIQUE,
    arm        TEXT NOT NULL,
    session_id TEXT,
    passed     INTEGER,
    document   TEXT NOT NULL  -- the whole outcome, as JSON
) STRICT;
CREATE INDEX outcome_by_arm ON outcome (arm);
CREATE INDEX outcome_by_session ON outcome (session_id) WHERE session_id IS NOT NULL;

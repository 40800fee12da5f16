-- Summaries are derived, so they are made again with the columns that judging needs.
DROP TABLE summary;
UPDATE session SET stamp = NULL;
CREATE TABLE summary (
    session    INTEGER PRIMARY KEY,
    agent      TEXT NOT NULL,
    project    TEXT,
    revision   INTEGER NOT NULL,  -- of the session, when this was made
    started_ms INTEGER NOT NULL,
    ended_ms   INTEGER NOT NULL,
    body       BLOB NOT NULL
) STRICT;
CREATE INDEX summary_by_project ON summary (project, agent, started_ms);

-- In these two tables, no project is the empty string.
CREATE TABLE summary_group (
    project  TEXT NOT NULL,
    agent    TEXT NOT NULL,
    sessions INTEGER NOT NULL,
    PRIMARY KEY (project, agent)
) STRICT, WITHOUT ROWID;

-- The detectors' state after a group's older sessions, so that those need not be judged again.
CREATE TABLE checkpoint (
    id         INTEGER PRIMARY KEY,
    project    TEXT NOT NULL,
    agent      TEXT NOT NULL,
    rules      INTEGER NOT NULL,
    through_ms INTEGER NOT NULL,
    state      BLOB NOT NULL,
    UNIQUE (project, agent, rules)
) STRICT;

CREATE TRIGGER summary_added AFTER INSERT ON summary BEGIN
    INSERT INTO summary_group VALUES (coalesce(new.project, ''), new.agent, 1) ON CONFLICT DO UPDATE SET sessions = sessions + 1;
    DELETE FROM checkpoint WHERE project = coalesce(new.project, '') AND agent = new.agent AND through_ms >= new.started_ms;
END;
CREATE TRIGGER summary_removed AFTER DELETE ON summary BEGIN
    UPDATE summary_group SET sessions = sessions - 1 WHERE project = coalesce(old.project, '') AND agent = old.agent;
    DELETE FROM checkpoint WHERE project = coalesce(old.project, '') AND agent = old.agent AND through_ms >= old.started_ms;
END;

-- JSON documents that are never recomputed: pinned baselines, accepted levels and alerts.
CREATE TABLE shelf (
    id       INTEGER PRIMARY KEY,
    shelf    TEXT NOT NULL,
    key      TEXT NOT NULL,
    document TEXT NOT NULL,
    UNIQUE (shelf, key)
) STRICT;

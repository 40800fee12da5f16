-- Every role that a session has been given for a task. A new label replaces the old one, and would hide that a builder reviews.
CREATE TABLE role (
    task    TEXT NOT NULL,
    session INTEGER NOT NULL,
    role    TEXT NOT NULL,
    PRIMARY KEY (task, session, role)
) STRICT, WITHOUT ROWID;

-- Finds the sessions that were active lately, however long ago they started.
CREATE INDEX summary_by_end ON summary (project, agent, ended_ms);

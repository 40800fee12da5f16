-- What lists are filtered and sorted by. The index holds all of it, so that no summary is read to find a page.
ALTER TABLE summary ADD COLUMN model TEXT;
ALTER TABLE summary ADD COLUMN labels TEXT;  -- each KEY=VALUE between line breaks
ALTER TABLE summary ADD COLUMN tool_calls REAL;
ALTER TABLE summary ADD COLUMN error_rate REAL;
ALTER TABLE summary ADD COLUMN cost_usd REAL;
ALTER TABLE summary ADD COLUMN is_cost_low INTEGER NOT NULL DEFAULT 0;
DROP INDEX summary_by_project;
CREATE INDEX summary_by_project ON summary (project, agent, started_ms, ended_ms, tool_calls, error_rate, cost_usd, is_cost_low, model, labels);
UPDATE session SET stamp = NULL;

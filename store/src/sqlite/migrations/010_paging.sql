-- Finds a page of all groups' sessions by start. It holds all that lists are filtered by.
CREATE INDEX summary_by_start ON summary (started_ms, agent, project, ended_ms, tool_calls, cost_usd, is_cost_low, model, labels);

-- A number that differs after every change to a group's summaries, so that a group which has not changed is not judged again.
ALTER TABLE summary_group ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
UPDATE summary_group SET revision = random();
DROP TRIGGER summary_added;
DROP TRIGGER summary_removed;
CREATE TRIGGER summary_added AFTER INSERT ON summary BEGIN
    INSERT INTO summary_group VALUES (coalesce(new.project, ''), new.agent, 1, random())
        ON CONFLICT DO UPDATE SET sessions = sessions + 1, revision = random();
    DELETE FROM checkpoint WHERE project = coalesce(new.project, '') AND agent = new.agent AND through_ms >= new.started_ms;
END;
CREATE TRIGGER summary_removed AFTER DELETE ON summary BEGIN
    UPDATE summary_group SET sessions = sessions - 1, revision = random() WHERE project = coalesce(old.project, '') AND agent = old.agent;
    DELETE FROM checkpoint WHERE project = coalesce(old.project, '') AND agent = old.agent AND through_ms >= old.started_ms;
END;

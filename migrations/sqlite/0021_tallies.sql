-- How many roots each monitor has with each outcome, so that no page counts them.
-- Roots that are archived, or on which it is switched or muted apart, are left out.
CREATE TABLE tallies (
    monitor_id BIGINT NOT NULL REFERENCES monitors ON DELETE CASCADE,
    outcome TEXT NOT NULL,
    roots BIGINT NOT NULL,
    PRIMARY KEY (monitor_id, outcome)
) WITHOUT ROWID;
INSERT INTO tallies SELECT monitor_id, outcome, COUNT(*) FROM standings
WHERE root_name IS NOT NULL AND enabled IS NULL AND muted_until IS NULL GROUP BY monitor_id, outcome;

DROP INDEX standings_by_monitor;
CREATE INDEX standings_by_outcome ON standings (monitor_id, outcome, root_name);
CREATE INDEX standings_by_check ON standings (monitor_id, checked_at);
CREATE INDEX standings_overridden ON standings (monitor_id) WHERE enabled IS NOT NULL OR muted_until IS NOT NULL;

-- A standing is replaced whole. Only the time of its last check is ever updated.
CREATE TRIGGER tally_added AFTER INSERT ON standings
WHEN new.root_name IS NOT NULL AND new.enabled IS NULL AND new.muted_until IS NULL BEGIN
    INSERT INTO tallies VALUES (new.monitor_id, new.outcome, 1) ON CONFLICT DO UPDATE SET roots = roots + 1;
END;
CREATE TRIGGER tally_removed AFTER DELETE ON standings
WHEN old.root_name IS NOT NULL AND old.enabled IS NULL AND old.muted_until IS NULL BEGIN
    UPDATE tallies SET roots = roots - 1 WHERE monitor_id = old.monitor_id AND outcome = old.outcome;
END;

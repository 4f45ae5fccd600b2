-- How many roots each monitor has with each outcome, so that no page counts them.
-- Roots that are archived, or on which it is switched or muted apart, are left out.
CREATE TABLE tallies (
    monitor_id BIGINT NOT NULL REFERENCES monitors ON DELETE CASCADE,
    outcome TEXT NOT NULL,
    roots BIGINT NOT NULL,
    PRIMARY KEY (monitor_id, outcome)
);
INSERT INTO tallies SELECT monitor_id, outcome, COUNT(*) FROM standings
WHERE root_name IS NOT NULL AND enabled IS NULL AND muted_until IS NULL GROUP BY monitor_id, outcome;

DROP INDEX standings_by_monitor;
CREATE INDEX standings_by_outcome ON standings (monitor_id, outcome, root_name);
CREATE INDEX standings_by_check ON standings (monitor_id, checked_at);
CREATE INDEX standings_overridden ON standings (monitor_id) WHERE enabled IS NOT NULL OR muted_until IS NOT NULL;

-- A standing is replaced whole. Only the time of its last check is ever updated.
CREATE FUNCTION tally_added() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO tallies SELECT monitor_id, outcome, COUNT(*) FROM added
    WHERE root_name IS NOT NULL AND enabled IS NULL AND muted_until IS NULL GROUP BY monitor_id, outcome
    ON CONFLICT (monitor_id, outcome) DO UPDATE SET roots = tallies.roots + excluded.roots;
    RETURN NULL;
END $$;
CREATE TRIGGER tally_added AFTER INSERT ON standings REFERENCING NEW TABLE AS added EXECUTE FUNCTION tally_added();

CREATE FUNCTION tally_removed() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE tallies SET roots = tallies.roots - fewer.roots FROM (
        SELECT monitor_id, outcome, COUNT(*) AS roots FROM removed
        WHERE root_name IS NOT NULL AND enabled IS NULL AND muted_until IS NULL GROUP BY monitor_id, outcome
    ) fewer WHERE tallies.monitor_id = fewer.monitor_id AND tallies.outcome = fewer.outcome;
    RETURN NULL;
END $$;
CREATE TRIGGER tally_removed AFTER DELETE ON standings REFERENCING OLD TABLE AS removed EXECUTE FUNCTION tally_removed();

-- Checking this key costs more than storing the point. Points are written under their environment's lock, for series
-- that were read under it, so only the cascade is needed.
ALTER TABLE points DROP CONSTRAINT points_series_id_fkey;
CREATE FUNCTION delete_points() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    DELETE FROM points WHERE series_id = old.id;
    RETURN NULL;
END $$;
CREATE TRIGGER delete_points AFTER DELETE ON series FOR EACH ROW EXECUTE FUNCTION delete_points();

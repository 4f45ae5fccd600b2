-- A check off its schedule measures a window unlike the others, so its point joins no baseline.
ALTER TABLE points ADD COLUMN off_schedule BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE custom_monitors ADD COLUMN history_note TEXT;

ALTER TABLE anomalies ADD COLUMN recheck TEXT; -- JSON
CREATE INDEX anomalies_by_run ON anomalies (run_id) WHERE run_id IS NOT NULL;

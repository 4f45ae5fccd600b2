-- Work for later, written by the transaction that causes it and claimed under a lease.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    subject BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    -- Counts claims, so that a process whose lease ran out cannot finish the job.
    claim BIGINT NOT NULL DEFAULT 0,
    held_until BIGINT NOT NULL DEFAULT 0,
    -- When it was asked for again while it was being done.
    again_at BIGINT,
    UNIQUE (kind, subject)
);
CREATE INDEX jobs_by_time ON jobs (due_at);

CREATE TABLE custom_monitors (
    id BIGINT PRIMARY KEY REFERENCES monitors ON DELETE CASCADE,
    series_id BIGINT NOT NULL,
    query_id BIGINT,
    warehouse_id BIGINT,
    after_connection_id BIGINT,
    definition TEXT NOT NULL, -- JSON
    -- The same for monitors that measure the same thing.
    measure_key TEXT NOT NULL,
    awaited_replay_id BIGINT,
    days TEXT NOT NULL, -- JSON
    measured_at BIGINT,
    waiting_since BIGINT
);
CREATE INDEX custom_monitors_by_measure ON custom_monitors (measure_key);
CREATE INDEX custom_monitors_by_connection ON custom_monitors (after_connection_id);

-- A custom monitor starts a new series with each new baseline, and keeps the old ones for their anomalies.
DROP INDEX series_once;
CREATE UNIQUE INDEX series_once ON series (monitor_id, connection_id, COALESCE(stream_id, 0));

-- Checks that gave no value.
CREATE TABLE misses (
    series_id BIGINT NOT NULL REFERENCES series ON DELETE CASCADE,
    at BIGINT NOT NULL,
    error TEXT,
    PRIMARY KEY (series_id, at)
);

CREATE TABLE snapshots (
    series_id BIGINT NOT NULL REFERENCES series ON DELETE CASCADE,
    at BIGINT NOT NULL,
    groups TEXT NOT NULL, -- JSON
    PRIMARY KEY (series_id, at)
);

CREATE TABLE replays (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    replay_key TEXT NOT NULL UNIQUE,
    subject TEXT NOT NULL, -- JSON
    status TEXT NOT NULL,
    error TEXT,
    thinned TEXT,
    steps TEXT NOT NULL, -- JSON
    started_at BIGINT NOT NULL,
    wanted_at BIGINT NOT NULL
);

ALTER TABLE anomalies ADD COLUMN rule TEXT;
ALTER TABLE anomalies ADD COLUMN drill_down TEXT; -- JSON
ALTER TABLE explanations ADD COLUMN statement TEXT;

-- What OpenLineage's events have told of each run so far.
CREATE TABLE lineage_runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    part_of TEXT,
    known TEXT NOT NULL, -- JSON
    heard_at BIGINT NOT NULL,
    UNIQUE (environment_id, run_id)
);
CREATE INDEX lineage_runs_by_whole ON lineage_runs (environment_id, part_of);

-- Keeps an Airbyte connection's history together when it is renamed there.
CREATE TABLE airbyte_links (
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    airbyte_id TEXT NOT NULL,
    connection_name TEXT NOT NULL,
    -- The orchestrator whose polls give its streams.
    detailed_by BIGINT,
    PRIMARY KEY (environment_id, airbyte_id),
    UNIQUE (environment_id, connection_name)
);

ALTER TABLE orchestrators ADD COLUMN reads_syncs BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE orchestrators ADD COLUMN syncs_from BIGINT;
ALTER TABLE orchestrators ADD COLUMN syncs_note TEXT;

ALTER TABLE destinations ADD COLUMN format TEXT NOT NULL DEFAULT 'tidemark';

CREATE TABLE dango_projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    root TEXT NOT NULL,
    name TEXT NOT NULL,
    warehouse_id BIGINT NOT NULL,
    webhooks TEXT NOT NULL, -- JSON
    drift_until BIGINT,
    UNIQUE (environment_id, root)
);

-- Outlives its monitor, so that one deleted here does not come back with the next import.
CREATE TABLE dango_monitors (
    project_id BIGINT NOT NULL REFERENCES dango_projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    monitor_id BIGINT NOT NULL,
    -- A fingerprint of the entry as it was last imported. NULL once it has left the file.
    imported TEXT,
    measure_key TEXT NOT NULL,
    -- Dango's values up to this time were taken over, or measured something else.
    history_until BIGINT,
    PRIMARY KEY (project_id, name)
);

-- Times are milliseconds since 1970, UTC. Columns marked JSON hold a serialized Rust type.

CREATE TABLE environments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    time_zone TEXT NOT NULL,
    sensitivity TEXT NOT NULL,
    retention_days BIGINT,
    -- Raised by every change to what the environment's pages show. The row's lock also orders those changes.
    revision BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE roles (
    name TEXT PRIMARY KEY,
    position BIGINT NOT NULL,
    rights TEXT NOT NULL -- JSON
);

INSERT INTO roles (name, position, rights) VALUES
    ('viewer', 1, '["view"]'),
    ('editor', 2, '["view","review","edit_monitors","sql"]'),
    ('operator', 3, '["view","review","edit_monitors","sql","runs","report"]'),
    ('admin', 4, '["view","review","edit_monitors","sql","runs","report","manage"]'),
    ('reporter', 5, '["report"]');

CREATE TABLE people (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    email TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE memberships (
    person_id BIGINT NOT NULL REFERENCES people ON DELETE CASCADE,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    role TEXT NOT NULL REFERENCES roles,
    PRIMARY KEY (person_id, environment_id)
);

CREATE TABLE logins (
    secret_hash TEXT PRIMARY KEY,
    person_id BIGINT NOT NULL REFERENCES people ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);

CREATE TABLE sign_in_attempts (
    subject TEXT NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX sign_in_attempts_by_subject ON sign_in_attempts (subject, at);

CREATE TABLE links (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    secret_hash TEXT NOT NULL UNIQUE,
    purpose TEXT NOT NULL,
    email TEXT,
    environment_id BIGINT REFERENCES environments ON DELETE CASCADE,
    role TEXT REFERENCES roles ON DELETE CASCADE,
    made_by BIGINT REFERENCES people ON DELETE CASCADE,
    expires_at BIGINT NOT NULL
);

CREATE TABLE tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    name TEXT NOT NULL,
    role TEXT NOT NULL REFERENCES roles,
    secret_hash TEXT NOT NULL UNIQUE,
    mask TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    used_at BIGINT
);

CREATE TABLE audit_entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT REFERENCES environments ON DELETE CASCADE,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_entries_by_environment ON audit_entries (environment_id, id);

CREATE TABLE connections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    name TEXT NOT NULL,
    archived BOOLEAN NOT NULL DEFAULT FALSE,
    schedule TEXT, -- JSON
    judged_until BIGINT,
    history_arrived_at BIGINT,
    UNIQUE (environment_id, name)
);

CREATE TABLE streams (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    connection_id BIGINT NOT NULL REFERENCES connections ON DELETE CASCADE,
    name TEXT NOT NULL,
    archived BOOLEAN NOT NULL,
    watch TEXT NOT NULL, -- JSON
    UNIQUE (connection_id, name)
);

CREATE TABLE syncs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    connection_id BIGINT NOT NULL REFERENCES connections ON DELETE CASCADE,
    reported_id TEXT NOT NULL,
    status TEXT NOT NULL,
    finished_at BIGINT NOT NULL,
    is_load BOOLEAN NOT NULL,
    report TEXT NOT NULL, -- JSON
    UNIQUE (connection_id, reported_id)
);
CREATE INDEX syncs_by_time ON syncs (connection_id, finished_at, id, status, is_load);

CREATE TABLE monitors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    slug TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    enabled BOOLEAN NOT NULL DEFAULT TRUE,
    sensitivity TEXT,
    muted_until BIGINT,
    UNIQUE (environment_id, slug)
);
CREATE INDEX monitors_built_in ON monitors (environment_id, id) WHERE kind <> 'custom';

-- NULL inherits the monitor's value.
CREATE TABLE overrides (
    monitor_id BIGINT NOT NULL REFERENCES monitors ON DELETE CASCADE,
    connection_id BIGINT NOT NULL REFERENCES connections ON DELETE CASCADE,
    enabled BOOLEAN,
    sensitivity TEXT,
    muted_until BIGINT,
    PRIMARY KEY (monitor_id, connection_id)
);
CREATE INDEX overrides_by_connection ON overrides (connection_id);

-- One thing that a monitor watches: a connection, a stream or a query.
CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    monitor_id BIGINT NOT NULL REFERENCES monitors ON DELETE CASCADE,
    connection_id BIGINT REFERENCES connections ON DELETE CASCADE,
    stream_id BIGINT REFERENCES streams ON DELETE CASCADE,
    enabled BOOLEAN NOT NULL,
    state TEXT NOT NULL, -- JSON
    anomaly_id BIGINT,
    outcome TEXT NOT NULL,
    reason TEXT,
    first_at BIGINT,
    checked_at BIGINT,
    due_at BIGINT
);
CREATE UNIQUE INDEX series_once ON series (monitor_id, COALESCE(connection_id, 0), COALESCE(stream_id, 0));
CREATE INDEX series_by_connection ON series (connection_id);
CREATE INDEX series_due ON series (due_at) WHERE due_at IS NOT NULL;

CREATE TABLE points (
    series_id BIGINT NOT NULL REFERENCES series ON DELETE CASCADE,
    at BIGINT NOT NULL,
    -- The sync it came from, or 0: two syncs may finish in the same millisecond.
    origin BIGINT NOT NULL,
    -- The judged point in a fixed number of bytes, so that one value can carry a whole history. See points.rs.
    packed BLOB NOT NULL,
    mark TEXT,
    anomaly_id BIGINT,
    PRIMARY KEY (series_id, at, origin)
) WITHOUT ROWID;

CREATE TABLE anomalies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    monitor_id BIGINT NOT NULL REFERENCES monitors ON DELETE CASCADE,
    series_id BIGINT NOT NULL REFERENCES series ON DELETE CASCADE,
    connection_id BIGINT,
    sync_id BIGINT,
    -- False for an event such as a schema change, of which a series may have several open.
    lasting BOOLEAN NOT NULL,
    status TEXT NOT NULL,
    notice TEXT NOT NULL,
    at BIGINT NOT NULL,
    value DOUBLE PRECISION,
    low DOUBLE PRECISION,
    high DOUBLE PRECISION,
    headline TEXT NOT NULL,
    summary TEXT NOT NULL,
    last_at BIGINT NOT NULL,
    points BIGINT NOT NULL,
    acknowledged_by TEXT,
    ending TEXT,
    ended_at BIGINT,
    difference TEXT -- JSON
);
CREATE UNIQUE INDEX anomalies_one_unresolved ON anomalies (series_id) WHERE lasting AND status IN ('open', 'acknowledged');
CREATE INDEX anomalies_by_time ON anomalies (environment_id, at, id);
CREATE INDEX anomalies_by_status ON anomalies (environment_id, status, at, id);
CREATE INDEX anomalies_by_monitor ON anomalies (monitor_id, environment_id, at, id);
CREATE INDEX anomalies_by_monitor_status ON anomalies (monitor_id, status, environment_id, at, id);
CREATE INDEX anomalies_by_connection ON anomalies (connection_id, environment_id, at, id, monitor_id);
CREATE INDEX anomalies_by_connection_status ON anomalies (connection_id, status, environment_id, at, id, monitor_id);
CREATE INDEX anomalies_by_series ON anomalies (series_id);

-- Kept apart because it is large and only the anomaly's own page reads it.
CREATE TABLE explanations (
    anomaly_id BIGINT PRIMARY KEY REFERENCES anomalies ON DELETE CASCADE,
    explanation TEXT NOT NULL -- JSON
);

CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    anomaly_id BIGINT NOT NULL REFERENCES anomalies ON DELETE CASCADE,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    actor TEXT,
    text TEXT NOT NULL
);
CREATE INDEX events_by_anomaly ON events (anomaly_id, id);

-- Sums up series, anomalies and overrides for pages. The transaction that changes those rewrites it.
CREATE TABLE standings (
    -- 0 for a custom monitor.
    connection_id BIGINT NOT NULL,
    monitor_id BIGINT NOT NULL REFERENCES monitors ON DELETE CASCADE,
    environment_id BIGINT NOT NULL,
    -- NULL for a custom monitor, and while the connection is archived.
    connection_name TEXT,
    outcome TEXT NOT NULL,
    reason TEXT,
    series_id BIGINT,
    checked_at BIGINT,
    open BIGINT NOT NULL,
    acknowledged BIGINT NOT NULL,
    enabled BOOLEAN,
    muted_until BIGINT,
    PRIMARY KEY (connection_id, monitor_id)
) WITHOUT ROWID;
CREATE INDEX standings_by_monitor ON standings (monitor_id, outcome, enabled, muted_until, connection_name, checked_at);
CREATE INDEX standings_unresolved ON standings (environment_id, open, acknowledged) WHERE open + acknowledged > 0;

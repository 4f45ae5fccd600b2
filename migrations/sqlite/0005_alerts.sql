CREATE TABLE destinations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT,
    -- The email addresses, or the mask of the URL.
    address TEXT NOT NULL,
    sealed_url TEXT,
    sealed_secret TEXT,
    -- From its last Retry-After.
    quiet_until BIGINT
);
CREATE INDEX destinations_by_environment ON destinations (environment_id);

-- Lists of destinations' ids, as JSON. NULL inherits.
ALTER TABLE environments ADD COLUMN destinations TEXT NOT NULL DEFAULT '[]';
ALTER TABLE monitors ADD COLUMN destinations TEXT;
ALTER TABLE overrides ADD COLUMN destinations TEXT;

ALTER TABLE monitors ADD COLUMN pipeline_id BIGINT;
ALTER TABLE monitors ADD COLUMN cooldown_minutes BIGINT;
ALTER TABLE monitors ADD COLUMN each_connection BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE anomalies ADD COLUMN run_id BIGINT;
ALTER TABLE anomalies ADD COLUMN no_run TEXT;
CREATE INDEX anomalies_unannounced ON anomalies (environment_id) WHERE notice = 'due' AND status = 'open';

CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    destination_id BIGINT NOT NULL REFERENCES destinations ON DELETE CASCADE,
    body TEXT NOT NULL, -- JSON
    status TEXT NOT NULL,
    -- Kept back by the limit on messages a minute, so it goes into a digest.
    held BOOLEAN NOT NULL,
    attempts BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    -- The next attempt while it is pending, and afterwards the last.
    attempt_at BIGINT NOT NULL,
    reached TEXT NOT NULL, -- JSON
    error TEXT
);
CREATE INDEX messages_by_destination ON messages (destination_id, status, attempt_at);

-- The anomalies that a pending message is about, or 0 for errors. Messages on one topic keep their order.
CREATE TABLE message_topics (
    message_id BIGINT NOT NULL REFERENCES messages ON DELETE CASCADE,
    destination_id BIGINT NOT NULL,
    anomaly_id BIGINT NOT NULL,
    PRIMARY KEY (message_id, anomaly_id)
);
CREATE INDEX message_topics_in_order ON message_topics (destination_id, anomaly_id, message_id);

-- Who was told of an anomaly, a monitor's error or an unreachable warehouse, and is yet to hear of its end.
CREATE TABLE listeners (
    matter TEXT NOT NULL,
    subject BIGINT NOT NULL,
    destination_id BIGINT NOT NULL REFERENCES destinations ON DELETE CASCADE,
    told_at BIGINT NOT NULL,
    PRIMARY KEY (matter, subject, destination_id)
);

CREATE TABLE warehouses (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    name TEXT NOT NULL,
    address TEXT NOT NULL, -- JSON
    sealed_password TEXT,
    time_limit_seconds BIGINT NOT NULL,
    -- The row stays, so that its queries and monitors resume when a warehouse of this name is added again.
    deleted BOOLEAN NOT NULL DEFAULT FALSE,
    UNIQUE (environment_id, name)
);

CREATE TABLE saved_queries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    warehouse_id BIGINT NOT NULL REFERENCES warehouses ON DELETE CASCADE,
    name TEXT NOT NULL,
    sql TEXT NOT NULL,
    saved_by TEXT NOT NULL,
    saved_at BIGINT NOT NULL,
    UNIQUE (environment_id, name)
);
CREATE INDEX saved_queries_by_warehouse ON saved_queries (warehouse_id);

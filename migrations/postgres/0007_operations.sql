-- A text sealed by the first node to start, which every other node's secret key must open.
CREATE TABLE key_proof (
    id BIGINT PRIMARY KEY CHECK (id = 1),
    sealed TEXT NOT NULL
);

-- One row. It is written before each heartbeat, to prove that the database takes writes.
CREATE TABLE heartbeat (at BIGINT);
INSERT INTO heartbeat (at) VALUES (NULL);

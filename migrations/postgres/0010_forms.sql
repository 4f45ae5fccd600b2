-- A form that was sent, so that sending it again does nothing more.
CREATE TABLE submissions (
    request_hash TEXT PRIMARY KEY,
    sent_at BIGINT NOT NULL,
    -- Encrypted with a key that only the request itself gives. NULL until it is answered, and once it is old.
    sealed_answer TEXT,
    expires_at BIGINT NOT NULL
);

-- What an environment was called before it was renamed. Such a name still leads to it.
CREATE TABLE former_environment_names (
    name TEXT PRIMARY KEY,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE
);

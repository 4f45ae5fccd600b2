CREATE TABLE orchestrators (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    name TEXT NOT NULL,
    tool TEXT NOT NULL,
    url TEXT NOT NULL,
    user_name TEXT,
    sealed_secret TEXT,
    read_at BIGINT,
    error TEXT,
    UNIQUE (environment_id, name)
);

-- Never deleted, only undeployed, so that monitors and runs can go on naming them.
CREATE TABLE pipelines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    deployed BOOLEAN NOT NULL,
    price BIGINT NOT NULL,
    orchestrator_id BIGINT,
    reference TEXT NOT NULL,
    summary TEXT NOT NULL,
    note TEXT,
    sealed_call TEXT,
    UNIQUE (environment_id, name)
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    environment_id BIGINT NOT NULL REFERENCES environments ON DELETE CASCADE,
    pipeline_id BIGINT NOT NULL REFERENCES pipelines ON DELETE CASCADE,
    status TEXT NOT NULL,
    cause TEXT NOT NULL, -- JSON
    start_key TEXT NOT NULL,
    cost BIGINT NOT NULL,
    requested_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    failures BIGINT NOT NULL,
    outside_id TEXT,
    link TEXT,
    error TEXT,
    cancelled_by TEXT
);
CREATE INDEX runs_by_time ON runs (environment_id, requested_at, id);
CREATE INDEX runs_by_pipeline ON runs (pipeline_id, requested_at, id);

CREATE TABLE run_outputs (
    run_id BIGINT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    output TEXT NOT NULL
);

-- One row. NULL is no budget.
CREATE TABLE budget (monthly_credits BIGINT);
INSERT INTO budget (monthly_credits) VALUES (NULL);

-- All spending in a month goes through its one row, which is what makes the limit exact.
CREATE TABLE credit_months (
    month TEXT PRIMARY KEY,
    spent BIGINT NOT NULL
);

-- Without foreign keys: what was spent stays spent when its monitor or environment is deleted.
CREATE TABLE credit_uses (
    month TEXT NOT NULL,
    spender TEXT NOT NULL,
    subject BIGINT NOT NULL,
    environment_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    times BIGINT NOT NULL,
    credits BIGINT NOT NULL,
    PRIMARY KEY (month, spender, subject)
);

//! Opens and migrates a database.

use std::{path::PathBuf, str::FromStr, time::Duration};

use sqlx::{
    PgPool, SqlitePool,
    migrate::{MigrateError, Migrator},
    postgres::PgPoolOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{Db, Error, Result, db::Handle};

static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("../../migrations/sqlite");
static POSTGRES_MIGRATIONS: Migrator = sqlx::migrate!("../../migrations/postgres");

/// The largest request is judged in one transaction, and other writers wait for it.
const WAIT_FOR_WRITER: Duration = Duration::from_secs(120);

#[derive(Debug, Clone)]
pub enum Location {
    SqliteFile(PathBuf),
    Url(String),
}

#[derive(Debug, Clone)]
pub struct Store(Pools);

#[derive(Debug, Clone)]
enum Pools {
    Sqlite { writer: SqlitePool, readers: SqlitePool },
    Postgres(PgPool),
}

impl Store {
    pub async fn open(location: &Location) -> Result<Self> {
        match location {
            Location::SqliteFile(path) => Self::open_sqlite(SqliteConnectOptions::new().filename(path)).await,
            Location::Url(url) => match url.split_once(':') {
                Some(("sqlite", _)) => Self::open_sqlite(SqliteConnectOptions::from_str(url)?).await,
                Some(("postgres" | "postgresql", _)) => Self::open_postgres(url).await,
                _ => Err(Error::UnknownScheme),
            },
        }
    }

    async fn open_sqlite(options: SqliteConnectOptions) -> Result<Self> {
        let options = options
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // An accepted report must outlive a power cut, not only a crash.
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(WAIT_FOR_WRITER);
        let pool = |size| {
            SqlitePoolOptions::new().max_connections(size).test_before_acquire(false).acquire_timeout(WAIT_FOR_WRITER)
        };
        let writer = pool(1).connect_with(options.clone().pragma("cache_size", "-16000")).await?;
        migrated(SQLITE_MIGRATIONS.run(&writer).await)?;
        let readers = pool(4).connect_lazy_with(options.pragma("query_only", "true"));
        Ok(Self(Pools::Sqlite { writer, readers }))
    }

    async fn open_postgres(url: &str) -> Result<Self> {
        // A pool retries until it times out, which would hide why the first connection failed.
        drop(<sqlx::PgConnection as sqlx::Connection>::connect(url).await?);
        let pool = PgPoolOptions::new().max_connections(16).connect(url).await?;
        migrated(POSTGRES_MIGRATIONS.run(&pool).await)?;
        Ok(Self(Pools::Postgres(pool)))
    }

    pub fn read(&self) -> Db {
        Db(match &self.0 {
            Pools::Sqlite { readers, .. } => Handle::Sqlite(readers.clone()),
            Pools::Postgres(pool) => Handle::Postgres(pool.clone()),
        })
    }

    /// Begins a transaction. SQLite has one writer, so never ask for a second while holding one.
    pub async fn write(&self) -> Result<Db> {
        Ok(Db(match &self.0 {
            Pools::Sqlite { writer, .. } => Handle::SqliteTransaction(writer.begin_with("BEGIN IMMEDIATE").await?),
            Pools::Postgres(pool) => Handle::PostgresTransaction(pool.begin().await?),
        }))
    }

    pub async fn close(&self) {
        match &self.0 {
            Pools::Sqlite { writer, readers } => {
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres(pool) => pool.close().await,
        }
    }
}

fn migrated(outcome: std::result::Result<(), MigrateError>) -> Result<()> {
    outcome.map_err(|error| match error {
        MigrateError::VersionMissing(version) => Error::Newer(version),
        other => other.into(),
    })
}

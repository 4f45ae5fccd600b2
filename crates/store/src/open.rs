//! Opens and migrates a database.

use std::{path::PathBuf, str::FromStr, sync::Arc, time::Duration};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgPool, SqlitePool,
    migrate::{MigrateError, Migrator},
    postgres::{PgConnectOptions, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{Db, Error, FileLock, Result, SqliteFile, db::Handle};

pub(crate) static SQLITE_MIGRATIONS: Migrator = sqlx::migrate!("../../migrations/sqlite");
static POSTGRES_MIGRATIONS: Migrator = sqlx::migrate!("../../migrations/postgres");

/// Two nodes fit into the 20 connections that PgBouncer allows by default.
const POSTGRES_WRITERS: u32 = 4;
const POSTGRES_READERS: u32 = 5;
/// Long enough for the slowest thing that holds the lock, which is shrinking an old SQLite file.
pub(crate) const WAIT_FOR_WRITER: Duration = Duration::from_secs(120);
const PAGES_AT_ONCE: i64 = 256;
/// Every request begins with a read, so this is how long one waits for a PostgreSQL that is away.
const WAIT_FOR_POSTGRES: Duration = Duration::from_secs(10);
/// A node that loses power or freezes in a transaction would otherwise hold its environment's lock for hours.
const END_LOST_SESSIONS: &str = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5;
    SET tcp_keepalives_count = 2; SET tcp_user_timeout = '20s'; SET idle_in_transaction_session_timeout = '60s'";

/// PostgreSQL overrates some queries, and then takes far longer to compile them than to run them.
const NEVER_COMPILE: &str = "SET jit = off";
/// Joins are written in the order that suits them. Trying the other orders of ten tables takes longer than any page should.
const JOIN_AS_WRITTEN: &str = "SET join_collapse_limit = 1";
/// A plan that was made while a table was small is kept while that table grows.
const BY_INDEX: &str = "SET enable_seqscan = off";
/// A connection that has only just answered is not asked whether it is alive, which would double a page's round trips.
const TESTED_AFTER: Duration = Duration::from_millis(50);

#[derive(Debug, Clone)]
pub enum Location {
    SqliteFile(PathBuf),
    Url(String),
}

#[derive(Debug, Clone)]
pub struct Store(Pools);

#[derive(Debug, Clone)]
enum Pools {
    Sqlite {
        writer: SqlitePool,
        readers: SqlitePool,
        _in_use: Arc<FileLock>,
    },
    /// Apart, so that writers who wait for a lock leave connections for pages.
    Postgres {
        writers: PgPool,
        readers: PgPool,
    },
}

impl Store {
    #[crate::boxed]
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
        let file = SqliteFile(options.get_filename().to_owned());
        let _in_use = Arc::new(file.lock_shared()?);
        if file.0.exists() {
            file.refuse_if_newer().await?;
        }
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
        // Without foreign keys, because a table that is rebuilt would take the rows that refer to it along.
        let mut upgrader = options.clone().foreign_keys(false).connect().await?;
        // In one transaction, so that an upgrade is all or nothing, and two processes that start together take turns.
        let mut upgrade = upgrader.begin_with("BEGIN IMMEDIATE").await?;
        migrated(SQLITE_MIGRATIONS.run_direct(None, &mut *upgrade, false).await)?;
        upgrade.commit().await?;
        upgrader.close().await?;
        let readers = pool(4).connect_lazy_with(options.pragma("query_only", "true"));
        Ok(Self(Pools::Sqlite { writer, readers, _in_use }))
    }

    async fn open_postgres(url: &str) -> Result<Self> {
        // PgBouncer refuses a connection that asks for these digits, and floats are read in binary anyway.
        let options = PgConnectOptions::from_str(url)?.extra_float_digits(None);
        // A pool retries until it times out, which would hide why the first connection failed.
        drop(options.connect().await?);
        let pool = |size, more: &'static str| {
            PgPoolOptions::new()
                .max_connections(size)
                .after_connect(move |connection, _| {
                    let settings =
                        AssertSqlSafe(format!("{END_LOST_SESSIONS}; {NEVER_COMPILE}; {JOIN_AS_WRITTEN}; {more}"));
                    Box::pin(async move { sqlx::raw_sql(settings).execute(connection).await.map(drop) })
                })
                .test_before_acquire(false)
                .before_acquire(|connection, about| {
                    Box::pin(async move { Ok(about.idle_for < TESTED_AFTER || connection.ping().await.is_ok()) })
                })
        };
        let writers =
            pool(POSTGRES_WRITERS, BY_INDEX).acquire_timeout(WAIT_FOR_WRITER).connect_with(options.clone()).await?;
        migrated(POSTGRES_MIGRATIONS.run(&writers).await)?;
        let readers = pool(POSTGRES_READERS, "").acquire_timeout(WAIT_FOR_POSTGRES).connect_lazy_with(options);
        Ok(Self(Pools::Postgres { writers, readers }))
    }

    pub fn read(&self) -> Db {
        Db::new(match &self.0 {
            Pools::Sqlite { readers, .. } => Handle::Sqlite(readers.clone()),
            Pools::Postgres { readers, .. } => Handle::Postgres(readers.clone()),
        })
    }

    /// Begins a transaction. SQLite has one writer, so never ask for a second while holding one.
    #[crate::boxed]
    pub async fn write(&self) -> Result<Db> {
        Ok(Db::new(match &self.0 {
            Pools::Sqlite { writer, .. } => Handle::SqliteTransaction(writer.begin_with("BEGIN IMMEDIATE").await?),
            Pools::Postgres { writers, .. } => Handle::PostgresTransaction(writers.begin().await?),
        }))
    }

    /// A transaction that will wait for no lock, and on PostgreSQL does not queue behind those that do.
    #[crate::boxed]
    pub async fn write_briefly(&self) -> Result<Db> {
        match &self.0 {
            Pools::Sqlite { .. } => self.write().await,
            Pools::Postgres { readers, .. } => Ok(Db::new(Handle::PostgresTransaction(readers.begin().await?))),
        }
    }

    /// Gives a SQLite file's unused space back, once that is a quarter of it. PostgreSQL reuses its own.
    #[crate::boxed]
    pub async fn shrink(&self) -> Result<()> {
        let Pools::Sqlite { writer, .. } = &self.0 else { return Ok(()) };
        let mut db = Db::new(Handle::Sqlite(writer.clone()));
        let sizes = "SELECT freelist_count, page_count, auto_vacuum FROM pragma_freelist_count, pragma_page_count, pragma_auto_vacuum";
        let (free, all, can_shrink_in_steps): (i64, i64, bool) = db.one(sizes, params![]).await?;
        if free < PAGES_AT_ONCE || free * 4 < all {
            return Ok(());
        }
        if can_shrink_in_steps {
            // Other writers get their turn between the steps.
            for _ in 0..=free / PAGES_AT_ONCE {
                db.execute(&format!("PRAGMA incremental_vacuum({PAGES_AT_ONCE})"), params![]).await?;
            }
        } else {
            db.execute("PRAGMA auto_vacuum = INCREMENTAL; VACUUM", params![]).await?;
        }
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)", params![]).await
    }

    #[crate::boxed]
    pub async fn close(&self) {
        match &self.0 {
            Pools::Sqlite { writer, readers, .. } => {
                readers.close().await;
                writer.close().await;
            }
            Pools::Postgres { writers, readers } => {
                readers.close().await;
                writers.close().await;
            }
        }
    }
}

fn migrated(outcome: std::result::Result<(), MigrateError>) -> Result<()> {
    outcome.map_err(|error| match error {
        MigrateError::VersionMissing(version) => Error::Newer(version),
        other => other.into(),
    })
}

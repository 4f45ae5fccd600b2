pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database's disk is full, so nothing was stored; free some space and try again")]
    DiskFull,
    #[error("the database is not answering: {0}")]
    Unavailable(sqlx::Error),
    #[error("it exists already")]
    Duplicate,
    #[error("this database was written by a newer Tidemark (format {0}) and was left untouched; upgrade Tidemark")]
    Newer(i64),
    #[error("a database URL starts with postgres:// or sqlite:")]
    UnknownScheme,
    #[error("a stored value cannot be read: {0}")]
    Unreadable(String),
    #[error("the database could not be brought up to date: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("database error: {0}")]
    Other(sqlx::Error),
}

const SQLITE_FULL: &str = "13";
const SQLITE_BUSY: &str = "5";
const POSTGRES_DISK_FULL: &str = "53100";
/// Shutting down, crashed, and starting up.
const POSTGRES_RESTARTING: [&str; 3] = ["57P01", "57P02", "57P03"];

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        match &error {
            sqlx::Error::Database(cause) if cause.is_unique_violation() => Self::Duplicate,
            sqlx::Error::Database(cause) => match cause.code().as_deref() {
                Some(SQLITE_FULL | POSTGRES_DISK_FULL) => Self::DiskFull,
                Some(code) if code == SQLITE_BUSY || POSTGRES_RESTARTING.contains(&code) => Self::Unavailable(error),
                _ => Self::Other(error),
            },
            sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut => Self::Unavailable(error),
            _ => Self::Other(error),
        }
    }
}

impl Error {
    pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Self {
        Self::Unreadable(cause.to_string())
    }
}

//! Empty databases for tests.

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use crate::Location;

#[derive(Debug, Clone, Copy)]
pub enum Backend {
    Sqlite,
    Postgres,
}

pub struct Scratch {
    pub location: Location,
    pub folder: TempDir,
}

impl Scratch {
    /// PostgreSQL databases are made on the server that `scripts/with-postgres` starts.
    pub async fn new(backend: Backend) -> Self {
        let folder = tempfile::Builder::new().prefix("tidemark_").rand_bytes(12).tempdir().expect("a temporary folder");
        let location = match backend {
            Backend::Sqlite => Location::SqliteFile(folder.path().join("tidemark.db")),
            Backend::Postgres => {
                let server = std::env::var("TEST_POSTGRES_URL").expect("run this under scripts/with-postgres");
                let name = folder.path().file_name().expect("a folder name").to_string_lossy().to_lowercase();
                let mut admin = PgConnection::connect(&format!("{server}/postgres")).await.expect("PostgreSQL");
                sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
                    .execute(&mut admin)
                    .await
                    .expect("a new database");
                Location::Url(format!("{server}/{name}"))
            }
        };
        Self { location, folder }
    }
}

/// Makes a SQLite test and a PostgreSQL test of each `async fn(Backend)`.
#[macro_export]
macro_rules! on_both_databases {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn sqlite() {
                super::$test($crate::scratch::Backend::Sqlite).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
            async fn postgres() {
                super::$test($crate::scratch::Backend::Postgres).await;
            }
        }
    )+};
}

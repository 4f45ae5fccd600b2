use std::fmt::Debug;
use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;
use tidemark_core::custom::{AsOf, Window};
use tidemark_warehouse::{Error, Measure, Runner, Sandbox, Source, Table, Target};

pub const WORKER: &str = env!("CARGO_BIN_EXE_tidemark-query-worker");

pub const ORDERS: &str = "
    CREATE TABLE orders (id INTEGER, country TEXT, amount DECIMAL(10, 2));
    INSERT INTO orders VALUES (1, 'DE', 10.5), (2, 'DE', 20), (3, 'FR', -40), (4, NULL, 1), (5, 'US', NULL)";

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    DuckDb,
    Postgres,
}

pub struct Warehouse {
    pub runner: Runner,
    pub target: Target,
    pub folder: TempDir,
}

impl Warehouse {
    pub async fn new(engine: Engine, setup: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("warehouse_").rand_bytes(12).tempdir().unwrap();
        let source = match engine {
            Engine::DuckDb => {
                let path = folder.path().join("shop.duckdb");
                // Through a copy, since a process that another test starts can briefly keep this one's files open.
                let draft = folder.path().join("draft.duckdb");
                duckdb::Connection::open(&draft).unwrap().execute_batch(setup).unwrap();
                std::fs::copy(draft, &path).unwrap();
                Source::DuckDb(path)
            }
            Engine::Postgres => {
                let name = folder.path().file_name().unwrap().to_string_lossy().to_lowercase();
                administer(&format!("{}/postgres", server()), &format!("CREATE DATABASE {name}")).await;
                let url = format!("{}/{name}", server());
                administer(&url, setup).await;
                Source::Postgres(url)
            }
        };
        Self { runner: Runner::new(sandbox(&folder)), target: target(source), folder }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("shop.duckdb")
    }

    pub fn url(&self) -> &str {
        let Source::Postgres(url) = &self.target.source else { panic!("not PostgreSQL") };
        url
    }

    pub fn within(&self, milliseconds: u64) -> Target {
        Target { time_limit: Duration::from_millis(milliseconds), ..self.target.clone() }
    }

    pub async fn query(&self, sql: &str) -> Result<Table, Error> {
        self.runner.query(&self.target, sql, 100).await
    }

    pub async fn text(&self, sql: &str) -> String {
        self.query(sql).await.expect(sql).rows[0][0].to_string()
    }

    pub async fn value(&self, measure: &Measure) -> Result<Option<f64>, Error> {
        self.runner.value(&self.target, measure, as_of()).await
    }
}

pub fn server() -> String {
    std::env::var("TEST_POSTGRES_URL").expect("run this under scripts/with-postgres")
}

pub async fn administer(url: &str, sql: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await.unwrap();
    connection.close().await.unwrap();
}

pub fn sandbox(folder: &TempDir) -> Sandbox {
    Sandbox { worker: vec![WORKER.into()], own_folder: folder.path().join("own"), own_database: None }
}

pub fn target(source: Source) -> Target {
    Target { source, zone: TimeZone::get("Asia/Tokyo").unwrap(), time_limit: Duration::from_secs(120) }
}

/// 08:00 on 14 March in Tokyo, when it is still the 13th in UTC.
pub fn as_of() -> AsOf {
    AsOf { now: "2026-03-13T23:00:00Z".parse().unwrap(), previous: "2026-03-13T22:00:00Z".parse().unwrap() }
}

pub fn of_query(sql: &str) -> Measure {
    Measure::Query { sql: sql.into(), column: "v".into() }
}

pub fn of_table(table: &str, expression: &str, filter: Option<&str>) -> Measure {
    let (table, expression, filter) = (table.into(), expression.into(), filter.map(Into::into));
    Measure::Table { table, expression, filter, time_column: None, window: Window::Everything }
}

#[track_caller]
pub fn assert_failed(result: Result<impl Debug, Error>, part: &str) {
    assert!(matches!(&result, Err(Error::Failed(cause)) if cause.contains(part)), "wanted {part:?}: {result:?}");
}

#[track_caller]
pub fn assert_unreachable(result: Result<impl Debug, Error>, part: &str) {
    assert!(matches!(&result, Err(Error::Unreachable(cause)) if cause.contains(part)), "wanted {part:?}: {result:?}");
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.expect(what);
}

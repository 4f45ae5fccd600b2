use std::{collections::BTreeSet, fs, path::Path};

use sqlx::{Connection, PgConnection, SqliteConnection, sqlite::SqliteConnectOptions};
use tidemark_store::{
    Error, Location, Store,
    scratch::{Backend, Scratch},
};

tidemark_store::on_both_databases!(a_database_of_a_newer_version_is_refused);

/// Runs SQL from outside the store, and returns its one column of text.
async fn query(scratch: &Scratch, sql: &'static str) -> BTreeSet<String> {
    let rows = match &scratch.location {
        Location::SqliteFile(path) => {
            let mut db = SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(path)).await.unwrap();
            sqlx::query_scalar(sql).fetch_all(&mut db).await
        }
        Location::Url(url) => sqlx::query_scalar(sql).fetch_all(&mut PgConnection::connect(url).await.unwrap()).await,
    };
    rows.unwrap().into_iter().collect()
}

async fn migrated(backend: Backend) -> Scratch {
    let scratch = Scratch::new(backend).await;
    Store::open(&scratch.location).await.unwrap().close().await;
    scratch
}

#[test]
fn both_folders_have_the_same_versions() {
    let [sqlite, postgres] = ["sqlite", "postgres"].map(|folder| {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../migrations").join(folder);
        fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name()).collect::<BTreeSet<_>>()
    });
    assert!(!sqlite.is_empty());
    assert_eq!(sqlite, postgres);
}

#[tokio::test]
async fn both_databases_have_the_same_columns_and_indexes() {
    let sqlite = r#"
        SELECT t.name || '.' || c.name || ' ' || REPLACE(REPLACE(LOWER(c.type), 'integer', 'bigint'), 'blob', 'bytea')
               || IIF(c."notnull" OR c.pk, ' not null', '')
        FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name NOT LIKE '%sql%'
        UNION SELECT name FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL"#;
    let postgres = "
        SELECT table_name || '.' || column_name || ' ' || data_type
               || CASE is_nullable WHEN 'NO' THEN ' not null' ELSE '' END
        FROM information_schema.columns WHERE table_schema = 'public' AND table_name NOT LIKE '%sql%'
        UNION SELECT indexname::text FROM pg_indexes
        WHERE schemaname = 'public' AND indexname NOT IN (SELECT conname FROM pg_constraint)";
    let sqlite = query(&migrated(Backend::Sqlite).await, sqlite).await;
    let postgres = query(&migrated(Backend::Postgres).await, postgres).await;
    assert!(sqlite.contains("anomalies.value double precision") && sqlite.contains("series_once"));
    assert_eq!(sqlite.symmetric_difference(&postgres).collect::<Vec<_>>(), [""; 0]);
}

async fn a_database_of_a_newer_version_is_refused(backend: Backend) {
    let scratch = migrated(backend).await;
    let upgrade = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                   SELECT 9999, 'newer', success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";
    query(&scratch, upgrade).await;
    let opened = Store::open(&scratch.location).await;
    assert!(matches!(opened, Err(Error::Newer(9999))), "{opened:?}");
}

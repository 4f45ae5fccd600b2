//! A Dango project in an install's folder, laid out as Dango leaves one.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};

use crate::{
    install::{Install, eventually},
    reports::days_ago,
};

pub const MONITORS: &str = "\
monitors:
  - name: revenue
    source_table: raw_shop.orders
    value_expression: SUM(total)
    compare: rolling_7day_avg
    alert_threshold: 25
    drill_down: [country]
  - name: orders
    source_table: raw_shop.orders
    value_expression: COUNT(*)
    compare: none
  - name: customers
    source_table: marts.customers
    value_expression: COUNT(*)
    compare: prior_period
    warn_threshold: 10
";

/// `revenue` has been 1,000 for 20 days, as it is now, and `shop` has synced on each.
pub async fn project() -> Install {
    let install = Install::new().await;
    for folder in [".dango/history", "data"] {
        fs::create_dir_all(install.folder().join(folder)).unwrap();
    }
    install.write(".dango/project.yml", "project:\n  name: Corner shop\n");
    install.write(".dango/monitors.yml", MONITORS);
    write_syncs(&install, None);
    let tables = "CREATE SCHEMA raw_shop; CREATE SCHEMA marts; CREATE TABLE marts.customers AS FROM range(40);
        CREATE TABLE raw_shop.orders AS FROM (VALUES ('DE', 600), ('FR', 400)) AS given(country, total)";
    load(&install, tables).await;

    let url = format!("sqlite:{}?mode=rwc", install.folder().join(".dango/dango.db").display());
    let mut history = SqliteConnection::connect(&url).await.unwrap();
    let tables = "PRAGMA journal_mode = WAL;
        CREATE TABLE metric_history (id INTEGER PRIMARY KEY, metric_name TEXT, metric_value REAL, recorded_at TEXT);
        CREATE TABLE drift_events (
            id INTEGER PRIMARY KEY, source TEXT, table_name TEXT, column_name TEXT, event_type TEXT, detail TEXT, detected_at TEXT);
        INSERT INTO drift_events VALUES (1, 'shop', 'orders', 'fax', 'column_removed', 'type=TEXT', '2026-01-05T02:00:00+00:00')";
    sqlx::raw_sql(tables).execute(&mut history).await.unwrap();
    for day in (1..=20).rev() {
        let insert = "INSERT INTO metric_history (metric_name, metric_value, recorded_at) VALUES ('revenue', 1000, $1), ('gone', NULL, $1)";
        sqlx::query(insert)
            .bind(days_ago(day).strftime("%FT%T+00:00").to_string())
            .execute(&mut history)
            .await
            .unwrap();
    }
    history.close().await.unwrap();
    install
}

pub fn write_syncs(install: &Install, rows_today: Option<i64>) {
    let sync = |(day, rows)| json!({"timestamp": days_ago(day), "status": "success", "duration_seconds": 30, "rows_processed": rows});
    let syncs: Value = (1..=20).rev().map(|day| (day, 500)).chain(rows_today.map(|rows| (0, rows))).map(sync).collect();
    install.write(".dango/history/shop.json", &syncs.to_string());
}

pub async fn load(install: &Install, sql: &str) {
    let file = install.folder().join("data/warehouse.duckdb");
    eventually("the warehouse", async || duckdb::Connection::open(&file).ok()).await.execute_batch(sql).unwrap();
}

/// Everything under `folder` but Tidemark's own.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with(".tidemark"));
    paths
        .flat_map(|path| if path.is_dir() { files(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() })
        .collect()
}

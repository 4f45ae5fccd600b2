//! Watches, and the tables that they cover. A table belongs to its warehouse, so two watches may share one.

use std::collections::HashMap;

use jiff::Timestamp;
use tidemark_core::{
    custom::Cadence,
    tables::{History, Selection},
};

use crate::{
    AssetId, Db, EnvironmentId, Outcome, Result, WarehouseId, WatchId,
    db::{Conditions, IDS_PER_QUERY, entries},
    record::Record,
};

stored_as_json!(Selection, Cadence, History);

record! {
    pub struct Watch {
        pub id: WatchId,
        pub environment_id: EnvironmentId,
        pub warehouse_id: WarehouseId,
        pub selection: Selection,
        pub cadence: Cadence,
        /// How its last pass ended. It is Learning until there has been one.
        pub outcome: Outcome,
        pub reason: Option<String>,
        /// When the last pass that got through began.
        pub checked_at: Option<Timestamp>,
        /// Since when another process has held the warehouse's file.
        pub waiting_since: Option<Timestamp>,
        /// Someone has asked for its next pass.
        pub is_awaited: bool,
    }
}

record! {
    #[derive(Default)]
    pub struct WatchedTable {
        pub id: AssetId,
        pub warehouse_id: WarehouseId,
        /// As it is written in SQL.
        pub name: String,
        pub schema_name: String,
        pub bare_name: String,
        pub is_view: bool,
        pub is_gone: bool,
        /// None has the time column guessed, and an empty name means that it has none.
        pub chosen_time: Option<String>,
        /// None matches its stream by name, and the default id means that it has none.
        pub chosen_stream: Option<AssetId>,
        pub time_column: Option<String>,
        pub row_count: Option<i64>,
        pub changed_at: Option<Timestamp>,
        pub is_learning: bool,
        /// Why its last scan failed.
        pub error: Option<String>,
        /// The warehouse's, at the last scan.
        pub marker: Option<String>,
        /// A fingerprint of its columns.
        pub shape: String,
        pub judged_at: Option<Timestamp>,
        /// When a verdict on it may change though it does not.
        pub judge_again_at: Option<Timestamp>,
    }
}

impl WatchedTable {
    pub fn is_in(&self, watch: &Watch) -> bool {
        self.warehouse_id == watch.warehouse_id && watch.selection.covers(&self.schema_name, &self.bare_name)
    }

    /// Its asset's name, by which overrides and mutes go.
    pub fn root_name(warehouse: &str, table: &str) -> String {
        format!("{warehouse}/{table}")
    }
}

tidemark_core::named_enum! {
    /// What a table's own row says of it.
    pub enum TableCondition {
        Failing = "failing",
        Unread = "unread",
        Empty = "empty",
        Learning = "learning",
        Read = "read",
    }
}

impl WatchedTable {
    /// [`Db::table_conditions`] says the same in SQL.
    pub fn condition(&self) -> TableCondition {
        match self.row_count {
            _ if self.error.is_some() => TableCondition::Failing,
            None => TableCondition::Unread,
            Some(0) => TableCondition::Empty,
            _ if self.is_learning => TableCondition::Learning,
            _ => TableCondition::Read,
        }
    }
}

const OF_ENVIRONMENT: &str = "warehouse_id IN (SELECT id FROM warehouses WHERE environment_id = $1)";

impl Db {
    pub async fn watches(&mut self, environment: EnvironmentId) -> Result<Vec<Watch>> {
        self.select("watches", "WHERE environment_id = $1 ORDER BY id", params![environment]).await
    }

    pub async fn watch_anywhere(&mut self, id: WatchId) -> Result<Option<Watch>> {
        self.find("watches", "WHERE id = $1", params![id]).await
    }

    pub async fn add_watch(&mut self, watch: &Watch) -> Result<WatchId> {
        self.insert("watches", watch).await
    }

    pub async fn save_watch(&mut self, watch: &Watch) -> Result<()> {
        self.update("watches", watch).await
    }

    pub async fn delete_watch(&mut self, id: WatchId) -> Result<()> {
        self.execute("DELETE FROM watches WHERE id = $1", params![id]).await
    }

    pub async fn watched_tables(&mut self, environment: EnvironmentId) -> Result<Vec<WatchedTable>> {
        self.select("watched_tables", &format!("WHERE {OF_ENVIRONMENT}"), params![environment]).await
    }

    /// Of those that are not simply read.
    pub async fn table_conditions(&mut self, environment: EnvironmentId) -> Result<HashMap<AssetId, TableCondition>> {
        let sql = format!(
            "SELECT string_agg(id || CASE WHEN error IS NOT NULL THEN ' failing' WHEN row_count IS NULL THEN ' unread'
                 WHEN row_count = 0 THEN ' empty' WHEN is_learning THEN ' learning' END, ',')
             FROM watched_tables WHERE {OF_ENVIRONMENT}"
        );
        let read =
            |entry: &str| entry.split_once(' ').and_then(|(id, name)| Some((id.parse().ok()?, name.parse().ok()?)));
        Ok(entries(self.one(&sql, params![environment]).await?, read)?.into_iter().collect())
    }

    pub async fn tables_of(&mut self, warehouse: WarehouseId) -> Result<Vec<WatchedTable>> {
        self.select("watched_tables", "WHERE warehouse_id = $1", params![warehouse]).await
    }

    pub async fn watched_table(&mut self, environment: EnvironmentId, id: AssetId) -> Result<Option<WatchedTable>> {
        self.find("watched_tables", &format!("WHERE id = $2 AND {OF_ENVIRONMENT}"), params![environment, id]).await
    }

    pub async fn tables_among(&mut self, ids: &[AssetId]) -> Result<Vec<WatchedTable>> {
        let conditions = Conditions::default().and_in("id", ids);
        self.select("watched_tables", &conditions.sql(), conditions.params).await
    }

    /// Adds those that are new.
    pub async fn save_tables(&mut self, tables: &[WatchedTable]) -> Result<()> {
        let fields = WatchedTable::FIELDS[1..].iter().map(|field| format!("{field} = excluded.{field}"));
        let upsert = format!("ON CONFLICT (id) DO UPDATE SET {}", Vec::from_iter(fields).join(", "));
        self.insert_all("watched_tables", tables, &upsert).await
    }

    /// With their series and anomalies.
    pub async fn delete_tables(&mut self, ids: &[AssetId]) -> Result<()> {
        self.stale.extend(ids);
        self.is_map_stale |= !ids.is_empty();
        for some in ids.chunks(IDS_PER_QUERY) {
            let conditions = Conditions::default().and_in("id", some);
            self.execute(&format!("DELETE FROM assets {}", conditions.sql()), conditions.params).await?;
        }
        Ok(())
    }

    /// After their warehouse has been given this name.
    pub async fn rename_tables(&mut self, warehouse: WarehouseId, name: &str) -> Result<()> {
        let sql = "UPDATE assets SET name = $2 || (SELECT name FROM watched_tables WHERE id = assets.id)
                   WHERE id IN (SELECT id FROM watched_tables WHERE warehouse_id = $1) RETURNING id";
        let renamed: Vec<AssetId> = self.all(sql, params![warehouse, WatchedTable::root_name(name, "")]).await?;
        self.stale.extend(renamed);
        Ok(())
    }

    pub async fn table_history(&mut self, id: AssetId) -> Result<Option<History>> {
        self.first("SELECT history FROM table_histories WHERE id = $1", params![id]).await
    }

    pub async fn save_table_histories(&mut self, histories: &[(AssetId, History)]) -> Result<()> {
        let upsert = "ON CONFLICT (id) DO UPDATE SET history = excluded.history";
        self.with_rows("INSERT INTO table_histories", histories, |(id, history)| params![id, history], upsert).await
    }

    /// Has the next pass read them as if they were new.
    pub async fn forget_table_histories(&mut self, ids: &[AssetId]) -> Result<()> {
        for some in ids.chunks(IDS_PER_QUERY) {
            let conditions = Conditions::default().and_in("id", some);
            let (which, params) = (conditions.sql(), conditions.params);
            self.execute(&format!("DELETE FROM table_histories {which}"), params.clone()).await?;
            self.execute(&format!("UPDATE watched_tables SET marker = NULL {which}"), params).await?;
        }
        Ok(())
    }

    /// Has the next pass judge it, changed or not. Any other kind of asset is left alone.
    pub async fn make_table_due(&mut self, id: AssetId, now: Timestamp) -> Result<()> {
        self.execute("UPDATE watched_tables SET judge_again_at = $2 WHERE id = $1", params![id, now]).await
    }

    /// Has the next pass judge all of the environment's tables, changed or not.
    pub async fn make_tables_due(&mut self, environment: EnvironmentId, now: Timestamp) -> Result<()> {
        let sql = format!("UPDATE watched_tables SET judge_again_at = $2 WHERE {OF_ENVIRONMENT}");
        self.execute(&sql, params![environment, now]).await
    }
}

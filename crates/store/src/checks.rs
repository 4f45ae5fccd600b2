//! What custom checks leave beside their points.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tidemark_core::drill_down::Group;

use crate::{Db, Result, SeriesId};

record! {
    /// A check that gave no value. With no error, it was No data.
    pub struct Miss {
        pub series_id: SeriesId,
        pub at: Timestamp,
        pub error: Option<String>,
    }
}

/// The groups of each dimension, by what was grouped on.
pub type Snapshot = BTreeMap<String, Vec<Group>>;
stored_as_json!(Snapshot);

impl Db {
    pub async fn add_miss(&mut self, miss: Miss) -> Result<()> {
        self.insert_all("misses", &[miss], "ON CONFLICT DO NOTHING").await
    }

    /// Newest first.
    pub async fn misses(
        &mut self,
        series: SeriesId,
        from: Timestamp,
        until: Timestamp,
        most: usize,
    ) -> Result<Vec<Miss>> {
        let rest = format!("WHERE series_id = $1 AND at BETWEEN $2 AND $3 ORDER BY at DESC LIMIT {most}");
        self.select("misses", &rest, params![series, from, until]).await
    }

    /// Oldest first.
    pub async fn snapshot_times(&mut self, series: SeriesId) -> Result<Vec<Timestamp>> {
        self.all("SELECT at FROM snapshots WHERE series_id = $1 ORDER BY at", params![series]).await
    }

    pub async fn snapshot(&mut self, series: SeriesId, at: Timestamp) -> Result<Option<Snapshot>> {
        self.first("SELECT groups FROM snapshots WHERE series_id = $1 AND at = $2", params![series, at]).await
    }

    /// Also forgets those from before `keep_from`.
    pub async fn add_snapshot(
        &mut self,
        series: SeriesId,
        at: Timestamp,
        groups: &Snapshot,
        keep_from: Timestamp,
    ) -> Result<()> {
        self.execute("DELETE FROM snapshots WHERE series_id = $1 AND at < $2", params![series, keep_from]).await?;
        self.execute("INSERT INTO snapshots VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", params![series, at, groups])
            .await
    }
}

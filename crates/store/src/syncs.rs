use std::collections::HashMap;

use jiff::Timestamp;
use tidemark_core::{
    Lookback,
    report::{SyncReport, SyncStatus},
};

use crate::{
    AssetId, Db, Page, Paging, Result, SyncId,
    db::{Conditions, entries},
    record::Record,
};

record! {
    pub struct StoredSync {
        pub id: SyncId,
        pub connection_id: AssetId,
        pub reported_id: String,
        pub status: SyncStatus,
        pub finished_at: Timestamp,
        pub is_load: bool,
        pub report: SyncReport,
    }
}

impl StoredSync {
    pub fn new(id: SyncId, connection_id: AssetId, report: SyncReport) -> Self {
        let SyncReport { status, finished_at, .. } = report;
        Self {
            id,
            connection_id,
            reported_id: report.id.clone(),
            status,
            finished_at,
            is_load: report.is_load(),
            report,
        }
    }
}

/// By connection and reported id.
pub type AddedSyncs = HashMap<(AssetId, String), SyncId>;

impl Db {
    /// Leaves out any whose connection has a sync of that id already.
    pub async fn add_syncs(&mut self, syncs: &[&StoredSync]) -> Result<AddedSyncs> {
        let head = "INSERT INTO syncs (connection_id, reported_id, status, finished_at, is_load, report)";
        let values = |sync: &&StoredSync| sync.values().split_off(1);
        let rest = "ON CONFLICT DO NOTHING RETURNING connection_id, reported_id, id";
        Ok(self.with_rows_giving(head, syncs, values, rest).await?.into_iter().collect())
    }

    pub async fn save_sync(&mut self, sync: &StoredSync) -> Result<()> {
        self.update("syncs", sync).await
    }

    pub async fn sync(&mut self, id: SyncId) -> Result<Option<StoredSync>> {
        self.find("syncs", "WHERE id = $1", params![id]).await
    }

    pub async fn sync_reported_as(&mut self, connection: AssetId, id: &str) -> Result<Option<StoredSync>> {
        self.find("syncs", "WHERE connection_id = $1 AND reported_id = $2", params![connection, id]).await
    }

    pub async fn syncs(&mut self, connection: AssetId, paging: Paging) -> Result<Page<StoredSync>> {
        let conditions = Conditions::default().and("connection_id = ?", params![connection]);
        let (rest, params) = paging.clauses(conditions, "finished_at");
        Ok(paging.page(self.select("syncs", &rest, params).await?, |sync: &StoredSync| (sync.finished_at, sync.id.0)))
    }

    /// Newest first.
    pub async fn loads_before(&mut self, connection: AssetId, at: Timestamp, most: usize) -> Result<Vec<StoredSync>> {
        let rest =
            format!("WHERE connection_id = $1 AND is_load AND finished_at < $2 ORDER BY finished_at DESC LIMIT {most}");
        self.select("syncs", &rest, params![connection, at]).await
    }

    pub async fn first_sync_time(&mut self, connection: AssetId) -> Result<Option<Timestamp>> {
        let sql = "SELECT finished_at FROM syncs WHERE connection_id = $1 ORDER BY finished_at LIMIT 1";
        self.first(sql, params![connection]).await
    }

    /// The times of the loads from `lookback` before `from` up to `until`, oldest first.
    pub async fn load_times(
        &mut self,
        connection: AssetId,
        lookback: Lookback,
        from: Timestamp,
        until: Timestamp,
    ) -> Result<Vec<Timestamp>> {
        let sql = recent_syncs("CAST(finished_at AS TEXT)", "is_load", lookback, ["$1", "$2", "$3"]);
        entries(self.one(&sql, params![connection, until, from]).await?, time)
    }

    /// Like [`Db::load_times`], for each connection up to its own time, with `lookback` counted from its last load.
    pub async fn latest_load_times(
        &mut self,
        connections: &[(AssetId, Timestamp)],
        lookback: Lookback,
    ) -> Result<HashMap<AssetId, Vec<Timestamp>>> {
        let last = "(SELECT finished_at FROM syncs WHERE connection_id = wanted.id AND is_load
                     ORDER BY finished_at DESC LIMIT 1)";
        let loads = recent_syncs("CAST(finished_at AS TEXT)", "is_load", lookback, ["wanted.id", "wanted.until", last]);
        let (head, rest) = ("WITH wanted (id, until) AS (", format!(") SELECT id, ({loads}) FROM wanted"));
        let found: Vec<(AssetId, _)> =
            self.with_rows_giving(head, connections, |(id, until)| params![id, until], &rest).await?;
        found.into_iter().map(|(id, joined)| Ok((id, entries(joined, time)?))).collect()
    }

    /// Like [`Db::load_times`], for the syncs that succeeded or failed.
    pub async fn sync_outcomes(
        &mut self,
        connection: AssetId,
        lookback: Lookback,
        from: Timestamp,
        until: Timestamp,
    ) -> Result<Vec<(Timestamp, SyncStatus)>> {
        let sql = recent_syncs("finished_at || ' ' || status", "status <> 'cancelled'", lookback, ["$1", "$2", "$3"]);
        entries(self.one(&sql, params![connection, until, from]).await?, |entry| {
            let (at, status) = entry.split_once(' ')?;
            Some((time(at)?, status.parse().ok()?))
        })
    }

    /// Up to `before` syncs at or before a time and `after` syncs after it, oldest first.
    pub async fn syncs_around(
        &mut self,
        connection: AssetId,
        at: Timestamp,
        before: usize,
        after: usize,
    ) -> Result<Vec<(Timestamp, SyncStatus)>> {
        let side = |comparison, order, limit| {
            format!(
                "SELECT finished_at, status FROM (SELECT finished_at, status FROM syncs
                 WHERE connection_id = $1 AND finished_at {comparison} $2
                 ORDER BY finished_at {order} LIMIT {limit}) side"
            )
        };
        let sql = format!("{} UNION ALL {} ORDER BY 1", side("<=", "DESC", before), side(">", "ASC", after));
        self.all(&sql, params![connection, at]).await
    }
}

/// From `lookback` before `from` up to `until`. There may be thousands, so they come as one value and not as rows.
fn recent_syncs(entry: &str, condition: &str, lookback: Lookback, [connection, until, from]: [&str; 3]) -> String {
    let (span, at_least) = (lookback.span.as_millis(), lookback.at_least);
    format!(
        "SELECT string_agg(entry, ',') FROM (
             SELECT {entry} AS entry FROM syncs
             WHERE connection_id = {connection} AND {condition} AND finished_at <= {until} AND finished_at >= (
                 SELECT MIN(earliest) FROM (
                     SELECT {from} - {span} AS earliest UNION ALL
                     SELECT finished_at FROM (
                         SELECT finished_at FROM syncs
                         WHERE connection_id = {connection} AND {condition} AND finished_at < {from}
                         ORDER BY finished_at DESC LIMIT {at_least}
                     ) latest
                 ) candidates
             ) ORDER BY finished_at, id
         ) in_order"
    )
}

fn time(milliseconds: &str) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds.parse().ok()?).ok()
}

use std::collections::BTreeMap;

use jiff::Timestamp;
use tidemark_core::{State, Verdict, named_enum, words::Unit};

use crate::{AnomalyId, Asset, AssetId, Changed, Db, EnvironmentId, MonitorId, Result, SeriesId, db::Conditions};

named_enum! {
    /// What a series' last check came to.
    pub enum Outcome {
        Ok = "ok",
        Learning = "learning",
        NoData = "no_data",
        Alerting = "alerting",
        Error = "error",
        Paused = "paused",
        /// No report has included what it checks.
        NotReported = "not_reported",
        /// Of a standing: a last check alerted, though no anomaly is unresolved.
        Unhealthy = "unhealthy",
    }
}
stored_by_name!(Outcome, Unit);

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Ok => Self::Ok,
            Verdict::Alerting => Self::Alerting,
            Verdict::Learning => Self::Learning,
            Verdict::NoData => Self::NoData,
        }
    }
}

record! {
    /// One line of checks. Its monitor, asset, group and generation tell it from all others.
    pub struct StoredSeries {
        pub id: SeriesId,
        pub monitor_id: MonitorId,
        pub asset_id: AssetId,
        /// Empty where the asset is measured whole.
        pub group_key: String,
        /// Counts the baselines before this one, whose series are kept for their anomalies.
        pub generation: i64,
        pub root_id: AssetId,
        pub unit: Unit,
        /// Until then nobody is told of its anomalies.
        pub announce_from: Option<Timestamp>,
        pub enabled: bool,
        pub state: State,
        /// Its unresolved lasting anomaly.
        pub anomaly_id: Option<AnomalyId>,
        pub outcome: Outcome,
        pub reason: Option<String>,
        /// The time of its oldest point.
        pub first_at: Option<Timestamp>,
        pub checked_at: Option<Timestamp>,
        /// When it must be looked at again, unless a report comes first.
        pub due_at: Option<Timestamp>,
    }
}

impl StoredSeries {
    pub fn new(monitor_id: MonitorId, asset: &Asset, unit: Unit) -> Self {
        Self {
            id: SeriesId::default(),
            monitor_id,
            asset_id: asset.id,
            group_key: String::new(),
            generation: 0,
            root_id: asset.root_id(),
            unit,
            announce_from: None,
            enabled: true,
            state: State::default(),
            anomaly_id: None,
            outcome: Outcome::Learning,
            reason: None,
            first_at: None,
            checked_at: None,
            due_at: None,
        }
    }
}

/// The key of a custom monitor's group, which for the NULL group is like no other's.
pub fn group_key(name: Option<&str>) -> String {
    name.map_or("null".to_owned(), |name| format!("={}", name.replace('\0', "\u{fffd}")))
}

/// What people call the group of this key.
pub fn group_label(key: &str) -> &str {
    match key.strip_prefix('=') {
        Some("") => "\"\"",
        Some(name) => name,
        None => "NULL",
    }
}

/// Narrows a question about an environment's monitors.
#[derive(Debug, Clone, Copy, Default)]
pub struct Within {
    pub monitor: Option<MonitorId>,
    pub root: Option<AssetId>,
}

impl Within {
    pub fn monitor(id: MonitorId) -> Self {
        Self { monitor: Some(id), root: None }
    }

    pub(crate) fn conditions(self) -> Conditions {
        // A root narrows far more than a monitor, and `+ 0` keeps the planner on its index.
        let monitor = if self.root.is_some() { "t.monitor_id + 0 = ?" } else { "t.monitor_id = ?" };
        Conditions::default().and_some(monitor, self.monitor).and_some("t.root_id = ?", self.root)
    }
}

impl Db {
    pub async fn series(&mut self, id: SeriesId) -> Result<Option<StoredSeries>> {
        self.find("series", "WHERE id = $1", params![id]).await
    }

    /// Those on these roots and on their children.
    pub async fn series_under(&mut self, roots: &[AssetId]) -> Result<Vec<StoredSeries>> {
        let conditions = Conditions::default().and_in("root_id", roots);
        self.select("series", &conditions.sql(), conditions.params).await
    }

    /// Those that are switched on, and have been checked since then.
    pub async fn series_checked_since(&mut self, monitor: MonitorId, since: Timestamp) -> Result<Vec<StoredSeries>> {
        self.select(
            "series",
            "WHERE monitor_id = $1 AND enabled AND checked_at >= $2 ORDER BY id",
            params![monitor, since],
        )
        .await
    }

    /// The first generation, on the whole asset.
    pub async fn series_on(&mut self, monitor: MonitorId, asset: AssetId) -> Result<Option<StoredSeries>> {
        let rest = "WHERE monitor_id = $1 AND asset_id = $2 AND group_key = '' AND generation = 0";
        self.find("series", rest, params![monitor, asset]).await
    }

    /// Those of the same monitor, asset and generation as `whole`.
    pub async fn groups_of(&mut self, whole: &StoredSeries) -> Result<Vec<StoredSeries>> {
        let rest = "WHERE monitor_id = $1 AND asset_id = $2 AND group_key <> '' AND generation = $3 ORDER BY id";
        self.select("series", rest, params![whole.monitor_id, whole.asset_id, whole.generation]).await
    }

    pub async fn add_series(&mut self, series: StoredSeries) -> Result<StoredSeries> {
        self.stale.insert(series.root_id);
        Ok(StoredSeries { id: self.insert("series", &series).await?, ..series })
    }

    /// Returns them in any order.
    pub async fn add_all_series(&mut self, series: &[StoredSeries]) -> Result<Vec<StoredSeries>> {
        self.stale.extend(series.iter().map(|series| series.root_id));
        self.insert_new("series", series).await
    }

    pub async fn save_series(&mut self, series: &[StoredSeries]) -> Result<()> {
        self.stale.extend(series.iter().map(|series| series.root_id));
        self.write_series(series).await
    }

    /// Most checks move only a series' time. Those write nothing else, and no standing is summed up again for them.
    pub async fn save_changed_series(&mut self, changed: Vec<Changed<StoredSeries>>) -> Result<()> {
        let (mut whole, mut times, mut standings) = (Vec::new(), Vec::new(), BTreeMap::new());
        for Changed { mut before, after } in changed {
            if after.checked_at < before.checked_at
                || (after.enabled, after.outcome, &after.reason) != (before.enabled, before.outcome, &before.reason)
            {
                self.stale.insert(after.root_id);
            } else if after.checked_at > before.checked_at && after.enabled && after.outcome != Outcome::NotReported {
                let latest = standings.entry((after.root_id, after.monitor_id)).or_default();
                *latest = after.checked_at.max(*latest);
            }
            before.checked_at = after.checked_at;
            if before == after { times.push((after.id, after.checked_at)) } else { whole.push(after) }
        }
        self.write_series(&whole).await?;
        let rest = ") UPDATE series SET checked_at = checks.at FROM checks WHERE series.id = checks.id";
        self.with_rows("WITH checks (id, at) AS (", &times, |(id, at)| params![id, at], rest).await?;
        self.note_checks(standings).await
    }

    async fn write_series(&mut self, series: &[StoredSeries]) -> Result<()> {
        let upsert = "ON CONFLICT (id) DO UPDATE SET enabled = excluded.enabled, state = excluded.state,
            anomaly_id = excluded.anomaly_id, outcome = excluded.outcome, reason = excluded.reason,
            first_at = excluded.first_at, checked_at = excluded.checked_at, due_at = excluded.due_at,
            unit = excluded.unit, announce_from = excluded.announce_from";
        self.insert_all("series", series, upsert).await
    }

    pub async fn environments_with_series_due(&mut self, now: Timestamp) -> Result<Vec<EnvironmentId>> {
        let sql = "SELECT DISTINCT m.environment_id FROM series s JOIN monitors m ON m.id = s.monitor_id
                   WHERE s.due_at <= $1";
        self.all(sql, params![now]).await
    }

    pub async fn series_due(&mut self, monitor: MonitorId, now: Timestamp) -> Result<Vec<StoredSeries>> {
        self.select("series", "WHERE due_at <= $2 AND monitor_id + 0 = $1", params![monitor, now]).await
    }

    /// Has the next sweep work out the monitor's deadlines on connections afresh.
    pub async fn make_series_due(&mut self, monitor: MonitorId, now: Timestamp) -> Result<()> {
        let sql =
            "UPDATE series SET due_at = $2 WHERE monitor_id = $1 AND root_id NOT IN (SELECT id FROM watched_tables)";
        self.execute(sql, params![monitor, now]).await
    }
}

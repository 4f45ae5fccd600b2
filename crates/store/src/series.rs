use jiff::Timestamp;
use tidemark_core::{State, Verdict, named_enum};

use crate::{AnomalyId, ConnectionId, Db, EnvironmentId, MonitorId, Result, SeriesId, StreamId, db::Conditions};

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
stored_by_name!(Outcome);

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
    pub struct StoredSeries {
        pub id: SeriesId,
        pub monitor_id: MonitorId,
        pub connection_id: Option<ConnectionId>,
        pub stream_id: Option<StreamId>,
        pub enabled: bool,
        pub state: State,
        /// Its unresolved lasting anomaly.
        pub anomaly_id: Option<AnomalyId>,
        pub outcome: Outcome,
        pub reason: Option<String>,
        /// The time of its oldest point.
        pub first_at: Option<Timestamp>,
        pub checked_at: Option<Timestamp>,
        /// When Freshness must look again, unless a load comes first.
        pub due_at: Option<Timestamp>,
    }
}

impl StoredSeries {
    pub fn new(monitor_id: MonitorId, connection_id: Option<ConnectionId>, stream_id: Option<StreamId>) -> Self {
        Self {
            id: SeriesId::default(),
            monitor_id,
            connection_id,
            stream_id,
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

/// Narrows a question about an environment's monitors.
#[derive(Debug, Clone, Copy, Default)]
pub struct Within {
    pub monitor: Option<MonitorId>,
    pub connection: Option<ConnectionId>,
}

impl Within {
    pub(crate) fn conditions(self) -> Conditions {
        // A connection narrows far more than a monitor, and `+ 0` keeps the planner on its index.
        let monitor = if self.connection.is_some() { "t.monitor_id + 0 = ?" } else { "t.monitor_id = ?" };
        Conditions::default().and_some(monitor, self.monitor).and_some("t.connection_id = ?", self.connection)
    }
}

impl Db {
    pub async fn series(&mut self, id: SeriesId) -> Result<Option<StoredSeries>> {
        self.find("series", "WHERE id = $1", params![id]).await
    }

    pub async fn series_of_connection(&mut self, connection: ConnectionId) -> Result<Vec<StoredSeries>> {
        self.series_of_connections(&[connection]).await
    }

    pub async fn series_of_connections(&mut self, connections: &[ConnectionId]) -> Result<Vec<StoredSeries>> {
        let conditions = Conditions::default().and_in("connection_id", connections);
        self.select("series", &conditions.sql(), conditions.params).await
    }

    pub async fn add_series(&mut self, series: &StoredSeries) -> Result<SeriesId> {
        self.stale.add(series.monitor_id, series.connection_id);
        self.insert("series", series).await
    }

    pub async fn save_series(&mut self, series: &[StoredSeries]) -> Result<()> {
        for series in series {
            self.stale.add(series.monitor_id, series.connection_id);
        }
        let upsert = "ON CONFLICT (id) DO UPDATE SET enabled = excluded.enabled, state = excluded.state,
            anomaly_id = excluded.anomaly_id, outcome = excluded.outcome, reason = excluded.reason,
            first_at = excluded.first_at, checked_at = excluded.checked_at, due_at = excluded.due_at";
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

    /// Has the next sweep work out Freshness deadlines afresh.
    pub async fn make_freshness_due(&mut self, environment: EnvironmentId, now: Timestamp) -> Result<()> {
        let sql = "UPDATE series SET due_at = $2
                   WHERE monitor_id IN (SELECT id FROM monitors WHERE environment_id = $1 AND kind = 'freshness')";
        self.execute(sql, params![environment, now]).await
    }
}

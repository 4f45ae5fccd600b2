//! How each monitor stands on each connection. Pages read this instead of every series and unresolved anomaly.

mod refresh;

use jiff::Timestamp;
pub(crate) use refresh::Stale;

use crate::{ConnectionId, Db, EnvironmentId, Monitor, MonitorId, Outcome, Result, SeriesId, Within, db::Conditions};

record! {
    /// A custom monitor, or a built-in one on a connection where it has something to check or an override.
    pub struct StoredStanding {
        /// The default for a custom monitor.
        pub connection_id: ConnectionId,
        pub monitor_id: MonitorId,
        pub environment_id: EnvironmentId,
        /// None for a custom monitor, and while the connection is archived.
        pub connection_name: Option<String>,
        /// The worst of its series. It is Alerting only while an anomaly is unresolved.
        pub outcome: Outcome,
        pub reason: Option<String>,
        /// The series that best shows why.
        pub series_id: Option<SeriesId>,
        pub checked_at: Option<Timestamp>,
        pub open: i64,
        pub acknowledged: i64,
        /// The override's.
        pub enabled: Option<bool>,
        pub muted_until: Option<Timestamp>,
    }
}

record! {
    /// The connections on which a built-in monitor has one outcome under the same overrides.
    pub struct Tally {
        pub outcome: Outcome,
        pub enabled: Option<bool>,
        pub muted_until: Option<Timestamp>,
        pub connections: i64,
        pub first_name: String,
        pub checked_at: Option<Timestamp>,
    }
}

/// A stretch of a built-in monitor's connections, worst first and then by name.
#[derive(Debug, Clone, Default)]
pub struct StandingFilter {
    pub name_contains: Option<String>,
    pub skip: u32,
}

impl Db {
    /// Leaves out archived connections, as do the next three.
    pub async fn tallies(&mut self, monitor: MonitorId) -> Result<Vec<Tally>> {
        let sql = "SELECT outcome, enabled, muted_until, COUNT(*), MIN(connection_name), MAX(checked_at) FROM standings
                   WHERE monitor_id = $1 AND connection_name IS NOT NULL GROUP BY outcome, enabled, muted_until";
        self.all(sql, params![monitor]).await
    }

    pub async fn standing_on(&mut self, monitor: &Monitor, connection: &str) -> Result<Option<StoredStanding>> {
        let rest = "WHERE monitor_id = $1 AND connection_name IS NOT NULL
                    AND connection_id = (SELECT id FROM connections WHERE environment_id = $2 AND name = $3)";
        self.find("standings", rest, params![monitor.id, monitor.environment_id, connection]).await
    }

    pub async fn standings_on(&mut self, connections: &[ConnectionId]) -> Result<Vec<StoredStanding>> {
        if connections.is_empty() {
            return Ok(Vec::new());
        }
        let conditions =
            Conditions::default().and_in("connection_id", connections).and("connection_name IS NOT NULL", params![]);
        self.select("standings", &conditions.sql(), conditions.params).await
    }

    pub async fn worst_standings(
        &mut self,
        monitor: &Monitor,
        now: Timestamp,
        filter: &StandingFilter,
        limit: usize,
    ) -> Result<Vec<StoredStanding>> {
        let all_muted = monitor.muted_until.is_some_and(|until| until > now);
        let worst_first = "CASE WHEN NOT COALESCE(enabled, $2) THEN 7 WHEN $3 OR muted_until > $4 THEN 2
                ELSE CASE outcome WHEN 'ok' THEN 6 WHEN 'unhealthy' THEN 5 WHEN 'learning' THEN 4
                    WHEN 'no_data' THEN 3 WHEN 'not_reported' THEN 3 ELSE 1 END
            END, connection_name";
        // Only the index is sorted, and only the chosen rows are then read.
        let stretch = if filter.name_contains.is_some() {
            String::new()
        } else {
            format!("LIMIT {limit} OFFSET {}", filter.skip)
        };
        let sql = format!(
            "SELECT connection_id, connection_name FROM standings WHERE monitor_id = $1 AND connection_name IS NOT NULL
             ORDER BY {worst_first} {stretch}"
        );
        let named: Vec<(ConnectionId, String)> =
            self.all(&sql, params![monitor.id, monitor.enabled, all_muted, now]).await?;
        let ids: Vec<_> = match &filter.name_contains {
            Some(wanted) => {
                crate::connections::containing(named, wanted).skip(filter.skip as usize).take(limit).collect()
            }
            None => named.into_iter().map(|(id, _)| id).collect(),
        };
        let mut found = self.standings_on(&ids).await?;
        found.retain(|standing| standing.monitor_id == monitor.id);
        found.sort_by_key(|standing| ids.iter().position(|id| *id == standing.connection_id));
        Ok(found)
    }

    /// Of one custom monitor, or of all.
    pub async fn custom_standings(
        &mut self,
        environment: EnvironmentId,
        monitor: Option<MonitorId>,
    ) -> Result<Vec<StoredStanding>> {
        let conditions = Conditions::default()
            .and("connection_id = 0 AND environment_id = ?", params![environment])
            .and_some("monitor_id = ?", monitor);
        self.select("standings", &conditions.sql(), conditions.params).await
    }

    /// The open anomalies, and the acknowledged.
    pub(crate) async fn count_unresolved(&mut self, environment: EnvironmentId, within: Within) -> Result<(i64, i64)> {
        let conditions =
            within.conditions().and("environment_id = ? AND open + acknowledged > 0", params![environment]);
        let [open, acknowledged] =
            ["open", "acknowledged"].map(|each| format!("CAST(COALESCE(SUM({each}), 0) AS BIGINT)"));
        self.one(&format!("SELECT {open}, {acknowledged} FROM standings t {}", conditions.sql()), conditions.params)
            .await
    }
}

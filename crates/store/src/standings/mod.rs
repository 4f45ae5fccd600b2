//! How each monitor stands on each root asset. Pages read this instead of every series and unresolved anomaly.

mod refresh;

use jiff::Timestamp;

use crate::{
    AssetId, Db, EnvironmentId, Monitor, MonitorId, Outcome, Result, SeriesId, Within, db::Conditions, record::Record,
};

record! {
    /// A monitor on a root where it has something to check or an override.
    pub struct StoredStanding {
        pub root_id: AssetId,
        pub monitor_id: MonitorId,
        pub environment_id: EnvironmentId,
        /// None while the root is archived.
        pub root_name: Option<String>,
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

/// Triggers count these in `tallies`, by monitor and outcome.
const TALLIED: &str = "root_name IS NOT NULL AND enabled IS NULL AND muted_until IS NULL";
/// With `|| ''`, which keeps SQLite off the index of all names.
const OVERRIDDEN: &str = "(root_name || '') IS NOT NULL AND (enabled IS NOT NULL OR muted_until IS NOT NULL)";

/// The roots on which a monitor has one outcome, or a single one on which it is switched or muted apart.
#[derive(Debug, Clone)]
pub struct Tally {
    /// The first of them by name.
    pub first: StoredStanding,
    pub roots: usize,
    /// The monitor's last check, on any root.
    pub checked_at: Option<Timestamp>,
}

/// A standing that has an unresolved anomaly, or whose last check was not healthy.
#[derive(Debug, Clone)]
pub struct Trouble {
    pub root_id: AssetId,
    pub monitor_id: MonitorId,
    pub outcome: Outcome,
    pub is_open: bool,
    /// Left out when all of an environment's are read.
    pub reason: Option<String>,
}

impl StoredStanding {
    pub fn trouble(self) -> Option<Trouble> {
        let Self { root_id, monitor_id, outcome, open, reason, .. } = self;
        matches!(outcome, Outcome::Alerting | Outcome::Unhealthy).then_some(Trouble {
            root_id,
            monitor_id,
            outcome,
            is_open: open > 0,
            reason,
        })
    }
}

/// A stretch of a monitor's roots, worst first and then by name.
#[derive(Debug, Clone, Default)]
pub struct StandingFilter {
    pub name_contains: Option<String>,
    pub skip: u32,
}

impl Db {
    /// Of one monitor, or of all. Leaves out archived roots, as do the next three.
    pub async fn tallies(&mut self, environment: EnvironmentId, monitor: Option<MonitorId>) -> Result<Vec<Tally>> {
        let monitors =
            Conditions::default().and("environment_id = ?", params![environment]).and_some("id = ?", monitor);
        let (columns, chosen) = (StoredStanding::columns("t"), format!("(SELECT id FROM monitors {})", monitors.sql()));
        let last_check =
            "(SELECT MAX(checked_at) FROM standings WHERE monitor_id = t.monitor_id AND root_name IS NOT NULL)";
        let sql = format!(
            "SELECT {columns}, n.roots, {last_check} FROM tallies n
             JOIN standings t ON t.monitor_id = n.monitor_id AND t.root_id = (
                 SELECT root_id FROM standings WHERE monitor_id = n.monitor_id AND outcome = n.outcome AND {TALLIED}
                 ORDER BY root_name LIMIT 1)
             WHERE n.monitor_id IN {chosen} AND n.roots > 0
             UNION ALL SELECT {columns}, 1, {last_check} FROM standings t WHERE monitor_id IN {chosen} AND {OVERRIDDEN}"
        );
        let rows: Vec<(_, i64, _)> = self.all(&sql, monitors.params).await?;
        Ok(rows
            .into_iter()
            .map(|(first, roots, checked_at)| Tally { first, roots: roots as usize, checked_at })
            .collect())
    }

    pub async fn standing_on(&mut self, monitor: MonitorId, root: &str) -> Result<Option<StoredStanding>> {
        self.find("standings", "WHERE monitor_id = $1 AND root_name = $2", params![monitor, root]).await
    }

    pub async fn standings_on(&mut self, roots: &[AssetId]) -> Result<Vec<StoredStanding>> {
        if roots.is_empty() {
            return Ok(Vec::new());
        }
        let conditions = Conditions::default().and_in("root_id", roots).and("root_name IS NOT NULL", params![]);
        self.select("standings", &conditions.sql(), conditions.params).await
    }

    /// Of the built-in monitors.
    pub async fn troubles(&mut self, environment: EnvironmentId) -> Result<Vec<Trouble>> {
        let sql = "SELECT string_agg(root_id || ' ' || monitor_id || ' ' || outcome || ' ' || open, ',') FROM standings
                   WHERE monitor_id IN (SELECT id FROM monitors WHERE environment_id = $1 AND kind <> 'custom')
                   AND outcome IN ('alerting', 'unhealthy')";
        let read = |entry: &str| {
            let [root, monitor, outcome, open] = Vec::from_iter(entry.split(' '))[..] else { return None };
            Some(Trouble {
                root_id: root.parse().ok()?,
                monitor_id: monitor.parse().ok()?,
                outcome: outcome.parse().ok()?,
                is_open: open != "0",
                reason: None,
            })
        };
        crate::db::entries(self.one(sql, params![environment]).await?, read)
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
            END, root_name";
        let (first, stretch) = match filter.name_contains {
            Some(_) => Default::default(),
            None => {
                (format!("LIMIT {}", filter.skip as usize + limit), format!("LIMIT {limit} OFFSET {}", filter.skip))
            }
        };
        // Each outcome's roots lie in the index by name, so only the first of each need sorting.
        let own = "SELECT root_id, root_name, outcome, enabled, muted_until FROM standings WHERE monitor_id = $1";
        let with = |outcome| {
            format!("SELECT * FROM ({own} AND outcome = '{outcome}' AND {TALLIED} ORDER BY root_name {first}) alike")
        };
        let sql = format!(
            "SELECT root_id, root_name FROM ({} UNION ALL {own} AND {OVERRIDDEN}) firsts ORDER BY {worst_first} {stretch}",
            Vec::from_iter(Outcome::ALL.iter().map(with)).join(" UNION ALL ")
        );
        let named: Vec<(AssetId, String)> =
            self.all(&sql, params![monitor.id, monitor.enabled, all_muted, now]).await?;
        let ids: Vec<_> = match &filter.name_contains {
            Some(wanted) => crate::assets::containing(named, wanted).skip(filter.skip as usize).take(limit).collect(),
            None => named.into_iter().map(|(id, _)| id).collect(),
        };
        let mut found = self.standings_on(&ids).await?;
        found.retain(|standing| standing.monitor_id == monitor.id);
        found.sort_by_key(|standing| ids.iter().position(|id| *id == standing.root_id));
        Ok(found)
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

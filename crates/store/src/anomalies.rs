use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidemark_core::{
    Ending, Explanation, LabelFilter, RuleName, drill_down::DrillDown, named_enum, schema::Difference,
};

use crate::{
    AnomalyId, AssetId, Db, EnvironmentId, MonitorId, NamedAnomaly, Page, Paging, Recheck, Result, RunId, SeriesId,
    SyncId, Within,
    db::{Conditions, IDS_PER_QUERY},
};

named_enum! {
    pub enum Status {
        Open = "open",
        Acknowledged = "acknowledged",
        Resolved = "resolved",
        Dismissed = "dismissed",
    }
}

impl Status {
    pub fn is_unresolved(self) -> bool {
        matches!(self, Self::Open | Self::Acknowledged)
    }
}

named_enum! {
    /// Why an anomaly is resolved.
    pub enum Resolution {
        Recovered = "recovered",
        BecameUsual = "became_usual",
        BaselineMoved = "baseline_moved",
        ThresholdMoved = "threshold_moved",
        Repaired = "repaired",
        NewNormal = "new_normal",
        Acknowledged = "acknowledged",
        SwitchedOff = "switched_off",
        Redefined = "redefined",
        Overtaken = "overtaken",
        ReviewUndone = "review_undone",
        Maintenance = "maintenance",
        /// A person says that it was a real fault, and is fixed.
        Fixed = "fixed",
    }
}

impl From<Ending> for Resolution {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Recovered => Self::Recovered,
            Ending::BecameUsual => Self::BecameUsual,
            Ending::BaselineMoved => Self::BaselineMoved,
            Ending::ThresholdMoved => Self::ThresholdMoved,
            Ending::Repaired => Self::Repaired,
        }
    }
}

named_enum! {
    /// Whether an anomaly has been announced.
    pub enum Notice {
        /// It has had no recent point, so it is only history.
        History = "history",
        Due = "due",
        Given = "given",
        /// It was announced, and has since alerted in a new way.
        Changed = "changed",
    }
}

impl Notice {
    pub fn is_given(self) -> bool {
        self >= Self::Given
    }
}

named_enum! {
    /// How a value misses its range.
    pub enum Way {
        Above = "above",
        Below = "below",
        Empty = "empty",
    }
}

impl Way {
    fn of(value: f64, high: Option<f64>) -> Self {
        match value {
            _ if high.is_some_and(|high| value > high) => Self::Above,
            0.0 => Self::Empty,
            _ => Self::Below,
        }
    }

    /// Adds an alerting value's way to those `seen` in its anomaly, and says whether it is news. Some rows after none
    /// are not.
    pub fn note(seen: &mut Vec<Self>, value: f64, high: Option<f64>) -> bool {
        let way = Self::of(value, high);
        let is_new = !seen.iter().any(|seen| *seen == way || (*seen, way) == (Self::Empty, Self::Below));
        seen.extend(is_new.then_some(way));
        is_new
    }
}

/// What one check of an anomaly found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub at: Timestamp,
    pub headline: String,
    pub summary: String,
    pub value: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub sync: Option<SyncId>,
}

named_enum! {
    /// Why an anomaly did not start its monitor's pipeline.
    pub enum NoRun {
        NotDeployed = "not_deployed",
        AlreadyAlerting = "already_alerting",
        Muted = "muted",
        OutOfCredits = "out_of_credits",
        CoolingDown = "cooling_down",
    }
}

stored_by_name!(NoRun, Status, Resolution, Notice, RuleName);
stored_as_json!(DrillDown, Reading, Vec<Way>);

record! {
    /// The time and figures are those of its first point.
    pub struct Anomaly {
        pub id: AnomalyId,
        pub environment_id: EnvironmentId,
        pub monitor_id: MonitorId,
        pub series_id: SeriesId,
        pub root_id: AssetId,
        pub sync_id: Option<SyncId>,
        pub lasting: bool,
        pub status: Status,
        pub notice: Notice,
        pub at: Timestamp,
        pub value: Option<f64>,
        pub low: Option<f64>,
        pub high: Option<f64>,
        pub headline: String,
        pub summary: String,
        pub last_at: Timestamp,
        pub points: i64,
        pub acknowledged_by: Option<String>,
        pub ending: Option<Resolution>,
        pub ended_at: Option<Timestamp>,
        pub difference: Option<Difference>,
        /// The rule that judged it, where one did.
        pub rule: Option<RuleName>,
        pub drill_down: Option<DrillDown>,
        pub run_id: Option<RunId>,
        pub no_run: Option<NoRun>,
        /// Its newest check, once that is not the first.
        pub latest: Option<Reading>,
        /// Those that its checks have alerted in. Empty while it has had one check.
        pub ways: Vec<Way>,
        pub recheck: Option<Recheck>,
    }
}

impl Anomaly {
    pub fn first(&self) -> Reading {
        let Self { at, value, low, high, sync_id: sync, .. } = *self;
        Reading { at, headline: self.headline.clone(), summary: self.summary.clone(), value, low, high, sync }
    }

    /// What it is known by. That is its first check, except for Freshness and Failures, whose figures are running
    /// totals that each check outdates.
    pub fn leading(&self) -> Reading {
        self.latest.clone().filter(|_| self.rule.is_none()).unwrap_or_else(|| self.first())
    }

    /// The newest check, where [`Self::leading`] is not that already.
    pub fn later(&self) -> Option<&Reading> {
        self.latest.as_ref().filter(|_| self.rule.is_some())
    }

    pub fn has_usual_range(&self) -> bool {
        self.rule.is_some_and(RuleName::has_range)
    }

    /// Whether the cause stays true from check to check, so that dismissing it must silence it.
    pub fn is_standing_condition(&self) -> bool {
        self.rule.is_none_or(RuleName::is_fixed) || self.value.is_none()
    }

    /// Takes in a further check, and says whether it alerts in a new way.
    pub fn update(&mut self, latest: Reading) -> bool {
        // No data, such as a sum over no rows, is as empty as 0.
        if self.rule.is_some() && self.ways.is_empty() {
            Way::note(&mut self.ways, self.value.unwrap_or(0.0), self.high);
        }
        let is_new = self.rule.is_some() && Way::note(&mut self.ways, latest.value.unwrap_or(0.0), latest.high);
        self.latest = Some(latest);
        is_new
    }
}

#[derive(Debug, Clone, Default)]
pub struct AnomalyFilter {
    pub status: Option<Status>,
    pub within: Within,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub labels: LabelFilter,
    /// Of each incident only the first that passes, which is its cause if that does.
    pub one_an_incident: bool,
}

impl AnomalyFilter {
    fn conditions(&self, environment: EnvironmentId) -> Conditions {
        let own = (self.within.conditions().and("t.environment_id = ?", params![environment]))
            .and_some("t.status = ?", self.status)
            .and_some("t.at >= ?", self.since)
            .and_some("t.at < ?", self.until);
        let holds = "replace(t.label_keys, ?, '') <> t.label_keys";
        let own = crate::labels::keys(&self.labels).fold(own, |own, key| own.and(holds, params![key]));
        // The inner select leaves the planner no index but the incident's.
        let earlier = format!(
            "(t.incident_rank = 0 OR NOT EXISTS (SELECT 1 FROM (SELECT * FROM anomalies o
                 WHERE o.incident_id = t.incident_id AND o.incident_rank < t.incident_rank LIMIT 1000000) t {}))",
            own.sql()
        );
        if self.one_an_incident { own.and(&earlier, params![]) } else { own }
    }
}

pub(crate) const UNRESOLVED: &str = "t.status IN ('open', 'acknowledged')";

impl Db {
    pub async fn add_anomaly(&mut self, anomaly: &Anomaly, explanation: &Explanation) -> Result<AnomalyId> {
        self.stale.insert(anomaly.root_id);
        let id = self.insert("anomalies", anomaly).await?;
        self.execute("INSERT INTO explanations (anomaly_id, explanation) VALUES ($1, $2)", params![id, explanation])
            .await?;
        Ok(id)
    }

    pub async fn save_anomaly(&mut self, anomaly: &Anomaly) -> Result<()> {
        self.stale.insert(anomaly.root_id);
        self.update("anomalies", anomaly).await
    }

    pub async fn anomaly(&mut self, environment: EnvironmentId, id: AnomalyId) -> Result<Option<NamedAnomaly>> {
        Ok(self.named_anomalies("WHERE t.environment_id = $1 AND t.id = $2", params![environment, id]).await?.pop())
    }

    /// Oldest first.
    pub async fn anomalies_among(&mut self, ids: &[AnomalyId]) -> Result<Vec<NamedAnomaly>> {
        let mut found = Vec::new();
        for some in ids.chunks(IDS_PER_QUERY) {
            let conditions = Conditions::default().and_in("t.id", some);
            found
                .extend(self.named_anomalies(&format!("{} ORDER BY t.id", conditions.sql()), conditions.params).await?);
        }
        Ok(found)
    }

    /// With the SQL that gave the value, for a custom monitor.
    pub async fn explanation(&mut self, id: AnomalyId) -> Result<(Explanation, Option<String>)> {
        self.one("SELECT explanation, statement FROM explanations WHERE anomaly_id = $1", params![id]).await
    }

    pub async fn add_evidence(&mut self, id: AnomalyId, sql: &str, drill_down: Option<&DrillDown>) -> Result<()> {
        self.execute("UPDATE explanations SET statement = $2 WHERE anomaly_id = $1", params![id, sql]).await?;
        self.execute("UPDATE anomalies SET drill_down = $2 WHERE id = $1", params![id, drill_down]).await
    }

    pub async fn anomalies(
        &mut self,
        environment: EnvironmentId,
        filter: &AnomalyFilter,
        paging: Paging,
    ) -> Result<Page<NamedAnomaly>> {
        let (rest, params) = paging.clauses(filter.conditions(environment), "at");
        // The page is chosen before the joins. Until it has statistics, PostgreSQL would join every anomaly first.
        let page = format!("(SELECT * FROM anomalies t {rest})");
        let found = self.named_anomalies_from(&page, "ORDER BY t.at DESC, t.id DESC", params).await?;
        Ok(paging.page(found, |found| (found.anomaly.at, found.anomaly.id.0)))
    }

    pub async fn count_anomalies(&mut self, environment: EnvironmentId, filter: &AnomalyFilter) -> Result<i64> {
        if let AnomalyFilter { status: Some(status), within, since: None, until: None, .. } = *filter
            && filter.labels.is_empty()
            && status.is_unresolved()
        {
            let (open, acknowledged) = self.count_unresolved(environment, within).await?;
            return Ok(if status == Status::Open { open } else { acknowledged });
        }
        let conditions = filter.conditions(environment);
        self.one(&format!("SELECT COUNT(*) FROM anomalies t {}", conditions.sql()), conditions.params).await
    }

    /// Oldest first.
    pub async fn unresolved_anomalies(
        &mut self,
        environment: EnvironmentId,
        within: Within,
    ) -> Result<Vec<NamedAnomaly>> {
        let conditions =
            within.conditions().and("t.environment_id = ?", params![environment]).and(UNRESOLVED, params![]);
        let mut found = self.named_anomalies(&conditions.sql(), conditions.params).await?;
        found.sort_by_key(|found| (found.anomaly.at, found.anomaly.id));
        Ok(found)
    }

    /// Those on these roots, of which there must be some, and those of custom monitors.
    pub async fn unresolved_on_roots_or_custom(
        &mut self,
        environment: EnvironmentId,
        roots: &[AssetId],
    ) -> Result<Vec<NamedAnomaly>> {
        let on_roots = Conditions::default().and_in("t.root_id", roots).and(UNRESOLVED, params![]);
        let custom = format!(
            "WHERE t.monitor_id IN (SELECT id FROM monitors WHERE environment_id = $1 AND kind = 'custom') AND {UNRESOLVED}"
        );
        Ok([
            self.named_anomalies(&on_roots.sql(), on_roots.params).await?,
            self.named_anomalies(&custom, params![environment]).await?,
        ]
        .concat())
    }

    /// Those that people acknowledged, or resolved as real alone or with their incident. Oldest first.
    pub async fn confirmed_anomalies(&mut self, monitor: MonitorId, since: Timestamp) -> Result<Vec<NamedAnomaly>> {
        let rest = "WHERE t.monitor_id = $1 AND t.last_at >= $2 AND t.status <> 'dismissed'
            AND COALESCE(t.ending, '') NOT IN ('new_normal', 'maintenance')
            AND (t.acknowledged_by IS NOT NULL OR t.ending = 'fixed'
                OR EXISTS (SELECT 1 FROM incidents i WHERE i.id = t.incident_id AND i.resolution IS NOT NULL))
            ORDER BY t.at, t.id";
        self.named_anomalies(rest, params![monitor, since]).await
    }

    /// Whether one that people were told of is unresolved.
    pub async fn has_announced_anomaly(&mut self, within: Within) -> Result<bool> {
        let conditions =
            within.conditions().and(UNRESOLVED, params![]).and("t.notice IN ('given', 'changed')", params![]);
        self.one(&format!("SELECT EXISTS (SELECT 1 FROM anomalies t {})", conditions.sql()), conditions.params).await
    }

    pub async fn has_unresolved_saying(&mut self, series: SeriesId, summary: &str) -> Result<bool> {
        let sql =
            format!("SELECT EXISTS (SELECT 1 FROM anomalies t WHERE series_id = $1 AND {UNRESOLVED} AND summary = $2)");
        self.one(&sql, params![series, summary]).await
    }

    /// The sync behind a Failures anomaly's check at this time.
    pub async fn failed_sync_at(&mut self, connection: AssetId, at: Timestamp) -> Result<Option<SyncId>> {
        let sql = "SELECT MAX(id) FROM syncs WHERE connection_id = $1 AND finished_at = $2 AND status = 'failed'";
        self.one(sql, params![connection, at]).await
    }

    /// Those of a series that began at `from` or later, oldest first.
    pub async fn anomalies_of_series(&mut self, series: SeriesId, from: Timestamp) -> Result<Vec<Anomaly>> {
        self.select("anomalies", "WHERE series_id = $1 AND at + 0 >= $2 ORDER BY at, id", params![series, from]).await
    }

    /// Unresolved, with a recent point, and with something that nobody has been told yet. Oldest first.
    pub async fn untold_anomalies(
        &mut self,
        environment: EnvironmentId,
        monitor: Option<MonitorId>,
    ) -> Result<Vec<NamedAnomaly>> {
        let conditions = Conditions::default().and("t.environment_id = ?", params![environment]);
        self.untold(conditions.and_some("t.monitor_id + 0 = ?", monitor)).await
    }

    /// Those of `ids` that are untold, in the same order if that is ascending.
    pub async fn untold_anomalies_among(&mut self, ids: &[AnomalyId]) -> Result<Vec<NamedAnomaly>> {
        let mut found = Vec::new();
        for some in ids.chunks(IDS_PER_QUERY) {
            found.extend(self.untold(Conditions::default().and_in("t.id", some)).await?);
        }
        Ok(found)
    }

    async fn untold(&mut self, conditions: Conditions) -> Result<Vec<NamedAnomaly>> {
        let rest = format!("{} AND t.notice IN ('due', 'changed') AND {UNRESOLVED} ORDER BY t.id", conditions.sql());
        self.named_anomalies(&rest, conditions.params).await
    }
}

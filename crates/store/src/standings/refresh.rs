//! Each write notes what it made stale, and the commit sums that up afresh. So no caller can forget to.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::StoredStanding;
use crate::{
    AssetId, Db, EnvironmentId, MonitorId, Outcome, Reading, Result, SeriesId,
    anomalies::UNRESOLVED,
    db::{Conditions, IDS_PER_QUERY},
};

/// Why a series alerts with no anomaly, unless it gives another reason.
const STILL_FAILING: &str = "Dismissed, still failing";

/// What a standing is about, from any `t` that has a monitor and a root.
type About = (AssetId, MonitorId, EnvironmentId, Option<String>);
const ABOUT: &str = "t.root_id, t.monitor_id, (SELECT environment_id FROM monitors WHERE id = t.monitor_id),
    (SELECT name FROM assets WHERE id = t.root_id AND NOT archived)";

record! {
    /// The series of a standing that had the same outcome.
    pub struct Checks {
        pub outcome: Outcome,
        pub reason: Option<String>,
        pub checked_at: Option<Timestamp>,
        pub series_id: SeriesId,
        pub are_groups: bool,
    }
}

record! {
    /// The headline and the series are of the one opened last.
    pub struct Unresolved {
        pub all: i64,
        pub open: i64,
        pub headline: String,
        pub latest: Option<Reading>,
        pub series_id: SeriesId,
    }
}

#[derive(Default)]
struct Facts {
    checks: Vec<Checks>,
    unresolved: Option<Unresolved>,
    overridden: (Option<bool>, Option<Timestamp>),
}

impl Facts {
    fn standing(self, (root_id, monitor_id, environment_id, root_name): About) -> StoredStanding {
        let with = |outcome| self.checks.iter().find(|checks| checks.outcome == outcome);
        // A group that is new or has no value says nothing of the others.
        let is_any_judged = with(Outcome::Ok).or(with(Outcome::Alerting)).is_some();
        let unjudged = |outcome| with(outcome).filter(|checks| !(checks.are_groups && is_any_judged));
        let shown = |checks: &Checks| (checks.outcome, checks.reason.clone(), Some(checks.series_id));
        let (outcome, reason, series_id) = if let Some(checks) = with(Outcome::Paused).or(with(Outcome::Error)) {
            shown(checks)
        } else if let Some(Unresolved { all, headline, latest, series_id, .. }) = &self.unresolved {
            let headline = latest.as_ref().map_or(headline, |latest| &latest.headline);
            let others = if *all > 1 { format!(", and {} more", all - 1) } else { String::new() };
            (Outcome::Alerting, Some(format!("{headline}{others}")), Some(*series_id))
        } else if let Some(checks) = unjudged(Outcome::NoData).or(unjudged(Outcome::Learning)) {
            shown(checks)
        } else if let Some(Checks { reason, series_id, .. }) = with(Outcome::Alerting) {
            (Outcome::Unhealthy, reason.clone().or(Some(STILL_FAILING.to_owned())), Some(*series_id))
        } else if let Some(checks) = with(Outcome::Ok) {
            shown(checks)
        } else {
            (Outcome::NotReported, None, None)
        };
        let (all, open) = self.unresolved.map_or((0, 0), |unresolved| (unresolved.all, unresolved.open));
        StoredStanding {
            root_id,
            monitor_id,
            environment_id,
            root_name,
            outcome,
            reason,
            series_id,
            checked_at: self.checks.iter().filter_map(|checks| checks.checked_at).max(),
            open,
            acknowledged: all - open,
            enabled: self.overridden.0,
            muted_until: self.overridden.1,
        }
    }
}

impl Db {
    pub(crate) async fn refresh_standings(&mut self) -> Result<()> {
        for ids in Vec::from_iter(std::mem::take(&mut self.stale)).chunks(IDS_PER_QUERY) {
            self.rewrite_standings(Conditions::default().and_in("root_id", ids)).await?;
        }
        Ok(())
    }

    /// For checks that changed nothing but their time.
    pub(crate) async fn note_checks(
        &mut self,
        checks: BTreeMap<(AssetId, MonitorId), Option<Timestamp>>,
    ) -> Result<()> {
        let checks = Vec::from_iter(checks.into_iter().filter(|((root, _), _)| !self.stale.contains(root)));
        let rest = ") UPDATE standings SET checked_at = checks.at FROM checks
            WHERE root_id = checks.root AND monitor_id = checks.monitor AND COALESCE(checked_at < checks.at, TRUE)";
        let values = |((root, monitor), at): &((AssetId, MonitorId), Option<Timestamp>)| params![root, monitor, at];
        self.with_rows("WITH checks (root, monitor, at) AS (", &checks, values, rest).await
    }

    async fn rewrite_standings(&mut self, conditions: Conditions) -> Result<()> {
        let (stale, params) = (conditions.sql(), conditions.params);
        let mut facts = BTreeMap::<About, Facts>::new();

        let sql = format!(
            "SELECT {ABOUT}, outcome, MIN(reason), MAX(checked_at), MIN(id), MIN(group_key) <> '' FROM series t {stale} AND enabled
             AND outcome <> 'not_reported' AND (asset_id = root_id OR NOT (SELECT archived FROM assets WHERE id = t.asset_id))
             GROUP BY root_id, monitor_id, outcome"
        );
        for (about, checks) in self.all(&sql, params.clone()).await? {
            facts.entry(about).or_default().checks.push(checks);
        }
        let sql = format!(
            "SELECT {ABOUT}, unresolved, open, headline, latest, series_id FROM (
                 SELECT COUNT(*) AS unresolved, COUNT(*) FILTER (WHERE status = 'open') AS open, MAX(id) AS last_id
                 FROM anomalies t {stale} AND {UNRESOLVED} GROUP BY monitor_id, root_id
             ) counted JOIN anomalies t ON t.id = last_id"
        );
        for (about, unresolved) in self.all(&sql, params.clone()).await? {
            facts.entry(about).or_default().unresolved = Some(unresolved);
        }
        let sql = format!("SELECT {ABOUT}, enabled, muted_until FROM overrides t {stale}");
        for (about, overridden) in self.all(&sql, params.clone()).await? {
            facts.entry(about).or_default().overridden = overridden;
        }

        let standings: Vec<_> = facts.into_iter().map(|(about, facts)| facts.standing(about)).collect();
        self.execute(&format!("DELETE FROM standings {stale}"), params).await?;
        self.insert_all("standings", &standings, "").await
    }
}

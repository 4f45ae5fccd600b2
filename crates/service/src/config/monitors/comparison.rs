//! The last 30 days under a monitor's settings as they are, and as they would be.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use tidemark_core::{Point, Sensitivity, Verdict, backtest_after, words};
use tidemark_store::{
    AnomalyId, CustomMonitor, Db, Definition, Environment, Monitor, MonitorId, NamedAnomaly, Resolution, Right,
    StoredSeries, group_label,
};
use utoipa::ToSchema;

use super::trial::CustomBacktest;
use crate::{
    Access, Error, Result, Service,
    evaluate::{monitor_by_slug, root_named, settings::AllSettings, stream_named},
    sources::{
        backtest::BacktestChart,
        built_ins::BuiltIn,
        charts::{BACKTEST_SHOWN, Chart, Frame},
        checks::{
            history::{self, Kept},
            judge_of,
            split::{self, history::GroupValues},
        },
        probe::probe_on,
    },
};

/// A live check comes a little after the time at which a replay puts it.
const SAME_CHECK: SignedDuration = SignedDuration::from_mins(2);
const MOST_IN_A_SENTENCE: usize = 5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    /// Null for a monitor that is new, or has no history.
    pub before: Option<usize>,
    pub after: usize,
    pub missed: Vec<Missed>,
    /// Such as "3 anomalies in the last 30 days, down from 11".
    pub sentence: String,
}

/// An anomaly that people acknowledged or resolved as real, and that would now be missed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Missed {
    pub anomaly: AnomalyId,
    pub at: Timestamp,
    pub headline: String,
    /// Or else it was only acknowledged.
    pub is_resolved: bool,
}

/// What a backtest came to, without its figures.
#[derive(Debug, Clone, Default)]
pub(crate) struct Verdicts {
    anomalies: usize,
    /// Each check's time and whether it alerted, for each group or series.
    lines: HashMap<String, Vec<(Timestamp, bool)>>,
}

impl Verdicts {
    fn add(&mut self, line: &str, BacktestChart { chart, anomalies, .. }: &BacktestChart) {
        self.anomalies += anomalies.unwrap_or(0);
        if let Chart::Values(checks, ..) = chart {
            self.lines
                .insert(line.to_owned(), checks.iter().map(|it| (it.at, it.verdict == Verdict::Alerting)).collect());
        }
    }

    /// Of a custom monitor. One that is not split has one line, whose key is empty.
    pub async fn of_values(
        environment: &Environment,
        (monitor, definition): (&Monitor, &Definition),
        Results { all, mut warm_up }: Results,
        now: Timestamp,
    ) -> Result<Self> {
        if !monitor.enabled {
            return Ok(Self::default());
        }
        let unit = match all.get("") {
            Some(values) => definition.unit_given(values.iter().filter_map(|(_, value)| *value)),
            None => definition.unit_given(all.values().filter_map(|values| values.last()?.1)),
        };
        let judge = judge_of(environment, monitor, definition, unit);
        let judging = move || {
            let mut verdicts = Self::default();
            for (key, values) in all {
                let line = if key.is_empty() { "" } else { group_label(&key) };
                let judged = backtest_after(&judge, std::mem::take(&mut warm_up), values);
                verdicts.add(line, &BacktestChart::since(now - BACKTEST_SHOWN, judged, &judge));
            }
            verdicts
        };
        tokio::task::spawn_blocking(judging).await.map_err(Error::internal)
    }

    /// Whether a check alerts while the anomaly lasted, or the first one after it does.
    fn catch(&self, found: &NamedAnomaly) -> bool {
        let (from, until) = (found.anomaly.at - SAME_CHECK, found.anomaly.last_at - SAME_CHECK);
        let alerts = |checks: &Vec<(Timestamp, bool)>| {
            let [first, last] = [from, until].map(|time| checks.partition_point(|(at, _)| *at < time));
            checks.iter().take(last + 1).skip(first).any(|(_, alerts)| *alerts)
        };
        match (&found.subject, &found.group) {
            (None, _) => self.lines.get(&found.anomaly.series_id.to_string()).is_some_and(alerts),
            (_, Some(group)) => self.lines.get(group).or(self.lines.get("")).is_some_and(alerts),
            (_, None) => self.lines.values().any(alerts),
        }
    }
}

/// What a custom monitor is backtested on.
#[derive(Debug, Clone, Default)]
pub(crate) struct Results {
    pub all: GroupValues,
    /// Only a monitor that keeps its points, and is not split, has any.
    pub warm_up: Vec<Point>,
}

/// The results that the monitor keeps, but for its groups that are off.
pub(crate) async fn own_results(db: &mut Db, custom: &CustomMonitor, now: Timestamp) -> Result<Results> {
    if custom.definition.subject.group_by().is_none() {
        let Kept { values, warm_up } = history::kept(db, custom, now).await?;
        return Ok(Results { all: [(String::new(), values)].into(), warm_up });
    }
    let mut all = split::history::stored(db, custom, now).await?;
    split::groups_of(db, custom).await?.iter().filter(|it| !it.enabled).for_each(|it| drop(all.remove(&it.group_key)));
    Ok(Results { all, warm_up: Vec::new() })
}

pub(crate) fn has_values(all: &GroupValues) -> bool {
    all.values().any(|values| !values.is_empty())
}

impl Comparison {
    fn new(before: Option<usize>, after: usize, missed: Vec<Missed>, zone: &TimeZone) -> Self {
        let count = match after {
            0 => "No anomalies".to_owned(),
            1 => "1 anomaly".to_owned(),
            more => format!("{} anomalies", words::number(more as f64)),
        };
        let trend = before.map_or(String::new(), |before| match before.cmp(&after) {
            std::cmp::Ordering::Equal => ", as before".to_owned(),
            std::cmp::Ordering::Greater => format!(", down from {}", words::number(before as f64)),
            std::cmp::Ordering::Less => format!(", up from {}", words::number(before as f64)),
        });
        let name = |Missed { at, is_resolved, .. }: &Missed| {
            let how = if *is_resolved { "resolved as real" } else { "acknowledged" };
            format!("the one of {} that was {how}", at.to_zoned(zone.clone()).strftime("%-d %B"))
        };
        let mut names = Vec::from_iter(missed.iter().take(MOST_IN_A_SENTENCE).map(name));
        names.extend((missed.len() > names.len()).then(|| format!("{} more", missed.len() - MOST_IN_A_SENTENCE)));
        let misses = match names.pop() {
            None => String::new(),
            Some(only) if names.is_empty() => format!("; would now miss {only}"),
            Some(last) => format!("; would now miss {} and {last}", names.join(", ")),
        };
        Self { before, after, missed, sentence: format!("{count} in the last 30 days{trend}{misses}") }
    }
}

impl Service {
    /// What the settings before missed too is no news.
    pub(crate) async fn compare(
        &self,
        environment: &Environment,
        monitor: Option<MonitorId>,
        before: Option<&Verdicts>,
        after: &Verdicts,
    ) -> Result<Comparison> {
        let (mut db, mut missed) = (self.store.read(), Vec::new());
        for found in db.confirmed_anomalies(monitor.unwrap_or_default(), self.now() - BACKTEST_SHOWN).await? {
            if before.is_none_or(|before| before.catch(&found)) && !after.catch(&found) {
                let incident = db.incident(environment.id, found.incident.incident_id).await?;
                let is_resolved = found.anomaly.ending == Some(Resolution::Fixed)
                    || incident.is_some_and(|it| it.resolution.is_some());
                let (anomaly, at) = (found.anomaly.id, found.anomaly.at);
                missed.push(Missed { anomaly, at, headline: found.anomaly.leading().headline, is_resolved });
            }
        }
        Ok(Comparison::new(before.map(|before| before.anomalies), after.anomalies, missed, &environment.zone()))
    }

    /// Puts a form's backtest beside that of the monitor as it is saved. None unless both have a history.
    #[crate::boxed]
    pub async fn compare_backtest(
        &self,
        access: &Access,
        slug: &str,
        tried: &CustomBacktest,
    ) -> Result<Option<Comparison>> {
        let (mut db, environment, now) = (self.store.read(), access.stored_environment(), self.now());
        let Some(monitor) = db.monitor_by_slug(access.require(Right::EditMonitors)?, slug).await? else {
            return Ok(None);
        };
        let Some(custom) = db.custom_monitor(monitor.id).await? else { return Ok(None) };
        let mut after = Verdicts::default();
        match tried {
            CustomBacktest::Drawn(drawn) => after.add("", &drawn.chart),
            CustomBacktest::Split(split) => split.groups.iter().for_each(|(name, chart)| after.add(name, chart)),
            _ => return Ok(None),
        }
        let own = own_results(&mut db, &custom, now).await?;
        if !has_values(&own.all) {
            return Ok(None);
        }
        let switched_on = Monitor { enabled: true, ..monitor };
        let before = Verdicts::of_values(environment, (&switched_on, &custom.definition), own, now).await?;
        self.compare(environment, Some(switched_on.id), Some(&before), &after).await.map(Some)
    }

    /// The same for another sensitivity of a built-in monitor, on one connection, stream or table. None if it has that.
    #[crate::boxed]
    pub async fn compare_sensitivity(
        &self,
        access: &Access,
        slug: &str,
        (connection, stream): (&str, Option<&str>),
        sensitivity: Sensitivity,
    ) -> Result<Option<Comparison>> {
        let (id, environment, mut db) = (access.require(Right::View)?, access.stored_environment(), self.store.read());
        let monitor = monitor_by_slug(&mut db, id, slug).await?;
        let root = root_named(&mut db, id, connection).await?;
        let asset = match stream.filter(|_| BuiltIn::of(&monitor.kind).is_some_and(BuiltIn::per_stream)) {
            Some(name) => stream_named(&mut db, &root, name).await?.id,
            None => root.id,
        };
        let saved = AllSettings::load(&mut db, environment).await?.effective(&monitor, root.id).sensitivity;
        let Some(series) = db.series_on(monitor.id, asset).await?.filter(|_| saved != sensitivity) else {
            return Ok(None);
        };
        let (mut before, mut after) = (Verdicts::default(), Verdicts::default());
        self.add_built_in(&mut before, environment, (&monitor, &series), saved).await?;
        self.add_built_in(&mut after, environment, (&monitor, &series), sensitivity).await?;
        self.compare(environment, Some(monitor.id), Some(&before), &after).await.map(Some)
    }

    pub(crate) async fn add_built_in(
        &self,
        verdicts: &mut Verdicts,
        environment: &Environment,
        (monitor, series): (&Monitor, &StoredSeries),
        sensitivity: Sensitivity,
    ) -> Result<()> {
        let (mut db, frame) = (self.store.read(), Frame::latest(environment, series, sensitivity, self.now()));
        let chart = probe_on(&mut db, &monitor.kind, series.root_id).await?.backtest(&mut db, frame).await?;
        verdicts.add(&series.id.to_string(), &chart);
        Ok(())
    }
}

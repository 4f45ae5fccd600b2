//! What a custom monitor would have done in the last 30 days, and what the check that saving makes would find.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tidemark_core::{
    Backtest, BacktestAnomaly, Change, Check, Judge, Sensitivity, Series, State, backtest_after, custom::AsOf,
};
use tidemark_store::{CustomMonitor, Definition, Dimension, Monitor, MonitorId, Replay, ReplayStatus, Right, Subject};
use tidemark_warehouse as warehouse;

use super::{
    editing::{Edit, writes_sql},
    spec::MonitorSpec,
    split_trial::SplitBacktest,
};
use crate::{
    Access, Result, Service,
    sources::{
        backtest::BacktestChart,
        charts::BACKTEST_SHOWN,
        checks::{
            Resolved,
            drill_down::grouping,
            history::{self, Found, Values},
            judge_of,
            measurement::{Measurements, Past, Reader},
            replay::{self, Plan},
            schedule_of,
        },
    },
};

/// Saving a monitor waits no longer for the warehouse's word on its dimensions.
const LONGEST_TRIAL: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq)]
pub enum HistorySource {
    /// The monitor's own results, which saving keeps.
    Own,
    Stored {
        replayable: bool,
    },
    Replay {
        started_at: Timestamp,
        thinned: Option<String>,
        missing: Option<String>,
    },
}

impl HistorySource {
    pub(super) fn of(replay: &Replay) -> Self {
        Self::Replay {
            started_at: replay.started_at,
            thinned: replay.thinned.clone(),
            missing: replay::missing_note(replay),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Drawn {
    /// Includes the anomaly that saving would open.
    pub chart: BacktestChart,
    pub source: HistorySource,
    /// The check that saving makes, or why the warehouse gave none.
    pub now: std::result::Result<Check, String>,
    pub opens_anomaly: bool,
}

#[derive(Debug, Clone)]
pub enum CustomBacktest {
    Drawn(Box<Drawn>),
    Split(SplitBacktest),
    Replaying {
        done: usize,
        total: usize,
    },
    Cancelled,
    Failed(String),
    /// Nothing is stored and nothing can be replayed. All there is to show is the value now.
    NoHistory {
        value_now: Option<f64>,
        opens_anomaly: bool,
    },
}

/// What to try.
#[derive(Debug, Clone, Copy, Default)]
pub struct Trial<'a> {
    /// The slug of the monitor that the spec would be saved to.
    pub editing: Option<&'a str>,
    pub sensitivity: Option<Sensitivity>,
    /// Replays the past afresh, whatever history there is.
    pub again: bool,
}

impl Service {
    /// Starts a replay where one is needed. Ask again while it runs, or it stops.
    #[crate::boxed]
    pub async fn backtest_custom(
        &self,
        access: &Access,
        spec: &MonitorSpec,
        trial: &Trial<'_>,
    ) -> Result<CustomBacktest> {
        let (mut db, environment, now) = (self.store.read(), access.stored_environment(), self.now());
        let (definition, resolved) = self.runnable(access, spec).await?;
        let own = match db.monitor_by_slug(environment.id, trial.editing.unwrap_or_default()).await? {
            Some(monitor) => db.custom_monitor(monitor.id).await?,
            None => None,
        };
        if resolved.group_by.is_some() {
            return self.backtest_split(access, (&definition, &resolved), own, trial).await;
        }
        let own_id = own.as_ref().map(|own| own.id);
        let kept = own.filter(|own| Edit::of(Some(own), &definition, &resolved).keeps_points());
        let replayable = resolved.replayable();

        let mut warm_up = Vec::new();
        let found = match &kept {
            Some(own) if own.awaited_replay_id.is_none() => {
                let stored = history::kept(&mut db, own, now).await?;
                warm_up = stored.warm_up;
                Found::Stored(own.id, stored.values)
            }
            _ if trial.again && replayable => Found::Replayable,
            _ => history::find(&mut db, environment, &definition, &resolved, own_id, now).await?,
        };
        let (values, source) = match found {
            Found::Stored(_, values) if kept.is_some() => (values, HistorySource::Own),
            Found::Stored(_, values) => (values, HistorySource::Stored { replayable }),
            Found::Nothing => (Values::new(), HistorySource::Stored { replayable }),
            Found::Replayable => match self.replay_for(access, (&definition, &resolved), trial.again).await? {
                Ok(replay) => (replay::values(&replay), HistorySource::of(&replay)),
                Err(unfinished) => return Ok(unfinished),
            },
        };

        let monitor = Monitor {
            id: own_id.unwrap_or_default(),
            sensitivity: trial.sensitivity,
            ..Monitor::new(environment.id, Monitor::CUSTOM, "", "")
        };
        let judge = judge_of(
            environment,
            &monitor,
            &definition,
            definition.unit_given(values.iter().filter_map(|(_, value)| *value)),
        );
        let has_history = replayable || !values.is_empty();
        let mut past = backtest_after(&judge, warm_up, values);
        let first = self.first_check(access, (&definition, &resolved), &judge, kept.as_ref(), &past).await?;
        let opens_anomaly = matches!(first, Ok((_, Change::Opened)));
        if !has_history {
            let no_history =
                |(check, _): (Check, _)| CustomBacktest::NoHistory { value_now: check.value, opens_anomaly };
            return Ok(first.map_or_else(CustomBacktest::Failed, no_history));
        }
        let is_counted = past.anomalies.last().is_some_and(|last| last.ended.is_none());
        if let Ok((first, _)) = first
            && opens_anomaly
            && !is_counted
        {
            let window = judge.window.checks_of(first.at, &judge.zone);
            past.checks.retain(|check| !window.contains(&check.at));
            past.checks.insert(past.checks.partition_point(|check| check.at <= first.at), first);
            past.anomalies.push(BacktestAnomaly { first, last_at: first.at, points: 1, ended: None });
        }
        let chart = BacktestChart::since(now - BACKTEST_SHOWN, past, &judge);
        Ok(CustomBacktest::Drawn(Box::new(Drawn { chart, source, now: first.map(|(check, _)| check), opens_anomaly })))
    }

    /// The definition's replay if it is done, or else what to show in its place.
    pub(super) async fn replay_for(
        &self,
        access: &Access,
        (definition, resolved): (&Definition, &Resolved),
        again: bool,
    ) -> Result<std::result::Result<Replay, CustomBacktest>> {
        let plan =
            Plan::of(&mut self.store.read(), access.stored_environment(), definition, resolved, self.now()).await?;
        let mut db = self.store.write().await?;
        let replay = plan.ensure(&mut db, again).await?;
        db.commit().await?;
        self.jobs.wake.notify_one();
        let (done, total) = (replay.steps.values.len(), replay.steps.times.len());
        Ok(match replay.status {
            ReplayStatus::Done => Ok(replay),
            ReplayStatus::Running => Err(CustomBacktest::Replaying { done, total }),
            ReplayStatus::Cancelled => Err(CustomBacktest::Cancelled),
            ReplayStatus::Failed => Err(CustomBacktest::Failed(replay.error.unwrap_or_default())),
        })
    }

    /// Reads and judges as a live check would, against the points that the monitor keeps or else those of `backtest`.
    async fn first_check(
        &self,
        access: &Access,
        (definition, resolved): (&Definition, &Resolved),
        judge: &Judge,
        kept: Option<&CustomMonitor>,
        backtest: &Backtest,
    ) -> Result<std::result::Result<(Check, Change), String>> {
        if let Some(reason) = resolved.why_paused() {
            return Ok(Err(reason));
        }
        let (mut db, now) = (self.store.read(), self.now());
        let schedule = schedule_of(&mut db, access.stored_environment(), definition, now).await?;
        let past = match db.series(kept.map(|own| own.series_id).unwrap_or_default()).await? {
            Some(stored) => Past::load(&mut db, &stored, judge, &schedule, now).await?,
            None => {
                Past { series: Series::new(backtest.series.points().to_vec(), State::default()), ..Past::default() }
            }
        };
        let target = self.target(&resolved.warehouse, access.stored_environment())?;
        let reader =
            Reader { runner: &self.runner, target: &target, measure: &resolved.measure, judge, schedule: &schedule };
        let judged = reader.check(schedule.as_of(now), &past).await.map(|Measurements { last, .. }| {
            let step = last.trial(judge, &past);
            (step.point.into(), step.change)
        });
        Ok(judged.map_err(|error| error.to_string()))
    }

    /// What the warehouse has against each dimension. One that it rejects would otherwise show only with an anomaly.
    ///
    /// Nothing is said if the warehouse cannot tell now, or if the measure itself fails, which its first check shows.
    #[crate::boxed]
    pub async fn dimension_warnings(&self, access: &Access, spec: &MonitorSpec) -> Result<Vec<String>> {
        access.require(Right::EditMonitors)?;
        let Ok(environment) = access.require(Right::Sql) else { return Ok(Vec::new()) };
        if spec.dimensions.is_empty() {
            return Ok(Vec::new());
        }
        let (definition, resolved) = spec.checked(&mut self.store.read(), environment).await?;
        let Ok(target) = self.target(&resolved.warehouse, access.stored_environment()) else { return Ok(Vec::new()) };
        let as_of = AsOf { now: self.now(), previous: self.now() };
        let tried = |dimension| self.runner.try_dimension(&target, &resolved.measure, dimension, as_of);
        let warnings = async {
            if matches!(definition.subject, Subject::Table { .. }) && tried("0").await.is_err() {
                return Vec::new();
            }
            let answers = join_all(definition.dimensions.iter().map(|dimension| tried(grouping(dimension)))).await;
            let warning = |(dimension, answer): (&Dimension, _)| match answer {
                Err(warehouse::Error::Failed(cause)) => {
                    Some(format!("The drill-down by “{}” will fail: {cause}", dimension.name))
                }
                _ => None,
            };
            definition.dimensions.iter().zip(answers).filter_map(warning).collect()
        };
        Ok(tokio::time::timeout(LONGEST_TRIAL, warnings).await.unwrap_or_default())
    }

    /// Before a save takes over a history that was read earlier, has that confirmed. A spec that is refused is left for
    /// the save to refuse.
    pub(crate) async fn confirm_history(
        &self,
        access: &Access,
        spec: &MonitorSpec,
        own: Option<MonitorId>,
    ) -> Result<()> {
        let Ok((definition, resolved)) = self.runnable(access, spec).await else { return Ok(()) };
        let before = self.store.read().custom_monitor(own.unwrap_or_default()).await?;
        if !resolved.replayable() || Edit::of(before.as_ref(), &definition, &resolved).keeps_points() {
            return Ok(());
        }
        self.replay_if_changed(access.stored_environment(), definition, resolved, own).await
    }

    #[crate::boxed]
    pub async fn cancel_replay(&self, access: &Access, spec: &MonitorSpec) -> Result<()> {
        let (definition, resolved) = self.runnable(access, spec).await?;
        let mut db = self.store.write().await?;
        let plan = Plan::of(&mut db, access.stored_environment(), &definition, &resolved, self.now()).await?;
        if let Some(mut replay) = plan.known(&mut db).await? {
            replay.status = ReplayStatus::Cancelled;
            db.save_replay_progress(&replay).await?;
            let waiting = db.monitors_awaiting(replay.id).await?;
            db.make_monitors_due(&waiting, self.now()).await?;
        }
        Ok(db.commit().await?)
    }

    /// Checks the spec, and that the actor may have its measure run.
    pub(super) async fn runnable(&self, access: &Access, spec: &MonitorSpec) -> Result<(Definition, Resolved)> {
        let environment = access.require(Right::EditMonitors)?;
        let mut db = self.store.read();
        let (definition, resolved) =
            MonitorSpec { dimensions: Vec::new(), ..spec.clone() }.checked(&mut db, environment).await?;
        if writes_sql(&definition, None) && db.monitors_measuring(environment, &resolved.key).await?.is_empty() {
            access.require(Right::Sql)?;
        }
        Ok((definition, resolved))
    }
}

//! Where a backtest's history comes from: stored results, or a replay. It is never invented.

use jiff::Timestamp;
use tidemark_core::{Judge, Lookback, Sensitivity, backtest, custom::AsOf};
use tidemark_store::{Db, Definition, Environment, ReplayStatus, Right};

use super::{MonitorSpec, Resolved, editing::writes_sql, replay};
use crate::{
    Access, BacktestChart, Result, Service, Unit,
    charts::{BACKTEST_SHOWN, BACKTEST_WARM_UP},
};

#[derive(Debug, Clone, PartialEq)]
pub enum HistorySource {
    Stored,
    Replay { thinned: Option<String> },
}

#[derive(Debug, Clone)]
pub enum CustomBacktest {
    Drawn(BacktestChart, HistorySource),
    Replaying {
        done: usize,
        total: usize,
    },
    Cancelled,
    Failed(String),
    /// Nothing is stored and nothing can be replayed. All there is to show is the value now.
    NoHistory {
        value_now: Option<f64>,
    },
}

pub(super) enum Found {
    Stored(Vec<(Timestamp, Option<f64>)>),
    Replayable,
    Nothing,
}

/// Stored results are used where they are as good as a replay would be, or are all there is.
pub(super) async fn find(
    db: &mut Db,
    environment: &Environment,
    definition: &Definition,
    resolved: &Resolved,
    now: Timestamp,
) -> Result<Found> {
    let replayable = resolved.measure.replayable();
    let mut donors = db.monitors_measuring(environment.id, &resolved.key).await?;
    let same_rhythm = |other: &Definition| {
        (other.cadence, other.after_connection) == (definition.cadence, definition.after_connection)
    };
    donors.sort_by_key(|donor| !same_rhythm(&donor.definition));
    if let Some(donor) = donors.first().filter(|donor| !replayable || same_rhythm(&donor.definition))
        && let Some(series) = db.series(donor.series_id).await?
        && (!replayable || series.first_at.is_some_and(|first| first <= now - BACKTEST_SHOWN))
    {
        let lookback = Lookback { span: BACKTEST_WARM_UP, at_least: 30 };
        let history = db.history(&series, lookback, now - BACKTEST_SHOWN, now).await?;
        return Ok(Found::Stored(history.points().iter().map(|point| (point.at, Some(point.value))).collect()));
    }
    Ok(if replayable { Found::Replayable } else { Found::Nothing })
}

impl Service {
    /// Starts a replay where one is needed. Ask again while it runs, or it stops. `again` redoes one that was cancelled or failed.
    pub async fn backtest_custom(
        &self,
        access: &Access,
        spec: &MonitorSpec,
        sensitivity: Option<Sensitivity>,
        again: bool,
    ) -> Result<CustomBacktest> {
        let (environment, now) = (access.environment(), self.now());
        let (definition, resolved) = self.runnable(access, spec).await?;
        let found = find(&mut self.store.read(), environment, &definition, &resolved, now).await?;
        let (values, source) = match found {
            Found::Stored(values) => (values, HistorySource::Stored),
            Found::Nothing => {
                let target = self.target(&resolved.warehouse, environment)?;
                return Ok(match self.runner.value(&target, &resolved.measure, AsOf { now, previous: now }).await {
                    Ok(value_now) => CustomBacktest::NoHistory { value_now },
                    Err(error) => CustomBacktest::Failed(error.to_string()),
                });
            }
            Found::Replayable => {
                let mut db = self.store.write().await?;
                let replay = replay::ensure(&mut db, environment, &definition, &resolved, now, again).await?;
                db.commit().await?;
                self.in_hand.news.notify_one();
                match replay.status {
                    ReplayStatus::Done => (replay::values(&replay), HistorySource::Replay { thinned: replay.thinned }),
                    ReplayStatus::Running => {
                        return Ok(CustomBacktest::Replaying {
                            done: replay.steps.values.len(),
                            total: replay.steps.times.len(),
                        });
                    }
                    ReplayStatus::Cancelled => return Ok(CustomBacktest::Cancelled),
                    ReplayStatus::Failed => return Ok(CustomBacktest::Failed(replay.error.unwrap_or_default())),
                }
            }
        };
        let judge = Judge {
            rule: definition.rule,
            sensitivity: sensitivity.unwrap_or(environment.sensitivity),
            zone: environment.zone(),
        };
        Ok(CustomBacktest::Drawn(
            BacktestChart::since(now - BACKTEST_SHOWN, backtest(&judge, values), Unit::Number),
            source,
        ))
    }

    pub async fn cancel_replay(&self, access: &Access, spec: &MonitorSpec) -> Result<()> {
        let (definition, resolved) = self.runnable(access, spec).await?;
        let mut db = self.store.write().await?;
        if let Some(mut replay) = db.replay_by_key(&replay::key(access.environment(), &definition, &resolved)).await? {
            replay.status = ReplayStatus::Cancelled;
            db.save_replay_progress(&replay).await?;
            let waiting = db.monitors_awaiting(replay.id).await?;
            db.make_monitors_due(&waiting, self.now()).await?;
        }
        Ok(db.commit().await?)
    }

    /// Checks the spec, and that the actor may have its measure run.
    async fn runnable(&self, access: &Access, spec: &MonitorSpec) -> Result<(Definition, Resolved)> {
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

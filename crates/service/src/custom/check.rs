//! One check of a custom monitor: ask the warehouse outside any transaction, then record the answer in one.

use jiff::{SignedDuration, Timestamp};
use tidemark_core::{Change, Judge, Lookback, RuleName, Series, Verdict, custom::AsOf, drill_down::DrillDown};
use tidemark_store::{
    CustomMonitor, Db, Environment, Job, JobKind, Miss, Monitor, MonitorId, Outcome, Right, Snapshot, StoredSeries,
};
use tidemark_warehouse::{self as warehouse, Target};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Resolved, baseline, custom_part, drill_down::SNAPSHOTS_KEPT, headline::headline};
use crate::{
    Access, Error, Result, Service,
    credits::{self, Fare},
    jobs::LEASE,
    ledger::{Ledger, Measured, Occasion},
    monitors::{Effective, monitor_by_slug},
};

/// A check this close to its slot is as of the slot, so that windows line up with each other and with a replay's.
const ON_TIME: SignedDuration = SignedDuration::from_secs(60);
const WHILE_BUSY: SignedDuration = SignedDuration::from_secs(3);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(6);

/// A history can be half a megabyte, and a thousand checks can be due in the same second.
static HISTORIES_IN_MEMORY: Semaphore = Semaphore::const_new(8);

/// A check about to run.
pub(super) struct Check {
    pub environment: Environment,
    pub monitor: Monitor,
    pub custom: CustomMonitor,
    pub resolved: Resolved,
    pub series: StoredSeries,
    pub judge: Judge,
    pub as_of: AsOf,
}

enum Answer {
    Value(Box<Reading>),
    NoData,
    Failed(warehouse::Error),
    Paused(String),
    Waiting,
}

impl Answer {
    fn reached_warehouse(&self) -> bool {
        matches!(self, Self::Value(_) | Self::NoData | Self::Failed(warehouse::Error::Failed(_)))
    }
}

struct Reading {
    value: f64,
    history: Series,
    drill_down: Option<DrillDown>,
    snapshot: Option<Snapshot>,
    _room: SemaphorePermit<'static>,
}

impl Service {
    /// Checks now, and returns when that is done.
    pub async fn run_now(&self, access: &Access, slug: &str) -> Result<()> {
        let environment = access.require(Right::EditMonitors)?;
        let mut db = self.store.write().await?;
        let monitor = monitor_by_slug(&mut db, environment, slug).await?;
        custom_part(&mut db, &monitor).await?;
        if !monitor.enabled {
            return Err(Error::Conflict("This monitor is switched off.".to_owned()));
        }
        let Some(job) = db.claim_job(JobKind::Check, monitor.id.0, self.now(), self.now() + LEASE).await? else {
            // A check never overlaps itself, so this one follows the one under way.
            db.schedule(JobKind::Check, monitor.id.0, self.now()).await?;
            db.commit().await?;
            return Err(Error::Conflict("A check is under way. Another will follow it.".to_owned()));
        };
        db.commit().await?;
        self.start(job).await.await.map_err(Error::internal)?
    }

    pub(crate) async fn run_check(&self, job: &Job) -> Result<()> {
        let Some(check) = self.prepare(job).await? else { return self.put_down(job, None).await };
        let fare = self.fare(&check.monitor).await?;
        let asked_at = self.now();
        let answer = match &fare {
            Fare::Refused(reason) => Answer::Paused(reason.clone()),
            _ => self.ask(&check).await?,
        };

        let mut ledger = self.ledger(check.environment.id).await?;
        let next = match answer {
            Answer::Waiting => Some(ledger.now + WHILE_BUSY),
            _ => check.custom.definition.cadence.next_after(ledger.now.max(check.as_of.now), &check.judge.zone),
        };
        let renewal = matches!(fare, Fare::Refused(_)).then(|| credits::renewal(ledger.now));
        if !ledger.db.finish_job(job, next.into_iter().chain(renewal).min()).await? {
            return Ok(());
        }
        fare.settle(&mut ledger.db, answer.reached_warehouse()).await?;
        // An edit meanwhile has scheduled its own check.
        let still_on = ledger.db.monitor(check.monitor.id).await?.is_some_and(|monitor| monitor.enabled);
        if still_on && ledger.db.custom_monitor(check.monitor.id).await?.as_ref() == Some(&check.custom) {
            match &answer {
                Answer::Failed(error) => {
                    ledger.tell_of_failure(&check.monitor, &check.resolved.warehouse, error).await?
                }
                Answer::Value(_) | Answer::NoData => {
                    ledger.tell_of_answer(&check.monitor, &check.resolved.warehouse, asked_at).await?
                }
                _ => {}
            }
            record(&mut ledger, check, answer).await?;
        }
        ledger.commit().await
    }

    /// None if the monitor is gone or off.
    async fn prepare(&self, job: &Job) -> Result<Option<Check>> {
        let mut db = self.store.read();
        let id = MonitorId(job.subject);
        let Some(monitor) = db.monitor(id).await?.filter(|monitor| monitor.enabled) else { return Ok(None) };
        let (Some(environment), Some(mut custom)) =
            (db.environment(monitor.environment_id).await?, db.custom_monitor(id).await?)
        else {
            return Ok(None);
        };
        let mut resolved = Resolved::of(&mut db, environment.id, &custom.definition.subject).await?;
        if resolved.key != custom.measure_key || custom.awaited_replay_id.is_some() {
            (custom, resolved) = self.update_baseline(&monitor).await?;
        }
        let Some(series) = db.series(custom.series_id).await? else { return Ok(None) };

        let judge = Effective::of(&environment, &monitor, None).judge(custom.definition.rule, &environment);
        let now = if self.now().duration_since(job.due_at) <= ON_TIME { job.due_at } else { self.now() };
        let now = series.checked_at.map_or(now, |last| now.max(last + SignedDuration::from_millis(1)));
        let previous = previous(&mut db, &custom, now, &judge).await?;
        Ok(Some(Check { environment, monitor, custom, resolved, series, judge, as_of: AsOf { now, previous } }))
    }

    /// Starts anew if the saved query was edited, and takes over a replay that is through.
    async fn update_baseline(&self, monitor: &Monitor) -> Result<(CustomMonitor, Resolved)> {
        let mut ledger = self.ledger(monitor.environment_id).await?;
        let mut custom = custom_part(&mut ledger.db, monitor).await?;
        let resolved = Resolved::of(&mut ledger.db, monitor.environment_id, &custom.definition.subject).await?;
        if resolved.key == custom.measure_key {
            baseline::adopt_replay(&mut ledger, monitor, &mut custom).await?;
            ledger.db.save_custom_monitor(&custom).await?;
        } else {
            custom =
                baseline::start(&mut ledger, monitor, custom.definition.clone(), &resolved, Some(custom), "Tidemark")
                    .await?;
        }
        ledger.commit().await?;
        Ok((custom, resolved))
    }

    async fn ask(&self, check: &Check) -> Result<Answer> {
        let warehouse = &check.resolved.warehouse;
        if warehouse.deleted {
            return Ok(Answer::Paused(format!(
                "Its warehouse “{}” was deleted. It resumes when one of that name is added.",
                warehouse.name
            )));
        }
        let target = match self.target(warehouse, &check.environment) {
            Ok(target) => target,
            Err(error) => return Ok(Answer::Failed(warehouse::Error::Unreachable(error.to_string()))),
        };
        let waited = check.custom.waiting_since.map(|since| self.now().duration_since(since)).unwrap_or_default();
        Ok(match self.runner.value(&target, &check.resolved.measure, check.as_of).await {
            Ok(Some(value)) => Answer::Value(Box::new(self.reading(check, &target, value).await?)),
            Ok(None) => Answer::NoData,
            Err(warehouse::Error::Busy) if waited < LONGEST_WAIT => Answer::Waiting,
            Err(error) => Answer::Failed(error),
        })
    }

    /// Adds what judging the value needs, and the groups if it will alert or a snapshot is due.
    async fn reading(&self, check: &Check, target: &Target, value: f64) -> Result<Reading> {
        let (mut drill_down, mut snapshot) = (None, None);
        if !check.custom.definition.dimensions.is_empty() {
            let (mut trial, room) = self.history(check, check.judge.lookback()).await?;
            let step = trial.step(&check.judge, check.as_of.now, value);
            let healthy = step.point.verdict != Verdict::Alerting && !trial.state.is_open();
            drop((trial, room));
            if step.change == Change::Opened {
                drill_down = Some(self.drill_down(check, target).await?);
            } else if healthy {
                snapshot = self.snapshot_if_due(check, target).await?;
            }
        }
        let (history, _room) = self.history(check, check.judge.lookback()).await?;
        Ok(Reading { value, history, drill_down, snapshot, _room })
    }

    pub(super) async fn history(
        &self,
        check: &Check,
        lookback: Lookback,
    ) -> Result<(Series, SemaphorePermit<'static>)> {
        let room = HISTORIES_IN_MEMORY.acquire().await.map_err(Error::internal)?;
        let at = check.as_of.now;
        let mut histories = self.store.read().histories(&[&check.series], lookback, at, at).await?;
        Ok((Series::new(histories.remove(&check.series.id).unwrap_or_default(), check.series.state.clone()), room))
    }
}

/// Where "since the last check" begins. A fixed threshold must see each row once. The other rules compare windows
/// with each other, so theirs is one whole period, also with Run now, after an edit and after downtime.
async fn previous(db: &mut Db, custom: &CustomMonitor, now: Timestamp, judge: &Judge) -> Result<Timestamp> {
    let is_fixed = matches!(judge.rule.name(), RuleName::Above | RuleName::Below);
    if let Some(measured_at) = custom.measured_at.filter(|_| is_fixed) {
        return Ok(measured_at);
    }
    let cadence = custom.definition.cadence;
    let period = match custom.definition.after_connection {
        Some(connection) => {
            let loads =
                db.load_times(connection, Lookback { span: SignedDuration::ZERO, at_least: 2 }, now, now).await?;
            loads.last_chunk().map(|[before, last]| last.duration_since(*before))
        }
        None => cadence
            .last_before(now, &judge.zone)
            .and_then(|slot| Some(cadence.next_after(slot, &judge.zone)?.duration_since(slot))),
    };
    Ok(now - period.unwrap_or(SignedDuration::from_hours(24)))
}

async fn record(ledger: &mut Ledger, check: Check, answer: Answer) -> Result<()> {
    let Check { monitor, mut custom, resolved, judge, as_of, .. } = check;
    let at = as_of.now;
    // Read again, as a person may have closed its anomaly while the query ran.
    let mut stored = ledger.db.series(custom.series_id).await?.ok_or_else(|| Error::missing("such series"))?;
    let waiting_since = custom.waiting_since.take();
    match answer {
        Answer::Waiting => custom.waiting_since = waiting_since.or(Some(ledger.now)),
        Answer::Paused(reason) => (stored.outcome, stored.reason) = (Outcome::Paused, Some(reason)),
        Answer::NoData => {
            custom.measured_at = Some(at);
            miss(ledger, &mut stored, at, None).await?;
        }
        Answer::Failed(error) => {
            custom.waiting_since = waiting_since.filter(|_| matches!(error, warehouse::Error::Busy));
            miss(ledger, &mut stored, at, Some(error.to_string())).await?;
        }
        Answer::Value(reading) => {
            let Reading { value, mut history, drill_down, snapshot, .. } = *reading;
            custom.measured_at = Some(at);
            custom.days.record(at, value, &judge.zone);
            let measured = Measured { stored: &mut stored, series: &mut history, judge: &judge };
            ledger
                .measure(measured, Occasion { at, sync: None }, value, |point| {
                    headline(&monitor.name, &judge.rule, point)
                })
                .await?;
            if let Some(opened) = ledger.opened.last().copied() {
                ledger.db.add_evidence(opened, &resolved.measure.sql(as_of, &judge.zone), drill_down.as_ref()).await?;
            }
            if let Some(groups) = snapshot {
                ledger.db.add_snapshot(stored.id, at, &groups, at - SNAPSHOTS_KEPT).await?;
            }
        }
    }
    ledger.db.save_series(&[stored]).await?;
    Ok(ledger.db.save_custom_monitor(&custom).await?)
}

/// Neither No data nor an error is stepped, so neither joins the baseline or ends an anomaly.
async fn miss(ledger: &mut Ledger, stored: &mut StoredSeries, at: Timestamp, error: Option<String>) -> Result<()> {
    stored.outcome = if error.is_some() { Outcome::Error } else { Outcome::NoData };
    stored.reason = Some(error.clone().unwrap_or("The query returned no row, or NULL".to_owned()));
    stored.checked_at = Some(at);
    Ok(ledger.db.add_miss(Miss { series_id: stored.id, at, error }).await?)
}

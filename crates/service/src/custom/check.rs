//! One check of a custom monitor: ask the warehouse outside any transaction, then record the answer in one.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use tidemark_core::{
    Judge, Lookback, RuleName,
    custom::{AsOf, Window},
};
use tidemark_store::{CustomMonitor, Db, Environment, Job, JobKind, Monitor, MonitorId, Right, StoredSeries, Subject};

use super::{Resolved, ask::Ranks, baseline, custom_part};
use crate::{
    Access, Error, Result, Service,
    credits::Fare,
    jobs::LEASE,
    monitors::{Effective, monitor_by_slug},
};

/// A check this close to its slot is as of the slot, so that windows line up with each other and with a replay's.
const ON_TIME: SignedDuration = SignedDuration::from_secs(60);

/// A check about to run.
pub(super) struct Check {
    pub environment: Environment,
    pub monitor: Monitor,
    pub custom: CustomMonitor,
    pub resolved: Resolved,
    pub series: StoredSeries,
    pub judge: Judge,
    pub as_of: AsOf,
    pub job: Job,
    pub fare: Fare,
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
        let Some(check) = self.prepare(&[*job]).await?.pop() else { return self.put_down(job, None).await };
        let environment = check.environment.id;
        let answers = self.ask(vec![check], Ranks::NewAnomalies).await?;
        let mut ledger = self.ledger(environment).await?;
        for asked in answers {
            ledger.conclude(asked).await?;
        }
        ledger.commit().await
    }

    /// For jobs of one environment. A monitor that is gone or off gets no check.
    pub(super) async fn prepare(&self, jobs: &[Job]) -> Result<Vec<Check>> {
        let (mut db, mut checks) = (self.store.read(), Vec::new());
        let ids: Vec<_> = jobs.iter().map(|job| MonitorId(job.subject)).collect();
        let found = if ids.is_empty() { Vec::new() } else { db.enabled_custom_monitors_among(&ids).await? };
        let Some((first, ..)) = found.first() else { return Ok(checks) };
        let Some(environment) = db.environment(first.environment_id).await? else { return Ok(checks) };
        let (budget, mut warehouses) = (db.budget().await?, HashMap::new());
        let mut found: HashMap<_, _> = found.into_iter().map(|whole| (whole.0.id, whole)).collect();

        for &job in jobs {
            let Some((monitor, mut custom, mut series)) = found.remove(&MonitorId(job.subject)) else { continue };
            let subject = &custom.definition.subject;
            let mut resolved = Resolved::reusing(&mut db, environment.id, subject, &mut warehouses).await?;
            if resolved.key != custom.measure_key || custom.awaited_replay_id.is_some() {
                (custom, resolved) = self.update_baseline(&monitor).await?;
                let Some(updated) = db.series(custom.series_id).await? else { continue };
                series = updated;
            }

            let judge = Effective::of(&environment, &monitor, None).judge(custom.definition.rule, &environment);
            let now = if self.now().duration_since(job.due_at) <= ON_TIME { job.due_at } else { self.now() };
            let now = series.checked_at.map_or(now, |last| now.max(last + SignedDuration::from_millis(1)));
            let as_of = AsOf { now, previous: previous(&mut db, &custom, now, &judge).await? };
            let (environment, fare) = (environment.clone(), self.fare(&monitor, budget).await?);
            checks.push(Check { environment, monitor, custom, resolved, series, judge, as_of, job, fare });
        }
        Ok(checks)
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
}

/// Where "since the last check" begins. A fixed threshold must see each row once. The other rules compare windows
/// with each other, so theirs is one whole period, also with Run now, after an edit and after downtime.
async fn previous(db: &mut Db, custom: &CustomMonitor, now: Timestamp, judge: &Judge) -> Result<Timestamp> {
    if !matches!(custom.definition.subject, Subject::Table { window: Window::SinceLastCheck, .. }) {
        return Ok(now);
    }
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

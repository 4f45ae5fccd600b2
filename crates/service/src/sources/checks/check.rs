//! One check of a custom monitor: ask the warehouse outside any transaction, then record the answer in one.

use std::collections::HashMap;

use jiff::SignedDuration;
use tidemark_core::{
    Judge, Point,
    custom::{AsOf, Window},
    schedule::{CATCH_UP, Schedule},
};
use tidemark_store::{CustomMonitor, Environment, Job, Monitor, MonitorId, StoredSeries};

use super::{
    Resolved,
    ask::Ranks,
    baseline::{self, History},
    custom_part, judge_of, schedule_of,
};
use crate::{Result, Service, runs::credits::Charge};

/// A check this close to its slot is as of the slot, so that points line up with each other and with a replay's.
const ON_TIME: SignedDuration = SignedDuration::from_secs(60);
const MOMENT: SignedDuration = SignedDuration::from_millis(1);

/// A check about to run.
#[derive(Clone)]
pub(crate) struct DueCheck {
    pub environment: Environment,
    pub monitor: Monitor,
    pub custom: CustomMonitor,
    pub resolved: Resolved,
    pub series: StoredSeries,
    pub judge: Judge,
    pub schedule: Schedule,
    pub as_of: AsOf,
    /// How many of the schedule's windows are still to be measured, this one included.
    pub owed: usize,
    /// What it is judged against, once it has been read off its schedule.
    pub alike: Option<Vec<Point>>,
    pub job: Job,
    pub charge: Charge,
}

impl Service {
    pub(crate) async fn run_check(&self, job: &Job) -> Result<()> {
        let Some(check) = self.prepare(&[*job]).await?.pop() else { return self.release_job(job, None).await };
        let environment = check.environment.id;
        let answers = self.ask(vec![check], Ranks::NewAnomalies).await?;
        let _turn = self.memory.turns_in(environment).of_checks.lock_owned().await;
        let mut tx = self.begin(environment).await?;
        for asked in answers {
            tx.conclude(asked).await?;
        }
        tx.commit().await
    }

    /// For jobs of one environment. A monitor that is gone or off gets no check.
    pub(crate) async fn prepare(&self, jobs: &[Job]) -> Result<Vec<DueCheck>> {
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

            let (now, judge) = (self.now(), judge_of(&environment, &monitor, &custom.definition, series.unit));
            let measured = custom.measured_at.unwrap_or(job.due_at - MOMENT);
            // Without a window nothing is ever owed, so the syncs since `measured` need not be read.
            let from = if judge.window == Window::Everything { now } else { measured.clamp(now - CATCH_UP, now) };
            let schedule = schedule_of(&mut db, &environment, &custom.definition, from).await?;
            let owed = schedule.owed(judge.rule.name(), measured, now);
            let at = match owed.first() {
                Some(slot) => *slot,
                None if judge.window != Window::Everything => now,
                None => {
                    let at = if now.duration_since(job.due_at) <= ON_TIME { job.due_at } else { now };
                    series.checked_at.map_or(at, |last| at.max(last + MOMENT))
                }
            };
            checks.push(DueCheck {
                environment: environment.clone(),
                charge: self.charge(&monitor, budget).await?,
                as_of: schedule.as_of(at),
                owed: owed.len(),
                alike: None,
                monitor,
                custom,
                resolved,
                series,
                judge,
                schedule,
                job,
            });
        }
        Ok(checks)
    }

    /// Starts anew if what it measures has changed under it, and takes over a replay that is through.
    async fn update_baseline(&self, monitor: &Monitor) -> Result<(CustomMonitor, Resolved)> {
        let mut tx = self.begin(monitor.environment_id).await?;
        let mut custom = custom_part(&mut tx.db, monitor).await?;
        let resolved = Resolved::of(&mut tx.db, monitor.environment_id, &custom.definition.subject).await?;
        if resolved.key == custom.measure_key {
            baseline::adopt_replay(&mut tx, monitor, &mut custom).await?;
            tx.db.save_custom_monitor(&custom).await?;
        } else {
            let (definition, before) = (custom.definition.clone(), Some(custom));
            custom =
                baseline::start(&mut tx, monitor, (definition, &resolved), before, History::Any, "Tidemark").await?;
        }
        tx.commit().await?;
        Ok((custom, resolved))
    }
}

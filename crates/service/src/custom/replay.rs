//! Runs a measure as of past check times, a short batch at a time, letting go of the warehouse in between.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use tidemark_core::{Lookback, custom::AsOf};
use tidemark_store::{Db, Definition, Environment, Job, JobKind, Replay, ReplayId, ReplayStatus, ReplaySteps};
use tidemark_warehouse as warehouse;

use super::{Resolved, fingerprint};
use crate::{
    Result, Service,
    charts::{BACKTEST_SHOWN, BACKTEST_WARM_UP},
};

const BATCH_TIME: Duration = Duration::from_millis(900);
const AT_ONCE: usize = 8;
/// The pause in which a loader can take the file.
const BETWEEN_BATCHES: SignedDuration = SignedDuration::from_millis(150);
const WHILE_BUSY: SignedDuration = SignedDuration::from_secs(2);
/// A replay that nobody asks about rests. Typing in the form leaves many such.
const RESTS_AFTER: SignedDuration = SignedDuration::from_secs(4);
const FRESH_FOR: SignedDuration = SignedDuration::from_hours(1);
const FAILURE_STANDS_FOR: SignedDuration = SignedDuration::from_secs(10);

/// Leaves out the rule, so that changing only the rule repeats nothing.
pub fn key(environment: &Environment, definition: &Definition, resolved: &Resolved) -> String {
    let times = fingerprint(&(definition.cadence, definition.after_connection, &environment.time_zone));
    format!("{}.{times}", resolved.key)
}

/// Oldest first.
pub fn values(replay: &Replay) -> Vec<(Timestamp, Option<f64>)> {
    replay.steps.times.iter().zip(&replay.steps.values).rev().map(|((at, _), value)| (*at, *value)).collect()
}

/// The replay for this definition, started or kept going as needed.
pub async fn ensure(
    db: &mut Db,
    environment: &Environment,
    definition: &Definition,
    resolved: &Resolved,
    now: Timestamp,
    again: bool,
) -> Result<Replay> {
    let replay_key = key(environment, definition, resolved);
    let stands = |replay: &Replay| match replay.status {
        ReplayStatus::Running if now.duration_since(replay.wanted_at) < FRESH_FOR => true,
        ReplayStatus::Failed | ReplayStatus::Cancelled if again => false,
        ReplayStatus::Failed => now.duration_since(replay.wanted_at) < FAILURE_STANDS_FOR,
        _ => now.duration_since(replay.started_at) < FRESH_FOR,
    };
    let replay = match db.replay_by_key(&replay_key).await?.filter(stands) {
        Some(known) => known,
        None => {
            let from = now - BACKTEST_SHOWN - BACKTEST_WARM_UP;
            let syncs = match definition.after_connection {
                Some(connection) => {
                    db.load_times(connection, Lookback { span: SignedDuration::ZERO, at_least: 1 }, from, now).await?
                }
                None => Vec::new(),
            };
            let plan = definition.cadence.replay_times(from, now, &environment.zone(), &syncs);
            let times = plan.checks.iter().rev().map(|check| (check.now, check.previous)).collect();
            let new = Replay {
                id: ReplayId::default(),
                environment_id: environment.id,
                replay_key,
                subject: definition.subject.clone(),
                status: ReplayStatus::Running,
                error: None,
                thinned: plan.thinned,
                steps: ReplaySteps { times, values: Vec::new() },
                started_at: now,
                wanted_at: now,
            };
            Replay { id: db.add_replay(&new).await?, ..new }
        }
    };
    if replay.status == ReplayStatus::Running {
        db.want_replay(replay.id, now).await?;
        // Scheduling one that is under way would cut its pause short.
        if db.job_due_at(JobKind::Replay, replay.id.0).await?.is_none() {
            db.schedule(JobKind::Replay, replay.id.0, now).await?;
        }
    }
    Ok(replay)
}

impl Service {
    pub(crate) async fn advance_replay(&self, job: &Job) -> Result<()> {
        let mut db = self.store.read();
        let found = db.replay(ReplayId(job.subject)).await?.filter(|replay| replay.status == ReplayStatus::Running);
        let Some(mut replay) = found else { return self.put_down(job, None).await };
        if self.now().duration_since(replay.wanted_at) > RESTS_AFTER
            && db.monitors_awaiting(replay.id).await?.is_empty()
        {
            return self.put_down(job, None).await;
        }

        // Its saved query was edited, and the new SQL has a replay of its own.
        let resolved = Resolved::of(&mut db, replay.environment_id, &replay.subject).await;
        if resolved.as_ref().is_ok_and(|resolved| !replay.replay_key.starts_with(&resolved.key)) {
            return self.put_down(job, None).await;
        }

        let pause = match async { self.run_batch(&mut replay, &resolved?).await }.await {
            Ok(()) => BETWEEN_BATCHES,
            Err(crate::Error::Warehouse(warehouse::Error::Busy)) => WHILE_BUSY,
            Err(error @ crate::Error::Store(_)) => return Err(error),
            Err(error) => {
                (replay.status, replay.error) = (ReplayStatus::Failed, Some(error.to_string()));
                BETWEEN_BATCHES
            }
        };

        let mut db = self.store.write().await?;
        let running = replay.status == ReplayStatus::Running;
        if db.finish_job(job, running.then(|| self.now() + pause)).await? {
            db.save_replay_progress(&replay).await?;
            if !running {
                let waiting = db.monitors_awaiting(replay.id).await?;
                db.make_monitors_due(&waiting, self.now()).await?;
            }
            db.commit().await?;
        }
        Ok(())
    }

    async fn run_batch(&self, replay: &mut Replay, resolved: &Resolved) -> Result<()> {
        let mut db = self.store.read();
        let environment =
            db.environment(replay.environment_id).await?.ok_or_else(|| crate::Error::missing("such environment"))?;
        let target = self.target(&resolved.warehouse, &environment)?;
        let ReplaySteps { times, values } = &mut replay.steps;
        let began = Instant::now();
        while values.len() < times.len() {
            if began.elapsed() > BATCH_TIME {
                return Ok(());
            }
            // The newest goes alone, so that a query that is wrong or endless is tried once.
            let first = values.is_empty();
            let next = times[values.len()..].iter().take(if first { 1 } else { AT_ONCE });
            let runs =
                next.map(|&(now, previous)| self.runner.value(&target, &resolved.measure, AsOf { now, previous }));
            for result in futures::future::join_all(runs).await {
                values.push(match result {
                    // Long ago there may have been nothing to divide by.
                    Err(warehouse::Error::Failed(_)) if !first => None,
                    result => result?,
                });
            }
        }
        replay.status = ReplayStatus::Done;
        Ok(())
    }
}

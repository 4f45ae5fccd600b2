//! Claims due jobs and does each in a task of its own, so that a slow one holds up no other.

use std::{collections::HashSet, sync::Mutex};

use jiff::{SignedDuration, Timestamp};
use tidemark_store::{Job, JobId, JobKind};
use tokio::{
    sync::{Notify, Semaphore, watch},
    task::JoinHandle,
};

use crate::{Error, Result, Service};

/// A dead process's jobs are free again after this long.
pub const LEASE: SignedDuration = SignedDuration::from_secs(20);
const MOST_AT_ONCE: u32 = 4000;
/// Small enough that several processes share a burst.
const MOST_PER_CLAIM: usize = 100;

/// The jobs that this process is doing.
#[derive(Debug)]
pub struct InHand {
    claims: Mutex<HashSet<(JobId, i64)>>,
    room: Semaphore,
    /// Says that a transaction may have left a job.
    pub news: Notify,
    /// Tells the jobs that could last for hours to end.
    pub stopping: watch::Sender<bool>,
}

impl Default for InHand {
    fn default() -> Self {
        Self {
            claims: Mutex::default(),
            room: Semaphore::new(MOST_AT_ONCE as usize),
            news: Notify::new(),
            stopping: watch::Sender::new(false),
        }
    }
}

impl InHand {
    fn claims(&self) -> std::sync::MutexGuard<'_, HashSet<(JobId, i64)>> {
        self.claims.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub async fn all_done(&self) {
        drop(self.room.acquire_many(MOST_AT_ONCE).await);
    }
}

/// Stops a lease being extended however its task ends.
struct Held(Service, Job);

impl Drop for Held {
    fn drop(&mut self) {
        self.0.in_hand.claims().remove(&(self.1.id, self.1.claim));
        self.0.in_hand.room.add_permits(1);
    }
}

impl Service {
    /// Does all that is due, and what that makes due, and then returns. For where no workers run.
    pub async fn work(&self) -> Result<()> {
        loop {
            let started = self.start_due_jobs().await?;
            if started.is_empty() {
                return Ok(());
            }
            for task in started {
                task.await.map_err(Error::internal)??;
            }
        }
    }

    pub(crate) async fn start_due_jobs(&self) -> Result<Vec<JoinHandle<Result<()>>>> {
        let mut started = Vec::new();
        while self.in_hand.room.available_permits() >= MOST_PER_CLAIM
            && self.store.read().has_jobs_due(self.now()).await?
        {
            let mut db = self.store.write().await?;
            let jobs = db.claim_jobs(self.now(), self.now() + LEASE, MOST_PER_CLAIM).await?;
            db.commit().await?;
            let more = jobs.len() == MOST_PER_CLAIM;
            for job in jobs {
                started.push(self.start(job).await);
            }
            if !more {
                break;
            }
        }
        Ok(started)
    }

    /// A job that fails keeps its claim, and is tried again when the lease runs out.
    pub(crate) async fn start(&self, job: Job) -> JoinHandle<Result<()>> {
        if let Ok(place) = self.in_hand.room.acquire().await {
            place.forget();
        }
        self.in_hand.claims().insert((job.id, job.claim));
        let held = Held(self.clone(), job);
        tokio::spawn(async move {
            let Held(service, job) = &held;
            let done = match job.kind {
                JobKind::Check => Box::pin(service.run_check(job)).await,
                JobKind::Replay => Box::pin(service.advance_replay(job)).await,
                JobKind::Delivery => Box::pin(service.deliver(job)).await,
                JobKind::Run => Box::pin(service.advance_run(job)).await,
                JobKind::Refresh => Box::pin(service.run_refresh(job)).await,
            };
            done.inspect_err(|error| tracing::error!(job = %job.kind, subject = job.subject, %error, "a job failed"))
        })
    }

    pub(crate) async fn extend_leases(&self) -> Result<()> {
        let jobs: Vec<_> = self.in_hand.claims().iter().map(|(id, _)| *id).collect();
        if jobs.is_empty() {
            return Ok(());
        }
        let mut db = self.store.write().await?;
        db.extend_leases(&jobs, self.now() + LEASE).await?;
        Ok(db.commit().await?)
    }

    /// For a job that has nothing to commit.
    pub(crate) async fn put_down(&self, job: &Job, next: Option<Timestamp>) -> Result<()> {
        let mut db = self.store.write().await?;
        db.finish_job(job, next).await?;
        Ok(db.commit().await?)
    }
}

//! Claims due jobs and does each in a task of its own, so that a slow one holds up no other.

use std::{
    collections::HashSet,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use tidemark_store::{Job, JobId, JobKind};
use tokio::{
    sync::{Notify, Semaphore, watch},
    task::JoinHandle,
};

use crate::{Error, Result, Service, alerts::Courier};

/// A dead process's jobs are free again after this long.
pub const LEASE: SignedDuration = SignedDuration::from_secs(20);
pub const EXTEND_EVERY: Duration = Duration::from_secs(5);
/// With no lease extended for this long, those of live processes may have run out too.
const CUT_OFF_AFTER: Duration = Duration::from_secs(12);
/// How long they then get to extend theirs.
const TIME_TO_COME_BACK: Duration = Duration::from_secs(10);
const MOST_AT_ONCE: u32 = 4000;
/// Small enough that several processes share a burst.
const MOST_PER_CLAIM: usize = 100;

/// The jobs that this process is doing.
#[derive(Debug)]
pub struct InHand {
    claims: Mutex<HashSet<(JobId, i64)>>,
    room: Semaphore,
    /// None where no workers run.
    contact: Mutex<Option<Contact>>,
    /// Says that a transaction may have left a job.
    pub news: Notify,
    /// Tells the jobs that could last for hours to end.
    pub stopping: watch::Sender<bool>,
}

/// How steadily this process has been able to write to the database.
#[derive(Debug, Clone, Copy)]
struct Contact {
    last: Instant,
    regained: Option<Instant>,
}

impl Contact {
    fn renewed(before: Option<Self>, now: Instant) -> Self {
        let regained = before.and_then(|it| if now - it.last > CUT_OFF_AFTER { Some(now) } else { it.regained });
        Self { last: now, regained }
    }

    /// Whether a lease that ran out means a dead process, and not a database that was away, full or busy.
    fn is_steady(self, now: Instant) -> bool {
        now - self.last <= CUT_OFF_AFTER && self.regained.is_none_or(|at| now - at > TIME_TO_COME_BACK)
    }
}

impl Default for InHand {
    fn default() -> Self {
        Self {
            claims: Mutex::default(),
            room: Semaphore::new(MOST_AT_ONCE as usize),
            contact: Mutex::default(),
            news: Notify::new(),
            stopping: watch::Sender::new(false),
        }
    }
}

impl InHand {
    fn claims(&self) -> MutexGuard<'_, HashSet<(JobId, i64)>> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn contact(&self) -> MutexGuard<'_, Option<Contact>> {
        self.contact.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_contact(&self) {
        let mut contact = self.contact();
        *contact = Some(Contact::renewed(*contact, Instant::now()));
    }

    pub fn count(&self) -> usize {
        self.claims().len()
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
            && self.store.read().has_jobs_due(self.now(), self.lapsed_by()).await?
        {
            let mut db = self.store.write_briefly().await?;
            let jobs = db.claim_jobs(self.now(), self.lapsed_by(), self.now() + LEASE, MOST_PER_CLAIM).await?;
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

    /// A job whose lease ended before this may be taken from its process.
    fn lapsed_by(&self) -> Timestamp {
        let is_steady = self.in_hand.contact().is_none_or(|contact| contact.is_steady(Instant::now()));
        if is_steady { self.now() } else { Timestamp::UNIX_EPOCH }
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
                JobKind::Check => service.unless_stopping(job, Box::pin(service.run_check(job))).await,
                JobKind::Replay => service.unless_stopping(job, Box::pin(service.advance_replay(job))).await,
                JobKind::Delivery => Box::pin(service.deliver(job, Courier::Server)).await,
                JobKind::Poll => service.unless_stopping(job, Box::pin(service.poll_airbyte(job))).await,
                JobKind::Lineage => Box::pin(service.conclude_lineage(job)).await,
                JobKind::Run => Box::pin(service.advance_run(job)).await,
                JobKind::Refresh => service.unless_stopping(job, Box::pin(service.run_refresh(job))).await,
            };
            done.inspect_err(|error| {
                if !matches!(error, Error::Stopping) {
                    error.log(format_args!("the job of {} {} was not finished", job.kind, job.subject));
                }
            })
        })
    }

    /// Work that only reads the outside world is dropped at a shutdown, and is free for another process at once.
    async fn unless_stopping(&self, job: &Job, work: impl Future<Output = Result<()>>) -> Result<()> {
        let mut stopping = self.in_hand.stopping.subscribe();
        tokio::select! {
            done = work => return done,
            () = async { drop(stopping.wait_for(|stopping| *stopping).await) } => {}
        }
        self.put_down(job, Some(job.due_at)).await?;
        Err(Error::Stopping)
    }

    pub(crate) async fn extend_leases(&self) -> Result<()> {
        let mut db = self.store.write_briefly().await?;
        let jobs: Vec<_> = self.in_hand.claims().iter().map(|(id, _)| *id).collect();
        if !jobs.is_empty() {
            db.extend_leases(&jobs, self.now() + LEASE).await?;
        }
        db.commit().await?;
        self.in_hand.note_contact();
        Ok(())
    }

    /// For a job that has nothing to commit.
    pub(crate) async fn put_down(&self, job: &Job, next: Option<Timestamp>) -> Result<()> {
        let mut db = self.store.write().await?;
        db.finish_job(job, next).await?;
        Ok(db.commit().await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_gap_no_lease_is_taken_until_its_process_could_extend_it() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let renewed = |times: &[u64]| {
            times.iter().fold(None, |before, seconds| Some(Contact::renewed(before, at(*seconds)))).unwrap()
        };
        assert!(renewed(&[0]).is_steady(at(0)) && renewed(&[0, 5, 10]).is_steady(at(14)));
        assert!(!renewed(&[0, 5]).is_steady(at(25)));
        assert!(!renewed(&[0, 5, 40, 45]).is_steady(at(49)));
        assert!(renewed(&[0, 5, 40, 45, 50]).is_steady(at(51)));
    }
}

//! The loops that run beside the web server. Any number of processes may run them on one database.

use std::time::Duration;

use jiff::SignedDuration;
use tokio::{
    sync::watch,
    task::{JoinHandle, JoinSet},
};

use crate::{Result, Service, access::ATTEMPT_WINDOW};

/// At a shutdown. It leaves time to stop a command and record that, before the server gives up waiting.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);

pub struct Workers {
    stop: watch::Sender<bool>,
    loops: JoinSet<()>,
    service: Service,
    leases: JoinHandle<()>,
}

impl Workers {
    pub fn start(service: &Service) -> Self {
        service.in_hand.note_contact();
        let leases = tokio::spawn(keep_leases(service.clone()));
        let mut workers =
            Self { stop: watch::Sender::new(false), loops: JoinSet::new(), service: service.clone(), leases };
        workers.every(Duration::from_millis(20), "jobs", service, |service| async move {
            // Jobs that fall due, or that another process leaves, are found by looking.
            drop(tokio::time::timeout(Duration::from_millis(180), service.in_hand.news.notified()).await);
            let started = service.start_due_jobs().await;
            if started.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            started.map(drop)
        });
        workers.every(Duration::from_secs(5), "sweeps", service, |service| async move {
            service.sweep_freshness().await?;
            service.sweep_announcements().await
        });
        workers.every(Duration::from_secs(3600), "housekeeping", service, |service| async move {
            service.keep_house().await
        });
        workers
    }

    fn every<Work>(&mut self, pause: Duration, name: &'static str, service: &Service, work: fn(Service) -> Work)
    where
        Work: Future<Output = Result<()>> + Send + 'static,
    {
        let (service, mut stop) = (service.clone(), self.stop.subscribe());
        self.loops.spawn(async move {
            loop {
                // Its own task, so that a panic costs one round and not the loop.
                match tokio::spawn(work(service.clone())).await {
                    Ok(Ok(())) => service.rounds.note(name, service.now()),
                    Ok(Err(error)) => error.log(format_args!("a round of {name} failed")),
                    Err(error) => tracing::error!(worker = name, %error, "a round panicked"),
                }
                tokio::select! {
                    () = tokio::time::sleep(pause) => {}
                    _ = stop.changed() => return,
                }
            }
        });
    }

    /// Takes no more jobs. Of those that do not finish soon, commands are stopped and checks are handed over.
    pub async fn stop(self) {
        self.stop.send_replace(true);
        let in_hand = &self.service.in_hand;
        let mut finished = std::pin::pin!(async {
            self.loops.join_all().await;
            in_hand.all_done().await;
        });
        if tokio::time::timeout(TIME_TO_FINISH, &mut finished).await.is_err() {
            tracing::info!(jobs = in_hand.count(), "handing over the checks and stopping the commands still under way");
            in_hand.stopping.send_replace(true);
            finished.await;
        }
        self.leases.abort();
    }
}

async fn keep_leases(service: Service) {
    loop {
        tokio::time::sleep(crate::jobs::EXTEND_EVERY).await;
        while let Err(error) = service.extend_leases().await {
            error.log("could not extend the leases of the jobs in hand");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

impl Service {
    /// Deletes expired credentials, and history past an environment's retention.
    pub async fn keep_house(&self) -> Result<()> {
        let now = self.now();
        let mut db = self.store.write().await?;
        db.delete_expired_credentials(now, now - ATTEMPT_WINDOW).await?;
        db.forget_submissions(now, now - crate::submissions::ANSWER_KEPT).await?;
        db.delete_finished_messages_before(now - SignedDuration::from_hours(30 * 24)).await?;
        db.delete_lineage_runs_before(now - SignedDuration::from_hours(7 * 24)).await?;
        db.delete_replays_before(now - SignedDuration::from_hours(24)).await?;
        db.commit().await?;

        for environment in self.store.read().environments().await? {
            let Some(days) = environment.retention_days else { continue };
            let cutoff = now - SignedDuration::from_hours(24 * days);
            // One short transaction each, so that reports are not kept waiting.
            for series in self.store.read().series_reaching_before(environment.id, cutoff).await? {
                let mut db = self.store.write().await?;
                db.forget_series_before(series, cutoff).await?;
                db.commit().await?;
            }
            let mut ledger = self.ledger(environment.id).await?;
            ledger.db.forget_before(environment.id, cutoff).await?;
            ledger.db.forget_run_outputs_before(environment.id, cutoff).await?;
            ledger.commit().await?;
        }
        Ok(())
    }
}

//! Reports an environment's syncs as they finish.

use std::time::Duration;

use jiff::Timestamp;
use tidemark_core::report::SyncReport;
use tidemark_service::{Access, Error, Result, Service};

use super::loader::Loader;

pub struct Feed {
    access: Access,
    loaders: Vec<Loader>,
    reported_until: Timestamp,
}

impl Feed {
    pub fn new(access: Access, loaders: Vec<Loader>) -> Self {
        Self { access, loaders, reported_until: Timestamp::UNIX_EPOCH }
    }

    /// Reports the syncs that have finished since the last call.
    pub async fn catch_up(&mut self, service: &Service) -> Result<()> {
        let now = service.now();
        self.report(service, self.loaders.iter().flat_map(|loader| loader.syncs(self.reported_until, now)).collect())
            .await?;
        self.reported_until = now;
        Ok(())
    }

    /// Reports the past with each connection's newest sync first. The others then arrive late, so they are learned
    /// without being judged, and a first morning or weekend raises no alarm.
    pub async fn import(&mut self, service: &Service) -> Result<()> {
        let newest = self.loaders.iter().filter_map(|loader| loader.syncs(self.reported_until, service.now()).pop());
        self.report(service, newest.collect()).await?;
        self.catch_up(service).await
    }

    async fn report(&self, service: &Service, syncs: Vec<SyncReport>) -> Result<()> {
        if !syncs.is_empty() {
            service.report_syncs(&self.access, syncs).await?;
        }
        Ok(())
    }

    /// Returns only if a visitor deletes the environment.
    pub async fn keep_syncing(mut self, service: &Service) {
        loop {
            match self.catch_up(service).await {
                Ok(()) => {}
                Err(Error::NotFound(_)) => return,
                Err(error) => tracing::error!(%error, "the demo could not report its syncs"),
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
}

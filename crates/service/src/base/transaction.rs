//! The one transaction in which a check or a person changes an environment.

use futures::future::BoxFuture;
use jiff::Timestamp;
use tidemark_connectors::messages::Item;
use tidemark_store::{Anomaly, AnomalyId, CodeSection, Db, DestinationId, Environment, EnvironmentId, NewPoint};
use tokio::sync::OwnedMutexGuard;

use crate::{Access, Error, Result, Service};

/// What a transaction did to an anomaly, for whoever tells people and starts pipelines.
pub enum AnomalyEvent {
    /// It is in no incident yet.
    Opened(AnomalyId),
    /// Something about it has changed that may bear on its incident.
    Touched(AnomalyId),
    /// It is unresolved, and has news that nobody has been told.
    Untold(AnomalyId),
    /// As it was when it ended.
    Ended(Box<Anomaly>),
}

/// Turns a transaction's events into messages and runs, within that transaction.
pub type EventHandler = for<'a> fn(&'a mut Transaction, Vec<AnomalyEvent>) -> BoxFuture<'a, Result<()>>;

/// Holds the environment's lock, which puts its changes in order across all nodes. Dropping it undoes everything.
pub struct Transaction {
    pub service: Service,
    pub db: Db,
    pub environment: Environment,
    pub now: Timestamp,
    pub events: Vec<AnomalyEvent>,
    /// The anomalies that it has opened.
    pub opened: Vec<AnomalyId>,
    /// What each destination is to be told. The event handler gathers these into messages.
    pub outbox: Vec<(DestinationId, Item)>,
    /// Written in bulk, before anything that must see them.
    pub unwritten_points: Vec<NewPoint>,
    /// It will be undone, so work that only a commit needs is skipped.
    pub is_dry_run: bool,
    _turn: OwnedMutexGuard<()>,
}

impl Service {
    #[crate::boxed]
    pub(crate) async fn begin(&self, environment: EnvironmentId) -> Result<Transaction> {
        // Waiting here takes no connection, so a busy environment leaves some for the others.
        let _turn = self.memory.turns_in(environment).to_write.lock_owned().await;
        let mut db = self.store.write().await?;
        let environment = db.lock_environment(environment).await?.ok_or_else(|| Error::missing("such environment"))?;
        let (events, opened, outbox, unwritten_points) = Default::default();
        Ok(Transaction {
            service: self.clone(),
            db,
            environment,
            now: self.now(),
            events,
            opened,
            outbox,
            unwritten_points,
            is_dry_run: false,
            _turn,
        })
    }
}

impl Transaction {
    /// Anomalies commit together with their messages and runs.
    #[crate::boxed]
    pub async fn commit(mut self) -> Result<()> {
        self.write_points().await?;
        self.handle_events().await?;
        if self.db.is_map_stale {
            self.db.stamp_map(self.environment.id, rand::random()).await?;
        }
        self.db.commit().await?;
        self.service.jobs.wake.notify_one();
        Ok(())
    }

    /// For a part of some larger work, whose last commit tells of all the anomalies that it opened in one message.
    pub async fn commit_untold(mut self) -> Result<()> {
        self.events.retain(|event| !matches!(event, AnomalyEvent::Untold(_)));
        self.commit().await
    }

    /// Committing does this too. Call it sooner to see the runs that the events start.
    pub async fn handle_events(&mut self) -> Result<()> {
        let events = std::mem::take(&mut self.events);
        (self.service.on_events)(self, events).await
    }

    pub async fn write_points(&mut self) -> Result<()> {
        Ok(self.db.add_points(&std::mem::take(&mut self.unwritten_points)).await?)
    }

    /// People release what code manages before they edit it. A token's edit goes through, and shows in the next plan.
    pub async fn refuse_managed(&mut self, access: &Access, section: CodeSection, id: i64) -> Result<()> {
        if access.actor().person().is_some() && self.db.is_managed(self.environment.id, section, id).await? {
            return Err(Error::Conflict(
                "This is managed by code. Change it in its file, or release it first.".to_owned(),
            ));
        }
        Ok(())
    }

    pub async fn audit(&mut self, access: &Access, action: &str, detail: String) -> Result<()> {
        self.service.audit(&mut self.db, access, action, detail).await
    }
}

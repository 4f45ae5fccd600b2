//! Use cases, rights and background workers.
//!
//! Every method that touches an environment takes an [`Access`] and checks its right first.

mod access;
mod alerts;
mod anomalies;
mod audit;
mod charts;
mod clock;
mod connections;
mod consequences;
mod credits;
mod custom;
mod dango;
mod environments;
mod error;
mod freshness;
mod health;
mod ingest;
mod jobs;
mod keyring;
mod ledger;
mod monitors;
mod pipelines;
mod queries;
mod runs;
mod submissions;
mod warehouses;
mod workers;

use std::sync::Arc;

pub use access::*;
pub use alerts::{DestinationChoice, DestinationHealth, DestinationInput, NewSecret, PipelineChoice, no_run_words};
pub use anomalies::*;
pub use charts::{Chart, Unit};
pub use clock::Clock;
pub use connections::*;
pub use consequences::Change;
pub use credits::{Credits, Usage, UsedBy};
pub use custom::{
    CheckedAgain, CustomBacktest, CustomOverview, CustomSummary, Drawn, Edit, HistorySource, MonitorSpec, PastCheck,
    RanNow, Timing, Trial,
};
pub use dango::{Import, Imported};
pub use environments::EnvironmentSettings;
pub use error::{Error, Result};
pub use health::{Overdue, Vitals};
pub use keyring::Keyring;
pub use monitors::*;
pub use pipelines::*;
pub use queries::{QueryDraft, QueryInUse};
pub use runs::*;
pub use submissions::{Sent, Submission};
use tidemark_connectors::messages::{Mailer, Sender};
use tidemark_connectors::network::Network;
/// The stored records, which are also what the service answers with.
pub use tidemark_store as store;
use tidemark_store::{Location, Store};
pub use tidemark_warehouse as warehouse;
use tidemark_warehouse::{Runner, Sandbox};
use url::Url;
pub use warehouses::*;
pub use workers::Workers;

#[derive(Debug, Clone)]
pub struct Config {
    pub database: Location,
    /// Where people reach this install, for links.
    pub public_url: Url,
    pub clock: Clock,
    pub keyring: Keyring,
    pub sandbox: Sandbox,
    /// None where no SMTP server is set.
    pub mailer: Option<Mailer>,
    /// The only local commands that pipelines can run. [`Service::deploy_commands`] makes them known.
    pub commands: Vec<CommandPipeline>,
    pub network: Network,
}

#[derive(Debug, Clone)]
pub struct Service {
    store: Store,
    runner: Runner,
    sender: Sender,
    network: Network,
    keyring: Keyring,
    config: Arc<Config>,
    in_hand: Arc<jobs::InHand>,
    rounds: Arc<health::Rounds>,
}

impl Service {
    pub async fn open(config: Config) -> Result<Self> {
        let (runner, keyring) = (Runner::new(config.sandbox.clone()), config.keyring.clone());
        let service = Self {
            store: Store::open(&config.database).await?,
            runner,
            keyring,
            in_hand: Arc::default(),
            rounds: Arc::default(),
            sender: Sender::new(config.network.clone(), config.mailer.clone()),
            network: config.network.clone(),
            config: Arc::new(config),
        };
        service.ensure_first_environment().await?;
        service.seed_all_environments().await?;
        Ok(service)
    }

    pub fn now(&self) -> jiff::Timestamp {
        self.config.clock.now()
    }

    pub fn public_url(&self) -> &Url {
        &self.config.public_url
    }

    /// The public address of a path that starts with a slash.
    pub fn link_to(&self, path: &str) -> String {
        format!("{}{path}", self.public_url().as_str().trim_end_matches('/'))
    }

    pub async fn check_health(&self) -> Result<()> {
        self.store.read().environments().await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.store.close().await;
    }
}

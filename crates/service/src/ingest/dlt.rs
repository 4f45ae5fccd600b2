//! dlt's traces, which are complete only beside what is known of their connection.

use std::collections::BTreeSet;

use tidemark_connectors::reports::dlt::Trace;
use tidemark_store::{NamedAnomaly, Right};

use crate::{Access, Result, Service, ledger::Occasion};

impl Service {
    pub async fn report_dlt(&self, access: &Access, trace: Trace) -> Result<Vec<NamedAnomaly>> {
        let environment = access.require(Right::Report)?;
        let mut ledger = self.ledger(environment).await?;
        let mut known = BTreeSet::new();
        if let Some(connection) = ledger.db.connection_named(environment, &trace.sync.connection).await? {
            let streams = ledger.db.streams(connection.id).await?.into_iter();
            known.extend(streams.filter(|stream| !stream.archived).map(|stream| stream.name));
        }
        let (sync, changes) = trace.complete(&known);
        let (name, id, at) = (sync.connection.clone(), sync.id.clone(), sync.finished_at);
        if ledger.ingest(vec![sync]).await? > 0
            && !changes.is_empty()
            && let Some(connection) = ledger.db.connection_named(environment, &name).await?
        {
            let sync = ledger.db.sync_reported_as(connection.id, &id).await?.map(|stored| stored.id);
            ledger.note_schema_changes(&name, Occasion { at, sync }, changes).await?;
        }
        ledger.commit_with_opened().await
    }
}

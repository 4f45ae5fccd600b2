//! Which destinations hear of what.

use std::collections::HashMap;

use tidemark_connectors::channels::Batching;
use tidemark_core::routing::{Routed, route};
use tidemark_store::{Db, DestinationId, Environment, Monitor, NamedAnomaly};

use super::destinations::channel;
use crate::Result;

pub(crate) fn routed(found: &NamedAnomaly) -> Routed<'_> {
    let names = [&found.table, &found.stream, &found.connection].map(Option::as_deref);
    Routed { labels: &found.incident.labels, monitor: &found.monitor_slug, names }
}

/// Those that hear that the monitor itself has failed or is paused.
pub(crate) fn destinations_of(environment: &Environment, monitor: &Monitor) -> Vec<DestinationId> {
    let what = Routed { labels: &monitor.labels, monitor: &monitor.slug, names: [None; 3] };
    route(monitor.destinations.as_deref(), &environment.routes, &environment.destinations, what).destinations
}

pub(crate) async fn batchings(db: &mut Db, environment: &Environment) -> Result<HashMap<DestinationId, Batching>> {
    db.destinations(environment.id).await?.iter().map(|each| Ok((each.id, channel(each)?.batching()))).collect()
}

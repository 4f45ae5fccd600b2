//! Custom monitors, which judge a number from a warehouse.

mod ask;
pub(crate) mod baseline;
mod check;
mod drill_down;
mod editing;
mod headline;
mod history;
mod overview;
mod record;
mod replay;
mod spec;
mod together;

use std::collections::{HashMap, hash_map::Entry};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
pub(crate) use editing::{free_slug, redefine};
pub use history::{CustomBacktest, HistorySource};
pub use overview::{CustomOverview, CustomSummary, PastCheck};
use serde::Serialize;
pub use spec::{MonitorSpec, Timing};
use tidemark_store::{CustomMonitor, Db, EnvironmentId, Monitor, Subject, Warehouse, WarehouseId};
use tidemark_warehouse::Measure;
pub(crate) use together::Checked;

use crate::{Error, Result};

/// A subject with its saved query and warehouse looked up.
#[derive(Debug, Clone)]
pub(crate) struct Resolved {
    pub warehouse: Warehouse,
    pub measure: Measure,
    /// Changes exactly when what is measured does.
    pub key: String,
}

impl Resolved {
    pub async fn of(db: &mut Db, environment: EnvironmentId, subject: &Subject) -> Result<Self> {
        Self::reusing(db, environment, subject, &mut HashMap::new()).await
    }

    /// For many subjects: each warehouse is looked up once.
    async fn reusing(
        db: &mut Db,
        environment: EnvironmentId,
        subject: &Subject,
        known: &mut HashMap<WarehouseId, Warehouse>,
    ) -> Result<Self> {
        let (warehouse, measure) = match subject.clone() {
            Subject::Query { query, column } => {
                let saved = db
                    .saved_query(environment, query)
                    .await?
                    .ok_or_else(|| Error::missing(format!("query {query}")))?;
                (saved.warehouse_id, Measure::Query { sql: saved.sql, column })
            }
            Subject::Table { warehouse, table, expression, filter, time_column, window } => {
                (warehouse, Measure::Table { table, expression, filter, time_column, window })
            }
        };
        if let Entry::Vacant(place) = known.entry(warehouse) {
            let found = db.warehouse(environment, warehouse).await?;
            place.insert(found.ok_or_else(|| Error::missing(format!("warehouse {warehouse}")))?);
        }
        let warehouse = known[&warehouse].clone();
        Ok(Self { key: fingerprint(&(warehouse.id, &measure)), warehouse, measure })
    }
}

/// Stored with each monitor, so what goes into it must keep its form: a new fingerprint starts a new baseline.
pub(crate) fn fingerprint(of: &impl Serialize) -> String {
    let json = serde_json::to_vec(of).unwrap_or_default();
    BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, &json))
}

pub(crate) async fn custom_part(db: &mut Db, monitor: &Monitor) -> Result<CustomMonitor> {
    let custom = db.custom_monitor(monitor.id).await?;
    custom
        .ok_or_else(|| Error::Conflict(format!("{} is a built-in monitor, and this is for custom ones.", monitor.name)))
}

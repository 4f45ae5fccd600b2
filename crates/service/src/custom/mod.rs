//! Custom monitors, which judge a number from a warehouse.

mod ask;
mod backtest;
pub(crate) mod baseline;
mod check;
mod consequences;
mod drill_down;
mod editing;
mod headline;
mod history;
mod measure_key;
mod measurement;
mod overview;
mod recheck;
mod record;
mod replay;
mod run_now;
mod spec;
mod together;

use std::collections::{HashMap, hash_map::Entry};

pub use backtest::{CustomBacktest, Drawn, HistorySource, Trial};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
pub(crate) use consequences::new_baselines;
pub use editing::Edit;
pub(crate) use editing::{follow_query, follow_zone, free_slug, moves_range, redefine, resume};
pub(crate) use headline::headline;
use jiff::Timestamp;
pub use overview::{CustomOverview, CustomSummary, PastCheck};
pub use recheck::CheckedAgain;
pub(crate) use recheck::why_not_checked_again;
pub use run_now::RanNow;
use serde::Serialize;
pub use spec::{MonitorSpec, Timing};
use tidemark_core::{
    Judge, RuleName,
    schedule::{GAPS, Schedule},
};
use tidemark_store::{
    CustomMonitor, Db, Definition, Environment, EnvironmentId, Monitor, Subject, Warehouse, WarehouseId,
};
use tidemark_warehouse::Measure;
pub(crate) use together::Checked;

use crate::{Error, Result, monitors::Effective};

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

    pub fn why_paused(&self) -> Option<String> {
        self.warehouse.deleted.then(|| paused_without(&self.warehouse.name))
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
        Ok(Self { key: measure_key::measure_key(warehouse.id, &measure), warehouse, measure })
    }
}

/// Why a monitor is paused whose warehouse was deleted.
pub(crate) fn paused_without(warehouse: &str) -> String {
    format!("Its warehouse “{warehouse}” was deleted. It resumes when one of that name is added.")
}

/// Where one is stored, what goes into it must keep its form.
pub(crate) fn fingerprint(of: &impl Serialize) -> String {
    let json = serde_json::to_vec(of).unwrap_or_default();
    BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, &json))
}

pub(crate) fn judge_of(environment: &Environment, monitor: &Monitor, definition: &Definition) -> Judge {
    let judge = Effective::of(environment, monitor, None).judge(definition.rule, environment);
    Judge { window: definition.window(), ..judge }
}

/// For checks from `from` on.
async fn schedule_of(
    db: &mut Db,
    environment: &Environment,
    definition: &Definition,
    from: Timestamp,
) -> Result<Schedule> {
    let syncs = match definition.after_connection {
        Some(connection) => db.success_times(connection, from, GAPS + 1).await?,
        None => Vec::new(),
    };
    let mut schedule = Schedule::new(definition.cadence, definition.window(), environment.zone(), syncs);
    schedule.sees_every_row = definition.rule.name() == RuleName::Above && definition.after_connection.is_some();
    Ok(schedule)
}

pub(crate) async fn custom_part(db: &mut Db, monitor: &Monitor) -> Result<CustomMonitor> {
    let custom = db.custom_monitor(monitor.id).await?;
    custom
        .ok_or_else(|| Error::Conflict(format!("{} is a built-in monitor, and this is for custom ones.", monitor.name)))
}

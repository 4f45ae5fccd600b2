//! `.dango/history/SOURCE.json`, which holds a source's last 100 syncs.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tidemark_core::report::{ALL_STREAMS, StreamReport, SyncReport, SyncStatus};

use super::{Fault, Project, time};
use crate::reports;

const FOLDER: &str = ".dango/history";

pub(super) fn file(source: &str) -> String {
    format!("{FOLDER}/{source}.json")
}

#[derive(Deserialize)]
struct Written {
    timestamp: String,
    status: String,
    duration_seconds: Option<f64>,
    rows_processed: Option<i64>,
    full_refresh: Option<bool>,
    error_message: Option<String>,
    transform_error: Option<String>,
}

impl Project {
    /// By name.
    pub(super) fn synced_sources(&self) -> Vec<String> {
        let files = fs::read_dir(self.root.join(FOLDER)).into_iter().flatten().flatten();
        let mut sources: Vec<_> = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
            .filter(|source| !source.starts_with('.'))
            .collect();
        sources.sort();
        sources
    }

    /// Every source's syncs, and what could not be read. Dango rewrites a file in place, so a fault may pass.
    pub fn syncs(&self, now: Timestamp) -> (Vec<SyncReport>, Vec<Fault>) {
        let (mut syncs, mut faults) = (Vec::new(), Vec::new());
        for source in self.synced_sources() {
            let file = file(&source);
            let entries = self.read(&file).and_then(|bytes| {
                serde_json::from_slice::<Vec<Value>>(&bytes.unwrap_or_default())
                    .map_err(|cause| Fault::new(&file, None, cause))
            });
            for (entry, number) in entries.map_err(|fault| faults.push(fault)).into_iter().flatten().zip(1..) {
                match report(&source, entry, now) {
                    Ok(report) => syncs.push(report),
                    Err(cause) => faults.push(Fault::new(&file, None, format!("sync {number} is left out: {cause}"))),
                }
            }
        }
        (syncs, faults)
    }
}

fn report(source: &str, entry: Value, now: Timestamp) -> Result<SyncReport, Box<dyn std::error::Error>> {
    let written: Written = serde_path_to_error::deserialize(entry)?;
    let status = match written.status.as_str() {
        // A partial sync loaded its rows, and something after that failed.
        "success" | "partial" => SyncStatus::Succeeded,
        "failed" => SyncStatus::Failed,
        "interrupted" => SyncStatus::Cancelled,
        other => return Err(format!("the status {other:?} is unknown").into()),
    };
    let started_at = time(&written.timestamp)?;
    let took = written.duration_seconds.map(SignedDuration::try_from_secs_f64).transpose()?;
    // Dango counts a source's rows together, and writes 0 for a failure.
    let rows =
        StreamReport { name: ALL_STREAMS.to_owned(), rows: written.rows_processed, rejected: None, schema: None };
    let error = written.error_message.or(written.transform_error);
    let report = SyncReport {
        id: written.timestamp,
        connection: source.to_owned(),
        status,
        started_at: took.map(|_| started_at),
        finished_at: reports::storable_time(started_at.checked_add(took.unwrap_or_default())?),
        streams: Vec::from_iter((status == SyncStatus::Succeeded).then_some(rows)),
        error: error.as_deref().map(reports::storable_error),
        backfill: written.full_refresh.unwrap_or_default(),
        schedule: None,
    };
    reports::validate(&report, now)?;
    Ok(report)
}

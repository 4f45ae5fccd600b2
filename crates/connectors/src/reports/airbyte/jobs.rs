//! Jobs as Airbyte's two APIs list them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;
use tidemark_core::report::{ALL_STREAMS, Schedule, StreamReport, SyncReport, SyncStatus};

use crate::reports::foreign::{count, items, required_time, stream, sync, text};
use crate::reports::{MAX_SCHEDULE_MINUTES, MAX_STREAMS, storable_error};

/// From the public API, which gives only a total. None unless it is a sync that has ended.
pub fn from_public_job(job: &Value, connection: &str, now: Timestamp) -> Option<SyncReport> {
    let status = match (text(job, "jobType")?, text(job, "status")?) {
        ("sync", "succeeded") => SyncStatus::Succeeded,
        ("sync", "failed") => SyncStatus::Failed,
        ("sync", "cancelled") => SyncStatus::Cancelled,
        _ => return None,
    };
    let id = job["jobId"].as_i64()?.to_string();
    let (started_at, finished_at) = (required_time(job, "startTime", now), required_time(job, "lastUpdatedAt", now));
    let rows = count(job, "rowsSynced").filter(|rows| *rows > 0 || status == SyncStatus::Succeeded);
    Some(SyncReport {
        streams: rows.map(|rows| stream(ALL_STREAMS, Some(rows))).into_iter().collect(),
        ..sync(&id, connection, status, started_at.ok(), finished_at.ok()?)
    })
}

/// Takes streams and the error from the config API's entry for the same job.
pub fn add_details(sync: &mut SyncReport, entry: &Value) {
    let mut seen = BTreeSet::new();
    let streams = items(entry, "job.streamAggregatedStats").iter().filter_map(stream_of);
    let streams: Vec<_> = streams.filter(|stream| seen.insert(stream.name.clone())).take(MAX_STREAMS).collect();
    if streams.is_empty() {
        // An unknown total is given as 0, so only a sync that read nothing is known to have loaded nothing.
        let read_nothing = count(entry, "job.aggregatedStats.recordsEmitted") == Some(0);
        sync.streams.retain(|total| total.rows != Some(0) || read_nothing);
    } else {
        sync.streams = streams;
    }
    if sync.status == SyncStatus::Failed {
        let failures = items(entry, "attempts").iter().rev().flat_map(|it| items(it, "failureSummary.failures"));
        sync.error = failures.filter_map(|failure| text(failure, "externalMessage")).map(storable_error).next();
    }
}

fn stream_of(stats: &Value) -> Option<StreamReport> {
    let name = text(stats, "streamName")?;
    let name =
        text(stats, "streamNamespace").map_or_else(|| name.to_owned(), |namespace| format!("{namespace}.{name}"));
    let rejected = count(stats, "recordsRejected");
    let accounted_for = count(stats, "recordsEmitted").unwrap_or(0) <= rejected.unwrap_or(0);
    // Records that were read and not rejected went somewhere, so there 0 stands for unknown.
    let rows = count(stats, "recordsCommitted").filter(|rows| *rows > 0 || accounted_for);
    // A backfill reloads one stream whole, which says nothing about what is usual.
    Some(StreamReport { rejected, ..stream(&name, rows.filter(|_| stats["wasBackfilled"] != true)) })
}

/// Reads a connection's `Every 24 HOURS`. One that Airbyte calls manual may well be started by a scheduler.
pub fn schedule(connection: &Value) -> Option<Schedule> {
    let timing = text(connection, "schedule.basicTiming")?.to_lowercase();
    let (number, unit) = timing.strip_prefix("every ")?.split_once(' ')?;
    let (_, minutes) = [("minute", 1), ("hour", 60), ("day", 24 * 60), ("week", 7 * 24 * 60)]
        .into_iter()
        .find(|(name, _)| unit.starts_with(name))?;
    let minutes = number.parse::<u32>().ok()?.checked_mul(minutes)?;
    (1..=MAX_SCHEDULE_MINUTES).contains(&minutes).then_some(Schedule::EveryMinutes(minutes))
}

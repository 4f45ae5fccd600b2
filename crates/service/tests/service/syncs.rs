//! Times and sync reports for the stories. Unless changed, a report is about the stream `orders` of `shop`.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use tidemark_core::report::{StreamReport, SyncReport, SyncStatus};

/// Hour 0 is 02:00 UTC on a Monday.
pub fn hour(number: i64) -> Timestamp {
    "2026-01-05T02:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(number)
}

pub fn day(number: i64) -> Timestamp {
    hour(24 * number)
}

pub fn stream(name: &str, rows: Option<i64>) -> StreamReport {
    StreamReport { name: name.to_owned(), rows, rejected: None, schema: None }
}

pub fn sync(at: Timestamp, status: SyncStatus) -> SyncReport {
    SyncReport {
        id: format!("run-{at}"),
        connection: "shop".to_owned(),
        status,
        started_at: None,
        finished_at: at,
        streams: Vec::new(),
        error: None,
        backfill: false,
        schedule: None,
    }
}

pub fn with_streams(at: Timestamp, streams: impl IntoIterator<Item = StreamReport>) -> SyncReport {
    SyncReport { streams: streams.into_iter().collect(), ..sync(at, SyncStatus::Succeeded) }
}

pub fn load(at: Timestamp, rows: i64) -> SyncReport {
    with_streams(at, [stream("orders", Some(rows))])
}

pub fn failure(at: Timestamp) -> SyncReport {
    sync(at, SyncStatus::Failed)
}

pub fn of(connection: &str, report: SyncReport) -> SyncReport {
    SyncReport { connection: connection.to_owned(), ..report }
}

/// `level` give or take 3%, the same for the same `index`.
pub fn about(level: i64, index: i64) -> i64 {
    level + level * ((index * 37) % 61 - 30) / 1000
}

pub fn steady(days: Range<i64>, rows: i64) -> Vec<SyncReport> {
    days.map(|number| load(day(number), about(rows, number))).collect()
}

pub fn hourly(hours: Range<i64>, rows: i64) -> Vec<SyncReport> {
    hours.map(|number| load(hour(number), about(rows, number))).collect()
}

//! Reading other tools' JSON. What makes a sync is required; anything else that is odd or missing is unknown.

use jiff::{Timestamp, civil, tz::Offset};
use ring::digest::{SHA256, digest};
use serde_json::Value;
use tidemark_core::report::{ALL_STREAMS, StreamReport, SyncReport, SyncStatus};

use super::native::{shown, whole};
use super::{MAX_NAME_CHARS, MAX_STREAM_NAME_CHARS, ReportError, check_name, check_time, storable_time};

/// Beyond any real count, and small enough that the counts of all a sync's streams can be added up.
pub(super) const LARGEST_COUNT: i64 = 1_000_000_000_000_000;

/// Parsed, a body of tiny values takes up to ninety times its size.
const MAX_VALUES: usize = 1_000_000;

pub(super) fn json(body: &[u8]) -> Result<Value, ReportError> {
    if body.len() > MAX_VALUES && values_in(body) > MAX_VALUES {
        let cause = format!("a report in this format may hold at most {MAX_VALUES} JSON values");
        return Err(ReportError::too_large("", cause));
    }
    serde_json::from_slice(body).map_err(|error| ReportError::new("", format!("not valid JSON: {error}")))
}

/// Each value but the outermost comes after a comma or an opening bracket.
fn values_in(body: &[u8]) -> usize {
    let (mut values, mut in_text, mut bytes) = (0, false, body.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_text = !in_text,
            b'\\' => drop(bytes.next()),
            b',' | b'[' | b'{' if !in_text => values += 1,
            _ => {}
        }
    }
    values
}

pub(super) fn object(value: &Value) -> Result<(), ReportError> {
    match value {
        Value::Object(_) => Ok(()),
        other => Err(ReportError::new("", format!("must be an object, not {}", shown(other)))),
    }
}

/// The value at a path such as `run.runId`, or null.
pub(super) fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(value, |value, key| &value[key])
}

pub(super) fn items<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    at(value, path).as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text<'a>(value: &'a Value, path: &str) -> Option<&'a str> {
    at(value, path).as_str().filter(|text| !text.trim().is_empty())
}

/// Tools write an unknown count as null or -1, and some write numbers as text.
pub(super) fn count(value: &Value, path: &str) -> Option<i64> {
    let written = at(value, path);
    whole(written).or_else(|| written.as_str()?.parse().ok()).filter(|count| (0..=LARGEST_COUNT).contains(count))
}

pub(super) fn add_counts(one: i64, other: i64) -> i64 {
    (one + other).min(LARGEST_COUNT)
}

pub(super) fn refusal(value: &Value, path: &str, wanted: &str) -> ReportError {
    match at(value, path) {
        Value::Null => ReportError::new(path, "is required"),
        other => ReportError::new(path, format!("must be {wanted}, not {}", shown(other))),
    }
}

pub(super) fn required_text<'a>(value: &'a Value, path: &str) -> Result<&'a str, ReportError> {
    text(value, path).ok_or_else(|| refusal(value, path, "text that is not blank"))
}

pub(super) fn required_items<'a>(value: &'a Value, path: &str) -> Result<&'a [Value], ReportError> {
    at(value, path).as_array().map(Vec::as_slice).ok_or_else(|| refusal(value, path, "an array"))
}

/// A time without an offset is in UTC.
pub(super) fn required_time(value: &Value, path: &str, now: Timestamp) -> Result<Timestamp, ReportError> {
    let written = text(value, path).unwrap_or_default();
    let in_utc = || Offset::UTC.to_timestamp(written.parse::<civil::DateTime>().ok()?).ok();
    let time = written.parse().ok().or_else(in_utc);
    let time = time.ok_or_else(|| refusal(value, path, "a time such as \"2026-03-02T02:04:10Z\""))?;
    check_time(path, time, now).map(|()| storable_time(time))
}

/// The name that the user asked for in place of the tool's own.
pub(super) fn chosen_connection(name: &str) -> Result<String, ReportError> {
    check_name("connection", name, MAX_NAME_CHARS).map(|()| name.to_owned())
}

/// A name made fit to store. The user did not choose it and cannot shorten it, so it is no reason to refuse.
pub(super) fn fitted(name: &str, max_chars: usize) -> String {
    let storable = name.trim_start().replace('\0', "\u{FFFD}");
    if storable.chars().nth(max_chars).is_none() {
        return storable;
    }
    let mark: String =
        digest(&SHA256, name.as_bytes()).as_ref()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    storable.chars().take(max_chars - mark.len() - 1).chain(['…']).chain(mark.chars()).collect()
}

pub(super) fn stream_name(name: &str) -> String {
    fitted(name, MAX_STREAM_NAME_CHARS)
}

pub(super) fn stream(name: &str, rows: Option<i64>) -> StreamReport {
    StreamReport { name: stream_name(name), rows, rejected: None, schema: None }
}

/// How every format says that a run did nothing. Which streams that leaves empty is for the connection's history to say.
pub(super) fn nothing_loaded() -> StreamReport {
    stream(ALL_STREAMS, Some(0))
}

/// A sync with no streams yet. A start after the end comes from a second clock, and is left out.
pub(super) fn sync(
    id: &str,
    connection: &str,
    status: SyncStatus,
    started_at: Option<Timestamp>,
    finished_at: Timestamp,
) -> SyncReport {
    SyncReport {
        id: fitted(id, MAX_NAME_CHARS),
        connection: fitted(connection, MAX_NAME_CHARS),
        status,
        started_at: started_at.filter(|started_at| (super::EARLIEST..=finished_at).contains(started_at)),
        finished_at,
        streams: Vec::new(),
        error: None,
        backfill: false,
        schedule: None,
    }
}

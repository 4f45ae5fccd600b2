//! Tidemark's own format: one JSON report, or an array of them.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tidemark_core::report::{Column, Schedule, StreamReport, SyncReport, SyncStatus};

use super::shapes::{List, Object, Single, Written};
use super::{MAX_STREAMS, MAX_SYNCS, ReportError, bad_schedule, storable_error, storable_time, validate};

/// Reads a request's body. One bad report refuses them all.
pub fn parse(body: &[u8], now: Timestamp) -> Result<Vec<SyncReport>, ReportError> {
    let valid = |report| validate(&report, now).map(|()| report);
    match body.trim_ascii_start().first() {
        None => Err(ReportError::new("", "the body is empty; send a JSON report or an array of them")),
        Some(b'[') => {
            let syncs: List<WrittenSync, MAX_SYNCS> = decode(body)?;
            if syncs.count > MAX_SYNCS {
                let cause = format!("a request may have at most {MAX_SYNCS} syncs, and this one has {}", syncs.count);
                return Err(ReportError::too_large("", cause));
            }
            let reports = syncs.read("")?.into_iter().enumerate();
            reports.map(|(index, report)| valid(report).map_err(|error| error.inside("", index))).collect()
        }
        Some(_) => Ok(vec![valid(decode::<Object<WrittenSync>>(body)?.0.read()?)?]),
    }
}

fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, ReportError> {
    let refuse = |path: &str, error: &serde_json::Error| {
        // The path is "." at the top, and ends in "?" where a key could not be read.
        let field = shortened(path.trim_end_matches(['.', '?']));
        let kind = if error.is_data() { "" } else { "not valid JSON: " };
        ReportError::new(&field, format!("{kind}{}", shortened(&error.to_string())))
    };
    let mut json = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut json)
        .map_err(|error| refuse(&error.path().to_string(), error.inner()))?;
    json.end().map_err(|error| refuse("", &error))?;
    Ok(value)
}

// Single values stay JSON until they are read, so that null is absent and a refusal can say what it found.

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenSync {
    id: Single,
    connection: Single,
    status: Single,
    started_at: Single,
    finished_at: Single,
    streams: Option<List<WrittenStream, MAX_STREAMS>>,
    error: Single,
    backfill: Option<bool>,
    schedule: Single,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenStream {
    name: Single,
    rows: Single,
    rejected: Single,
    schema: Option<List<WrittenColumn, { usize::MAX }>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WrittenColumn {
    name: Single,
    r#type: Single,
}

impl Written for WrittenSync {
    type Read = SyncReport;

    fn read(self) -> Result<SyncReport, ReportError> {
        Ok(SyncReport {
            id: required("id", self.id, id)?,
            connection: required("connection", self.connection, text)?,
            status: required("status", self.status, status)?,
            started_at: optional("started_at", self.started_at, time)?,
            finished_at: required("finished_at", self.finished_at, time)?,
            streams: match self.streams {
                None => Vec::new(),
                Some(List { count, .. }) if count > MAX_STREAMS => return Err(ReportError::too_many_streams(count)),
                Some(streams) => streams.read("streams")?,
            },
            error: optional("error", self.error, text)?.as_deref().map(storable_error),
            backfill: self.backfill.unwrap_or(false),
            schedule: optional("schedule", self.schedule, schedule)?,
        })
    }
}

impl Written for WrittenStream {
    type Read = StreamReport;

    fn read(self) -> Result<StreamReport, ReportError> {
        Ok(StreamReport {
            name: required("name", self.name, text)?,
            rows: optional("rows", self.rows, count)?,
            rejected: optional("rejected", self.rejected, count)?,
            schema: self.schema.map(|columns| columns.read("schema")).transpose()?,
        })
    }
}

impl Written for WrittenColumn {
    type Read = Column;

    fn read(self) -> Result<Column, ReportError> {
        Ok(Column { name: required("name", self.name, text)?, data_type: required("type", self.r#type, text)? })
    }
}

/// Reads one value, or gives the cause of refusing it.
type Reader<T> = fn(Value) -> Result<T, String>;

fn optional<T>(field: &str, Single(value): Single, read: Reader<T>) -> Result<Option<T>, ReportError> {
    (!value.is_null()).then(|| read(value)).transpose().map_err(|cause| ReportError::new(field, cause))
}

fn required<T>(field: &str, value: Single, read: Reader<T>) -> Result<T, ReportError> {
    optional(field, value, read)?.ok_or_else(|| ReportError::new(field, "is required"))
}

fn text(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text),
        other => Err(format!("must be text, not {}", shown(&other))),
    }
}

fn id(value: Value) -> Result<String, String> {
    match value {
        Value::String(id) => Ok(id),
        Value::Number(id) if id.is_u64() => Ok(id.to_string()),
        other => whole(&other)
            .map(|id| id.to_string())
            .ok_or_else(|| format!("must be text or a whole number of up to 64 bits, not {}", shown(&other))),
    }
}

fn status(value: Value) -> Result<SyncStatus, String> {
    shortened(&text(value)?).parse::<SyncStatus>().map_err(|error| error.to_string())
}

fn count(value: Value) -> Result<i64, String> {
    whole(&value).ok_or_else(|| format!("must be a whole number from 0 to {}, not {}", i64::MAX, shown(&value)))
}

fn schedule(value: Value) -> Result<Schedule, String> {
    if value == "manual" {
        return Ok(Schedule::Manual);
    }
    let minutes = whole(&value).and_then(|minutes| u32::try_from(minutes).ok());
    minutes.map(Schedule::EveryMinutes).ok_or_else(|| bad_schedule(shown(&value)).cause)
}

fn time(value: Value) -> Result<Timestamp, String> {
    let written = value.as_str().unwrap_or_default();
    written.parse().map(storable_time).map_err(|_| match written.parse::<jiff::civil::DateTime>() {
        Ok(_) => format!("{} has no offset, so it is ambiguous; end the time with Z or one like +01:00", shown(&value)),
        Err(_) => format!("must be a time such as \"2026-03-02T02:04:10Z\", not {}", shown(&value)),
    })
}

/// An integer, also when written as 12480.0, unless it is a float too large to have kept every digit.
pub(super) fn whole(value: &Value) -> Option<i64> {
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < 2f64.powi(53);
    value.as_i64().or_else(|| value.as_f64().filter(exact).map(|float| float as i64))
}

pub(super) fn shown(value: &Value) -> String {
    match value {
        Value::Array(_) => "an array".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        single => shortened(&single.to_string()),
    }
}

/// Keeps a refusal short, whatever it quotes.
fn shortened(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

//! Airbyte's notifications, which are Slack messages. Only their wording says what kind they are.

use jiff::Timestamp;
use serde_json::Value;
use tidemark_core::report::{ALL_STREAMS, SyncReport, SyncStatus};

use super::{Job, Link, schema_text};
use crate::reports::foreign::{
    at, count, items, json, object, refusal, required_text, required_time, stream, sync, text,
};
use crate::reports::{ReportError, SchemaChange, storable_error};

const SCHEMA_OPENINGS: [&str; 2] = ["The schema of ", "Airbyte detected schema changes"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Message {
    Ended(Job),
    SchemaChanged(Link, Vec<SchemaChange>),
    /// A test, a queued job, or a warning about failures that were each reported already.
    Other,
}

pub fn parse(body: &[u8], now: Timestamp) -> Result<Message, ReportError> {
    let message = &json(body)?;
    object(message)?;
    let blocks: Vec<_> = items(message, "blocks").iter().filter_map(|block| text(block, "text.text")).collect();
    let title = blocks.first().copied().or(text(message, "text"));
    // What follows the link's start is a name, which could say anything.
    let opening = title.and_then(|title| title.split('<').next()).unwrap_or_default();
    if opening.contains("Sync queued") {
        Ok(Message::Other)
    } else if SCHEMA_OPENINGS.iter().any(|words| opening.contains(words)) {
        let link = title.into_iter().chain(text(message, "text")).find_map(link_in);
        let details = blocks.last().copied().or(title).unwrap_or_default();
        Ok(Message::SchemaChanged(link.unwrap_or_else(|| Link::new("unknown", "Airbyte")), schema_text::read(details)))
    } else if !message["data"].is_null() {
        job(message, now).map(Message::Ended)
    } else {
        title.map(|_| Message::Other).ok_or_else(|| refusal(message, "text", "the text of an Airbyte notification"))
    }
}

fn job(message: &Value, now: Timestamp) -> Result<Job, ReportError> {
    let id = at(message, "data.jobId").as_i64().ok_or_else(|| refusal(message, "data.jobId", "a whole number"))?;
    let link =
        Link::new(required_text(message, "data.connection.id")?, required_text(message, "data.connection.name")?);
    let status = match at(message, "data.success").as_bool() {
        Some(true) => SyncStatus::Succeeded,
        Some(false) if at(message, "data.errorType") == "manual_cancellation" => SyncStatus::Cancelled,
        Some(false) => SyncStatus::Failed,
        None => return Err(refusal(message, "data.success", "true or false")),
    };
    let started_at = required_time(message, "data.startedAt", now).ok();
    let finished_at = required_time(message, "data.finishedAt", now)?;
    // An unknown count is sent as 0, so only a sync that read nothing is known to have loaded nothing.
    let read_nothing = status == SyncStatus::Succeeded && count(message, "data.recordsEmitted") == Some(0);
    let rows = count(message, "data.recordsCommitted").filter(|rows| *rows > 0 || read_nothing);
    let sync = SyncReport {
        streams: rows.map(|rows| stream(ALL_STREAMS, Some(rows))).into_iter().collect(),
        error: text(message, "data.errorMessage").map(storable_error),
        ..sync(&id.to_string(), &link.name, status, started_at, finished_at)
    };
    Ok(Job { link, sync })
}

/// Reads `<BASE/connections/ID|NAME>`.
fn link_in(title: &str) -> Option<Link> {
    let (address, rest) = title.split_once('<')?.1.split_once('|')?;
    let id = address.split_once("/connections/")?.1.split(['/', '?']).next().filter(|id| !id.trim().is_empty())?;
    let label = rest.rsplit_once('>')?.0;
    // `$amp;` is how Airbyte spells it.
    let escapes = [("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&"), ("$amp;", "&")];
    Some(Link::new(id, &escapes.iter().fold(label.to_owned(), |name, (escape, letter)| name.replace(escape, letter))))
}

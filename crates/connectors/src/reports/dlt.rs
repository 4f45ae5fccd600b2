//! A dlt trace: one run of a pipeline is a sync, and its tables are the streams.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;
use tidemark_core::{
    report::{Column, StreamReport, SyncReport, SyncStatus},
    schema::Difference,
};

use super::foreign::{
    add_counts, chosen_connection, count, fitted, items, json, nothing_loaded, object, required_items, required_text,
    required_time, stream, stream_name, sync, text,
};
use super::{Changed, MAX_COLUMN_NAME_CHARS, MAX_STREAMS, ReportError, SchemaChange, storable_error, validate};

/// dlt's own tables and columns start with this.
const INTERNAL: &str = "_dlt_";
/// Joins a table's name to that of a list nested in its rows.
const NESTED: &str = "__";
/// dlt 1.21 records no step, and so no error, when it fails before extracting.
const NO_STEPS: &str = "dlt stopped before its first step, as it does when it cannot open its destination. \
    Its own log has the cause.";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trace {
    pub sync: SyncReport,
    added_columns: BTreeMap<String, Vec<Column>>,
    first_run: bool,
    /// A resource that picks its tables row by row gave no rows, so the trace cannot name them.
    has_unnamed_tables: bool,
}

type Counts = BTreeMap<String, Option<i64>>;

pub fn parse(body: &[u8], connection: Option<&str>, now: Timestamp) -> Result<Trace, ReportError> {
    let trace = &json(body)?;
    object(trace)?;
    if trace.get("loads_ids").is_some() {
        return Err(ReportError::new("", "this is a load info, which has no row counts; send pipeline.last_trace"));
    }
    let id = required_text(trace, "transaction_id")?;
    let connection = match connection {
        Some(name) => chosen_connection(name)?,
        None => required_text(trace, "pipeline_name")?.to_owned(),
    };
    let steps = required_items(trace, "steps")?;
    let loads: Vec<_> = steps.iter().filter(|step| step["step"] == "load").collect();
    let packages: Vec<_> = loads.iter().flat_map(|load| items(load, "step_info.load_packages")).collect();
    let failed_files = packages.iter().flat_map(|package| items(package, "jobs"));
    let failed_files = failed_files.filter(|job| job["state"] == "failed_jobs");
    let error = (steps.iter().filter(|step| !step["step_exception"].is_null()))
        .map(|step| text(step, "step_exception").unwrap_or("A step failed."))
        .chain(failed_files.map(|job| text(job, "failed_message").unwrap_or("A file could not be loaded.")))
        .chain(steps.is_empty().then_some(NO_STEPS))
        .next();
    if error.is_none() && loads.is_empty() {
        return Err(ReportError::new("steps", "has no load step; send the trace after pipeline.run or pipeline.load"));
    }

    let status = if error.is_some() { SyncStatus::Failed } else { SyncStatus::Succeeded };
    let started_at = required_time(trace, "started_at", now).ok();
    let refresh = packages.iter().any(|package| text(package, "refresh").is_some());
    let sync = SyncReport {
        streams: streams(steps, &packages, status),
        error: error.map(storable_error),
        backfill: refresh,
        ..sync(id, &connection, status, started_at, required_time(trace, "finished_at", now)?)
    };
    validate(&sync, now)?;
    let added_columns = if refresh { BTreeMap::new() } else { added_columns(&packages) };
    let first_run = loads.iter().any(|load| load["step_info"]["first_run"] == true);
    let has_unnamed_tables = status == SyncStatus::Succeeded && idle_tables(steps).any(|table| table.is_none());
    Ok(Trace { sync, added_columns, first_run, has_unnamed_tables })
}

impl Trace {
    /// Completes the trace from the streams that the connection is known to have.
    pub fn complete(self, known: &BTreeSet<String>) -> (SyncReport, Vec<SchemaChange>) {
        let Self { mut sync, added_columns, first_run, has_unnamed_tables } = self;
        // A resource can also send its rows to tables that its hints do not name.
        let is_empty = sync.streams.iter().all(|stream| stream.rows == Some(0));
        let may_miss_tables = has_unnamed_tables || sync.streams.iter().any(|stream| !known.contains(&stream.name));
        if is_empty && may_miss_tables && sync.streams.len() < MAX_STREAMS {
            sync.streams.push(nothing_loaded());
        }
        // A trace leaves out a nested table that got no rows.
        let counted: BTreeMap<_, _> = sync.streams.iter().map(|it| (it.name.clone(), it.rows.is_some())).collect();
        let empty = known.iter().filter(|name| {
            let parent_counted = name.match_indices(NESTED).any(|(end, _)| counted.get(&name[..end]) == Some(&true));
            parent_counted && !counted.contains_key(*name)
        });
        sync.streams.extend(empty.map(|name| stream(name, Some(0))).take(MAX_STREAMS - counted.len()));

        let changes = added_columns.into_iter().filter(|(table, _)| !first_run || known.contains(table));
        let change = |(table, added)| SchemaChange {
            stream: Some(table),
            what: Changed::Columns(Difference { added, ..Difference::default() }),
        };
        (sync, changes.map(change).collect())
    }
}

fn table_name(item: &Value, key: &str) -> Option<String> {
    text(item, key).filter(|name| !name.starts_with(INTERNAL)).map(stream_name)
}

fn counts(steps: &[Value], list: &str, key: &str) -> Counts {
    let mut counts = Counts::new();
    for metric in steps.iter().flat_map(|step| items(step, list)) {
        if let Some(name) = table_name(metric, key) {
            let sum = counts.entry(name).or_insert(Some(0));
            *sum = sum.zip(count(metric, "items_count")).map(|(sum, more)| add_counts(sum, more));
        }
    }
    counts
}

fn streams(steps: &[Value], packages: &[&Value], status: SyncStatus) -> Vec<StreamReport> {
    let read = counts(steps, "extract_info.table_metrics", "table_name");
    let mut rows = counts(steps, "normalize_info.table_metrics", "table_name");
    // Files that an earlier run left behind are loaded without being counted again.
    for job in packages.iter().flat_map(|package| items(package, "jobs")) {
        if let Some(table) = table_name(job, "table_name") {
            rows.entry(table).or_insert(None);
        }
    }
    let counted = steps.iter().any(|step| step["normalize_info"]["table_metrics"].is_array());
    for table in read.keys().cloned().chain(idle_tables(steps).flatten()) {
        rows.entry(table).or_insert(counted.then_some(0));
    }
    let report = |(name, rows): (String, Option<i64>)| {
        // The counts come before loading, so they only hold if that worked.
        let rows = rows.filter(|_| status == SyncStatus::Succeeded);
        let discarded = read.get(&name).copied().flatten().zip(rows).map(|(read, rows)| (read - rows).max(0));
        StreamReport { name, rows, rejected: discarded, schema: None }
    };
    rows.into_iter().map(report).collect()
}

/// The table of each resource that ran and gave no rows, where it has just one.
fn idle_tables(steps: &[Value]) -> impl Iterator<Item = Option<String>> {
    // One whose rows were all filtered out, as by an incremental cursor, is listed with a count of 0.
    let mut busy = counts(steps, "extract_info.resource_metrics", "resource_name");
    busy.retain(|_, rows| *rows != Some(0));
    let hints = steps.iter().flat_map(|step| items(step, "extract_info.hints"));
    hints.filter_map(move |hint| {
        let resource = table_name(hint, "resource_name").filter(|resource| !busy.contains_key(resource))?;
        let table = text(hint, "table_name").unwrap_or(&resource);
        // A table that is picked row by row is hinted as `<lambda>`.
        Some((!table.contains('<')).then(|| stream_name(&snake_case(table))))
    })
}

/// Hints hold names as the user wrote them, and everything else as dlt's default convention spells them.
fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.trim().chars().collect();
    let mut spelled = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let starts_word = index > 0
            && letter.is_ascii_uppercase()
            && (!letters[index - 1].is_ascii_uppercase()
                || letters.get(index + 1).is_some_and(char::is_ascii_lowercase));
        let separates = starts_word || !letter.is_ascii_alphanumeric() || (index == 0 && letter.is_ascii_digit());
        if *letter == '_' || (separates && !spelled.ends_with('_')) {
            spelled.push('_');
        }
        if letter.is_ascii_alphanumeric() {
            spelled.push(letter.to_ascii_lowercase());
        }
    }
    spelled
}

/// A package lists the columns that it added, which for a new table or dataset are all of them.
fn added_columns(packages: &[&Value]) -> BTreeMap<String, Vec<Column>> {
    let has = |owner: &Value, list, name: &str| items(owner, list).iter().any(|item| item["name"] == name);
    let in_old_datasets = packages.iter().filter(|package| !has(package, "tables", "_dlt_loads"));
    let old_tables = in_old_datasets.flat_map(|package| items(package, "tables"));
    let mut added = BTreeMap::<_, Vec<_>>::new();
    for table in old_tables.filter(|table| !has(table, "columns", "_dlt_id")) {
        let columns = items(table, "columns").iter().filter_map(|column| {
            let name = text(column, "name").filter(|name| !name.starts_with(INTERNAL))?;
            let data_type = fitted(text(column, "data_type")?, MAX_COLUMN_NAME_CHARS);
            Some(Column { name: fitted(name, MAX_COLUMN_NAME_CHARS), data_type })
        });
        if let Some(name) = table_name(table, "name") {
            added.entry(name).or_default().extend(columns);
        }
    }
    added.into_iter().filter(|(_, columns)| !columns.is_empty()).take(MAX_STREAMS).collect()
}

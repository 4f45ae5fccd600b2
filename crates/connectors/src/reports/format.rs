//! Tells which tool wrote a report, and writes a failure into one as that tool would.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::foreign::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Native,
    OpenLineage,
    Dlt,
    Dbt,
    Airbyte,
}

impl Format {
    /// Goes by the keys that mark each format, and leaves it to that format's reader to find faults.
    /// Only Tidemark's reports and OpenLineage's events come in arrays.
    pub fn of(body: &Value) -> Option<Self> {
        if let Some(items) = body.as_array() {
            let first = items.first().filter(|first| first.is_object())?;
            return Self::of(first).filter(|format| matches!(format, Self::Native | Self::OpenLineage));
        }
        let has = |pointer| body.pointer(pointer).is_some();
        if has("/eventTime") {
            Some(Self::OpenLineage)
        } else if has("/connection") {
            Some(Self::Native)
        } else if has("/transaction_id") || has("/loads_ids") {
            Some(Self::Dlt)
        } else if has("/metadata/dbt_schema_version") {
            Some(Self::Dbt)
        } else if has("/data/jobId") || has("/blocks") || has("/text") {
            Some(Self::Airbyte)
        } else {
            None
        }
    }

    /// Makes the reports of a command that failed say so: it may have written that all went well before it did.
    pub fn mark_failed(self, reports: &mut Vec<Value>, error: &str) {
        let mut each = |change: &dyn Fn(&mut Value)| reports.iter_mut().filter(|it| it.is_object()).for_each(change);
        match self {
            Self::Native => each(&|report| {
                report["status"] = "failed".into();
                if report["error"].is_null() {
                    report["error"] = error.into();
                }
            }),
            Self::Dlt => each(&|trace| append(&mut trace["steps"], json!({"step": "run", "step_exception": error}))),
            Self::Dbt => each(&|file| {
                append(&mut file["results"], json!({"unique_id": "command", "status": "error", "message": error}));
            }),
            Self::Airbyte => each(&|message| {
                if message["data"]["success"] == true {
                    message["data"]["success"] = false.into();
                    message["data"]["errorMessage"] = error.into();
                }
            }),
            Self::OpenLineage => {
                let failures = failures_of_outer_runs(reports, error);
                reports.extend(failures);
            }
        }
    }
}

fn append(list: &mut Value, item: Value) {
    if let Value::Array(items) = list {
        items.push(item);
    }
}

/// A FAIL for each run that is not inside another of these, at the time of its last event.
fn failures_of_outer_runs(events: &[Value], error: &str) -> Vec<Value> {
    let last: BTreeMap<_, _> = events.iter().filter_map(|event| Some((text(event, "run.runId")?, event))).collect();
    let parent = |event| text(event, "run.facets.parent.run.runId");
    let mut outer = last.clone();
    for event in events.iter().filter(|event| parent(event).is_some_and(|parent| last.contains_key(parent))) {
        outer.remove(text(event, "run.runId").unwrap_or_default());
    }
    let failure = |(id, event): (&str, &Value)| {
        // The run's own words, if it has any, say more.
        let facets = if event["eventType"] == "FAIL" { json!({}) } else { json!({"errorMessage": {"message": error}}) };
        json!({
            "eventType": "FAIL", "eventTime": event["eventTime"], "job": event["job"],
            "run": {"runId": id, "facets": facets},
        })
    };
    outer.into_iter().map(failure).collect()
}

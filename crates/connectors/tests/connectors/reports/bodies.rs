//! What other tools send, cut down to the fields that are read. The server's tests take it in with `#[path]`.
#![allow(dead_code, reason = "each test binary uses its own part")]

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

pub fn lineage_event(run: &str, event_type: &str, at: Timestamp, rows: Option<i64>) -> Value {
    let counted = rows.map_or(json!({}), |rows| json!({"outputStatistics": {"rowCount": rows}}));
    json!({
        "eventType": event_type, "eventTime": at, "run": {"runId": run}, "job": {"namespace": "default", "name": "shop"},
        "outputs": [{"namespace": "lake", "name": "orders", "outputFacets": counted}],
    })
}

/// The event as Airflow sends it for a DAG or, with the DAG's run, for a task.
pub fn from_airflow(mut event: Value, dag_run: Option<&str>) -> Value {
    let job_type = if dag_run.is_some() { "TASK" } else { "DAG" };
    event["job"]["facets"] = json!({"jobType": {"integration": "AIRFLOW", "jobType": job_type}});
    match dag_run {
        Some(run) => {
            event["job"]["name"] = "shop.load".into();
            event["run"]["facets"] = json!({"parent": {"run": {"runId": run}}});
        }
        None => event["outputs"] = json!([]),
    }
    event
}

/// A run that read and then kept so many rows of `orders`.
pub fn dlt_trace(at: Timestamp, read: i64, kept: i64) -> Value {
    let counts = |key: &str, rows: i64| match rows {
        0 => json!([]),
        _ => json!([{key: "orders", "items_count": rows}, {key: "_dlt_pipeline_state", "items_count": 1}]),
    };
    json!({
        "transaction_id": at.to_string(), "pipeline_name": "shop", "started_at": at - MINUTE, "finished_at": at,
        "steps": [
            {"step": "extract", "step_exception": null, "extract_info": {
                "table_metrics": counts("table_name", read), "resource_metrics": counts("resource_name", read),
                "hints": [{"resource_name": "Orders"}],
            }},
            {"step": "normalize", "normalize_info": {"table_metrics": counts("table_name", kept)}},
            {"step": "load", "step_info": {"first_run": false, "load_packages": [{"jobs": [], "tables": []}]}},
        ],
    })
}

pub fn dbt_results(at: Timestamp, status: &str, adapter_response: Value) -> Value {
    json!({
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json",
            "generated_at": at, "invocation_id": at.to_string(),
        },
        "elapsed_time": 60.0, "args": {"which": "build"},
        "results": [
            {"unique_id": "model.shop.orders", "status": status, "adapter_response": adapter_response},
            {"unique_id": "test.shop.unique_id.1a", "status": "warn", "adapter_response": {"rows_affected": 1}},
        ],
    })
}

fn airbyte_message(opening: &str, details: &str) -> Value {
    let title = format!("{opening}<https://airbyte.test/workspaces/w/connections/c1|shop>");
    json!({"text": title, "blocks": [{"text": {"text": title}}, {"text": {"text": details}}]})
}

pub fn airbyte_sync(opening: &str, job: i64, at: Timestamp, success: bool, rows: i64) -> Value {
    let mut message = airbyte_message(opening, "Details");
    message["data"] = json!({
        "connection": {"id": "c1", "name": "shop"}, "jobId": job, "success": success,
        "startedAt": at - MINUTE, "finishedAt": at, "recordsCommitted": rows,
    });
    message
}

pub fn airbyte_schema_change(details: &str) -> Value {
    airbyte_message("The schema of '", details)
}

/// An incremental resource whose cursor let no row through, which dlt 1.31 lists with a count of 0.
pub fn dlt_trace_with_nothing_new(at: Timestamp) -> Value {
    let mut trace = dlt_trace(at, 0, 0);
    trace["steps"][0]["extract_info"]["resource_metrics"] = json!([{"resource_name": "Orders", "items_count": 0}]);
    trace
}

/// The event as this integration sends it for this type of job, inside `parent`, which is a run of the job `shop`.
pub fn from_integration(mut event: Value, (integration, job_type): (&str, &str), parent: Option<&str>) -> Value {
    event["job"]["facets"] = json!({"jobType": {"integration": integration, "jobType": job_type}});
    match parent {
        Some(run) => {
            event["job"]["name"] = format!("shop.{}", job_type.to_lowercase()).into();
            let job = json!({"namespace": "default", "name": "shop"});
            event["run"]["facets"] = json!({"parent": {"run": {"runId": run}, "job": job}});
        }
        None => event["outputs"] = json!([]),
    }
    event
}

pub fn spark_application(run: &str, event_type: &str, at: Timestamp) -> Value {
    from_integration(lineage_event(run, event_type, at, None), ("SPARK", "APPLICATION"), None)
}

pub fn spark_job(application: &str, run: &str, event_type: &str, at: Timestamp, rows: Option<i64>) -> Value {
    from_integration(lineage_event(run, event_type, at, rows), ("SPARK", "SQL_JOB"), Some(application))
}

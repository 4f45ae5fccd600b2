//! Airbyte's webhooks, and polls of a mock of its two APIs.

use std::collections::HashMap;

use axum::{
    Json, Router,
    extract::Query,
    http::StatusCode,
    routing::{get, post},
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    bodies::{airbyte_schema_change, airbyte_sync},
    install::{Install, Server, each, send},
    reports::days_ago,
};

const JOBS: i64 = 25;

fn page(all: impl Iterator<Item = Value>, offset: &str, size: usize) -> Value {
    all.skip(offset.parse().unwrap()).take(size).collect()
}

/// One job a day. In today's, `orders` is empty and `people` has rejected records.
async fn airbyte(config_api: StatusCode) -> String {
    let orders = |job| if job == JOBS { 0 } else { 900 };
    let jobs = async move |Query(query): Query<HashMap<String, String>>| {
        let job = |job| {
            let at = days_ago(JOBS - job).strftime("%FT%RZ").to_string();
            json!({
                "jobId": job, "jobType": "sync", "status": "succeeded", "connectionId": "c1",
                "startTime": at, "lastUpdatedAt": at, "rowsSynced": orders(job) + 50,
            })
        };
        Json(json!({"data": page((1..=JOBS).map(job), &query["offset"], 10)}))
    };
    let connections = async |Query(query): Query<HashMap<String, String>>| {
        let connection = json!({"connectionId": "c1", "name": "shop", "status": "active"});
        Json(json!({"data": page([connection].into_iter(), &query["offset"], 10)}))
    };
    let details = async move |Json(asked): Json<Value>| {
        let entry = |job| {
            json!({"job": {"id": job, "streamAggregatedStats": [
                {"streamName": "orders", "recordsEmitted": orders(job), "recordsCommitted": orders(job)},
                {"streamName": "people", "recordsCommitted": 50, "recordsRejected": if job == JOBS { 40 } else { 0 }},
            ]}})
        };
        (
            config_api,
            Json(json!({"jobs": page((1..=JOBS).map(entry), &asked["pagination"]["rowOffset"].to_string(), 10)})),
        )
    };
    let router = Router::new()
        .route("/api/public/v1/applications/token", post(Json(json!({"access_token": "granted", "expires_in": 900}))))
        .route("/api/public/v1/jobs", get(jobs))
        .route("/api/public/v1/connections", get(connections))
        .route("/api/v1/jobs/list", post(details));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// The anomalies that the first poll opens.
async fn polled(server: &Server, config_api: StatusCode) -> Value {
    let url = airbyte(config_api).await;
    let settings =
        json!({"name": "Airbyte", "tool": "airbyte", "url": url, "user": "id", "secret": "s", "reads_syncs": true});
    server.post("/orchestrators", &settings).await.json(201);
    server.get_once("/anomalies", |list| list["items"] != json!([])).await["items"].take()
}

#[tokio::test]
async fn a_poll_finds_missed_syncs_with_their_streams_and_a_webhook_repeats_none() {
    let install = Install::new().await;
    let server = install.serve_with("").await;
    let found = polled(&server, StatusCode::OK).await;
    assert_eq!(each(&found, "monitor"), json!(["rejected-records", "volume"]));
    assert_eq!(each(&found, "stream"), json!(["people", "orders"]));

    let late = airbyte_sync("Sync completed: ", JOBS, days_ago(0), true, 50);
    assert_eq!(server.post("/syncs/airbyte?wait=true", &late).await.json(200)["anomalies"], json!([]));
}

#[tokio::test]
async fn without_the_config_api_the_total_is_judged_and_the_page_says_so() {
    let install = Install::new().await;
    let server = install.serve_with("").await;
    assert_eq!(each(&polled(&server, StatusCode::FORBIDDEN).await, "value"), json!([50.0]));
    assert!(server.get("/orchestrators/1").await["syncs_note"].as_str().unwrap().contains("only each sync's total"));
}

#[tokio::test]
async fn a_webhook_carries_its_token_in_the_url_and_the_log_does_not() {
    let install = Install::new().await;
    let (server, token) = (install.serve_with("--log debug").await, install.token("reporter").await);
    let path = format!("/api/v1/environments/production/syncs/airbyte?wait=true&token={token}");
    let found = async |body: Value| {
        each(&send(server.request(Method::POST, &path).json(&body)).await.json(200)["anomalies"], "monitor")
    };
    assert_eq!(found(airbyte_sync("Sync failure occurred: ", 1, days_ago(2), false, 0)).await, json!([]));
    assert_eq!(found(airbyte_sync("Sync queued: ", 2, days_ago(1), false, 0)).await, json!([]));
    assert_eq!(found(airbyte_sync("Sync failure occurred: ", 2, days_ago(0), false, 0)).await, json!(["failures"]));

    let change = airbyte_schema_change(" • Fields (+0/~0/-1)\n   • orders\n     － fax");
    assert_eq!((found(change.clone()).await, found(change).await), (json!(["schema-changes"]), json!([])));
    assert!(server.printed().contains("/syncs/airbyte") && !server.printed().contains(&token));
}

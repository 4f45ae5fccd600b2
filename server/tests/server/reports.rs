//! `POST /syncs`.

use std::{io::Write, ops::Range};

use flate2::{Compression, write::GzEncoder};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};
use tidemark_store::scratch::Backend;

use crate::install::{Install, send};

tidemark_store::on_both_databases!(a_kill_right_after_a_202_loses_no_report_and_no_verdict);

pub fn day(number: i64) -> Timestamp {
    "2025-01-06T02:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * number)
}

/// So many days back from an hour ago, for where anomalies must be recent.
pub fn days_ago(days: i64) -> Timestamp {
    static START: std::sync::LazyLock<Timestamp> =
        std::sync::LazyLock::new(|| Timestamp::now().round(jiff::Unit::Second).unwrap());
    *START - SignedDuration::from_hours(24 * days + 1)
}

/// Three weeks of 1,000 rows a day, and an empty load today.
pub fn history_and_fault(connection: &str) -> (Value, Value) {
    let load = |days, rows| {
        let mut load = load(days, rows);
        (load["connection"], load["finished_at"]) = (connection.into(), json!(days_ago(days)));
        load
    };
    ((1..22).map(|days| load(days, 1000)).collect(), load(0, 0))
}

/// Declared manual, so that Freshness does not find these old syncs late.
pub fn load(on_day: i64, rows: i64) -> Value {
    json!({
        "id": format!("run-{on_day}"), "connection": "shop", "status": "succeeded", "schedule": "manual",
        "finished_at": day(on_day), "streams": [{"name": "orders", "rows": rows}],
    })
}

pub fn loads(days: Range<i64>, rows: impl Fn(i64) -> i64) -> Value {
    days.map(|on| load(on, rows(on))).collect()
}

pub fn gzip(body: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test]
async fn waiting_answers_with_the_anomalies_that_were_opened() {
    let install = Install::new().await;
    let (server, loader) = (install.serve().await, install.token("reporter").await);
    let post = |path| server.call_as(&loader, Method::POST, path);
    let history = gzip(loads(0..28, |_| 1000).to_string().as_bytes());
    let accepted = send(post("/syncs").header("content-encoding", "gzip").body(history)).await;
    assert_eq!(accepted.json(202), json!({"accepted": 28}));

    let opened = send(post("/syncs?wait=true").json(&load(28, 12))).await.json(200)["anomalies"].take();
    assert_eq!(opened, server.get("/anomalies?status=open").await["items"]);
    let expected = json!({
        "monitor": "volume", "connection": "shop", "stream": "orders", "status": "open", "at": day(28),
        "value": 12.0, "run": null,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(opened[0].get(field), Some(value), "{field}");
    }
    assert!(opened[0]["explanation"].as_str().unwrap().contains("1,000"));
    assert_eq!(send(post("/syncs?wait=true").json(&load(28, 12))).await.json(200), json!({"anomalies": []}));
}

#[tokio::test]
async fn a_refused_report_names_its_cause_and_stores_nothing() {
    let install = Install::new().await;
    let (server, viewer) = (install.serve().await, install.token("viewer").await);
    let post = || server.call(Method::POST, "/syncs");
    let encoded = |encoding, body: Vec<u8>| post().header("content-encoding", encoding).body(body);
    let second_with = |field: &str, value: Value| {
        let mut reports = loads(0..2, |_| 5);
        reports[1][field] = value;
        post().json(&reports)
    };
    let good = load(0, 5);
    let padded = format!("{good}{}", " ".repeat(20 << 20));
    let streams = (0..5001).map(|number| json!({"name": format!("stream-{number}")})).collect();

    for (request, status, cause) in [
        (post().body(""), 422, "empty"),
        (post().body(format!("[{good}, {{")), 422, "JSON"),
        (second_with("status", json!("done")), 422, "[1].status"),
        (second_with("finished_at", json!("2999-01-01T00:00:00Z")), 422, "[1].finished_at"),
        (second_with("streams", json!([{"name": "orders", "rows": -1}])), 422, "[1].streams[0].rows"),
        (server.call(Method::POST, "/syncs?wait=maybe").json(&good), 422, "wait"),
        (second_with("streams", streams), 413, "5000 streams"),
        (post().json(&vec![&good; 10_001]), 413, "10000 syncs"),
        (encoded("gzip", gzip(padded.as_bytes())), 413, "20 MB"),
        (post().body(padded), 413, "20 MB"),
        (encoded("gzip", good.to_string().into()), 400, "cannot be read"),
        (encoded("br", good.to_string().into()), 415, "gzip"),
        (server.request(Method::POST, "/api/v1/environments/production/syncs").json(&good), 401, "Bearer"),
        (server.call_as("tm_unknown", Method::POST, "/syncs").json(&good), 401, "unknown"),
        (server.call_as(&viewer, Method::POST, "/syncs").json(&good), 403, "Report syncs"),
    ] {
        send(request).await.assert_problem(status, cause);
    }
    assert_eq!(server.get("/monitors/volume").await["reason"], "Waiting for the first sync report");
}

async fn a_kill_right_after_a_202_loses_no_report_and_no_verdict(backend: Backend) {
    let install = Install::on(backend).await;
    for reports in [loads(0..28, |_| 1000), load(28, 0), load(29, 0)] {
        let server = install.serve().await;
        let answer = server.post("/syncs", &reports).await;
        server.kill().await;
        answer.json(202);
    }
    let anomalies = install.serve().await.get("/anomalies?status=all").await["items"].take();
    assert_eq!(anomalies.as_array().unwrap().len(), 1);
    assert_eq!((&anomalies[0]["at"], &anomalies[0]["points"]), (&json!(day(28)), &json!(2)));
}

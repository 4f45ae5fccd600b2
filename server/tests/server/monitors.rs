//! Custom monitors and backtests, with the server's own workers doing the checks.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    install::{Install, Server, send},
    warehouses::{Shop, patch},
};

fn orders() -> Value {
    json!({
        "name": "Few orders", "warehouse": "Shop", "table": "orders", "expression": "count(*)",
        "rule": "below", "threshold": 2, "schedule": "daily", "daily_at": "06:00", "dimensions": ["country"],
    })
}

async fn once_in_state(server: &Server, slug: &str, state: &str) -> Value {
    let mut monitor = Value::Null;
    for _ in 0..2400 {
        monitor = server.get(&format!("/monitors/{slug}")).await;
        if monitor["state"] == state && monitor["replaying"] == false {
            return monitor;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("it never became {state}: {monitor}");
}

async fn a_monitor_is_made_checked_changed_and_deleted(shop: Shop) {
    let install = Install::new().await;
    let server = install.serve().await;
    server.post("/warehouses", &shop.settings).await.json(201);
    assert_eq!(server.post("/monitors", &orders()).await.json(201)["slug"], "few-orders");
    once_in_state(&server, "few-orders", "ok").await;
    let path = "/monitors/few-orders";
    let checked = server.post(&format!("{path}/run"), &json!({})).await.json(200);
    assert_eq!(patch(&server, path, &checked).await.json(200), checked, "what was read can be sent back");
    let checks = server.get(&format!("{path}/checks?limit=1")).await;
    assert_eq!((&checks["items"][0]["value"], checks["next"].is_string()), (&json!(3.0), true));

    patch(&server, path, &json!({"threshold": 5})).await.json(200);
    once_in_state(&server, "few-orders", "alerting").await;
    let anomaly = &server.get("/anomalies?monitor=few-orders").await["items"][0];
    assert_eq!(anomaly["headline"], "Few orders is 3, below 5");
    assert_eq!(anomaly["drill_down"]["rankings"][0]["groups"], 3);
    assert_eq!(server.post(&format!("{path}/mute"), &json!({"for": null})).await.json(200)["state"], "alerting");

    patch(&server, path, &json!({"expression": "sum(totl)"})).await.json(200);
    once_in_state(&server, "few-orders", "error").await;
    let failed = &server.get(&format!("{path}/checks")).await["items"][0];
    assert!(failed["value"].is_null() && failed["error"].as_str().unwrap().contains("totl"), "{failed}");

    assert_eq!(send(server.call(Method::DELETE, path)).await.status, 204);
    assert_eq!(send(server.call(Method::GET, path)).await.status, 404);
}

#[tokio::test]
async fn on_duckdb() {
    a_monitor_is_made_checked_changed_and_deleted(Shop::in_duckdb().await).await;
}

#[tokio::test]
async fn on_postgres() {
    a_monitor_is_made_checked_changed_and_deleted(Shop::in_postgres().await).await;
}

#[tokio::test]
async fn a_backtest_replays_or_says_that_there_is_no_history() {
    let (install, shop) = (Install::new().await, Shop::in_duckdb().await);
    let server = install.serve().await;
    server.post("/warehouses", &shop.settings).await.json(201);
    let mut trial = orders();
    assert_eq!(server.post("/backtests", &trial).await.json(200), json!({"status": "no_history", "value_now": 3.0}));

    trial["filter"] = "dayofweek({{now}}) <> 0".into();
    assert_eq!(server.post("/backtests", &trial).await.json(202)["total"], 58);
    let done = server.post("/backtests?wait=true", &trial).await.json(200);
    assert_eq!((&done["source"], done["points"].as_array().unwrap().len()), (&json!("replay"), 30));
    assert!((4..=5).contains(&done["anomalies"].as_u64().unwrap()), "one for each Sunday: {done}");

    trial["expression"] = "sum(totl)".into();
    server.post("/backtests?wait=true", &trial).await.assert_problem(422, "totl");
}

#[tokio::test]
async fn a_refusal_names_its_field_or_the_missing_right() {
    let (install, shop) = (Install::new().await, Shop::in_duckdb().await);
    let server = install.serve().await;
    server.post("/warehouses", &shop.settings).await.json(201);
    for (field, value) in [
        ("name", json!(" ")),
        ("slug", json!("volume")),
        ("slug", json!("Few Orders")),
        ("warehouse", json!(9)),
        ("threshold", json!("many")),
        ("schedule", json!("2h")),
        ("treshold", json!(1)),
    ] {
        let mut monitor = orders();
        monitor[field] = value;
        assert_eq!(server.post("/monitors", &monitor).await.json(422)["field"], field, "{monitor}");
    }
    patch(&server, "/monitors/volume", &json!({"threshold": 1})).await.assert_problem(422, "built-in");

    server.post("/monitors", &orders()).await.json(201);
    let viewer = install.token("viewer").await;
    for (method, path, status) in [
        (Method::GET, "/monitors/few-orders/checks", 200),
        (Method::POST, "/monitors", 403),
        (Method::PATCH, "/monitors/few-orders", 403),
        (Method::DELETE, "/monitors/few-orders", 403),
        (Method::POST, "/monitors/few-orders/run", 403),
        (Method::POST, "/monitors/few-orders/mute", 403),
        (Method::POST, "/backtests", 403),
    ] {
        assert_eq!(send(server.call_as(&viewer, method, path).json(&json!({}))).await.status, status, "{path}");
    }
}

#[tokio::test]
async fn a_misspelt_dimension_is_saved_with_a_warning() {
    let (install, shop) = (Install::new().await, Shop::in_postgres().await);
    let server = install.serve().await;
    server.post("/warehouses", &shop.settings).await.json(201);
    assert_eq!(server.post("/monitors", &orders()).await.json(201)["warnings"], Value::Null);

    let path = "/monitors/few-orders";
    let saved = patch(&server, path, &json!({"dimensions": ["country", "contry"]})).await.json(200);
    let [warning] = &saved["warnings"].as_array().unwrap()[..] else { panic!("{saved}") };
    assert!(warning.as_str().unwrap().starts_with("The drill-down by “contry” will fail: column"), "{warning}");
    patch(&server, path, &saved).await.json(200);

    let broken = patch(&server, path, &json!({"table": "ordres"})).await.json(200);
    assert_eq!(broken["warnings"], Value::Null, "a dimension is not blamed for the table");
}

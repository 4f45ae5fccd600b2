//! Running and saving SQL.

use std::time::Duration;

use reqwest::Method;
use serde_json::json;

use crate::{
    install::{Install, send},
    warehouses::{Shop, patch},
};

async fn a_query_is_run_saved_changed_and_deleted(shop: Shop) {
    let install = Install::new().await;
    let server = install.serve().await;
    server.post("/warehouses", &shop.settings).await.json(201);
    let table = &server.get("/warehouses/1/tables").await["items"][0];
    assert_eq!((&table["name"], &table["columns"][1]["name"]), (&json!("orders"), &json!("country")));

    let sql = "SELECT id, country FROM orders WHERE {{now}} > '2020-01-01' ORDER BY id";
    let result = server.post("/warehouses/1/query?limit=2", &json!({"sql": sql})).await.json(200);
    assert_eq!((&result["rows"], &result["truncated"]), (&json!([[1, "DE"], [2, null]]), &json!(true)));
    assert!(result["now"].is_string());
    for (sql, status) in [("DELETE FROM orders", 422), (" ", 422), (&"SELECT 1 ".repeat(8000), 413)] {
        server.post("/warehouses/1/query", &json!({"sql": sql})).await.json(status);
    }
    server.post("/warehouses/1/query", &json!({"sql": "SELECT totl FROM orders"})).await.assert_problem(422, "totl");

    let query = json!({"name": "Orders", "warehouse": "Shop", "sql": sql});
    assert_eq!(server.post("/queries", &query).await.json(201)["warehouse_id"], 1);
    server.post("/queries", &query).await.assert_problem(422, "name already");
    patch(&server, "/queries/1", &json!({"warehouse": "Lake"})).await.assert_problem(422, "no warehouse named");
    patch(&server, "/queries/1", &json!({"sql": "SELECT count(*) FROM orders"})).await.json(200);
    assert_eq!(server.post("/queries/1/run", &json!({})).await.json(200)["rows"], json!([[3]]));
    assert_eq!(send(server.call(Method::DELETE, "/queries/1")).await.status, 204);
    assert_eq!(server.get("/queries").await["items"], json!([]));
}

#[tokio::test]
async fn on_duckdb() {
    a_query_is_run_saved_changed_and_deleted(Shop::in_duckdb().await).await;
}

#[tokio::test]
async fn on_postgres() {
    a_query_is_run_saved_changed_and_deleted(Shop::in_postgres().await).await;
}

#[tokio::test]
async fn a_query_that_monitors_use_stays_and_a_renamed_column_is_their_error() {
    let (install, shop) = (Install::new().await, Shop::in_duckdb().await);
    let server = install.serve().await;
    server.post("/warehouses", &shop.settings).await.json(201);
    server.post("/queries", &json!({"name": "Count", "warehouse": 1, "sql": "SELECT 3 AS orders"})).await.json(201);
    for name in ["a", "b", "c"] {
        let monitor = json!({"name": name, "query": "Count", "column": "orders", "rule": "below", "threshold": 1});
        server.post("/monitors", &monitor).await.json(201);
    }
    send(server.call(Method::DELETE, "/queries/1")).await.assert_problem(409, "3 monitors: “a”, “b”, “c”");

    let changed = patch(&server, "/queries/1", &json!({"sql": "SELECT 3 AS sales"})).await.json(200);
    assert_eq!(changed["monitors"], json!(["a", "b", "c"]));
    // The change makes them due, so nobody waits an hour to learn of it.
    let mut monitor = server.get("/monitors/a").await;
    for _ in 0..600 {
        if monitor["state"] != "error" {
            tokio::time::sleep(Duration::from_millis(100)).await;
            monitor = server.get("/monitors/a").await;
        }
    }
    let reason = monitor["reason"].as_str().unwrap_or_default();
    assert!(monitor["state"] == "error" && reason.contains("orders") && reason.contains("sales"), "{monitor}");
}

#[tokio::test]
async fn viewers_read_editors_run_and_admins_manage() {
    let (install, shop) = (Install::new().await, Shop::in_duckdb().await);
    let server = install.serve().await;
    server.post("/warehouses", &shop.settings).await.json(201);
    server.post("/queries", &json!({"name": "One", "warehouse": 1, "sql": "SELECT 1"})).await.json(201);
    let roles = ["reporter", "viewer", "editor", "admin"];
    for (rank, role) in roles.into_iter().enumerate() {
        let token = install.token(role).await;
        for (method, path, least) in [
            (Method::GET, "/queries", "viewer"),
            (Method::GET, "/queries/1", "viewer"),
            (Method::POST, "/queries", "editor"),
            (Method::PATCH, "/queries/1", "editor"),
            (Method::DELETE, "/queries/9", "editor"),
            (Method::POST, "/queries/1/run", "editor"),
            (Method::GET, "/warehouses/1/tables", "editor"),
            (Method::POST, "/warehouses/1/query", "editor"),
            (Method::GET, "/warehouses", "admin"),
            (Method::GET, "/warehouses/1", "admin"),
            (Method::POST, "/warehouses", "admin"),
            (Method::PATCH, "/warehouses/1", "admin"),
            (Method::DELETE, "/warehouses/9", "admin"),
            (Method::POST, "/warehouses/test", "admin"),
            (Method::POST, "/warehouses/1/test", "admin"),
        ] {
            let answer = send(server.call_as(&token, method.clone(), path).json(&json!({}))).await;
            assert_eq!(answer.status == 403, !roles[..=rank].contains(&least), "{role} {method} {path}: {answer:?}");
        }
    }
}

//! Data that each release stored must open whole.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use crate::install::{Install, send};

/// A later release may add keys.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(key, then)| assert_holds(&now[key], then, &format!("{place}.{key}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

#[tokio::test]
async fn every_releases_database_gives_the_answers_that_it_gave() {
    let releases: Vec<_> = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released")).unwrap().collect();
    assert!(!releases.is_empty());
    for release in releases.into_iter().map(|entry| entry.unwrap().path()) {
        let facts: Value = serde_json::from_slice(&fs::read(release.join("facts.json")).unwrap()).unwrap();
        let install = Install::new().await;
        fs::copy(release.join("backup.tar.gz"), install.folder().join("backup.tar.gz")).unwrap();
        install.run("restore backup.tar.gz").await;
        let server = install.serve_with(&format!("--public-url {}", facts["url"].as_str().unwrap())).await;

        for (path, then) in facts["answers"].as_object().unwrap() {
            let now = send(server.call_as(facts["token"].as_str().unwrap(), Method::GET, path)).await.json(200);
            assert_holds(&now, then, path);
        }
        let cookie = send(server.request(Method::POST, "/login").form(&facts["login"])).await.cookie();
        for anomaly in facts["answers"]["/anomalies?status=all"]["items"].as_array().unwrap() {
            let page = server.request(Method::GET, &format!("/e/production/insights/anomalies/{}", anomaly["id"]));
            assert_eq!(send(page.header("cookie", &cookie)).await.status, 200);
        }
        // This opens and seals its URL and headers again.
        send(server.call(Method::PATCH, "/pipelines/Re-sync").json(&json!({"price": 2}))).await.json(200);
    }
}

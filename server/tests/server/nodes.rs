//! Several processes on one PostgreSQL, while one of them and the database die.

use std::{collections::BTreeSet, ops::Range, process::Stdio};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tidemark_store::scratch::Backend;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use crate::{
    install::{Install, Server, eventually, send},
    receiver::{Receiver, Reply},
    reports::history_and_fault,
};

const CONNECTIONS: usize = 24;

/// A server that no other test uses. It stops when this is dropped, which closes its input.
struct Postgres(Child, Lines<BufReader<ChildStdout>>);

impl Postgres {
    async fn start() -> (Self, String) {
        let script = r#"echo "$TEST_POSTGRES_URL"; while read -r _; do bash -c "$TEST_POSTGRES_CRASH"; echo $?; done"#;
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/with-postgres"));
        let mut child =
            command.args(["sh", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let url = lines.next_line().await.unwrap().unwrap();
        (Self(child, lines), format!("{url}/postgres"))
    }

    async fn crash(&mut self) {
        self.0.stdin.as_mut().unwrap().write_all(b"\n").await.unwrap();
        assert_eq!(self.1.next_line().await.unwrap().unwrap(), "0");
    }
}

/// Sends again while the database is away, as a loader would.
async fn insist(request: RequestBuilder) {
    let answer =
        eventually("a report", async || Some(send(request.try_clone().unwrap()).await).filter(|it| it.status != 503));
    answer.await.json(202);
}

/// Each fault goes to all the nodes at once.
async fn report_faults(nodes: &[&Server], connections: Range<usize>) {
    for number in connections {
        let (_, fault) = history_and_fault(&format!("c{number}"));
        futures::future::join_all(nodes.iter().map(|node| insist(node.call(Method::POST, "/syncs").json(&fault))))
            .await;
    }
}

/// Each connection has a history, and a custom monitor that is checked after each of its syncs.
async fn furnish(install: &Install, node: &Server, hook: &Receiver, repair: &Receiver) -> tempfile::TempDir {
    let lake = tempfile::tempdir().unwrap();
    std::fs::write(lake.path().join("orders.csv"), "total\n5\n").unwrap();
    install.add_person("viewer").await;
    node.post("/warehouses", &json!({"name": "Lake", "kind": "folder", "path": lake.path()})).await.json(201);
    node.post("/pipelines", &json!({"name": "Re-sync", "url": repair.url})).await.json(201);
    let wiring =
        json!({"destinations": [{"kind": "webhook", "url": hook.url}], "pipeline": "Re-sync", "each_connection": true});
    send(node.call(Method::PATCH, "/monitors/volume").json(&wiring)).await.json(200);
    for number in 0..CONNECTIONS {
        let name = format!("c{number}");
        node.post("/syncs", &history_and_fault(&name).0).await.json(202);
        let monitor = json!({
            "name": name, "warehouse": "Lake", "table": "orders", "expression": format!("sum(total) + {number}"), "rule": "none",
            "schedule": "after_sync", "after_connection": name,
        });
        node.post("/monitors", &monitor).await.json(201);
    }
    assert_checks(node, 1).await;
    lake
}

async fn assert_checks(node: &Server, expected: usize) {
    for number in 0..CONNECTIONS {
        let count = |checks: &Value| checks["items"].as_array().unwrap().len();
        let checks = node.get_once(&format!("/monitors/c{number}/checks"), |checks| count(checks) >= expected).await;
        assert_eq!(count(&checks), expected, "{checks}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn nothing_is_lost_or_doubled_when_a_node_and_the_database_die() {
    let (mut postgres, url) = Postgres::start().await;
    let (install, hook, repair) = (Install::at(url), Receiver::start().await, Receiver::start().await);
    let doomed = install.serve_with("").await;
    let _lake = furnish(&install, &doomed, &hook, &repair).await;
    let cookie = doomed.sign_in("viewer").await;

    // It dies with a message and a start on the wire.
    hook.reply([Reply::Never]);
    repair.reply([Reply::Never]);
    report_faults(&[&doomed], 0..1).await;
    let (unanswered, in_doubt) = (hook.next().await, repair.next().await);
    let survivor = install.serve_with("").await;
    report_faults(&[&doomed, &survivor], 1..8).await;
    doomed.kill().await;

    let newcomer = install.serve_with("").await;
    let nodes = [&survivor, &newcomer];
    tokio::join!(report_faults(&nodes, 8..CONNECTIONS - 1), postgres.crash());
    report_faults(&[&newcomer], CONNECTIONS - 1..CONNECTIONS).await;
    let pulse =
        survivor.request(Method::POST, "/ui/pulse").header("cookie", cookie).form(&[("environment", "production")]);
    assert_eq!(send(pulse).await.json(200)["open"], CONNECTIONS);

    let anomalies = survivor.get("/anomalies?status=all").await["items"].take();
    assert!(anomalies.as_array().unwrap().iter().all(|anomaly| anomaly["points"] == 1), "{anomalies}");
    assert_eq!(anomalies.as_array().unwrap().len(), CONNECTIONS);
    assert_checks(&survivor, 2).await;

    let mut messages = BTreeSet::new();
    let mut anomalies_told = BTreeSet::new();
    while anomalies_told.len() < CONNECTIONS {
        let post = hook.next().await;
        messages.insert(post.header("webhook-id").to_owned());
        anomalies_told.insert(post.json["data"]["anomalies"][0]["id"].as_i64().unwrap());
    }
    assert!(messages.len() == CONNECTIONS && messages.contains(unanswered.header("webhook-id")));

    let has_ended = |run: &Value| run["status"] == "succeeded" || run["status"] == "unknown";
    let runs =
        newcomer.get_once("/runs", |runs| runs["items"].as_array().unwrap().iter().all(has_ended)).await["items"]
            .take();
    let starts: Vec<_> = repair.take().into_iter().chain([in_doubt]).map(|post| post.json["run"].clone()).collect();
    assert_eq!((runs.as_array().unwrap().len(), &runs[CONNECTIONS - 1]["status"]), (CONNECTIONS, &json!("unknown")));
    for run in runs.as_array().unwrap() {
        let times = starts.iter().filter(|id| **id == run["id"]).count();
        assert!(times == 1 || times == 0 && run["status"] == "unknown", "{run} was started {times} times");
    }
}

#[tokio::test]
async fn a_node_with_another_key_is_refused() {
    let install = Install::on(Backend::Postgres).await;
    let _first = install.serve().await;
    let output = install.command("serve --listen 127.0.0.1:0 --data-dir elsewhere").output().await.unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("TIDEMARK_SECRET_KEY"));
}

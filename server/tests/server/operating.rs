//! Metrics, logs, the heartbeat and stopping.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    install::{Install, send},
    receiver::{HIDDEN, Receiver},
    reports::history_and_fault,
    warehouses::Shop,
};

#[tokio::test]
async fn metrics_need_a_token_and_count_what_is_there() {
    let install = Install::new().await;
    let (server, (history, fault)) = (install.serve().await, history_and_fault("shop"));
    for reports in [history, fault] {
        server.post("/syncs", &reports).await.json(202);
    }
    assert_eq!(send(server.request(Method::GET, "/metrics")).await.status, 401);

    let text = send(server.request(Method::GET, "/metrics").bearer_auth(install.token("viewer").await)).await.body;
    for line in [
        r#"tidemark_anomalies{environment="production",status="open"} 1"#,
        r#"tidemark_overdue{environment="production",work="checks"} 0"#,
        r#"tidemark_http_requests_total{route="/api/v1/environments/{environment}/syncs",status="202"} 2"#,
    ] {
        assert!(text.lines().any(|each| each == line), "{line} is not in {text}");
    }
}

#[tokio::test]
async fn the_heartbeat_is_called_and_the_json_log_keeps_its_url_back() {
    let (install, watcher) = (Install::new().await, Receiver::start().await);
    let server = install.serve_with(&format!("--heartbeat-url {} --log-format json", watcher.url)).await;
    watcher.next().await;
    send(server.call(Method::GET, "/anomalies/7")).await.json(404);

    let printed = server.printed();
    let last: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    assert_eq!(json!([last["level"], last["method"], last["status"]]), json!(["INFO", "GET", 404]));
    assert!(!printed.contains(HIDDEN));
}

#[tokio::test]
async fn sigterm_lets_the_work_in_hand_finish() {
    let install = Install::new().await;
    let command = "['sh', '-c', 'echo begun; while [ ! -e go ]; do sleep 0.1; done']";
    install.write(
        "tidemark.toml",
        &format!("[[pipelines]]\nname = 'slow'\nenvironment = 'production'\ncommand = {command}"),
    );
    let mut server = install.serve().await;
    server.post("/pipelines/slow/runs", &json!({})).await.json(201);
    server.get_once("/runs/1", |run| run["status"] == "running").await;

    let address = server.url.trim_start_matches("http://").to_owned();
    let let_go = async {
        crate::install::eventually("the port", async || std::net::TcpStream::connect(&address).err()).await;
        install.write("go", "");
    };
    assert!(tokio::join!(server.terminate(), let_go).0.success());
    assert_eq!(install.serve().await.get("/runs/1").await["status"], "succeeded");
}

#[tokio::test]
async fn checks_that_outlast_a_sigterm_are_handed_over_in_one_ordinary_line() {
    let (install, shop) = (Install::new().await, Shop::in_duckdb().await);
    let mut server = install.serve().await;
    server.post("/warehouses", &shop.settings).await.json(201);
    let query = json!({"name": "Slow", "warehouse": "Shop", "sql": "SELECT 1 AS one, sleep_ms(1000000)"});
    server.post("/queries", &query).await.json(201);
    for name in ["a", "b", "c"] {
        let monitor = json!({"name": name, "query": "Slow", "column": "one", "rule": "none"});
        server.post("/monitors", &monitor).await.json(201);
    }
    // The jobs are claimed in the order in which they fell due.
    let last = json!({"name": "d", "warehouse": "Shop", "table": "orders", "expression": "count(*)", "rule": "none"});
    server.post("/monitors", &last).await.json(201);
    server.get_once("/monitors/d", |monitor| monitor["state"] == "ok").await;

    assert!(server.terminate().await.success());
    let printed = server.printed();
    let handed_over: Vec<_> = printed.lines().filter(|line| line.contains("handing over")).collect();
    assert!(matches!(handed_over[..], [line] if line.contains("jobs=3")) && !printed.contains("ERROR"), "{printed}");
}

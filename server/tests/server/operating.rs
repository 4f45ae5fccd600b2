//! Metrics, logs, the heartbeat and stopping.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    install::{Install, send},
    receiver::{HIDDEN, Receiver},
    reports::history_and_fault,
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

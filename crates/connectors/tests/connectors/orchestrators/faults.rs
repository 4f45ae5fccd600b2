//! What every connector makes of a server that is wrong, down or hostile.

use serde_json::json;
use tidemark_connectors::network::Network;
use tidemark_connectors::orchestrators::{Orchestrator, Tool};

use super::mock::{BASIC, Mock, Reply, SECRET, assert_fault, context, loopback};

const JOB: &str = r#"["a","b","c"]"#;

async fn always(reply: Reply) -> Mock<Reply> {
    Mock::serve(reply, |reply, _| reply.clone()).await
}

#[tokio::test]
async fn another_site_is_not_taken_for_an_empty_list_or_a_lost_run() {
    let network = loopback();
    for &tool in Tool::ALL {
        for reply in [(200, json!("<html>")), (200, json!({})), (404, json!({})), (302, json!(""))] {
            let fault = always(reply).await.orchestrator(tool).list(&network).await.unwrap_err();
            assert!(fault.to_string().contains("address"), "{tool}: {fault}");
        }
        let proxy = always((404, json!("<html>"))).await.orchestrator(tool);
        assert_fault!(proxy.status(&network, JOB, "1").await, Refused, "address");
    }
}

#[tokio::test]
async fn a_failure_before_the_start_is_sent_leaves_no_doubt() {
    let network = loopback();
    for tool in [Tool::Airflow, Tool::Dagster, Tool::Airbyte] {
        let down = always((503, json!(""))).await.orchestrator(tool);
        assert_fault!(down.start(&network, JOB, "k", &context()).await, Unreachable, "503");
    }
}

#[tokio::test]
async fn a_cause_is_short_and_holds_no_secret() {
    let network = loopback();
    let echo = always((400, json!({ "detail": format!("Bad {SECRET}\n{}", "é".repeat(9000)) }))).await;
    for &tool in Tool::ALL {
        let orchestrator = echo.orchestrator(tool);
        let cause = assert_fault!(orchestrator.list(&network).await, Refused, "Bad [hidden] é");
        assert!(cause.chars().count() < 600 && !format!("{orchestrator:?}").contains(SECRET));
    }
    let echo = always((401, json!({ "detail": BASIC }))).await;
    for &tool in &[Tool::Airflow, Tool::Dagster, Tool::Prefect] {
        assert_fault!(echo.orchestrator(tool).list(&network).await, Refused, "Basic [hidden]");
    }
}

#[tokio::test]
async fn answers_and_lists_are_bounded() {
    let network = loopback();
    let huge = always((200, json!(" ".repeat(17 << 20)))).await.orchestrator(Tool::Dagster);
    assert_fault!(huge.list(&network).await, Unreachable, "longer than");
    let page = vec![json!({ "connectionId": "c", "workspaceId": "w", "name": "n", "status": "active" }); 5000];
    let endless =
        Orchestrator { user: None, ..always((200, json!({ "data": page }))).await.orchestrator(Tool::Airbyte) };
    assert_fault!(endless.list(&network).await, Refused, "more than");
}

#[tokio::test]
async fn a_network_that_is_not_allowed_is_not_called() {
    let (closed, mock) = (Network::new(vec![]).unwrap(), always((200, json!({}))).await);
    for &tool in Tool::ALL {
        assert_fault!(mock.orchestrator(tool).start(&closed, JOB, "k", &context()).await, Refused, "--allow-network");
    }
    assert!(mock.requests("").is_empty());
}

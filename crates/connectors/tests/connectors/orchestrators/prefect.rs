use serde_json::{Value, json};
use tidemark_connectors::orchestrators::{Orchestrator, State, Tool};

use super::mock::{BASIC, Mock, Reply, Request, SECRET, assert_fault, context, loopback};

#[derive(Default)]
struct Prefect {
    csrf_token: Option<&'static str>,
    busy_for: u32,
    runs: Vec<Value>,
}

/// Every deployment is of one flow.
fn answer(prefect: &mut Prefect, request: &Request) -> Reply {
    let not_found = (404, json!({ "detail": "Not found" }));
    let segments = request.segments();
    let (path, authorization) = match &segments[..] {
        ["api", "accounts", "a", "workspaces", "w", path @ ..] => (path, format!("Bearer {SECRET}")),
        ["api", path @ ..] => (path, BASIC.to_owned()),
        _ => return not_found,
    };
    if request.header("authorization") != authorization {
        return (401, json!({ "exception_message": "Unauthorized" }));
    }
    if request.method == "POST" && prefect.csrf_token.is_some_and(|token| token != request.header("prefect-csrf-token"))
    {
        return (403, json!({ "detail": "Invalid CSRF token or client identifier." }));
    }
    match path {
        ["csrf-token"] => match prefect.csrf_token {
            Some(token) => (200, json!({ "token": token })),
            None => (422, json!({ "detail": "CSRF protection is disabled." })),
        },
        ["deployments", "filter"] => {
            let status = |n| if n == 0 { "NOT_READY" } else { "READY" };
            let all = (0..250).map(
                |n| json!({ "id": format!("d{n}"), "name": format!("{n:03}"), "flow_id": "f", "status": status(n) }),
            );
            (200, request.page(all, 200).into())
        }
        ["flows", "filter"] => (200, json!([{ "id": "f", "name": "load" }])),
        ["deployments", _, "create_flow_run"] if prefect.busy_for > 0 => {
            prefect.busy_for -= 1;
            (503, json!({ "exception_message": "Service Unavailable" }))
        }
        ["deployments", "removed", _] => not_found,
        ["deployments", "strict", _] => (409, json!({ "detail": "'day' is a required property" })),
        ["deployments", _, "create_flow_run"] => {
            let key = &request.json["idempotency_key"];
            if let Some(run) = prefect.runs.iter().find(|run| run["key"] == *key) {
                return (200, run.clone());
            }
            let id = prefect.runs.len().to_string();
            let run = json!({ "id": id, "key": key, "tags": request.json["tags"], "state": { "type": "SCHEDULED" } });
            prefect.runs.push(run.clone());
            (201, run)
        }
        ["flow_runs", "filter"] => {
            let key = &request.json["flow_runs"]["idempotency_key"]["any_"][0];
            (200, prefect.runs.iter().filter(|run| run["key"] == *key).cloned().collect())
        }
        ["flow_runs", id, action @ ..] => match (prefect.runs.iter_mut().find(|run| run["id"] == *id), action) {
            (None, _) => not_found,
            (Some(run), []) => (200, run.clone()),
            (Some(run), _) if run["state"]["type"] == "SCHEDULED" => {
                run["state"]["type"] = "CANCELLED".into();
                (200, json!({ "status": "REJECT" }))
            }
            (Some(_), _) => (200, json!({ "status": "ABORT", "details": { "reason": "Already cancelling" } })),
        },
        _ => not_found,
    }
}

#[tokio::test]
async fn lists_every_page_with_or_without_csrf_protection() {
    let (network, mock) = (loopback(), Mock::serve(Prefect::default(), answer).await);
    let prefect = Orchestrator { url: mock.at("/api"), ..mock.orchestrator(Tool::Prefect) };
    for token in [None, Some("first"), Some("second")] {
        mock.state().csrf_token = token;
        let deployments = prefect.list(&network).await.unwrap();
        assert_eq!((deployments.len(), deployments[0].name.as_str()), (250, "load/000"));
        assert!(deployments[0].note.is_some() && deployments[1].note.is_none());
    }
}

#[tokio::test]
async fn one_key_starts_one_run_of_each_deployment() {
    let (network, mock) = (loopback(), Mock::serve(Prefect::default(), answer).await);
    let prefect = mock.orchestrator(Tool::Prefect);
    let run = prefect.start(&network, "d0", "k", &context()).await.unwrap();
    assert_eq!(run.link, Some(mock.at("/runs/flow-run/0").into()));
    assert_eq!(
        mock.state().runs[0]["tags"],
        json!(["tidemark/monitor:empty-load", "tidemark/streams:[\"orders\"]", "tidemark"])
    );
    assert_eq!(prefect.start(&network, "d0", "k", &context()).await.unwrap(), run);
    assert_eq!(prefect.recover(&network, "d0", "k", &context()).await.unwrap(), Some(run));
    assert_eq!(prefect.recover(&network, "d1", "k", &context()).await.unwrap().unwrap().id, "1");
    assert_fault!(prefect.start(&network, "removed", "k", &context()).await, Gone, "deployment");
    assert_fault!(prefect.start(&network, "strict", "k", &context()).await, Refused, "'day' is a required");
}

#[tokio::test]
async fn a_busy_database_is_asked_again() {
    let mock = Mock::serve(Prefect { busy_for: 1, ..Prefect::default() }, answer).await;
    mock.orchestrator(Tool::Prefect).start(&loopback(), "d0", "k", &context()).await.unwrap();
    assert_eq!((mock.requests("/create_flow_run").len(), mock.state().runs.len()), (2, 1));
}

#[tokio::test]
async fn follows_and_cancels() {
    let (network, mock) = (loopback(), Mock::serve(Prefect::default(), answer).await);
    let prefect = mock.orchestrator(Tool::Prefect);
    let id = prefect.start(&network, "d0", "k", &context()).await.unwrap().id;
    prefect.cancel(&network, "d0", &id).await.unwrap();
    assert_eq!(prefect.status(&network, "d0", &id).await.unwrap().state, State::Cancelled);
    for (kind, state) in [
        ("COMPLETED", State::Succeeded),
        ("FAILED", State::Failed),
        ("CRASHED", State::Failed),
        ("PENDING", State::Queued),
        ("CANCELLING", State::Running),
    ] {
        mock.state().runs[0]["state"] = json!({ "type": kind, "message": "Why" });
        let progress = prefect.status(&network, "d0", &id).await.unwrap();
        assert_eq!((progress.state, progress.message.as_deref()), (state, Some("Why")));
    }
    assert_fault!(prefect.cancel(&network, "d0", &id).await, Refused, "Already cancelling");
    assert_fault!(prefect.status(&network, "d0", "deleted").await, Gone, "run");
}

#[tokio::test]
async fn the_cloud_takes_a_key_and_has_its_pages_elsewhere() {
    let mock = Mock::serve(Prefect::default(), answer).await;
    let cloud =
        Orchestrator { url: mock.at("/api/accounts/a/workspaces/w"), user: None, ..mock.orchestrator(Tool::Prefect) };
    let run = cloud.start(&loopback(), "d0", "k", &context()).await.unwrap();
    assert_eq!(run.link.unwrap(), "https://app.prefect.cloud/account/a/workspace/w/runs/flow-run/0");
}

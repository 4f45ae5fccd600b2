use std::collections::BTreeMap;

use serde_json::{Value, json};
use tidemark_connectors::orchestrators::{Deployment, Orchestrator, State, Tool};

use super::mock::{BASIC, Mock, Reply, Request, SECRET, assert_fault, context, loopback};

#[derive(Default)]
struct Airflow {
    version: u8,
    valid_token: u32,
    runs: BTreeMap<String, Value>,
    has_import_errors: bool,
    loses_answers: bool,
}

fn answer(airflow: &mut Airflow, request: &Request) -> Reply {
    let not_found = (404, json!({ "detail": "Not found" }));
    let token = format!("token-{}", airflow.valid_token);
    let segments = request.segments();
    let path = match (airflow.version, &segments[..]) {
        (3, ["auth", "token"]) if request.json == json!({ "username": "me", "password": SECRET }) => {
            return (201, json!({ "access_token": token }));
        }
        (3, ["auth", "token"]) => return (401, json!({ "detail": "Invalid credentials" })),
        (2, ["api", "v1", path @ ..]) | (3, ["api", "v2", path @ ..]) => path,
        _ => return not_found,
    };
    let authorization = if airflow.version == 2 { BASIC.to_owned() } else { format!("Bearer {token}") };
    let dag = |id: &str| json!({ "dag_id": id, "is_paused": id == "dag_001" });
    match (request.method.as_str(), path) {
        (_, ["version"]) => (200, json!({ "version": format!("{}.1.0", airflow.version) })),
        _ if request.header("authorization") != authorization => (401, json!({ "title": "Unauthorized" })),
        ("GET", ["dags"]) => (200, json!({ "dags": request.page((0..120).map(|n| dag(&format!("dag_{n:03}"))), 50) })),
        ("GET", ["dags", "stale"]) => (200, json!({ "dag_id": "stale", "has_import_errors": true })),
        (_, ["dags", id, ..]) if !id.starts_with("dag_") => not_found,
        ("GET", ["dags", id]) => (200, dag(id)),
        ("POST", [_, _, "dagRuns"]) => {
            let id = request.json["dag_run_id"].as_str().unwrap();
            let is_plain = !id.contains("..") && id.chars().all(|c| c.is_ascii_alphanumeric() || "_.~:+-".contains(c));
            if request.json.get("logical_date").is_some() != (airflow.version == 3) || !is_plain {
                return (422, json!({ "detail": [{ "msg": "Invalid" }] }));
            } else if airflow.has_import_errors {
                return (400, json!({ "detail": "DAG has import errors" }));
            } else if airflow.runs.contains_key(id) {
                return (409, json!({ "detail": { "reason": "Unique constraint violation" } }));
            }
            let run = json!({ "dag_run_id": id, "state": "queued", "conf": request.json["conf"] });
            airflow.runs.insert(id.into(), run.clone());
            if airflow.loses_answers { (504, json!("Gateway timeout")) } else { (200, run) }
        }
        (_, [_, _, "dagRuns", id, rest @ ..]) => {
            let Some(run) = airflow.runs.get_mut(*id) else { return not_found };
            for (field, value) in request.json.as_object().into_iter().flatten() {
                if airflow.version == 2 && (field == "note") != (rest == ["setNote"]) {
                    return (400, json!({ "detail": "Unknown field" }));
                }
                run[field] = value.clone();
            }
            (200, run.clone())
        }
        _ => not_found,
    }
}

async fn airflow(version: u8) -> (Mock<Airflow>, Orchestrator) {
    let mock = Mock::serve(Airflow { version, ..Airflow::default() }, answer).await;
    let orchestrator = mock.orchestrator(Tool::Airflow);
    (mock, orchestrator)
}

#[tokio::test]
async fn lists_every_page_and_warns_of_a_paused_dag() {
    let network = loopback();
    for version in [2, 3] {
        let (_, airflow) = airflow(version).await;
        let dags = airflow.list(&network).await.unwrap();
        assert_eq!(dags.len(), 120);
        assert_eq!((&dags[0].note, dags[1].note.as_deref()), (&None, Some("Paused: a run waits in the queue")));
        let run = airflow.start(&network, &dags[1].reference, "k", &context()).await.unwrap();
        assert!(airflow.status(&network, "dag_001", &run.id).await.unwrap().message.unwrap().contains("paused"));
    }
}

#[tokio::test]
async fn a_run_of_airflow_3_is_for_the_current_time() {
    let ((mock, airflow), before) = (airflow(3).await, jiff::Timestamp::now().as_microsecond());
    airflow.start(&loopback(), "dag_000", "k", &context()).await.unwrap();
    let date: jiff::Timestamp = mock.requests("/dagRuns")[0].json["logical_date"].as_str().unwrap().parse().unwrap();
    assert!((before..=jiff::Timestamp::now().as_microsecond()).contains(&date.as_microsecond()), "{date}");
}

#[tokio::test]
async fn a_dag_whose_file_fails_to_import_is_not_gone() {
    let (network, (_, airflow)) = (loopback(), airflow(3).await);
    let known = ["stale", "removed"].map(|id| Deployment { reference: id.into(), name: id.into(), note: None });
    let unlisted = airflow.list_again(&network, &known).await.unwrap().split_off(120);
    let note = Some("Has import errors: Airflow refuses to start it".to_owned());
    assert_eq!(unlisted, [Deployment { note, ..known[0].clone() }]);
    assert_fault!(airflow.start(&network, "stale", "k", &context()).await, Unreachable, "fails to import");
}

#[tokio::test]
async fn one_key_starts_one_run() {
    let network = loopback();
    for (version, link) in [(2, "/dags/dag_000/grid?dag_run_id=tidemark__k"), (3, "/dags/dag_000/runs/tidemark__k")] {
        let (mock, airflow) = airflow(version).await;
        let run = airflow.start(&network, "dag_000", "k", &context()).await.unwrap();
        assert_eq!(run.link, Some(mock.at(link).into()));
        assert_eq!(mock.state().runs[&run.id]["conf"], json!({ "tidemark": context() }));
        assert_eq!(airflow.start(&network, "dag_000", "k", &context()).await.unwrap(), run);
        for key in ["a/../b", "a/../c", "a/../b"] {
            airflow.start(&network, "dag_000", key, &context()).await.unwrap();
        }
        assert_eq!(mock.state().runs.len(), 3);
        let run = airflow.start(&network, "dag_000", "nul", &json!({ "streams": ["a\0b"] })).await.unwrap();
        assert_eq!(mock.state().runs[&run.id]["conf"]["tidemark"]["streams"][0], "a b");
        assert_fault!(airflow.start(&network, "removed", "k", &context()).await, Gone, "DAG");
    }
}

#[tokio::test]
async fn a_run_whose_answer_was_lost_is_found_though_its_dag_has_since_broken() {
    let (network, (mock, airflow)) = (loopback(), airflow(3).await);
    assert_eq!(airflow.recover(&network, "dag_000", "new", &context()).await.unwrap().unwrap().id, "tidemark__new");
    mock.state().loses_answers = true;
    assert_fault!(airflow.start(&network, "dag_000", "k", &context()).await, Unsure, "504");
    mock.state().has_import_errors = true;
    assert_eq!(airflow.recover(&network, "dag_000", "k", &context()).await.unwrap().unwrap().id, "tidemark__k");
    assert_fault!(airflow.start(&network, "dag_000", "other", &context()).await, Refused, "import errors");
}

#[tokio::test]
async fn cancelling_stops_only_a_run_that_has_not_ended() {
    let network = loopback();
    for version in [2, 3] {
        let (mock, airflow) = airflow(version).await;
        for (name, before, after) in [
            ("queued", State::Queued, State::Cancelled),
            ("running", State::Running, State::Cancelled),
            ("success", State::Succeeded, State::Succeeded),
            ("failed", State::Failed, State::Failed),
        ] {
            let id = airflow.start(&network, "dag_000", name, &context()).await.unwrap().id;
            mock.state().runs.get_mut(&id).unwrap()["state"] = name.into();
            assert_eq!(airflow.status(&network, "dag_000", &id).await.unwrap().state, before);
            airflow.cancel(&network, "dag_000", &id).await.unwrap();
            assert_eq!(airflow.status(&network, "dag_000", &id).await.unwrap().state, after);
        }
        assert_fault!(airflow.status(&network, "dag_000", "deleted").await, Gone, "run");
    }
}

#[tokio::test]
async fn a_token_is_reused_until_it_is_refused_and_only_with_its_password() {
    let (network, (mock, airflow)) = (loopback(), airflow(3).await);
    for (valid_token, logins) in [(0, 1), (0, 1), (1, 2), (1, 2)] {
        mock.state().valid_token = valid_token;
        airflow.list(&network).await.unwrap();
        assert_eq!(mock.requests("/auth/token").len(), logins);
    }
    let mistyped = Orchestrator { secret: Some("mistyped".into()), ..airflow.clone() };
    assert_fault!(mistyped.list(&network).await, Refused, "Invalid credentials");
    let pasted = Orchestrator { user: None, secret: Some("token-1\n".into()), url: mock.at("/api/v2/"), ..airflow };
    assert_eq!(pasted.list(&network).await.unwrap().len(), 120);
}

#[tokio::test]
async fn a_run_is_followed_through_an_upgrade() {
    let (network, (mock, airflow)) = (loopback(), airflow(2).await);
    let mistyped = Orchestrator { secret: Some("mistyped".into()), ..airflow.clone() };
    assert_fault!(mistyped.list(&network).await, Refused, "basic_auth");
    let run = airflow.start(&network, "dag_000", "k", &context()).await.unwrap();
    mock.state().version = 3;
    assert_eq!(airflow.status(&network, "dag_000", &run.id).await.unwrap().state, State::Queued);
}

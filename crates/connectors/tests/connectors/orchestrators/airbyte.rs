use serde_json::{Value, json};
use tidemark_connectors::orchestrators::{Orchestrator, State, Tool};

use super::mock::{Mock, Reply, Request, SECRET, assert_fault, context, loopback};

struct Airbyte {
    token_life: u32,
    job: Option<Value>,
}

fn connection(id: &str) -> Value {
    let status = match id {
        "c0" => "inactive",
        "c1" => "deprecated",
        _ => "active",
    };
    json!({ "connectionId": id, "workspaceId": "w", "name": format!("Sync {id}"), "status": status })
}

fn answer(airbyte: &mut Airbyte, request: &Request) -> Reply {
    let not_found = (404, json!({ "title": "resource-not-found" }));
    let segments = request.segments();
    let ["api", "public", "v1", path @ ..] = &segments[..] else { return not_found };
    match (request.method.as_str(), path, &mut airbyte.job) {
        ("POST", ["applications", "token"], _)
            if request.json["client_id"] == "me" && request.json["client_secret"] == SECRET =>
        {
            (200, json!({ "access_token": "granted", "token_type": "Bearer", "expires_in": airbyte.token_life }))
        }
        _ if request.header("authorization") != "Bearer granted" => (401, json!({ "message": "Unauthorized" })),
        ("GET", ["connections"], _) => {
            (200, json!({ "data": request.page((0..130).map(|n| connection(&format!("c{n}"))), 100) }))
        }
        ("GET", ["connections", id], _) if id.starts_with('c') => (200, connection(id)),
        ("POST", ["jobs"], Some(_)) => {
            (409, json!({ "title": "state-conflict", "data": { "message": "A reset is running" } }))
        }
        ("POST", ["jobs"], job) => {
            (200, job.insert(json!({ "jobId": 41, "status": "pending", "rowsSynced": 12 })).clone())
        }
        ("GET", ["jobs", "41"], Some(job)) => (200, job.clone()),
        ("DELETE", ["jobs", "41"], Some(job)) => {
            job["status"] = "cancelled".into();
            (200, job.clone())
        }
        _ => not_found,
    }
}

async fn airbyte(token_life: u32) -> (Mock<Airbyte>, Orchestrator) {
    let mock = Mock::serve(Airbyte { token_life, job: None }, answer).await;
    let orchestrator = mock.orchestrator(Tool::Airbyte);
    (mock, orchestrator)
}

#[tokio::test]
async fn lists_active_connections_with_a_token_that_is_kept_for_its_life() {
    let network = loopback();
    for (token_life, logins) in [(900, 1), (0, 2)] {
        let (mock, airbyte) = airbyte(token_life).await;
        for _ in 0..2 {
            assert_eq!(airbyte.list(&network).await.unwrap().len(), 128);
        }
        assert_eq!(mock.requests("/token").len(), logins);
        let mistyped = Orchestrator { secret: Some("mistyped".into()), ..airbyte };
        assert_fault!(mistyped.list(&network).await, Refused, "client id");
    }
}

#[tokio::test]
async fn starts_only_a_sync_and_never_repeats_one_in_doubt() {
    let (network, (mock, airbyte)) = (loopback(), airbyte(900).await);
    let run = airbyte.start(&network, "c2", "k", &context()).await.unwrap();
    assert_eq!(run.link, Some(mock.at("/workspaces/w/connections/c2/timeline?openLogs=true&jobId=41").into()));
    assert_eq!(airbyte.recover(&network, "c2", "k", &context()).await, Ok(None));
    assert_fault!(airbyte.start(&network, "c0", "k", &context()).await, Refused, "inactive");
    assert_fault!(airbyte.start(&network, "c1", "k", &context()).await, Gone, "connection");
    assert_fault!(airbyte.start(&network, "removed", "k", &context()).await, Gone, "connection");
    let asked: Vec<_> = mock.requests("/jobs").into_iter().map(|request| request.json).collect();
    assert_eq!(asked, [json!({ "connectionId": "c2", "jobType": "sync" })]);
    assert_fault!(
        airbyte.start(&network, "c2", "other", &context()).await,
        Refused,
        "409 Conflict: A reset is running"
    );
}

#[tokio::test]
async fn follows_and_cancels() {
    let (network, (mock, airbyte)) = (loopback(), airbyte(900).await);
    let id = airbyte.start(&network, "c2", "k", &context()).await.unwrap().id;
    for (status, state) in [
        ("succeeded", State::Succeeded),
        ("failed", State::Failed),
        ("queued", State::Queued),
        ("incomplete", State::Running),
    ] {
        mock.state().job.as_mut().unwrap()["status"] = status.into();
        assert_eq!(airbyte.status(&network, "c2", &id).await.unwrap().state, state);
    }
    airbyte.cancel(&network, "c2", &id).await.unwrap();
    assert_eq!(airbyte.status(&network, "c2", &id).await.unwrap().state, State::Cancelled);
    assert_fault!(airbyte.status(&network, "c2", "40").await, Gone, "job");
}

/// One job with one stream. A token is good for so many requests.
struct Lapsing {
    requests_a_token: usize,
    left: usize,
}

fn answer_until_lapsed(airbyte: &mut Lapsing, request: &Request) -> Reply {
    if request.path.ends_with("/token") {
        airbyte.left = airbyte.requests_a_token;
        return (200, json!({ "access_token": "granted", "expires_in": 180 }));
    }
    let Some(left) = airbyte.left.checked_sub(1) else { return (401, json!({ "message": "Unauthorized" })) };
    airbyte.left = left;
    let job = json!({
        "jobId": 7, "jobType": "sync", "status": "succeeded", "connectionId": "c2", "lastUpdatedAt": ENDED, "rowsSynced": 5,
    });
    let streams = json!([{ "streamName": "orders", "recordsCommitted": 5 }]);
    match request.path.as_str() {
        "/api/public/v1/jobs" => (200, json!({ "data": request.page([job].into_iter(), 100) })),
        "/api/public/v1/connections" => (200, json!({ "data": request.page([connection("c2")].into_iter(), 100) })),
        _ => (200, json!({ "jobs": [{ "job": { "id": 7, "streamAggregatedStats": streams } }] })),
    }
}

const ENDED: &str = "2026-05-04T03:00:00Z";

#[tokio::test]
async fn a_poll_keeps_its_streams_wherever_the_token_lapses() {
    for requests_a_token in 2..6 {
        let mock = Mock::serve(Lapsing { requests_a_token, left: 0 }, answer_until_lapsed).await;
        let at = ENDED.parse().unwrap();
        let polled = mock.orchestrator(Tool::Airbyte).airbyte_syncs(&loopback(), at, at).await.unwrap();
        assert_eq!(polled.jobs[0].sync.streams[0].name, "orders", "{requests_a_token}");
    }
}

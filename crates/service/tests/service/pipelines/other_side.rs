//! A server on a free port that is a small Prefect under `/api`, and takes any other call.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Facts {
    /// Each is its id and its name.
    pub deployments: Vec<&'static str>,
    /// The idempotency key and state of each, whose id is its place.
    pub runs: Vec<(Value, &'static str)>,
    /// The path, headers and body of each that was taken.
    pub calls: Vec<(String, HeaderMap, Value)>,
    /// Answers everything with this, and does nothing.
    pub refusing: Option<u16>,
    /// Does what a start asks, and answers as a gateway that gave up.
    pub losing_answers: bool,
}

#[derive(Clone)]
pub struct OtherSide {
    pub url: String,
    facts: Arc<Mutex<Facts>>,
}

impl OtherSide {
    pub async fn new() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let side = Self { url: format!("http://{}", listener.local_addr().unwrap()), facts: Arc::default() };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(side.clone())).into_future());
        side
    }

    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap()
    }
}

async fn answer(
    State(side): State<OtherSide>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    let (mut facts, body) = (side.facts(), serde_json::from_str::<Value>(&body).unwrap_or_default());
    let taken = if facts.losing_answers { 504 } else { 200 };
    let run = |facts: &Facts, id: usize| json!({"id": id.to_string(), "state": {"type": facts.runs[id].1}});
    let (status, answer) = match uri.path().split('/').skip(1).collect::<Vec<_>>()[..] {
        _ if facts.refusing.is_some() => (facts.refusing.unwrap(), json!({"detail": "not now"})),
        ["api", "csrf-token"] => (422, json!({"detail": "CSRF protection is disabled."})),
        ["api", "deployments", "filter"] => {
            let rest = facts.deployments.iter().skip(body["offset"].as_u64().unwrap() as usize);
            (200, rest.map(|name| json!({"id": name, "name": name, "flow_id": "flow"})).collect())
        }
        ["api", "flows", "filter"] => (200, json!([{"id": "flow", "name": "etl"}])),
        ["api", "deployments", id, "create_flow_run"] if facts.deployments.contains(&id) => {
            facts.runs.push((body["idempotency_key"].clone(), "SCHEDULED"));
            (taken, run(&facts, facts.runs.len() - 1))
        }
        ["api", "deployments", ..] => (404, json!({"detail": "Deployment not found"})),
        ["api", "flow_runs", "filter"] => {
            let wanted = &body["flow_runs"]["idempotency_key"]["any_"][0];
            (200, facts.runs.iter().position(|(key, _)| key == wanted).map(|id| run(&facts, id)).into_iter().collect())
        }
        ["api", "flow_runs", id] => (200, run(&facts, id.parse().unwrap())),
        ["api", "flow_runs", id, "set_state"] => {
            facts.runs[id.parse::<usize>().unwrap()].1 = "CANCELLED";
            (200, json!({"status": "ACCEPT", "state": {"type": "CANCELLED"}, "details": {}}))
        }
        _ => {
            facts.calls.push((uri.to_string(), headers, body));
            (taken, json!({"queued": true}))
        }
    };
    (StatusCode::from_u16(status).unwrap(), Json(answer))
}

//! Prefect 3 and Prefect Cloud, which answer a repeated idempotency key with the run that it already has.

use std::collections::HashMap;

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::client::{Call, Client, PAGE, below};
use super::context::{plain_key, tags};
use super::session::Session;
use super::{Deployment, Fault, Progress, Started, State};

const LONGEST_TAG: usize = 200;

#[derive(Deserialize)]
struct Deployed {
    id: String,
    name: String,
    flow_id: String,
    status: Option<String>,
}

#[derive(Deserialize)]
struct Flow {
    id: String,
    name: String,
}

#[derive(Deserialize)]
struct Run {
    id: String,
    state: Option<RunState>,
}

#[derive(Deserialize)]
struct RunState {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    message: Option<String>,
}

pub(super) async fn sign_in(client: &Client<'_>) -> Result<Session, Fault> {
    let mut session = Session::direct(client.orchestrator);
    if cloud_workspace(&client.address()).is_some() {
        return Ok(session);
    }
    session.prefix = &["api"];
    // A server without CSRF protection declines this. One with it keeps a single token for each client name.
    let name = format!("tidemark-{}", Timestamp::now().as_nanosecond());
    let answer = client.send_as(&session, &Call::get(&["csrf-token"]).query("client", &name)).await?;
    if let Some(token) = answer.json()["token"].as_str() {
        session.headers.extend([("prefect-csrf-token", token.to_owned()), ("prefect-csrf-client", name)]);
    }
    Ok(session)
}

pub(super) async fn list(client: &mut Client<'_>) -> Result<Vec<Deployment>, Fault> {
    let page = |offset| {
        Call::ask(&["deployments", "filter"], json!({ "sort": "CREATED_DESC", "limit": PAGE, "offset": offset }))
    };
    let deployed: Vec<Deployed> = client.pages("", page).await?;
    let mut flow_names = HashMap::new();
    for some in deployed.chunks(PAGE) {
        let ids: Vec<_> = some.iter().map(|deployed| &deployed.flow_id).collect();
        let filter = json!({ "flows": { "id": { "any_": ids } }, "limit": PAGE });
        let flows: Vec<Flow> = client.fetch(Call::ask(&["flows", "filter"], filter)).await?;
        flow_names.extend(flows.into_iter().map(|flow| (flow.id, flow.name)));
    }
    let deployments = deployed.into_iter().map(|deployed| Deployment {
        reference: deployed.id,
        name: match flow_names.get(&deployed.flow_id) {
            Some(flow) => format!("{flow}/{}", deployed.name),
            None => deployed.name,
        },
        note: (deployed.status.as_deref() == Some("NOT_READY"))
            .then(|| "Not ready: a run waits for a worker".to_owned()),
    });
    Ok(deployments.collect())
}

pub(super) async fn start(
    client: &mut Client<'_>,
    deployment: &str,
    key: &str,
    context: &Value,
) -> Result<Started, Fault> {
    // Tags, because parameters that the flow does not declare would fail it.
    let context = tags(context, LONGEST_TAG).map(|(name, value)| format!("{name}:{value}"));
    let tags: Vec<_> = context.chain(["tidemark".to_owned()]).collect();
    let body = json!({ "idempotency_key": idempotency_key(deployment, key), "tags": tags });
    let path = ["deployments", deployment, "create_flow_run"];
    let run = client.fetch_one("deployment", Call::change(Method::POST, &path).body(body)).await?;
    Ok(started(client, run))
}

pub(super) async fn find(client: &mut Client<'_>, deployment: &str, key: &str) -> Result<Option<Started>, Fault> {
    let filter =
        json!({ "flow_runs": { "idempotency_key": { "any_": [idempotency_key(deployment, key)] } }, "limit": 1 });
    let runs: Vec<Run> = client.fetch(Call::ask(&["flow_runs", "filter"], filter)).await?;
    Ok(runs.into_iter().next().map(|run| started(client, run)))
}

pub(super) async fn status(client: &mut Client<'_>, id: &str) -> Result<Progress, Fault> {
    let run: Run = client.fetch_one("run", Call::get(&["flow_runs", id])).await?;
    let Some(RunState { kind, name, message }) = run.state else {
        return Ok(Progress { state: State::Queued, message: None });
    };
    let (state, message) = match kind.as_str() {
        "SCHEDULED" if name.as_deref() == Some("Late") => {
            (State::Queued, Some("Late: no worker has taken this run".to_owned()))
        }
        "SCHEDULED" | "PENDING" => (State::Queued, message),
        "COMPLETED" => (State::Succeeded, message),
        "FAILED" | "CRASHED" => (State::Failed, message),
        "CANCELLED" => (State::Cancelled, message),
        "PAUSED" | "CANCELLING" => (State::Running, message.or(name)),
        _ => (State::Running, message),
    };
    Ok(Progress { state, message: message.map(|text| client.quote(&text)).filter(|text| !text.is_empty()) })
}

pub(super) async fn cancel(client: &mut Client<'_>, id: &str) -> Result<(), Fault> {
    let path = ["flow_runs", id, "set_state"];
    let call = Call::change(Method::POST, &path).body(json!({ "state": { "type": "CANCELLING" } }));
    let outcome: Value = client.fetch_one("run", call).await?;
    let reason = client.quote(outcome["details"]["reason"].as_str().unwrap_or("no reason given"));
    match outcome["status"].as_str() {
        Some("ABORT") => Err(Fault::Refused(format!("Prefect refused to cancel the run: {reason}"))),
        Some("WAIT") => Err(Fault::Unreachable(format!("Prefect cannot cancel the run yet: {reason}"))),
        // A run that has not begun rejects Cancelling, and goes straight to Cancelled.
        _ => Ok(()),
    }
}

/// Prefect keeps keys apart by flow, and a flow can have many deployments.
fn idempotency_key(deployment: &str, key: &str) -> String {
    format!("tidemark:{deployment}:{}", plain_key(key))
}

fn cloud_workspace(address: &Url) -> Option<(&str, &str)> {
    match address.path_segments()?.collect::<Vec<_>>()[..] {
        [.., "api", "accounts", account, "workspaces", workspace] => Some((account, workspace)),
        _ => None,
    }
}

fn started(client: &Client<'_>, Run { id, .. }: Run) -> Started {
    let address = client.address();
    let link = match cloud_workspace(&address) {
        Some((account, workspace)) => Url::parse("https://app.prefect.cloud")
            .ok()
            .map(|app| below(&app, &["account", account, "workspace", workspace])),
        None => Some(address.clone()),
    };
    Started { link: link.map(|pages| below(&pages, &["runs", "flow-run", &id]).into()), id }
}

//! Airbyte's public API. The only job ever asked for is a sync: a reset or a clear would wipe the destination.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::client::{Call, Client, PAGE, below};
use super::session::Session;
use super::{Deployment, Fault, Progress, Started, State};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Connection {
    connection_id: String,
    workspace_id: String,
    name: String,
    status: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Job {
    job_id: i64,
    status: String,
    rows_synced: Option<u64>,
}

pub(super) async fn sign_in(client: &Client<'_>) -> Result<Session, Fault> {
    #[derive(Deserialize)]
    struct Token {
        access_token: String,
        expires_in: Option<u64>,
    }

    let prefix: &[&str] = match client.address() {
        address if address.path().ends_with("/v1") => &[],
        address if is_cloud(&address) => &["v1"],
        _ => &["api", "public", "v1"],
    };
    let Some(id) = &client.orchestrator.user else {
        return Ok(Session { prefix, ..Session::direct(client.orchestrator) });
    };
    let secret = client.orchestrator.secret.as_deref().unwrap_or_default();
    let body = json!({ "client_id": id, "client_secret": secret, "grant-type": "client_credentials" });
    let anonymous = Session { prefix, ..Session::default() };
    let token: Token = client.read(&client.send_as(&anonymous, &Call::ask(&["applications", "token"], body)).await?)?;
    Ok(Session { prefix, life: token.expires_in.map(Duration::from_secs), ..Session::bearer(&token.access_token) })
}

pub(super) async fn list(client: &mut Client<'_>) -> Result<Vec<Deployment>, Fault> {
    let page = |offset| Call::get(&["connections"]).query("limit", PAGE).query("offset", offset);
    let connections: Vec<Connection> = client.pages("/data", page).await?;
    let active = connections.into_iter().filter(|connection| connection.status == "active");
    Ok(active
        .map(|connection| Deployment { reference: connection.connection_id, name: connection.name, note: None })
        .collect())
}

pub(super) async fn start(client: &mut Client<'_>, connection_id: &str) -> Result<Started, Fault> {
    let connection: Connection = client.fetch_one("connection", Call::get(&["connections", connection_id])).await?;
    match connection.status.as_str() {
        "active" => {}
        "deprecated" => return Err(client.gone("connection")),
        status => return Err(Fault::Refused(format!("The connection is {} in Airbyte.", client.quote(status)))),
    }
    let body = json!({ "connectionId": connection_id, "jobType": "sync" });
    let answer = client.send(Call::change(Method::POST, &["jobs"]).body(body)).await?;
    let id = client.read_one::<Job>("connection", &answer)?.job_id.to_string();
    Ok(Started { link: link(&client.address(), &connection, &id), id })
}

pub(super) async fn status(client: &mut Client<'_>, id: &str) -> Result<Progress, Fault> {
    let job: Job = client.fetch_one("job", Call::get(&["jobs", id])).await?;
    let (state, message) = match job.status.as_str() {
        "pending" | "queued" => (State::Queued, None),
        "succeeded" => (State::Succeeded, job.rows_synced.map(|rows| format!("Rows synced: {rows}"))),
        "failed" => (State::Failed, None),
        "cancelled" => (State::Cancelled, None),
        "incomplete" => (State::Running, Some("An attempt failed, and Airbyte is trying again".to_owned())),
        _ => (State::Running, None),
    };
    Ok(Progress { state, message })
}

pub(super) async fn cancel(client: &mut Client<'_>, id: &str) -> Result<(), Fault> {
    client.fetch_one::<Job>("job", Call::change(Method::DELETE, &["jobs", id])).await.map(drop)
}

pub(super) fn is_cloud(address: &Url) -> bool {
    address.host_str() == Some("api.airbyte.com")
}

fn link(address: &Url, connection: &Connection, job: &str) -> Option<String> {
    let pages = match address {
        address if is_cloud(address) => Url::parse("https://cloud.airbyte.com").ok()?,
        // An API on a host of its own does not say where the pages are.
        address if address.path().ends_with("/v1") => return None,
        address => address.clone(),
    };
    let mut link =
        below(&pages, &["workspaces", &connection.workspace_id, "connections", &connection.connection_id, "timeline"]);
    link.query_pairs_mut().append_pair("openLogs", "true").append_pair("jobId", job);
    Some(link.into())
}

//! Airflow 2 and 3. The run's id is made from the key, so Airflow itself refuses a second one.

use std::collections::HashSet;

use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Call, Client, PAGE, below};
use super::context::{plain_key, storable};
use super::session::Session;
use super::{Deployment, Fault, Progress, Started, State};

const API_OF_2: &[&str] = &["api", "v1"];
const API_OF_3: &[&str] = &["api", "v2"];
const PAUSED: &str = "Paused: a run waits in the queue";
/// Airflow has no cancelled state. This note tells a run that we marked as failed from one that failed.
const CANCELLED: &str = "Cancelled from Tidemark";

#[derive(Deserialize)]
struct Dag {
    dag_id: String,
    dag_display_name: Option<String>,
    is_paused: Option<bool>,
    has_import_errors: Option<bool>,
}

#[derive(Deserialize)]
struct Run {
    dag_run_id: String,
    state: String,
    note: Option<String>,
}

pub(super) fn is_version_2(session: &Session) -> bool {
    session.prefix == API_OF_2
}

pub(super) async fn sign_in(client: &Client<'_>) -> Result<Session, Fault> {
    #[derive(Deserialize)]
    struct Version {
        #[serde(rename = "version")]
        _version: String,
    }
    #[derive(Deserialize)]
    struct Token {
        access_token: String,
    }

    let direct = |prefix| Session { prefix, ..Session::direct(client.orchestrator) };
    let version = Call::get(&["version"]);
    let of_3 = client.send_as(&direct(API_OF_3), &version).await?;
    match client.read::<Version>(&of_3) {
        Ok(_) => {}
        Err(fault) if of_3.status.is_server_error() => return Err(fault),
        Err(fault) => {
            let of_2 = client.send_as(&direct(API_OF_2), &version).await?;
            return match client.read::<Version>(&of_2) {
                Ok(_) => Ok(direct(API_OF_2)),
                Err(_) if of_2.status == StatusCode::NOT_FOUND => Err(fault),
                Err(fault) => Err(fault),
            };
        }
    }
    let Some(user) = &client.orchestrator.user else {
        return Ok(direct(API_OF_3));
    };
    let password = client.orchestrator.secret.as_deref().unwrap_or_default();
    let call = Call::ask(&["auth", "token"], json!({ "username": user, "password": password }));
    let token: Token = client.read(&client.send_as(&Session::default(), &call).await?)?;
    Ok(Session { prefix: API_OF_3, ..Session::bearer(&token.access_token) })
}

pub(super) async fn list(client: &mut Client<'_>, known: &[Deployment]) -> Result<Vec<Deployment>, Fault> {
    let page = |offset| Call::get(&["dags"]).query("order_by", "dag_id").query("limit", PAGE).query("offset", offset);
    let mut dags: Vec<Dag> = client.pages("/dags", page).await?;
    let listed: HashSet<_> = dags.iter().map(|dag| dag.dag_id.clone()).collect();
    for missing in known.iter().filter(|job| !listed.contains(&job.reference)) {
        dags.extend(broken_dag(client, &missing.reference).await?);
    }
    let deployments = dags.into_iter().map(|dag| Deployment {
        note: match (dag.has_import_errors, dag.is_paused) {
            (Some(true), _) => Some("Has import errors: Airflow refuses to start it".to_owned()),
            (_, Some(true)) => Some(PAUSED.to_owned()),
            _ => None,
        },
        name: dag.dag_display_name.unwrap_or_else(|| dag.dag_id.clone()),
        reference: dag.dag_id,
    });
    Ok(deployments.collect())
}

/// Airflow leaves out a DAG whose file fails to import, just as if it had been removed.
async fn broken_dag(client: &mut Client<'_>, id: &str) -> Result<Option<Dag>, Fault> {
    match client.fetch_one::<Dag>("DAG", Call::get(&["dags", id])).await {
        Ok(dag) => Ok(Some(dag).filter(|dag| dag.has_import_errors == Some(true))),
        Err(Fault::Gone(_)) => Ok(None),
        Err(fault) => Err(fault),
    }
}

pub(super) async fn start(client: &mut Client<'_>, dag: &str, key: &str, context: &Value) -> Result<Started, Fault> {
    // Under one name, the context cannot override the DAG's own params.
    let mut body = json!({ "dag_run_id": run_id(key), "conf": { "tidemark": storable(context) } });
    if !is_version_2(&client.session) {
        // Without one, templates such as `{{ ds }}` fail. Airflow 2 takes the current time by itself.
        body["logical_date"] = format!("{:.6}", Timestamp::now()).into();
    }
    let answer = client.send(Call::change(Method::POST, &["dags", dag, "dagRuns"]).body(body)).await?;
    if answer.status == StatusCode::CONFLICT {
        return match find(client, dag, key).await {
            Ok(Some(started)) => Ok(started),
            // The conflict is over the logical date, and the next try has another.
            Ok(None) => Err(Fault::Unreachable(client.refusal(&answer).to_string())),
            Err(fault) => Err(Fault::Unsure(fault.to_string())),
        };
    }
    if answer.says_gone() && broken_dag(client, dag).await?.is_some() {
        return Err(Fault::Unreachable("The DAG's file fails to import in Airflow.".to_owned()));
    }
    let run = client.read_one("DAG", &answer)?;
    Ok(started(client, dag, run))
}

pub(super) async fn find(client: &mut Client<'_>, dag: &str, key: &str) -> Result<Option<Started>, Fault> {
    match run(client, dag, &run_id(key)).await {
        Ok(run) => Ok(Some(started(client, dag, run))),
        Err(Fault::Gone(_)) => Ok(None),
        Err(fault) => Err(fault),
    }
}

pub(super) async fn status(client: &mut Client<'_>, dag: &str, id: &str) -> Result<Progress, Fault> {
    let run = run(client, dag, id).await?;
    let state = match run.state.as_str() {
        "queued" => State::Queued,
        "success" => State::Succeeded,
        "failed" if run.note.as_deref() == Some(CANCELLED) => State::Cancelled,
        "failed" => State::Failed,
        _ => State::Running,
    };
    let mut message = None;
    if state == State::Queued
        && let Ok(Dag { is_paused: Some(true), .. }) = client.fetch(Call::get(&["dags", dag])).await
    {
        message = Some("The DAG is paused. This run waits until it is unpaused in Airflow.".to_owned());
    }
    Ok(Progress { state, message })
}

pub(super) async fn cancel(client: &mut Client<'_>, dag: &str, id: &str) -> Result<(), Fault> {
    let mut body = json!({ "state": "failed" });
    if is_version_2(&client.session) {
        // Notes came with 2.5. Without one, the run still stops, and reads as failed.
        let path = ["dags", dag, "dagRuns", id, "setNote"];
        let _ = client.send(Call::change(Method::PATCH, &path).body(json!({ "note": CANCELLED }))).await;
    } else {
        body["note"] = CANCELLED.into();
    }
    let path = ["dags", dag, "dagRuns", id];
    client.fetch_one::<Run>("run", Call::change(Method::PATCH, &path).body(body)).await.map(drop)
}

async fn run(client: &mut Client<'_>, dag: &str, id: &str) -> Result<Run, Fault> {
    client.fetch_one("run", Call::get(&["dags", dag, "dagRuns", id])).await
}

fn run_id(key: &str) -> String {
    format!("tidemark__{}", plain_key(key))
}

fn started(client: &Client<'_>, dag: &str, Run { dag_run_id: id, .. }: Run) -> Started {
    let link = if is_version_2(&client.session) {
        let mut grid = below(&client.address(), &["dags", dag, "grid"]);
        grid.query_pairs_mut().append_pair("dag_run_id", &id);
        grid
    } else {
        below(&client.address(), &["dags", dag, "runs", &id])
    };
    Started { id, link: Some(link.into()) }
}

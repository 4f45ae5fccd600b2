//! Dagster and Dagster+. They cannot refuse a second start, so each run is tagged with its key and looked for first.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{Call, Client, below};
use super::context::{plain_key, tags};
use super::exchange::{Answer, Effect};
use super::session::Session;
use super::{Deployment, Fault, Orchestrator, Progress, Started, State};

const KEY_TAG: &str = "tidemark/start_key";
/// Tags are indexed, and PostgreSQL refuses an index entry of about 2,700 bytes.
const LONGEST_TAG: usize = 2000;

const JOBS: &str = "query Jobs { result: repositoriesOrError { __typename
    ... on RepositoryConnection { nodes { name location { name } jobs { name } } }
    ... on Error { message } }
    workspace: workspaceOrError { ... on Workspace { locationEntries { name
        locationOrLoadError { __typename ... on PythonError { message } } } } } }";
const FIND: &str = "query Find($filter: RunsFilter!) { result: runsOrError(filter: $filter, limit: 1) { __typename
    ... on Runs { results { runId } }
    ... on Error { message } } }";
const START: &str =
    "mutation Start($params: ExecutionParams!) { result: launchRun(executionParams: $params) { __typename
    ... on LaunchRunSuccess { run { runId } }
    ... on RunConfigValidationInvalid { errors { message } }
    ... on Error { message } } }";
const STATUS: &str = "query Status($id: ID!) { result: runOrError(runId: $id) { __typename
    ... on Run { status }
    ... on Error { message } } }";
const CANCEL: &str = "mutation Cancel($id: String!) { result: terminateRun(runId: $id) { __typename
    ... on TerminateRunFailure { message run { status } }
    ... on Error { message } } }";

/// The results that mean success.
#[derive(Deserialize)]
#[serde(tag = "__typename")]
enum Reply {
    RepositoryConnection { nodes: Vec<Repository> },
    Runs { results: Vec<Run> },
    LaunchRunSuccess { run: Run },
    Run { status: String },
    TerminateRunSuccess,
}

#[derive(Deserialize)]
struct Repository {
    name: String,
    location: Named,
    jobs: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Run {
    #[serde(rename = "runId")]
    id: String,
}

pub(super) fn sign_in(orchestrator: &Orchestrator) -> Session {
    match (&orchestrator.user, &orchestrator.secret) {
        (None, Some(token)) => Session::with("dagster-cloud-api-token", token.trim().to_owned()),
        // A password is for the proxy in front of an open-source server.
        _ => Session::direct(orchestrator),
    }
}

pub(super) async fn list(client: &mut Client<'_>, known: &[Deployment]) -> Result<Vec<Deployment>, Fault> {
    let answer = send(client, Effect::Reads, JOBS, json!({})).await?;
    let Reply::RepositoryConnection { nodes } = read(client, &answer)? else {
        return Err(unexpected(Effect::Reads));
    };
    let mut deployments = Vec::new();
    for Repository { name: repository, location, jobs } in &nodes {
        for Named { name: job } in jobs.iter().filter(|job| !job.name.starts_with("__ASSET_JOB")) {
            let is_ambiguous = nodes.iter().filter(|node| node.jobs.iter().any(|other| other.name == *job)).count() > 1;
            deployments.push(Deployment {
                reference: json!([location.name, repository, job]).to_string(),
                name: match (is_ambiguous, repository.as_str()) {
                    (false, _) => job.clone(),
                    (true, "__repository__") => format!("{job} ({})", location.name),
                    (true, _) => format!("{job} ({repository}@{})", location.name),
                },
                note: None,
            });
        }
    }
    let workspace = &answer.json()["data"]["workspace"];
    deployments.extend(known.iter().filter_map(|job| {
        Some(Deployment { note: Some(why_unloaded(client, workspace, &job.reference)?), ..job.clone() })
    }));
    Ok(deployments)
}

/// Dagster leaves out the jobs of a code location that has not loaded, just as if they had been removed.
fn why_unloaded(client: &Client<'_>, workspace: &Value, reference: &str) -> Option<String> {
    let [location, ..]: [String; 3] = serde_json::from_str(reference).ok()?;
    let entry = workspace["locationEntries"].as_array()?.iter().find(|entry| entry["name"] == location)?;
    match &entry["locationOrLoadError"] {
        Value::Null => Some("Its code location is loading".to_owned()),
        loaded => Some(format!("Its code location fails to load: {}", client.quote(loaded["message"].as_str()?))),
    }
}

pub(super) async fn start(
    client: &mut Client<'_>,
    reference: &str,
    key: &str,
    context: &Value,
) -> Result<Started, Fault> {
    let [location, repository, job]: [String; 3] = serde_json::from_str(reference).map_err(|_| client.gone("job"))?;
    let key_tag = json!({ "key": KEY_TAG, "value": plain_key(key) });
    let filter = json!({ "filter": { "pipelineName": job, "tags": [key_tag] } });
    let Reply::Runs { results } = ask(client, Effect::Reads, FIND, filter).await? else {
        return Err(unexpected(Effect::Reads));
    };
    if let Some(run) = results.into_iter().next() {
        return Ok(started(client, run));
    }
    let context = tags(context, LONGEST_TAG).filter(|(key, _)| key != KEY_TAG);
    let tags: Vec<_> = context.map(|(key, value)| json!({ "key": key, "value": value })).chain([key_tag]).collect();
    let params = json!({ "params": {
        "selector": { "repositoryLocationName": location, "repositoryName": repository, "jobName": job },
        "executionMetadata": { "tags": tags },
    } });
    match ask(client, Effect::Changes, START, params).await {
        Ok(Reply::LaunchRunSuccess { run }) => Ok(started(client, run)),
        Ok(_) => Err(unexpected(Effect::Changes)),
        Err(gone @ Fault::Gone(_)) => {
            let known = [Deployment { reference: reference.to_owned(), name: job, note: None }];
            let listed = list(client, &known).await?.into_iter().find(|job| job.reference == reference);
            Err(listed
                .map_or(gone, |job| Fault::Unreachable(job.note.unwrap_or("Its code location was loading".into()))))
        }
        Err(fault) => Err(fault),
    }
}

pub(super) async fn status(client: &mut Client<'_>, id: &str) -> Result<Progress, Fault> {
    let Reply::Run { status } = ask(client, Effect::Reads, STATUS, json!({ "id": id })).await? else {
        return Err(unexpected(Effect::Reads));
    };
    let (state, message) = match status.as_str() {
        "QUEUED" | "NOT_STARTED" | "MANAGED" | "STARTING" => (State::Queued, None),
        "SUCCESS" => (State::Succeeded, None),
        "FAILURE" => (State::Failed, None),
        "CANCELED" => (State::Cancelled, None),
        "CANCELING" => (State::Running, Some("Cancelling")),
        "SUSPENDED" => (State::Running, Some("Suspended")),
        _ => (State::Running, None),
    };
    Ok(Progress { state, message: message.map(str::to_owned) })
}

pub(super) async fn cancel(client: &mut Client<'_>, id: &str) -> Result<(), Fault> {
    let answer = send(client, Effect::Changes, CANCEL, json!({ "id": id })).await?;
    match answer.json()["data"]["result"]["run"]["status"].as_str() {
        Some("NOT_STARTED" | "STARTING") => {
            Err(Fault::Unreachable("Dagster cannot cancel a run until it has started.".to_owned()))
        }
        Some("CANCELING" | "CANCELED" | "SUCCESS" | "FAILURE") => Ok(()),
        _ => read(client, &answer).map(drop),
    }
}

async fn ask(client: &mut Client<'_>, effect: Effect, query: &str, variables: Value) -> Result<Reply, Fault> {
    let answer = send(client, effect, query, variables).await?;
    read(client, &answer)
}

async fn send(client: &mut Client<'_>, effect: Effect, query: &str, variables: Value) -> Result<Answer, Fault> {
    let body = json!({ "query": query, "variables": variables });
    let call = match effect {
        Effect::Reads => Call::ask(&["graphql"], body),
        Effect::Changes => Call::change(Method::POST, &["graphql"]).body(body),
    };
    client.send(call).await
}

fn read(client: &Client<'_>, answer: &Answer) -> Result<Reply, Fault> {
    let (effect, body) = (answer.effect, answer.json());
    // A refusal comes with status 200 and an exception with 500, both as a typed result.
    let result = &body["data"]["result"];
    let Some(kind) = result["__typename"].as_str() else {
        client.read::<Value>(answer)?;
        return Err(match body["errors"][0]["message"].as_str() {
            Some(message) => effect.in_doubt(format!("Dagster failed: {}", client.quote(message))),
            None => unexpected(effect),
        });
    };
    Reply::deserialize(result).map_err(|_| {
        let message = result["message"].as_str().or(result["errors"][0]["message"].as_str());
        let message = client.quote(message.unwrap_or(kind));
        match kind {
            "PipelineNotFoundError" | "RepositoryNotFoundError" => client.gone("job"),
            "RunNotFoundError" => client.gone("run"),
            "RunConfigValidationInvalid" => {
                Fault::Refused(format!("The job needs run config that has no default in Dagster: {message}"))
            }
            "PythonError" | "LaunchRunSuccess" => effect.in_doubt(format!("Dagster failed: {message}")),
            _ => Fault::Refused(format!("Dagster refused: {message}")),
        }
    })
}

fn unexpected(effect: Effect) -> Fault {
    effect.in_doubt("The answer is not one that Dagster's API gives. Check the address.".to_owned())
}

fn started(client: &Client<'_>, Run { id }: Run) -> Started {
    Started { link: Some(below(&client.address(), &["runs", &id]).into()), id }
}

use serde_json::{Value, json};
use tidemark_connectors::orchestrators::{Orchestrator, State, Tool};

use super::mock::{Mock, Reply, Request, SECRET, assert_fault, context, loopback};

const LOAD: &str = r#"["eu","__repository__","load"]"#;

#[derive(Default)]
struct Dagster {
    runs: Vec<Value>,
    fails_after_launch: bool,
    /// What the code location `eu` says in place of its jobs.
    unloaded: Option<Value>,
}

fn answer(dagster: &mut Dagster, request: &Request) -> Reply {
    if request.path != "/graphql" || request.header("dagster-cloud-api-token") != SECRET {
        return (401, json!("Unauthorized"));
    }
    let (query, variables) = (request.json["query"].as_str().unwrap(), &request.json["variables"]);
    let result = if query.contains("repositoriesOrError") {
        let repository = |location, jobs: &[&str]| {
            let jobs: Vec<_> = jobs.iter().map(|name| json!({ "name": name })).collect();
            json!({ "name": "__repository__", "location": { "name": location }, "jobs": jobs })
        };
        let nodes = [repository("eu", &["load", "__ASSET_JOB", "tidy"]), repository("us", &["load"])];
        let nodes = &nodes[usize::from(dagster.unloaded.is_some())..];
        let eu = dagster.unloaded.clone().unwrap_or(json!({ "__typename": "RepositoryLocation" }));
        let workspace = json!({ "locationEntries": [{ "name": "eu", "locationOrLoadError": eu }] });
        let result = json!({ "__typename": "RepositoryConnection", "nodes": nodes });
        return (200, json!({ "data": { "result": result, "workspace": workspace } }));
    } else if query.contains("runsOrError") {
        let has_tag = |run: &&Value| run["tags"].as_array().unwrap().contains(&variables["filter"]["tags"][0]);
        json!({ "__typename": "Runs", "results": dagster.runs.iter().filter(has_tag).collect::<Vec<_>>() })
    } else if query.contains("launchRun") {
        launch(dagster, &variables["params"])
    } else {
        match dagster.runs.iter_mut().find(|run| run["runId"] == variables["id"]) {
            None => json!({ "__typename": "RunNotFoundError", "message": "Not found" }),
            Some(run) if query.contains("runOrError") => json!({ "__typename": "Run", "status": run["status"] }),
            Some(run) if run["status"] == "STARTING" => {
                json!({ "__typename": "TerminateRunFailure", "message": "Too soon", "run": { "status": "STARTING" } })
            }
            Some(run) => {
                run["status"] = "CANCELED".into();
                json!({ "__typename": "TerminateRunSuccess" })
            }
        }
    };
    (if result["__typename"] == "PythonError" { 500 } else { 200 }, json!({ "data": { "result": result } }))
}

fn launch(dagster: &mut Dagster, params: &Value) -> Value {
    match params["selector"]["jobName"].as_str().unwrap() {
        "load" if dagster.unloaded.is_none() => {}
        "tidy" => {
            return json!({ "__typename": "RunConfigValidationInvalid", "errors": [{ "message": "Missing ops" }] });
        }
        _ => return json!({ "__typename": "PipelineNotFoundError", "message": "Not found" }),
    }
    let id = format!("run-{}", dagster.runs.len());
    let run = json!({ "runId": id, "status": "QUEUED", "tags": params["executionMetadata"]["tags"] });
    dagster.runs.push(run.clone());
    if dagster.fails_after_launch {
        return json!({ "__typename": "PythonError", "message": "The database went away" });
    }
    json!({ "__typename": "LaunchRunSuccess", "run": run })
}

async fn dagster() -> (Mock<Dagster>, Orchestrator) {
    let mock = Mock::serve(Dagster::default(), answer).await;
    let orchestrator = Orchestrator { user: None, ..mock.orchestrator(Tool::Dagster) };
    (mock, orchestrator)
}

#[tokio::test]
async fn jobs_of_one_name_are_told_apart_and_refusals_are_explained() {
    let (network, (_, dagster)) = (loopback(), dagster().await);
    let jobs = dagster.list(&network).await.unwrap();
    assert_eq!(jobs.iter().map(|job| &job.name).collect::<Vec<_>>(), ["load (eu)", "load (us)", "tidy"]);
    assert_eq!(jobs[0].reference, LOAD);
    assert_fault!(dagster.start(&network, &jobs[2].reference, "k", &context()).await, Refused, "Missing ops");
    assert_fault!(dagster.start(&network, &LOAD.replace("load", "removed"), "k", &context()).await, Gone, "job");
}

#[tokio::test]
async fn one_key_starts_one_run_even_if_the_launch_seemed_to_fail() {
    let (network, (mock, dagster)) = (loopback(), dagster().await);
    mock.state().fails_after_launch = true;
    assert_fault!(dagster.start(&network, LOAD, "k", &context()).await, Unsure, "database went away");
    let run = dagster.recover(&network, LOAD, "k", &context()).await.unwrap().unwrap();
    assert_eq!(run.link, Some(mock.at("/runs/run-0").into()));
    assert_eq!(dagster.start(&network, LOAD, "k", &context()).await.unwrap(), run);
    let tags = json!([
        { "key": "tidemark/monitor", "value": "empty-load" },
        { "key": "tidemark/streams", "value": "[\"orders\"]" },
        { "key": "tidemark/start_key", "value": "k" },
    ]);
    assert_eq!(mock.state().runs, [json!({ "runId": "run-0", "status": "QUEUED", "tags": tags })]);
}

#[tokio::test]
async fn follows_and_cancels() {
    let (network, (mock, dagster)) = (loopback(), dagster().await);
    let id = dagster.start(&network, LOAD, "k", &context()).await.unwrap().id;
    dagster.cancel(&network, LOAD, &id).await.unwrap();
    assert_eq!(dagster.status(&network, LOAD, &id).await.unwrap().state, State::Cancelled);
    for (status, state) in [
        ("SUCCESS", State::Succeeded),
        ("FAILURE", State::Failed),
        ("STARTED", State::Running),
        ("CANCELING", State::Running),
        ("STARTING", State::Queued),
    ] {
        mock.state().runs[0]["status"] = status.into();
        assert_eq!(dagster.status(&network, LOAD, &id).await.unwrap().state, state);
    }
    assert_fault!(dagster.cancel(&network, LOAD, &id).await, Unreachable, "until it has started");
    assert_fault!(dagster.status(&network, LOAD, "deleted").await, Gone, "run");
}

#[tokio::test]
async fn the_jobs_of_a_code_location_that_has_not_loaded_are_not_gone() {
    let (network, (mock, dagster)) = (loopback(), dagster().await);
    let known = dagster.list(&network).await.unwrap();
    let broken = json!({ "__typename": "PythonError", "message": "No module named pandas" });
    for (unloaded, why) in [(broken, "fails to load: No module named pandas"), (Value::Null, "is loading")] {
        mock.state().unloaded = Some(unloaded);
        assert_fault!(dagster.start(&network, LOAD, "k", &context()).await, Unreachable, why);
        let jobs = dagster.list_again(&network, &known).await.unwrap();
        let load = jobs.into_iter().find(|job| job.reference == LOAD).unwrap();
        assert_eq!(load.note, Some(format!("Its code location {why}")));
    }
}

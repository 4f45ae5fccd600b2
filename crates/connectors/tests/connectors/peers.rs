//! The connectors against the real tools, which the scripts in `peers/` start. Run by `make test-peers`.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use serde_json::{Value, json};
use tidemark_connectors::network::Network;
use tidemark_connectors::orchestrators::{Deployment, Fault, Orchestrator, Progress, Started, State, Tool};

const PATIENCE: Duration = Duration::from_secs(240);
const UNKNOWN_ID: &str = "00000000-0000-4000-8000-000000000000";

struct Peer {
    network: Network,
    orchestrator: Orchestrator,
    jobs: Vec<Deployment>,
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set: use make test-peers"))
}

/// With what a tool might choke on: quotes, a template, and a long list.
fn context() -> Value {
    let streams: Vec<_> = (0..500).map(|number| format!("stream_{number}")).collect();
    json!({ "monitor": "empty-load", "monitor_name": "P&L < \"plan\" {{ 1 }} 🌊", "anomalies": [7], "streams": streams })
}

async fn eventually<T>(what: &str, attempt: impl AsyncFn() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await {
            Ok(found) => return found,
            Err(last) => assert!(Instant::now() < deadline, "waited for {what}, and last saw {last}"),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

impl Peer {
    async fn with_jobs(tool: Tool, names: &[&str]) -> Self {
        let network = Network::new(vec!["127.0.0.1/32".parse().unwrap()]).unwrap();
        let login = |name| (tool != Tool::Dagster).then(|| setting(name));
        let url = setting("PEER_URL").parse().unwrap();
        let orchestrator = Orchestrator { tool, url, user: login("PEER_USER"), secret: login("PEER_SECRET") };
        let jobs = eventually("the jobs", async || match orchestrator.list(&network).await.unwrap() {
            jobs if jobs.iter().map(|job| &job.name).eq(names) => Ok(jobs),
            other => Err(format!("{other:?}")),
        })
        .await;
        Self { network, orchestrator, jobs }
    }

    fn job(&self, name: &str) -> &Deployment {
        self.jobs.iter().find(|job| job.name.starts_with(name)).unwrap()
    }

    async fn start(&self, job: &str) -> Result<Started, Fault> {
        self.orchestrator.start(&self.network, &self.job(job).reference, &format!("key-{job}"), &context()).await
    }

    async fn recover(&self, job: &str) -> Started {
        let key = format!("key-{job}");
        self.orchestrator.recover(&self.network, &self.job(job).reference, &key, &context()).await.unwrap().unwrap()
    }

    async fn cancel(&self, job: &str, run: &Started) {
        self.orchestrator.cancel(&self.network, &self.job(job).reference, &run.id).await.unwrap();
    }

    async fn follow(&self, job: &str, run: &Started, wanted: State) -> Progress {
        eventually(&format!("{job} to be {wanted:?}"), async || {
            let progress = self.orchestrator.status(&self.network, &self.job(job).reference, &run.id).await.unwrap();
            assert!(progress.state == wanted || !progress.state.is_final(), "{job} ended as {progress:?}");
            if progress.state == wanted { Ok(progress) } else { Err(format!("{progress:?}")) }
        })
        .await
    }

    async fn does_what_every_tool_does(&self, unknown_job: &str) {
        let run = self.start("succeeds").await.unwrap();
        println!("{run:?}");
        assert_eq!(self.start("succeeds").await.unwrap(), run);
        assert_eq!(self.recover("succeeds").await, run);
        self.follow("succeeds", &run, State::Succeeded).await;
        assert_eq!(self.start("succeeds").await.unwrap(), run);
        self.cancel("succeeds", &run).await;
        self.follow("succeeds", &run, State::Succeeded).await;

        let never_started = self.recover("fails").await;
        println!("{:?}", self.follow("fails", &never_started, State::Failed).await);

        let run = self.start("sleeps").await.unwrap();
        self.follow("sleeps", &run, State::Running).await;
        self.cancel("sleeps", &run).await;
        self.follow("sleeps", &run, State::Cancelled).await;

        let receipts = fs::read_to_string(setting("PEER_RECEIPTS")).unwrap();
        assert_eq!(receipts.lines().count(), 1, "{receipts}");
        assert!(receipts.contains("empty-load"), "{receipts}");

        let Self { network, orchestrator, .. } = self;
        let start = orchestrator.start(network, unknown_job, "key-unknown", &context()).await;
        assert!(matches!(start, Err(Fault::Gone(_))), "{start:?}");
        let status = orchestrator.status(network, &self.job("sleeps").reference, UNKNOWN_ID).await;
        assert!(matches!(status, Err(Fault::Gone(_))), "{status:?}");

        if orchestrator.secret.is_some() {
            let list = Orchestrator { secret: Some("mistyped".into()), ..orchestrator.clone() }.list(network).await;
            println!("{list:?}");
            assert!(matches!(&list, Err(Fault::Refused(cause)) if cause.contains("credentials")), "{list:?}");
        }
    }
}

async fn airflow() -> Peer {
    let peer = Peer::with_jobs(Tool::Airflow, &["fails", "paused", "sleeps", "succeeds"]).await;
    peer.does_what_every_tool_does("unknown").await;

    assert!(peer.job("paused").note.as_ref().unwrap().starts_with("Paused"));
    let run = peer.start("paused").await.unwrap();
    assert!(peer.follow("paused", &run, State::Queued).await.message.unwrap().contains("paused"));
    peer.cancel("paused", &run).await;
    peer.follow("paused", &run, State::Cancelled).await;
    peer
}

#[tokio::test]
#[ignore = "needs the real tool"]
async fn airflow2() {
    airflow().await;
}

#[tokio::test]
#[ignore = "needs the real tool"]
async fn airflow3() {
    let Peer { network, orchestrator, jobs } = airflow().await;

    let request = network.request(reqwest::Method::POST, &orchestrator.url.join("auth/token").unwrap()).await.unwrap();
    let login = json!({ "username": orchestrator.user, "password": orchestrator.secret });
    let answer: Value = request.json(&login).send().await.unwrap().json().await.unwrap();
    let pasted = Orchestrator { user: None, secret: answer["access_token"].as_str().map(Into::into), ..orchestrator };
    assert_eq!(pasted.list(&network).await.unwrap(), jobs);
}

#[tokio::test]
#[ignore = "needs the real tool"]
async fn dagster() {
    let peer = Peer::with_jobs(Tool::Dagster, &["fails", "needs_config", "sleeps", "succeeds"]).await;
    peer.does_what_every_tool_does(&peer.job("fails").reference.replace("fails", "unknown")).await;

    let start = peer.start("needs_config").await;
    assert!(matches!(&start, Err(Fault::Refused(cause)) if cause.contains("run config")), "{start:?}");
    let start =
        peer.orchestrator.start(&peer.network, r#"["removed","__repository__","fails"]"#, "key", &context()).await;
    assert!(matches!(start, Err(Fault::Gone(_))), "{start:?}");

    let Peer { network, orchestrator, jobs } = &peer;
    let sleeps = &peer.job("sleeps").reference;
    let run = orchestrator.start(network, sleeps, "key-early", &context()).await.unwrap();
    let graphql = async |query: String| -> Value {
        let request = network.request(reqwest::Method::POST, &orchestrator.url.join("graphql").unwrap()).await.unwrap();
        request.json(&json!({ "query": query })).send().await.unwrap().json().await.unwrap()
    };
    let status = format!("{{ runOrError(runId: {:?}) {{ ... on Run {{ status }} }} }}", run.id);
    while graphql(status.clone()).await["data"]["runOrError"]["status"] == "QUEUED" {}
    eventually("the cancel", async || match orchestrator.cancel(network, sleeps, &run.id).await {
        Err(Fault::Unreachable(cause)) => Err(cause).inspect_err(|cause| println!("{cause}")),
        settled => Ok(settled),
    })
    .await
    .unwrap();
    peer.follow("sleeps", &run, State::Cancelled).await;

    fs::write(Path::new(&setting("PEER_RECEIPTS")).with_file_name("broken"), "").unwrap();
    graphql("mutation { reloadWorkspace { __typename } }".to_owned()).await;
    let unloaded = eventually("the code location to break", async || {
        let listed = orchestrator.list_again(network, jobs).await.unwrap();
        let is_broken = |job: &Deployment| job.note.as_ref().is_some_and(|note| note.contains("pandas"));
        if listed.iter().all(is_broken) { Ok(listed) } else { Err(format!("{listed:?}")) }
    });
    assert_eq!(unloaded.await.len(), jobs.len());
    let start = orchestrator.start(network, sleeps, "key-broken", &context()).await;
    assert!(matches!(&start, Err(Fault::Unreachable(cause)) if cause.contains("fails to load")), "{start:?}");
}

#[tokio::test]
#[ignore = "needs the real tool"]
async fn prefect() {
    let peer = Peer::with_jobs(Tool::Prefect, &["fails/default", "sleeps/default", "succeeds/default"]).await;
    peer.does_what_every_tool_does(UNKNOWN_ID).await;
}

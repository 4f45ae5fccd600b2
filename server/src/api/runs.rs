use axum::{
    Json, Router,
    http::StatusCode,
    routing::{get, post},
};
use jiff::Timestamp;
use serde::Serialize;
use tidemark_service::{
    NamedRun, Service,
    store::{self, AnomalyId, PipelineId, Right, RunId, RunStatus},
};

use super::{
    pipelines::addressed,
    problem::Answer,
    request::{Caller, List},
};

pub fn routes() -> Router<Service> {
    Router::new()
        .route("/pipelines/{pipeline}/runs", get(of_pipeline).post(start))
        .route("/runs", get(list))
        .route("/runs/{id}", get(one))
        .route("/runs/{id}/cancel", post(cancel))
}

#[derive(Serialize)]
pub struct Run {
    id: RunId,
    /// Its name.
    pipeline: String,
    status: RunStatus,
    error: Option<String>,
    started_by: Option<String>,
    /// The slug.
    monitor: Option<String>,
    connections: Vec<String>,
    streams: Vec<String>,
    anomalies: Vec<AnomalyId>,
    cost: i64,
    requested_at: Timestamp,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    cancelled_by: Option<String>,
    /// The run in its orchestrator.
    link: Option<String>,
    url: String,
}

impl Run {
    pub fn new(caller: &Caller, run: store::Run, pipeline: &str) -> Self {
        Self {
            id: run.id,
            pipeline: pipeline.to_owned(),
            status: run.status,
            error: run.error,
            started_by: run.cause.person,
            monitor: run.cause.monitor,
            connections: run.cause.connections,
            streams: run.cause.streams,
            anomalies: run.cause.anomalies,
            cost: run.cost,
            requested_at: run.requested_at,
            started_at: run.started_at,
            finished_at: run.finished_at,
            cancelled_by: run.cancelled_by,
            link: run.link,
            url: caller.service.link_to(&format!("/e/{}/runs/{}", caller.access.environment().name, run.id)),
        }
    }

    fn named(caller: &Caller, NamedRun { run, pipeline }: NamedRun) -> Self {
        Self::new(caller, run, &pipeline.name)
    }
}

#[derive(Serialize)]
struct WithOutput {
    #[serde(flatten)]
    run: Run,
    output: Option<String>,
}

async fn page(caller: &Caller, pipeline: Option<PipelineId>) -> Answer<Json<List<Run>>> {
    let runs = caller.service.runs(&caller.access, pipeline, caller.query("status")?, caller.paging()?).await?;
    Ok(Json(List::of(runs, |run| Run::named(caller, run))))
}

async fn list(caller: Caller) -> Answer<Json<List<Run>>> {
    page(&caller, None).await
}

async fn of_pipeline(caller: Caller) -> Answer<Json<List<Run>>> {
    page(&caller, Some(addressed(&caller).await?)).await
}

async fn one(caller: Caller) -> Answer<Json<WithOutput>> {
    let run = Run::named(&caller, caller.service.run(&caller.access, caller.id()?).await?);
    Ok(Json(WithOutput { output: caller.service.run_output(&caller.access, run.id).await?, run }))
}

async fn start(caller: Caller) -> Answer<(StatusCode, Json<Run>)> {
    caller.access.require(Right::Runs)?;
    let run = caller.service.start_run(&caller.access, addressed(&caller).await?).await?;
    Ok((StatusCode::CREATED, Json(Run::named(&caller, run))))
}

async fn cancel(caller: Caller) -> Answer<Json<Run>> {
    Ok(Json(Run::named(&caller, caller.service.cancel_run(&caller.access, caller.id()?).await?)))
}

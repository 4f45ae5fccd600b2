//! Runs of pipelines: asking for one, reading it, and cancelling it.

use jiff::Timestamp;
use tidemark_store::{Db, JobKind, Pipeline, Right, Run, RunCause, RunId, RunStatus};

use crate::{Access, Error, Result, Service, credits};

/// Why no run was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    NotDeployed,
    OutOfCredits,
}

#[derive(Debug, Clone)]
pub struct RunSummary {
    pub id: RunId,
    pub pipeline: String,
    pub status: RunStatus,
    pub error: Option<String>,
}

/// Charges, adds the run and schedules its job, all on the caller's transaction.
pub(crate) async fn request(
    db: &mut Db,
    now: Timestamp,
    pipeline: &Pipeline,
    cause: RunCause,
) -> Result<std::result::Result<RunId, Refusal>> {
    if !pipeline.deployed {
        return Ok(Err(Refusal::NotDeployed));
    }
    if !db.spend(&credits::for_run(pipeline, pipeline.price, now)).await? {
        return Ok(Err(Refusal::OutOfCredits));
    }
    let run = Run {
        id: RunId::default(),
        environment_id: pipeline.environment_id,
        pipeline_id: pipeline.id,
        monitor_id: cause.monitor_id,
        status: RunStatus::Queued,
        cause,
        start_key: format!("tidemark-{:032x}", rand::random::<u128>()),
        cost: pipeline.price,
        requested_at: now,
        started_at: None,
        finished_at: None,
        failures: 0,
        outside_id: None,
        link: None,
        error: None,
        cancelled_by: None,
    };
    let id = db.add_run(&run).await?;
    db.schedule(JobKind::Run, id.0, now).await?;
    Ok(Ok(id))
}

impl Service {
    pub async fn run_summary(&self, access: &Access, id: RunId) -> Result<RunSummary> {
        let (environment, mut db) = (access.require(Right::View)?, self.store.read());
        let run = db.run_of(environment, id).await?.ok_or_else(|| Error::missing(format!("run {id}")))?;
        let pipeline = db.pipeline(environment, run.pipeline_id).await?.map(|it| it.name).unwrap_or_default();
        Ok(RunSummary { id, pipeline, status: run.status, error: run.error })
    }

    pub async fn pipeline_names(&self, access: &Access) -> Result<Vec<(tidemark_store::PipelineId, String, bool)>> {
        let pipelines = self.store.read().pipelines(access.require(Right::View)?).await?;
        Ok(pipelines.into_iter().map(|pipeline| (pipeline.id, pipeline.name, pipeline.deployed)).collect())
    }
}

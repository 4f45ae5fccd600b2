use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidemark_core::named_enum;

use crate::{AnomalyId, Db, EnvironmentId, MonitorId, Page, Paging, PipelineId, Result, RunId, db::Conditions};

named_enum! {
    pub enum RunStatus {
        Queued = "queued",
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        Cancelled = "cancelled",
        /// It surely never started.
        Refused = "refused",
        /// It may have run, and the other side cannot tell.
        Unknown = "unknown",
    }
}
stored_by_name!(RunStatus);

impl RunStatus {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// Who or what asked for a run, and what it is for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunCause {
    pub person: Option<String>,
    /// The slug. Where monitors share the run, the first of them.
    pub monitor: Option<String>,
    pub monitor_name: Option<String>,
    pub connections: Vec<String>,
    pub streams: Vec<String>,
    pub anomalies: Vec<AnomalyId>,
}
stored_as_json!(RunCause);

record! {
    pub struct Run {
        pub id: RunId,
        pub environment_id: EnvironmentId,
        pub pipeline_id: PipelineId,
        pub status: RunStatus,
        pub cause: RunCause,
        /// Lets the other side tell a repeated start from a new one.
        pub start_key: String,
        pub cost: i64,
        pub requested_at: Timestamp,
        /// Committed before the start is sent. From then on it may have arrived.
        pub started_at: Option<Timestamp>,
        pub finished_at: Option<Timestamp>,
        /// Calls in a row that the other side did not answer.
        pub failures: i64,
        pub outside_id: Option<String>,
        pub link: Option<String>,
        /// Why it waits, or ended as it did.
        pub error: Option<String>,
        /// Set as soon as someone asks to cancel it.
        pub cancelled_by: Option<String>,
    }
}

impl Db {
    pub async fn add_run(&mut self, run: &Run) -> Result<RunId> {
        self.insert("runs", run).await
    }

    pub async fn save_run(&mut self, run: &Run) -> Result<()> {
        self.update("runs", run).await
    }

    pub async fn run_of(&mut self, environment: EnvironmentId, id: RunId) -> Result<Option<Run>> {
        self.find("runs", "WHERE environment_id = $1 AND id = $2", params![environment, id]).await
    }

    /// For its job, which knows no environment.
    pub async fn run_anywhere(&mut self, id: RunId) -> Result<Option<Run>> {
        self.find("runs", "WHERE id = $1", params![id]).await
    }

    pub async fn runs(
        &mut self,
        environment: EnvironmentId,
        pipeline: Option<PipelineId>,
        status: Option<RunStatus>,
        paging: Paging,
    ) -> Result<Page<Run>> {
        let conditions = Conditions::default()
            .and("environment_id = ?", params![environment])
            .and_some("pipeline_id = ?", pipeline)
            .and_some("status = ?", status);
        let (rest, params) = paging.clauses(conditions, "requested_at");
        Ok(paging.page(self.select("runs", &rest, params).await?, |run: &Run| (run.requested_at, run.id.0)))
    }

    /// The newest of each pipeline.
    pub async fn last_runs(&mut self, environment: EnvironmentId) -> Result<Vec<Run>> {
        let rest = "WHERE id IN (
                        SELECT (SELECT id FROM runs WHERE pipeline_id = p.id ORDER BY requested_at DESC, id DESC LIMIT 1)
                        FROM pipelines p WHERE p.environment_id = $1)";
        self.select("runs", rest, params![environment]).await
    }

    /// Goes by its anomalies, since monitors can share a run. A refused start does not count.
    pub async fn last_run_started_by(&mut self, monitor: MonitorId) -> Result<Option<Timestamp>> {
        let sql = "SELECT MAX(r.requested_at) FROM anomalies a JOIN runs r ON r.id = a.run_id
                   WHERE a.monitor_id = $1 AND r.status <> 'refused'";
        self.one(sql, params![monitor]).await
    }

    pub async fn run_output(&mut self, run: RunId) -> Result<Option<String>> {
        self.first("SELECT output FROM run_outputs WHERE run_id = $1", params![run]).await
    }

    pub async fn save_run_output(&mut self, run: RunId, output: &str) -> Result<()> {
        let sql =
            "INSERT INTO run_outputs (run_id, output) VALUES ($1, $2) ON CONFLICT (run_id) DO UPDATE SET output = $2";
        self.execute(sql, params![run, output]).await
    }

    /// The runs themselves are small and stay, since anomalies point to them.
    pub async fn forget_run_outputs_before(&mut self, environment: EnvironmentId, cutoff: Timestamp) -> Result<()> {
        let sql = "DELETE FROM run_outputs
                   WHERE run_id IN (SELECT id FROM runs WHERE environment_id = $1 AND finished_at < $2)";
        self.execute(sql, params![environment, cutoff]).await
    }
}

//! What can be started, and the orchestrators that some of it is read from.

use jiff::Timestamp;
use tidemark_core::named_enum;

use crate::{Db, EnvironmentId, OrchestratorId, PipelineId, Result};

named_enum! {
    pub enum PipelineKind {
        Command = "command",
        Http = "http",
        Orchestrated = "orchestrator",
    }
}
stored_by_name!(PipelineKind);

record! {
    pub struct Pipeline {
        pub id: PipelineId,
        pub environment_id: EnvironmentId,
        pub name: String,
        pub kind: PipelineKind,
        pub deployed: bool,
        /// In credits, for each run.
        pub price: i64,
        pub orchestrator_id: Option<OrchestratorId>,
        /// What its orchestrator knows it by. For a command, the environment's name in the settings file.
        pub reference: String,
        /// What it runs, for people. It holds no secret.
        pub summary: String,
        pub note: Option<String>,
        pub sealed_call: Option<String>,
    }
}

impl Pipeline {
    pub const DEFAULT_PRICE: i64 = 1;

    pub fn new(environment_id: EnvironmentId, kind: PipelineKind, name: &str) -> Self {
        Self {
            id: PipelineId::default(),
            environment_id,
            name: name.to_owned(),
            kind,
            deployed: true,
            price: Self::DEFAULT_PRICE,
            orchestrator_id: None,
            reference: String::new(),
            summary: String::new(),
            note: None,
            sealed_call: None,
        }
    }
}

record! {
    pub struct StoredOrchestrator {
        pub id: OrchestratorId,
        pub environment_id: EnvironmentId,
        pub name: String,
        pub tool: String,
        pub url: String,
        pub user_name: Option<String>,
        pub sealed_secret: Option<String>,
        /// When its list was last read.
        pub read_at: Option<Timestamp>,
        /// Why the last try to read it failed.
        pub error: Option<String>,
        /// Whether its syncs are read as reports. Only Airbyte has any.
        pub reads_syncs: bool,
        /// Where the next read of them starts.
        pub syncs_from: Option<Timestamp>,
        /// Why the last read of them failed or fell short.
        pub syncs_note: Option<String>,
    }
}

impl Db {
    /// By name, deployed or not.
    pub async fn pipelines(&mut self, environment: EnvironmentId) -> Result<Vec<Pipeline>> {
        self.select("pipelines", "WHERE environment_id = $1 ORDER BY LOWER(name), id", params![environment]).await
    }

    pub async fn pipeline(&mut self, environment: EnvironmentId, id: PipelineId) -> Result<Option<Pipeline>> {
        self.find("pipelines", "WHERE environment_id = $1 AND id = $2", params![environment, id]).await
    }

    pub async fn pipeline_named(&mut self, environment: EnvironmentId, name: &str) -> Result<Option<Pipeline>> {
        self.find("pipelines", "WHERE environment_id = $1 AND name = $2", params![environment, name]).await
    }

    /// Adds it if it has no id yet.
    pub async fn save_pipeline(&mut self, pipeline: &Pipeline) -> Result<PipelineId> {
        if pipeline.id == PipelineId::default() {
            return self.insert("pipelines", pipeline).await;
        }
        self.update("pipelines", pipeline).await.map(|()| pipeline.id)
    }

    pub async fn orchestrators(&mut self, environment: EnvironmentId) -> Result<Vec<StoredOrchestrator>> {
        self.select("orchestrators", "WHERE environment_id = $1 ORDER BY LOWER(name), id", params![environment]).await
    }

    pub async fn orchestrator(&mut self, id: OrchestratorId) -> Result<Option<StoredOrchestrator>> {
        self.find("orchestrators", "WHERE id = $1", params![id]).await
    }

    /// Adds it if it has no id yet.
    pub async fn save_orchestrator(&mut self, orchestrator: &StoredOrchestrator) -> Result<OrchestratorId> {
        if orchestrator.id == OrchestratorId::default() {
            return self.insert("orchestrators", orchestrator).await;
        }
        self.update("orchestrators", orchestrator).await.map(|()| orchestrator.id)
    }

    /// Undeploys its pipelines.
    pub async fn delete_orchestrator(&mut self, id: OrchestratorId) -> Result<()> {
        let sql =
            "UPDATE pipelines SET deployed = FALSE, orchestrator_id = NULL, note = NULL WHERE orchestrator_id = $1";
        self.execute(sql, params![id]).await?;
        self.execute("DELETE FROM orchestrators WHERE id = $1", params![id]).await
    }
}

//! OpenLineage runs, kept between their events.

use jiff::Timestamp;

use crate::{Db, EnvironmentId, LineageRunId, Result, db::Conditions};

const IDS_PER_QUERY: usize = 200;

record! {
    pub struct LineageRun {
        pub id: LineageRunId,
        pub environment_id: EnvironmentId,
        pub run_id: String,
        /// The run that it is a step of.
        pub part_of: Option<String>,
        /// JSON, which the connector reads.
        pub known: String,
        pub heard_at: Timestamp,
    }
}

impl Db {
    pub async fn lineage_run(&mut self, id: LineageRunId) -> Result<Option<LineageRun>> {
        self.find("lineage_runs", "WHERE id = $1", params![id]).await
    }

    pub async fn lineage_run_named(&mut self, environment: EnvironmentId, run_id: &str) -> Result<Option<LineageRun>> {
        self.find("lineage_runs", "WHERE environment_id = $1 AND run_id = $2", params![environment, run_id]).await
    }

    pub async fn lineage_steps(&mut self, environment: EnvironmentId, of: &[String]) -> Result<Vec<LineageRun>> {
        let mut steps = Vec::new();
        for some in of.chunks(IDS_PER_QUERY) {
            let conditions =
                Conditions::default().and("environment_id = ?", params![environment]).and_in("part_of", some);
            steps.extend(self.select("lineage_runs", &conditions.sql(), conditions.params).await?);
        }
        Ok(steps)
    }

    /// Adds it if it has no id yet.
    pub async fn save_lineage_run(&mut self, run: &LineageRun) -> Result<()> {
        if run.id == LineageRunId::default() {
            return self.insert::<_, LineageRunId>("lineage_runs", run).await.map(drop);
        }
        self.update("lineage_runs", run).await
    }

    pub async fn delete_lineage_runs_before(&mut self, cutoff: Timestamp) -> Result<()> {
        self.execute("DELETE FROM lineage_runs WHERE heard_at < $1", params![cutoff]).await
    }
}

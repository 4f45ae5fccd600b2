//! OpenLineage. Events build up runs, in any order, and a run that has ended becomes a sync with its steps.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use tidemark_connectors::reports::openlineage::{DEEPEST, Family, Run};
use tidemark_store::{Job, JobKind, LineageRun, LineageRunId, NamedAnomaly, Right};

use crate::{Access, Error, Result, Service, ledger::Ledger};

/// Airflow sends a DAG's end and its last task's from two processes, so either may come first.
const WAIT_FOR_STEPS: SignedDuration = SignedDuration::from_secs(30);

fn run_of(stored: &LineageRun) -> Result<Run> {
    serde_json::from_str(&stored.known).map_err(Error::internal)
}

impl Service {
    pub async fn report_lineage(&self, access: &Access, runs: Vec<Run>) -> Result<Vec<NamedAnomaly>> {
        let mut ledger = self.ledger(access.require(Right::Report)?).await?;
        let ids: Vec<_> = runs.iter().map(|run| run.id.clone()).collect();
        for run in runs {
            ledger.remember(run).await?;
        }
        let mut heads = BTreeMap::new();
        for id in ids {
            heads.extend(ledger.head_of(id).await?.map(|head| (head.id, head)));
        }
        let mut syncs = Vec::new();
        for head in heads.into_values() {
            match ledger.ended_family(&head).await? {
                Some(family) if family.has_open_parts() => {
                    ledger.db.schedule(JobKind::Lineage, head.id.0, ledger.now + WAIT_FOR_STEPS).await?;
                }
                family => syncs.extend(family.and_then(|family| family.sync())),
            }
        }
        ledger.ingest(syncs).await?;
        ledger.commit_with_opened().await
    }

    /// Gives up waiting for a run's steps.
    pub(crate) async fn conclude_lineage(&self, job: &Job) -> Result<()> {
        let Some(head) = self.store.read().lineage_run(LineageRunId(job.subject)).await? else {
            return self.put_down(job, None).await;
        };
        let mut ledger = self.ledger(head.environment_id).await?;
        if !ledger.db.finish_job(job, None).await? {
            return Ok(());
        }
        let sync = ledger.ended_family(&head).await?.and_then(|family| family.sync());
        ledger.ingest(Vec::from_iter(sync)).await?;
        ledger.commit().await
    }
}

impl Ledger {
    async fn remember(&mut self, mut run: Run) -> Result<()> {
        let stored = self.db.lineage_run_named(self.environment.id, &run.id).await?;
        if let Some(stored) = &stored {
            run.merge(run_of(stored)?);
        }
        let merged = LineageRun {
            id: stored.map(|stored| stored.id).unwrap_or_default(),
            environment_id: self.environment.id,
            part_of: run.part_of().map(str::to_owned),
            known: serde_json::to_string(&run).map_err(Error::internal)?,
            run_id: run.id,
            heard_at: self.now,
        };
        Ok(self.db.save_lineage_run(&merged).await?)
    }

    /// None until the outermost run has been heard of.
    async fn head_of(&mut self, mut id: String) -> Result<Option<LineageRun>> {
        for _ in 0..=DEEPEST {
            match self.db.lineage_run_named(self.environment.id, &id).await? {
                Some(LineageRun { part_of: Some(whole), .. }) => id = whole,
                head => return Ok(head),
            }
        }
        Ok(None)
    }

    async fn ended_family(&mut self, head: &LineageRun) -> Result<Option<Family>> {
        let mut family = Family { head: run_of(head)?, parts: Vec::new() };
        if !family.head.has_ended() {
            return Ok(None);
        }
        let mut level = vec![head.run_id.clone()];
        for _ in 0..DEEPEST {
            for step in self.db.lineage_steps(self.environment.id, &std::mem::take(&mut level)).await? {
                family.parts.push(run_of(&step)?);
                level.push(step.run_id);
            }
        }
        Ok(Some(family))
    }
}

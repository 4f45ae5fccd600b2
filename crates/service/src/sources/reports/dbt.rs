//! Keeps the results of dbt's models, tests and sources, and has Data tests judge them.

use std::collections::HashMap;

use tidemark_connectors::reports::dbt::Results;
use tidemark_core::{dbt::ResultKind, lineage::Lineage};
use tidemark_store::{AssetKind, DbtNode, Outcome, Resolution, SyncId, Within};

use crate::{Result, base::transaction::Transaction, sources::built_ins::data_tests::Judging};

const RESULTS_KEPT: usize = 60;
const NODES_AT_ONCE: usize = 500;

impl Transaction {
    /// A result that is no newer than its node's latest says nothing, so a file can be sent twice.
    pub(crate) async fn keep_results(
        &mut self,
        connection: &str,
        sync: Option<SyncId>,
        results: Results,
    ) -> Result<()> {
        let connection = match self.db.connection_named(self.environment.id, connection).await? {
            Some(known) => known,
            None => self.db.add_asset(self.environment.id, AssetKind::Connection, None, connection).await?,
        };
        let (connection_id, map) = (connection.id, self.service.clone().map(&mut self.db, &self.environment).await?);
        self.db.is_map_stale |= !map.dbt_connections.contains(&connection_id);
        let mut judging = Judging::load(self, connection).await?;
        for some in Vec::from_iter(results).chunks(NODES_AT_ONCE) {
            let known =
                self.db.dbt_nodes_among(connection_id, &Vec::from_iter(some.iter().map(|(id, _)| id.as_str()))).await?;
            let mut known: HashMap<_, _> = known.into_iter().map(|node| (node.node.clone(), node)).collect();
            let mut nodes = Vec::new();
            for (id, latest) in some.iter().cloned() {
                let (before, Some(kind)) = (known.remove(&id), ResultKind::of(&id)) else { continue };
                if before.as_ref().is_some_and(|before| before.latest.at >= latest.at) {
                    continue;
                }
                let mut history = before.map(|before| before.history).unwrap_or_default();
                history.push((latest.at.as_second(), latest.status, latest.figure));
                history.drain(..history.len().saturating_sub(RESULTS_KEPT));
                let table_name = map.place_of_test(&id).map(|place| map.places[place].name.clone());
                let column_name = map.lineage.tests.get(&id).and_then(|test| test.column.clone());
                let status = latest.status;
                nodes.push(DbtNode { connection_id, node: id, kind, status, table_name, column_name, latest, history });
            }
            self.db.save_dbt_nodes(&nodes).await?;
            for node in &nodes {
                judging.judge(self, node, sync).await?;
            }
        }
        judging.save(self).await
    }

    /// What was in a manifest `before`, and is in none now, will have no more results.
    pub(crate) async fn forget_removed(&mut self, before: &Lineage) -> Result<()> {
        let after = self.service.clone().lineage(&mut self.db, &self.environment).await?;
        let is_in = |lineage: &Lineage, id: &str| lineage.tests.contains_key(id) || lineage.node_of(id).is_some();
        let is_removed = |id: &str| !is_in(&after, id) && is_in(before, id);
        for connection in self.db.dbt_connections(self.environment.id).await? {
            let all = self.db.dbt_statuses(connection).await?;
            let removed = Vec::from_iter(all.iter().map(|(id, ..)| id.as_str()).filter(|id| is_removed(id)));
            let within = Within { monitor: None, root: Some(connection) };
            for found in self.db.unresolved_anomalies(self.environment.id, within).await? {
                if found.test.as_deref().is_some_and(is_removed) {
                    self.abandon(found.anomaly, Resolution::SwitchedOff, "Tidemark").await?;
                }
            }
            let tests = self.db.tests_of(connection).await?;
            let mut series = self.db.series_under(&[connection]).await?;
            series.retain(|series| tests.iter().any(|test| test.id == series.asset_id && is_removed(&test.name)));
            series.iter_mut().for_each(|series| (series.outcome, series.reason) = (Outcome::Ok, None));
            self.db.save_series(&series).await?;
            self.db.delete_dbt_nodes(connection, &removed).await?;
        }
        Ok(())
    }
}

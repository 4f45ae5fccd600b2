//! An incident's first message waits a little for related checks that are under way, which may find its cause.

use std::{collections::HashSet, sync::Arc};

use jiff::SignedDuration;
use tidemark_store::{JobKind, NamedAnomaly, Subject};

use crate::{Result, base::transaction::Transaction, evaluate::map::Map};

pub const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(30);
pub const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(1);

/// The places that are being checked, and all that lie upstream or downstream of those.
pub struct UnderWay(Option<(Arc<Map>, HashSet<usize>)>);

impl UnderWay {
    pub async fn load(tx: &mut Transaction) -> Result<Self> {
        let (environment, now) = (tx.environment.id, tx.now);
        let (checks, passes) =
            (tx.db.jobs_under_way(JobKind::Check, now).await?, tx.db.jobs_under_way(JobKind::Watch, now).await?);
        if checks.is_empty() && passes.is_empty() {
            return Ok(Self(None));
        }
        let (mut map, mut places) = (tx.service.clone().map(&mut tx.db, &tx.environment).await?, Vec::new());
        let checks = HashSet::<i64>::from_iter(checks);
        for (_, definition) in tx.db.definitions(environment).await?.iter().filter(|(id, _)| checks.contains(&id.0)) {
            if let Subject::Table { warehouse, table, .. } = &definition.subject {
                places.push(map.place_of_table(*warehouse, table));
            }
        }
        for watch in tx.db.watches(environment).await?.iter().filter(|watch| passes.contains(&watch.id.0)) {
            let tables = tx.db.tables_of(watch.warehouse_id).await?;
            places.extend(
                tables.iter().filter(|table| table.is_in(watch)).filter_map(|table| map.place_of_asset(table.id)),
            );
        }
        let related = [map.graph.upstream(&places), map.graph.downstream(&places), places].concat();
        Ok(Self(Some((map, HashSet::from_iter(related)))))
    }

    pub fn bears_on(&mut self, anomalies: &[NamedAnomaly]) -> bool {
        let Self(Some((map, related))) = self else { return false };
        anomalies.iter().any(|found| related.contains(&map.place_of(found)))
    }
}

//! An anomaly has the labels of what it is about, and those of its monitor.

use std::{collections::HashMap, sync::Arc};

use tidemark_core::{Labels, Severity};
use tidemark_store::{Monitor, MonitorId, NamedAnomaly, Scope, Within};

use crate::{
    Result,
    base::transaction::Transaction,
    evaluate::map::{Map, PlaceKind},
    sources::built_ins::data_tests,
};

/// The most particular come first: a custom monitor's or a test's, the table's, the connection's, a built-in monitor's.
pub fn labels_of(map: &mut Arc<Map>, monitor: &Monitor, found: &NamedAnomaly) -> Labels {
    let place = map.place_of(found);
    let own = Labels { severity: data_tests::is_warning(found).then_some(Severity::Low), ..Labels::default() };
    let others = [
        Some(&monitor.labels).filter(|_| monitor.is_custom()),
        found.test.as_ref().and_then(|id| map.lineage.tests.get(id)).map(|test| &test.labels),
        Some(&map.labels_at(place)),
        map.asset_labels.get(&found.anomaly.root_id),
        Some(&monitor.labels),
    ];
    others.into_iter().flatten().fold(own, Labels::over)
}

impl Transaction {
    pub(super) async fn label_anomalies(&mut self, map: &mut Arc<Map>, anomalies: &[NamedAnomaly]) -> Result<()> {
        let mut monitors = HashMap::<MonitorId, Option<Monitor>>::new();
        for found in anomalies {
            let id = found.anomaly.monitor_id;
            if !monitors.contains_key(&id) {
                monitors.extend([(id, self.db.monitor(id).await?)]);
            }
            let labels = monitors[&id].as_ref().map(|monitor| labels_of(map, monitor, found));
            if let Some(labels) = labels.filter(|labels| *labels != found.incident.labels) {
                self.db.label_anomaly(found.anomaly.id, &labels).await?;
            }
        }
        Ok(())
    }

    /// After labels have changed. Unresolved anomalies follow, and so do maintenance windows that go by tags.
    pub(crate) async fn follow_labels(&mut self) -> Result<()> {
        let mut map = self.service.clone().map(&mut self.db, &self.environment).await?;
        let unresolved = self.db.unresolved_anomalies(self.environment.id, Within::default()).await?;
        self.label_anomalies(&mut map, &unresolved).await?;
        let before = self.environment.maintenance.clone();
        for (number, window) in before.iter().enumerate().filter(|(_, window)| !window.scope.tags.is_empty()) {
            self.environment.maintenance[number].scope.tagged = Some(self.tagged(&map, &window.scope.tags).await?);
        }
        if self.environment.maintenance != before {
            self.db.save_environment(&self.environment).await?;
            self.reset_deadlines(None).await?;
        }
        if self.environment.routes.is_empty() { Ok(()) } else { self.reconsider_incidents().await }
    }

    /// What has one of the tags.
    pub(crate) async fn tagged(&mut self, map: &Map, tags: &[String]) -> Result<Box<Scope>> {
        let (id, has_one) = (self.environment.id, |labels: &Labels| tags.iter().any(|tag| labels.has_tag(tag)));
        let connections = self.db.connection_names(id).await?.into_iter().map(|(id, _)| id);
        let is_table = |place: &usize| map.places[*place].kind != PlaceKind::Connection;
        let tables = (0..map.places.len()).filter(|place| is_table(place) && has_one(&map.labels_at(*place)));
        Ok(Box::new(Scope {
            connections: connections.filter(|id| map.asset_labels.get(id).is_some_and(has_one)).collect(),
            tables: tables.map(|place| map.places[place].name.clone()).collect(),
            monitors: self.db.monitors(id).await?.iter().filter(|it| has_one(&it.labels)).map(|it| it.id).collect(),
            ..Scope::default()
        }))
    }
}

//! The labels that apply to each monitor, table and connection, and which monitors code manages.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tidemark_core::Labels;
use tidemark_store::{AssetId, CodeSection, MonitorId, Right, Subject};

use crate::{
    Access, Result, Service,
    config::labels::Labelled,
    evaluate::{map::Map, monitor_by_slug, root_named},
};

#[derive(Debug, Clone)]
pub struct Ownership {
    map: Arc<Map>,
    /// Each one's own labels, and those that it inherits.
    of_monitors: HashMap<MonitorId, (Labels, Labels)>,
    /// The table that each custom monitor measures.
    pub tables: HashMap<MonitorId, String>,
    pub owners: BTreeSet<String>,
    pub tags: BTreeSet<String>,
    pub has_severities: bool,
    /// The monitors that code manages.
    pub managed: BTreeSet<MonitorId>,
}

impl Map {
    /// A watched table's or a connection's own labels, and those that it inherits.
    fn labels_of_asset(&self, id: AssetId) -> (Labels, Labels) {
        let inherited = self.place_of_asset(id).map(|place| self.inherited_labels(place));
        (self.asset_labels.get(&id).cloned().unwrap_or_default(), inherited.unwrap_or_default())
    }

    pub(super) fn effective_labels(&self, id: AssetId) -> Labels {
        let (own, inherited) = self.labels_of_asset(id);
        own.over(&inherited)
    }
}

impl Ownership {
    /// Of a watched table or a connection.
    pub fn of_asset(&self, id: AssetId) -> Labels {
        self.map.effective_labels(id)
    }

    pub fn of_monitor(&self, id: MonitorId) -> Labels {
        self.of_monitors.get(&id).map(|(own, inherited)| own.clone().over(inherited)).unwrap_or_default()
    }
}

impl Service {
    #[crate::boxed]
    pub async fn ownership(&self, access: &Access) -> Result<Ownership> {
        let (id, environment, mut db) = (access.require(Right::View)?, access.stored_environment(), self.store.read());
        let (map, monitors) = (self.map(&mut db, environment).await?, db.monitors(id).await?);
        let of_monitors = monitors.iter().map(|it| (it.id, (it.labels.clone(), Labels::default()))).collect();
        let (tables, owners, tags) = Default::default();
        // dbt's warnings have one.
        let has_severities = !environment.lineage_stamp.is_empty();
        let managed = db.managed(id, CodeSection::Monitors).await?.iter().map(|it| MonitorId(it.subject)).collect();
        let mut all = Ownership { map: map.clone(), of_monitors, tables, owners, tags, has_severities, managed };
        for (monitor, definition) in db.definitions(id).await? {
            let Subject::Table { warehouse, table, .. } = definition.subject else { continue };
            if let Some(place) = map.known_table(warehouse, &table) {
                all.of_monitors.entry(monitor).or_default().1 = map.labels_at(place);
            }
            all.tables.insert(monitor, table);
        }
        let in_use = monitors.into_iter().map(|monitor| monitor.labels).chain(map.labels_in_use.iter().cloned());
        for Labels { owner, tags, severity, .. } in in_use {
            all.has_severities |= severity.is_some();
            all.owners.extend(owner);
            all.tags.extend(tags);
        }
        // Filters and rules ignore case.
        for names in [&mut all.owners, &mut all.tags] {
            let mut seen = BTreeSet::new();
            names.retain(|name| seen.insert(name.to_lowercase()));
        }
        Ok(all)
    }

    /// Its name, its own labels, and those that it inherits.
    #[crate::boxed]
    pub async fn labels_of(&self, access: &Access, what: &Labelled) -> Result<(String, Labels, Labels)> {
        let (mut all, environment, mut db) =
            (self.ownership(access).await?, access.environment().id, self.store.read());
        let (name, labels) = match what {
            Labelled::Monitor(slug) => {
                let monitor = monitor_by_slug(&mut db, environment, slug).await?;
                (monitor.name, all.of_monitors.remove(&monitor.id))
            }
            Labelled::Root(name) => {
                let root = root_named(&mut db, environment, name).await?;
                (root.name, Some(all.map.labels_of_asset(root.id)))
            }
        };
        let (own, inherited) = labels.unwrap_or_default();
        Ok((name, own, inherited))
    }
}

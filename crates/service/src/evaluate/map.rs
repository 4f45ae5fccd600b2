//! One graph of an environment: its lineage, with its watched tables, streams and connections in their places.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use tidemark_core::{
    Labels,
    lineage::{Graph, Lineage, NodeKind, name_parts},
    tables::unquoted,
    words,
};
use tidemark_store::{AssetId, Db, Environment, NamedAnomaly, Subject, WarehouseId};

use super::landings::{Landings, StreamName};
use crate::{Error, Result, Service};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PlaceKind {
    Node(NodeKind),
    Table,
    Connection,
    /// A custom monitor on a saved query.
    Query,
}

/// A node of the graph.
#[derive(Debug, Clone)]
pub struct Place {
    pub name: String,
    pub kind: PlaceKind,
    /// The watched table, or the connection.
    pub asset: Option<AssetId>,
}

#[derive(Debug, Clone)]
pub struct Map {
    pub landings: Arc<Landings>,
    pub dbt_connections: Vec<AssetId>,
    /// Each different set that a person or dbt has given.
    pub labels_in_use: Vec<Labels>,
    /// Its nodes are the first places.
    pub lineage: Arc<Lineage>,
    pub graph: Graph,
    pub places: Vec<Place>,
    /// Those that people gave.
    pub asset_labels: HashMap<AssetId, Labels>,
    by_asset: HashMap<AssetId, usize>,
    /// Watched or measured, by warehouse and by the name in lower case without quotes.
    by_table: Arc<HashMap<(WarehouseId, Vec<String>), usize>>,
    /// The connection that loads each place, where it is not dbt.
    loaders: HashMap<usize, AssetId>,
}

fn key_of(name: &str) -> Vec<String> {
    name_parts(&name.to_lowercase())
}

impl Service {
    pub(crate) async fn lineage(&self, db: &mut Db, environment: &Environment) -> Result<Arc<Lineage>> {
        let (id, stamp, now) = (environment.id, &environment.lineage_stamp, self.now());
        match self.memory.recall(id.0, stamp, now) {
            Some(known) => Ok(known),
            None => Ok(self.memory.keep(id.0, stamp, now, Lineage::of(db.descriptions(id).await?), 0)),
        }
    }

    #[crate::boxed]
    pub(crate) async fn map(&self, db: &mut Db, environment: &Environment) -> Result<Arc<Map>> {
        if db.is_map_stale {
            return self.read_map(db, environment).await.map(Arc::new);
        }
        let environment = db.environment(environment.id).await?.ok_or_else(|| Error::missing("such environment"))?;
        let (id, stamp, now) = (environment.id.0, environment.map_stamp, self.now());
        match self.memory.recall(id, stamp, now) {
            Some(known) => Ok(known),
            None => Ok(self.memory.keep(id, stamp, now, self.read_map(db, &environment).await?, 0)),
        }
    }

    async fn read_map(&self, db: &mut Db, environment: &Environment) -> Result<Map> {
        let (lineage, landings) =
            (self.lineage(db, environment).await?, Arc::new(Landings::load(db, environment).await?));
        let places = lineage.nodes.iter().map(|node| Place {
            name: node.label(),
            kind: PlaceKind::Node(node.kind),
            asset: None,
        });
        let (by_asset, by_table, loaders) = Default::default();
        let (graph, places, asset_labels) =
            (lineage.graph.clone(), places.collect(), db.asset_labels(environment.id).await?);
        let (dbt_connections, mut seen) = (db.dbt_connections(environment.id).await?, std::collections::HashSet::new());
        let in_use = lineage.nodes.iter().map(|node| &node.labels).chain(asset_labels.values());
        let labels_in_use = in_use.filter(|it| seen.insert((&it.owner, &it.tags, it.severity))).cloned().collect();
        let mut map = Map {
            landings: landings.clone(),
            dbt_connections: dbt_connections.clone(),
            labels_in_use,
            lineage,
            graph,
            places,
            asset_labels,
            by_asset,
            by_table,
            loaders,
        };
        map.add_tables(&landings);
        if !landings.streams.is_empty() {
            let connections = db.connection_names(environment.id).await?.into_iter().map(|(id, name)| (name, id));
            map.add_streams(&landings, &connections.collect(), &dbt_connections);
        }
        Ok(map)
    }
}

impl Map {
    fn add(&mut self, name: &str, kind: PlaceKind, asset: Option<AssetId>) -> usize {
        self.places.push(Place { name: name.to_owned(), kind, asset });
        self.graph.add_node()
    }

    /// A node that two watched tables fit is neither's.
    fn add_tables(&mut self, landings: &Landings) {
        let node_of =
            |schema: &str, name: &str| self.lineage.table_named(&[unquoted(schema), unquoted(name)], |_| true);
        let nodes = Vec::from_iter(landings.tables.iter().map(|table| node_of(&table.schema_name, &table.bare_name)));
        let mut claims = HashMap::<_, usize>::new();
        nodes.iter().for_each(|node| *claims.entry(*node).or_default() += 1);
        for (table, node) in landings.tables.iter().zip(nodes) {
            let place = node.filter(|_| claims[&node] == 1).unwrap_or_else(|| self.add("", PlaceKind::Table, None));
            (self.places[place].name, self.places[place].asset) = (table.name.clone(), Some(table.id));
            self.by_asset.insert(table.id, place);
            for name in [&table.name, &format!("{}.{}", table.schema_name, table.bare_name)] {
                Arc::make_mut(&mut self.by_table).insert((table.warehouse_id, key_of(name)), place);
            }
        }
    }

    fn add_streams(&mut self, landings: &Landings, connections: &HashMap<String, AssetId>, of_dbt: &[AssetId]) {
        let is_dbts = |stream: &StreamName| connections.get(&stream.connection).is_some_and(|id| of_dbt.contains(id));
        let mut namesakes = HashMap::<_, usize>::new();
        landings.streams.iter().filter(|it| !is_dbts(it)).for_each(|it| *namesakes.entry(&it.stream).or_default() += 1);
        for stream in &landings.streams {
            let Some(connection) = connections.get(&stream.connection).copied() else { continue };
            let (parts, landing) =
                (name_parts(&stream.stream), landings.table_of(stream.id).map(|it| self.by_asset[&it.id]));
            // A bare name is no reason to think that a loader writes one of dbt's models.
            let may_be_loaded = |kind| parts.len() > 1 || kind >= NodeKind::Source;
            let place = match is_dbts(stream) {
                true => self.lineage.model_named(&stream.stream).or(landing),
                false => landing.or_else(|| {
                    self.lineage
                        .table_named(&parts, may_be_loaded)
                        .filter(|_| parts.len() > 1 || namesakes[&stream.stream] == 1)
                }),
            };
            let place = self.stream((stream.id, &stream.stream), (connection, &stream.connection), place);
            self.loaders.extend((!is_dbts(stream)).then_some((place, connection)));
        }
    }

    pub fn place_of_connection(self: &mut Arc<Self>, id: AssetId, name: &str) -> usize {
        self.place_of_asset(id).unwrap_or_else(|| Arc::make_mut(self).connection(id, name))
    }

    fn connection(&mut self, id: AssetId, name: &str) -> usize {
        let place = self.place_of_asset(id).unwrap_or_else(|| self.add(name, PlaceKind::Connection, Some(id)));
        *self.by_asset.entry(id).or_insert(place)
    }

    fn stream(&mut self, (id, name): (AssetId, &str), connection: (AssetId, &str), place: Option<usize>) -> usize {
        let place = place.unwrap_or_else(|| self.add(name, PlaceKind::Table, None));
        let connection = self.connection(connection.0, connection.1);
        self.graph.add_edge(connection, place);
        *self.by_asset.entry(id).or_insert(place)
    }

    /// Of a watched table, a stream or a connection.
    pub fn place_of_asset(&self, id: AssetId) -> Option<usize> {
        self.by_asset.get(&id).copied()
    }

    /// Of what a custom monitor measures, if that is watched or in the lineage.
    pub fn known_table(&self, warehouse: WarehouseId, name: &str) -> Option<usize> {
        let key = (warehouse, key_of(name));
        // A node that is another warehouse's watched table is not this one.
        let is_free = |node: &usize| key.1.len() > 2 || self.places[*node].asset.is_none();
        self.by_table.get(&key).copied().or_else(|| self.lineage.table_named(&key.1, |_| true).filter(is_free))
    }

    pub fn place_of_table(self: &mut Arc<Self>, warehouse: WarehouseId, name: &str) -> usize {
        self.known_table(warehouse, name).unwrap_or_else(|| {
            let map = Arc::make_mut(self);
            let place = map.add(name, PlaceKind::Table, None);
            *Arc::make_mut(&mut map.by_table).entry((warehouse, key_of(name))).or_insert(place)
        })
    }

    /// Of the table that a test or a source's freshness is on.
    pub fn place_of_test(&self, id: &str) -> Option<usize> {
        self.lineage.node_of(self.lineage.tests.get(id).and_then(|test| test.on.as_deref()).unwrap_or(id))
    }

    /// The map is shared, and is copied only if the place must be added.
    pub fn place_of(self: &mut Arc<Self>, found: &NamedAnomaly) -> usize {
        if let Some(Subject::Table { warehouse, table, .. }) = &found.subject {
            return self.place_of_table(*warehouse, table);
        }
        if let Some(place) = self.known_place_of(found) {
            return place;
        }
        let (map, root) = (Arc::make_mut(self), found.anomaly.root_id);
        match (&found.connection, found.stream.as_ref().or(found.test.as_ref())) {
            (Some(connection), Some(name)) => map.stream((found.asset_id, name), (root, connection), None),
            (Some(connection), None) => map.connection(root, connection),
            (None, _) => {
                let place =
                    map.place_of_asset(root).unwrap_or_else(|| map.add(&found.monitor_name, PlaceKind::Query, None));
                *map.by_asset.entry(root).or_insert(place)
            }
        }
    }

    pub fn known_place_of(&self, found: &NamedAnomaly) -> Option<usize> {
        match &found.subject {
            Some(Subject::Table { warehouse, table, .. }) => self.known_table(*warehouse, table),
            _ => found
                .test
                .as_ref()
                .and_then(|id| self.place_of_test(id))
                .or(self.place_of_asset(found.asset_id))
                .or_else(|| {
                    self.place_of_asset(found.anomaly.root_id)
                        .filter(|_| found.stream.is_none() && found.test.is_none())
                }),
        }
    }

    /// What a place has from dbt, and from the connection that loads it.
    pub fn inherited_labels(&self, place: usize) -> Labels {
        let of_dbt = self.lineage.nodes.get(place).map(|node| node.labels.clone()).unwrap_or_default();
        self.loaders.get(&place).and_then(|id| self.asset_labels.get(id)).into_iter().fold(of_dbt, Labels::over)
    }

    pub fn labels_at(&self, place: usize) -> Labels {
        let own = self.places[place].asset.and_then(|id| self.asset_labels.get(&id));
        own.cloned().unwrap_or_default().over(&self.inherited_labels(place))
    }

    /// The tables and exposures that have a fault or lie downstream of one, apart from the cause's own: "6 tables and 1 dashboard".
    pub fn affected(&self, cause: usize, faulty: &[usize]) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        let faulty = Vec::from_iter(BTreeSet::from_iter(faulty.iter().copied()));
        for place in faulty.iter().copied().chain(self.graph.downstream(&faulty)).filter(|place| *place != cause) {
            let noun = match self.places[place].kind {
                PlaceKind::Connection | PlaceKind::Query => continue,
                PlaceKind::Node(NodeKind::Exposure) => {
                    let is_countable = |sort: &&str| ["dashboard", "notebook", "application"].contains(sort);
                    self.lineage.nodes[place].sort.as_deref().filter(is_countable).unwrap_or("exposure")
                }
                PlaceKind::Node(_) if self.lineage.nodes[place].table.is_empty() => continue,
                PlaceKind::Node(_) | PlaceKind::Table => "table",
            };
            *counts.entry((noun != "table", noun)).or_default() += 1;
        }
        let mut parts = Vec::from_iter(counts.into_iter().map(|((_, noun), count)| words::count(count as f64, noun)));
        let last = parts.pop()?;
        Some(if parts.is_empty() { last } else { format!("{} and {last}", parts.join(", ")) })
    }
}

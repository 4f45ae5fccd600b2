//! The part of the lineage that lies around a table or an incident.

use std::collections::{HashMap, HashSet};

use tidemark_core::lineage::NodeKind;
use tidemark_store::{AssetId, NamedAnomaly, Right};

use super::{monitors::MonitorState, tables::TableStates};
use crate::{
    Access, Result, Service,
    evaluate::map::{Map, PlaceKind},
};

const MOST_DRAWN: usize = 30;
const MOST_UPSTREAM: usize = 12;

#[derive(Debug, Clone, PartialEq)]
pub struct PlaceView {
    pub name: String,
    /// Such as "source", "model" or "dashboard".
    pub sort: String,
    pub table: Option<AssetId>,
    pub is_connection: bool,
    pub is_exposure: bool,
    /// None where nothing watches it.
    pub state: Option<(MonitorState, bool)>,
    pub owner: Option<String>,
    /// From 0, on the left.
    pub column: usize,
    /// By their places in the list.
    pub parents: Vec<usize>,
}

/// The first place is the table itself, or that of the incident's cause.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct LineageView {
    pub places: Vec<PlaceView>,
    pub left_out: usize,
}

impl Service {
    #[crate::boxed]
    pub async fn lineage_of_table(&self, access: &Access, table: AssetId) -> Result<LineageView> {
        access.require(Right::View)?;
        let map = self.map(&mut self.store.read(), access.stored_environment()).await?;
        let own = Vec::from_iter(map.place_of_asset(table));
        let (above, below) = (map.graph.upstream(&own), map.graph.downstream(&own));
        let (near, far) = above.split_at(above.len().min(MOST_UPSTREAM));
        self.drawn(access, &map, [&own, near, &below, far].concat()).await
    }

    pub(super) async fn lineage_of_incident(&self, access: &Access, anomalies: &[NamedAnomaly]) -> Result<LineageView> {
        let mut map = self.map(&mut self.store.read(), access.stored_environment()).await?;
        let faulty = Vec::from_iter(anomalies.iter().map(|found| map.place_of(found)));
        let above = faulty.first().map_or(&[][..], |cause| map.graph.parents(*cause));
        let places = [&faulty, &map.graph.downstream(&faulty), above].concat();
        self.drawn(access, &map, places).await
    }

    async fn drawn(&self, access: &Access, map: &Map, mut places: Vec<usize>) -> Result<LineageView> {
        let (mut db, environment, mut seen) = (self.store.read(), access.stored_environment(), HashSet::new());
        // dbt builds every model, and a line from it to each would say nothing.
        let of_dbt = HashSet::<usize>::from_iter(map.dbt_connections.iter().filter_map(|id| map.place_of_asset(*id)));
        let first = places.first().copied();
        places.retain(|place| seen.insert(*place) && (!of_dbt.contains(place) || Some(*place) == first));
        let left_out = places.split_off(places.len().min(MOST_DRAWN)).len();
        if places.len() < 2 {
            return Ok(LineageView::default());
        }
        let asset_at = |place: &usize| map.places[*place].asset;
        let ids = Vec::from_iter(places.iter().map(|place| asset_at(place).unwrap_or_default()));
        // A stream's anomalies belong to its connection, and a test's to dbt's.
        let loaders = places
            .iter()
            .flat_map(|place| map.graph.parents(*place))
            .filter(|it| map.places[**it].kind == PlaceKind::Connection);
        let roots = Vec::from_iter(ids.iter().chain(&map.dbt_connections).copied().chain(loaders.filter_map(asset_at)));
        let unresolved = db.unresolved_on_roots_or_custom(environment.id, &roots).await?;
        let alerting = HashSet::<usize>::from_iter(unresolved.iter().filter_map(|found| map.known_place_of(found)));
        let states = TableStates::load(&mut db, environment, &ids, self.now()).await?;
        let tables: HashMap<_, _> =
            db.tables_among(&ids).await?.into_iter().map(|it| (it.id, states.view(it))).collect();
        let view = |(number, column): (&usize, usize)| {
            let place = &map.places[*number];
            let table = place.asset.and_then(|id| tables.get(&id));
            let sort = match place.kind {
                PlaceKind::Node(kind) => map.lineage.nodes[*number].sort.as_deref().unwrap_or(kind.as_str()),
                PlaceKind::Table => "table",
                PlaceKind::Connection => "connection",
                PlaceKind::Query => "query",
            };
            let state = alerting.contains(number).then_some((MonitorState::Alerting, false));
            PlaceView {
                name: place.name.clone(),
                sort: sort.to_owned(),
                table: table.map(|table| table.id),
                is_connection: place.kind == PlaceKind::Connection,
                is_exposure: place.kind == PlaceKind::Node(NodeKind::Exposure),
                state: state.or(table.map(|table| (table.state, table.is_unhealthy))),
                owner: map.labels_at(*number).owner,
                column,
                parents: map
                    .graph
                    .parents(*number)
                    .iter()
                    .filter_map(|it| places.iter().position(|each| each == it))
                    .collect(),
            }
        };
        Ok(LineageView { places: places.iter().zip(map.graph.columns(&places)).map(view).collect(), left_out })
    }
}

//! Connections and their streams, which appear with their first report.

use std::{collections::HashMap, ops::Range};

use tidemark_core::report::{Schedule, SyncReport};
use tidemark_store::{Asset, AssetId, ConnectionFilter, Monitor, Page, Paging, Right};

use super::{monitor_view::MonitorView, monitors::Standing};
use crate::{
    Access, Result, Service,
    evaluate::{connection_named, root_named, settings::AllSettings},
    sources::{
        built_ins::{BuiltIn, volume::VOLUME},
        charts::{Chart, Frame},
    },
};

const RECENT_SYNCS: usize = 24;

#[derive(Debug, Clone)]
pub struct ConnectionView {
    pub id: AssetId,
    pub name: String,
    pub archived: bool,
    pub schedule: Option<Schedule>,
}

#[derive(Debug, Clone)]
pub struct ConnectionSummary {
    pub connection: ConnectionView,
    pub last_sync: Option<SyncReport>,
    pub recent_syncs: Chart,
    /// Each built-in monitor, with no standing where it has had nothing to check.
    pub monitors: Vec<(MonitorView, Option<Standing>)>,
}

#[derive(Debug, Clone)]
pub struct StreamSummary {
    pub id: AssetId,
    pub name: String,
    pub archived: bool,
    /// None until a report has listed them.
    pub columns: Option<usize>,
    pub volume: Chart,
    /// The slugs of the monitors that are off for it alone.
    pub switched_off: Vec<String>,
    /// The watched table that it lands in, with its name.
    pub table: Option<(AssetId, String)>,
}

impl Service {
    /// The first few by name.
    #[crate::boxed]
    pub async fn connection_names(&self, access: &Access, most: usize) -> Result<Vec<String>> {
        let connections =
            self.store.read().connections(access.require(Right::View)?, &Default::default(), most).await?;
        Ok(connections.into_iter().map(|connection| connection.name).collect())
    }

    /// The active ones, in the order of their first reports.
    #[crate::boxed]
    pub async fn connections_by_age(&self, access: &Access) -> Result<Vec<(AssetId, String)>> {
        let mut connections = self.store.read().connection_names(access.require(Right::View)?).await?;
        connections.sort();
        Ok(connections)
    }

    #[crate::boxed]
    pub async fn connections(
        &self,
        access: &Access,
        filter: &ConnectionFilter,
        limit: usize,
    ) -> Result<Vec<ConnectionSummary>> {
        let connections = self.store.read().connections(access.require(Right::View)?, filter, limit).await?;
        self.summaries(access, connections).await
    }

    #[crate::boxed]
    pub async fn connection(&self, access: &Access, name: &str) -> Result<ConnectionSummary> {
        let connection = connection_named(&mut self.store.read(), access.require(Right::View)?, name).await?;
        Ok(self.summaries(access, vec![connection]).await?.remove(0))
    }

    async fn summaries(&self, access: &Access, connections: Vec<Asset>) -> Result<Vec<ConnectionSummary>> {
        let mut db = self.store.read();
        let all_settings = AllSettings::load(&mut db, access.stored_environment()).await?;
        let stored = db.standings_on(&Vec::from_iter(connections.iter().map(|connection| connection.id))).await?;
        let mut stored: HashMap<_, _> =
            stored.into_iter().map(|each| ((each.monitor_id, each.root_id), each)).collect();
        let covers_connections =
            |monitor: &&Monitor| BuiltIn::of(&monitor.kind).is_some_and(BuiltIn::covers_connections);
        let mut summaries = Vec::new();
        for connection in connections {
            let newest = connection.judged_until.unwrap_or(self.now());
            let with_standing = |monitor: &Monitor| {
                let settings = all_settings.effective(monitor, connection.id);
                let stored = stored.remove(&(monitor.id, connection.id));
                (monitor.clone().into(), stored.map(|stored| Standing::of(Some(stored), settings, self.now())))
            };
            summaries.push(ConnectionSummary {
                last_sync: db.syncs(connection.id, Paging::first(1)).await?.items.pop().map(|sync| sync.report),
                recent_syncs: Chart::Syncs(db.syncs_around(connection.id, newest, RECENT_SYNCS, 0).await?),
                monitors: all_settings.built_in_monitors.iter().filter(covers_connections).map(with_standing).collect(),
                connection: ConnectionView {
                    id: connection.id,
                    name: connection.name,
                    archived: connection.archived,
                    schedule: connection.schedule,
                },
            });
        }
        Ok(summaries)
    }

    /// In order of name. Only those at the places `charted` get their chart, as a connection may have thousands.
    #[crate::boxed]
    pub async fn streams(
        &self,
        access: &Access,
        connection: &str,
        charted: Range<usize>,
    ) -> Result<Vec<StreamSummary>> {
        let mut db = self.store.read();
        let environment = access.stored_environment();
        let connection = root_named(&mut db, access.require(Right::View)?, connection).await?;
        let monitors = db.built_in_monitors(environment.id).await?;
        let landings = self.map(&mut db, environment).await?.landings.clone();
        let mut by_stream = HashMap::<_, Vec<_>>::new();
        for series in db.series_under(&[connection.id]).await? {
            let monitor = monitors.iter().find(|monitor| monitor.id == series.monitor_id);
            by_stream.entry(series.asset_id).or_default().extend(monitor.map(|monitor| (monitor, series)));
        }
        let mut summaries = Vec::new();
        for Asset { id, name, archived, watch, .. } in db.streams(&[connection.id]).await? {
            let series = by_stream.remove(&id).unwrap_or_default();
            let volume = match series.iter().find(|(monitor, _)| monitor.kind == VOLUME.kind) {
                Some((_, series)) if charted.contains(&summaries.len()) => {
                    Frame::latest(environment, series, environment.sensitivity, self.now()).points(&mut db).await?
                }
                _ => Chart::Nothing,
            };
            let off = series.iter().filter(|(_, series)| !series.enabled);
            let switched_off = off.map(|(monitor, _)| monitor.slug.clone()).collect();
            summaries.push(StreamSummary {
                id,
                name,
                archived,
                columns: watch.columns().map(<[_]>::len),
                volume,
                switched_off,
                table: landings.table_of(id).map(|table| (table.id, table.name.clone())),
            });
        }
        Ok(summaries)
    }

    #[crate::boxed]
    pub async fn syncs(&self, access: &Access, connection: &str, paging: Paging) -> Result<Page<SyncReport>> {
        let mut db = self.store.read();
        let connection = connection_named(&mut db, access.require(Right::View)?, connection).await?;
        Ok(db.syncs(connection.id, paging).await?.map(|sync| sync.report))
    }
}

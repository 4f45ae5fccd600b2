//! Connections and their streams, which appear with their first report.

use std::{collections::HashMap, ops::Range};

use tidemark_store::{
    Connection, ConnectionFilter, ConnectionId, Db, Monitor, MonitorKind, Page, Paging, Resolution, Right, StoredSync,
    Stream, Within,
};

use crate::{
    Access, Chart, Error, Result, Service, Standing,
    charts::Frame,
    monitors::{BuiltIns, connection_named},
};

const RECENT_SYNCS: usize = 24;

#[derive(Debug, Clone)]
pub struct ConnectionSummary {
    pub connection: Connection,
    pub last_sync: Option<StoredSync>,
    pub recent_syncs: Chart,
    /// Each built-in monitor, with no standing where it has had nothing to check.
    pub monitors: Vec<(Monitor, Option<Standing>)>,
}

#[derive(Debug, Clone)]
pub struct StreamSummary {
    pub stream: Stream,
    pub volume: Chart,
    pub switched_off: Vec<MonitorKind>,
}

pub(crate) async fn stream_named(db: &mut Db, connection: &Connection, name: &str) -> Result<Stream> {
    let found = db.streams(connection.id).await?.into_iter().find(|stream| stream.name == name);
    found.ok_or_else(|| Error::missing(format!("stream “{name}” in “{}”", connection.name)))
}

impl Service {
    pub async fn connection_names(&self, access: &Access) -> Result<Vec<String>> {
        let connections = self.store.read().connection_names(access.require(Right::View)?).await?;
        Ok(connections.into_iter().map(|(_, name)| name).collect())
    }

    /// The active ones, in the order of their first reports.
    pub async fn connections_by_age(&self, access: &Access) -> Result<Vec<(ConnectionId, String)>> {
        let mut connections = self.store.read().connection_names(access.require(Right::View)?).await?;
        connections.sort();
        Ok(connections)
    }

    pub async fn connections(
        &self,
        access: &Access,
        filter: &ConnectionFilter,
        limit: usize,
    ) -> Result<Vec<ConnectionSummary>> {
        let connections = self.store.read().connections(access.require(Right::View)?, filter, limit).await?;
        self.summaries(access, connections).await
    }

    pub async fn connection(&self, access: &Access, name: &str) -> Result<ConnectionSummary> {
        let connection = connection_named(&mut self.store.read(), access.require(Right::View)?, name).await?;
        Ok(self.summaries(access, vec![connection]).await?.remove(0))
    }

    async fn summaries(&self, access: &Access, connections: Vec<Connection>) -> Result<Vec<ConnectionSummary>> {
        let mut db = self.store.read();
        let built_ins = BuiltIns::load(&mut db, access.environment()).await?;
        let stored = db.standings_on(&Vec::from_iter(connections.iter().map(|connection| connection.id))).await?;
        let mut stored: HashMap<_, _> =
            stored.into_iter().map(|each| ((each.monitor_id, each.connection_id), each)).collect();
        let mut summaries = Vec::new();
        for connection in connections {
            let newest = connection.judged_until.unwrap_or(self.now());
            let with_standing = |monitor: &Monitor| {
                let settings = built_ins.effective(monitor, Some(connection.id));
                let stored = stored.remove(&(monitor.id, connection.id));
                (monitor.clone(), stored.map(|stored| Standing::of(Some(stored), settings, self.now())))
            };
            summaries.push(ConnectionSummary {
                last_sync: db.syncs(connection.id, Paging::first(1)).await?.items.pop(),
                recent_syncs: Chart::Syncs(db.syncs_around(connection.id, newest, RECENT_SYNCS, 0).await?),
                monitors: built_ins.monitors().iter().map(with_standing).collect(),
                connection,
            });
        }
        Ok(summaries)
    }

    /// In order of name. Only those at the places `charted` get their chart, as a connection may have thousands.
    pub async fn streams(
        &self,
        access: &Access,
        connection: &str,
        charted: Range<usize>,
    ) -> Result<Vec<StreamSummary>> {
        let mut db = self.store.read();
        let environment = access.environment();
        let connection = connection_named(&mut db, access.require(Right::View)?, connection).await?;
        let built_ins = db.built_in_monitors(environment.id).await?;
        let mut by_stream = HashMap::<_, Vec<_>>::new();
        for series in db.series_of_connection(connection.id).await? {
            let kind = built_ins.iter().find(|monitor| monitor.id == series.monitor_id).map(|monitor| monitor.kind);
            by_stream.entry(series.stream_id).or_default().extend(kind.map(|kind| (kind, series)));
        }
        let mut summaries = Vec::new();
        for stream in db.streams(connection.id).await? {
            let series = by_stream.remove(&Some(stream.id)).unwrap_or_default();
            let volume = match series
                .iter()
                .find(|(kind, _)| *kind == MonitorKind::Volume && charted.contains(&summaries.len()))
            {
                Some((kind, series)) => {
                    let frame = Frame {
                        kind: *kind,
                        series: series.id,
                        connection: None,
                        around: self.now(),
                        points_before: Frame::SMALL,
                    };
                    frame.chart(&mut db, environment, environment.sensitivity, self.now()).await?
                }
                None => Chart::Nothing,
            };
            let switched_off = series.iter().filter(|(_, series)| !series.enabled).map(|(kind, _)| *kind).collect();
            summaries.push(StreamSummary { stream, volume, switched_off });
        }
        Ok(summaries)
    }

    pub async fn syncs(&self, access: &Access, connection: &str, paging: Paging) -> Result<Page<StoredSync>> {
        let mut db = self.store.read();
        let connection = connection_named(&mut db, access.require(Right::View)?, connection).await?;
        Ok(db.syncs(connection.id, paging).await?)
    }

    /// Archives a connection or one of its streams, or brings it back. Its next report does that too.
    pub async fn archive(&self, access: &Access, connection: &str, stream: Option<&str>, archived: bool) -> Result<()> {
        let environment = access.require(Right::EditMonitors)?;
        let mut ledger = self.ledger(environment).await?;
        let connection = connection_named(&mut ledger.db, environment, connection).await?;
        let within = Within { monitor: None, connection: Some(connection.id) };
        let already = Error::Conflict(format!("It was {} already.", if archived { "archived" } else { "restored" }));
        let (what, detail) = match stream {
            Some(name) => {
                let stream = stream_named(&mut ledger.db, &connection, name).await?;
                if stream.archived == archived {
                    return Err(already);
                }
                ledger.db.save_streams(&[Stream { archived, ..stream }]).await?;
                ("stream", format!("{name} of {}", connection.name))
            }
            None if connection.archived == archived => return Err(already),
            None => {
                ledger.db.save_connections(&[Connection { archived, ..connection.clone() }]).await?;
                ledger.db.make_freshness_due(environment, ledger.now).await?;
                ("connection", connection.name)
            }
        };
        for found in ledger.db.unresolved_anomalies(environment, within).await? {
            if archived && (stream.is_none() || found.stream.as_deref() == stream) {
                ledger.abandon(found.anomaly, Resolution::SwitchedOff, access.actor().name()).await?;
            }
        }
        let action = format!("{} a {what}", if archived { "Archived" } else { "Restored" });
        self.audit(&mut ledger.db, access, &action, detail).await?;
        ledger.commit().await
    }
}

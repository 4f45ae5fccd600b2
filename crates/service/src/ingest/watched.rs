//! One connection's streams and series, loaded once for a request and saved together.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};

use tidemark_core::schema::Watch;
use tidemark_store::{Connection, ConnectionId, MonitorId, MonitorKind, StoredSeries, Stream, StreamId};

use crate::{Result, ledger::Ledger, monitors::BuiltIns};

pub struct Watched<'a> {
    pub built_ins: &'a BuiltIns,
    pub connection: Connection,
    pub streams: BTreeMap<String, Stream>,
    series: HashMap<(MonitorId, Option<StreamId>), StoredSeries>,
    streams_as_loaded: HashMap<StreamId, Stream>,
    series_as_loaded: HashMap<(MonitorId, Option<StreamId>), StoredSeries>,
}

impl<'a> Watched<'a> {
    pub async fn load(ledger: &mut Ledger, built_ins: &'a BuiltIns, name: String) -> Result<Self> {
        let environment_id = ledger.environment.id;
        let connection = match ledger.db.connection_named(environment_id, &name).await? {
            Some(known) => known,
            None => {
                let new = Connection {
                    id: ConnectionId::default(),
                    environment_id,
                    name,
                    archived: false,
                    schedule: None,
                    judged_until: None,
                    history_arrived_at: None,
                };
                Connection { id: ledger.db.add_connection(&new).await?, ..new }
            }
        };
        let streams = ledger.db.streams(connection.id).await?;
        let series = ledger.db.series_of_connection(connection.id).await?;
        let series: HashMap<_, _> = series.into_iter().map(|each| ((each.monitor_id, each.stream_id), each)).collect();
        Ok(Self {
            built_ins,
            connection,
            streams_as_loaded: streams.iter().map(|stream| (stream.id, stream.clone())).collect(),
            streams: streams.into_iter().map(|stream| (stream.name.clone(), stream)).collect(),
            series_as_loaded: series.clone(),
            series,
        })
    }

    /// A stream appears with its first report, and a `current` report brings an archived one back.
    pub async fn meet_stream(&mut self, ledger: &mut Ledger, name: &str, current: bool) -> Result<()> {
        if let Some(known) = self.streams.get_mut(name) {
            known.archived &= !current;
            return Ok(());
        }
        let connection_id = self.connection.id;
        let new = Stream {
            id: StreamId::default(),
            connection_id,
            name: name.to_owned(),
            archived: false,
            watch: Watch::default(),
        };
        self.streams.insert(name.to_owned(), Stream { id: ledger.db.add_stream(&new).await?, ..new });
        Ok(())
    }

    pub fn known_series(&mut self, kind: MonitorKind, stream: Option<StreamId>) -> Option<&mut StoredSeries> {
        self.series.get_mut(&(self.built_ins.monitor(kind).id, stream))
    }

    /// Makes the series if this is its first check.
    pub async fn series(
        &mut self,
        ledger: &mut Ledger,
        kind: MonitorKind,
        stream: Option<StreamId>,
    ) -> Result<&mut StoredSeries> {
        let monitor = self.built_ins.monitor(kind).id;
        Ok(match self.series.entry((monitor, stream)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let new = StoredSeries::new(monitor, Some(self.connection.id), stream);
                place.insert(StoredSeries { id: ledger.db.add_series(&new).await?, ..new })
            }
        })
    }

    pub async fn save(self, ledger: &mut Ledger) -> Result<()> {
        let streams =
            self.streams.into_values().filter(|stream| self.streams_as_loaded.get(&stream.id) != Some(stream));
        let series = self.series.into_iter().filter(|(key, series)| self.series_as_loaded.get(key) != Some(series));
        let (streams, series): (Vec<_>, Vec<_>) = (streams.collect(), series.map(|(_, series)| series).collect());
        ledger.db.save_connection(&self.connection).await?;
        ledger.db.save_streams(&streams).await?;
        Ok(ledger.db.save_series(&series).await?)
    }
}

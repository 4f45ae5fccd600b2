//! One connection's streams and series, loaded once for a request and saved together with others.

use std::collections::{BTreeMap, HashMap, HashSet};

use tidemark_core::Calendar;
use tidemark_store::{Asset, AssetId, AssetKind, Changed, Environment, Monitor, MonitorId, Settled, StoredSeries};

use super::arrivals::Arrival;
use crate::{
    Error, Result,
    base::transaction::Transaction,
    evaluate::{
        calendar::Covered,
        settings::{AllSettings, Settings},
    },
    sources::built_ins::BuiltIn,
};

/// A connection, with what it has just reported, oldest first.
pub type Reported<'a, 'b> = (&'a mut Watched<'b>, &'a [Arrival]);

/// Its methods take the name of a stream, or None for the connection itself.
pub struct Watched<'a> {
    pub all_settings: &'a AllSettings,
    pub connection: Asset,
    pub streams: BTreeMap<String, Asset>,
    /// Only a long history is.
    pub settled: Option<Settled>,
    series: HashMap<(MonitorId, AssetId), StoredSeries>,
    assets_as_stored: HashMap<AssetId, Asset>,
    series_as_stored: HashMap<(MonitorId, AssetId), StoredSeries>,
}

impl<'a> Watched<'a> {
    /// In the order of `names`. A connection appears with its first report.
    pub async fn load(tx: &mut Transaction, all_settings: &'a AllSettings, names: &[&str]) -> Result<Vec<Self>> {
        let known = tx.db.connections_named(tx.environment.id, names).await?;
        let mut all = Vec::with_capacity(names.len());
        for name in names {
            let connection = match known.iter().find(|connection| connection.name == *name) {
                Some(known) => known.clone(),
                None => tx.db.add_asset(tx.environment.id, AssetKind::Connection, None, name).await?,
            };
            let (streams, series, series_as_stored) = Default::default();
            let assets_as_stored = HashMap::from([(connection.id, connection.clone())]);
            all.push(Self {
                all_settings,
                connection,
                settled: None,
                streams,
                series,
                assets_as_stored,
                series_as_stored,
            });
        }

        let ids: Vec<_> = all.iter().map(|watched| watched.connection.id).collect();
        let mut by_id: HashMap<_, _> = all.iter_mut().map(|watched| (watched.connection.id, watched)).collect();
        for stream in tx.db.streams(&ids).await? {
            if let Some(watched) = by_id.get_mut(&stream.root_id()) {
                watched.keep_stream(stream);
            }
        }
        for settled in tx.db.settled(&ids).await? {
            by_id.entry(settled.root_id).and_modify(|watched| watched.settled = Some(settled));
        }
        for series in tx.db.series_under(&ids).await? {
            if let Some(watched) = by_id.get_mut(&series.root_id) {
                watched.keep_series(series);
            }
        }
        Ok(all)
    }

    fn keep_stream(&mut self, stream: Asset) {
        self.assets_as_stored.insert(stream.id, stream.clone());
        self.streams.insert(stream.name.clone(), stream);
    }

    fn keep_series(&mut self, series: StoredSeries) {
        let key = (series.monitor_id, series.asset_id);
        self.series_as_stored.insert(key, series.clone());
        self.series.insert(key, series);
    }

    /// A stream appears with its first report, and a `current` report brings an archived one back.
    pub async fn ensure_streams(&mut self, tx: &mut Transaction, names: Vec<&str>, current: bool) -> Result<()> {
        let (mut new, mut seen) = (Vec::new(), HashSet::new());
        for name in names {
            match self.streams.get_mut(name) {
                Some(known) => tx.db.is_map_stale |= current && std::mem::take(&mut known.archived),
                None => new.extend(seen.insert(name).then_some(name)),
            }
        }
        tx.db.add_streams(&self.connection, &new).await?.into_iter().for_each(|stream| self.keep_stream(stream));
        Ok(())
    }

    pub fn asset(&self, stream: Option<&str>) -> &Asset {
        stream.map_or(&self.connection, |name| &self.streams[name])
    }

    pub fn settings(&self, monitor: &Monitor) -> Settings {
        self.all_settings.effective(monitor, self.connection.id)
    }

    pub fn calendar(&self, environment: &Environment, monitor: &Monitor, stream: Option<&str>) -> Calendar {
        Covered { monitor: monitor.id, connection: Some(self.connection.id), table: stream }.calendar(environment)
    }

    pub fn known_series(&self, monitor: &Monitor, stream: Option<&str>) -> Option<&StoredSeries> {
        self.series.get(&(monitor.id, self.asset(stream).id))
    }

    /// Makes those of the series for which this is the first check.
    pub async fn ensure_series(
        &mut self,
        tx: &mut Transaction,
        monitor: &Monitor,
        streams: &[Option<&str>],
    ) -> Result<()> {
        let mut new = Vec::new();
        for stream in streams.iter().filter(|stream| self.known_series(monitor, **stream).is_none()) {
            new.push(StoredSeries::new(monitor.id, self.asset(*stream), BuiltIn::of_monitor(monitor)?.unit));
        }
        if !new.is_empty() {
            tx.db.add_all_series(&new).await?.into_iter().for_each(|series| self.keep_series(series));
        }
        Ok(())
    }

    /// Makes the series if this is its first check.
    pub async fn series(
        &mut self,
        tx: &mut Transaction,
        monitor: &Monitor,
        stream: Option<&str>,
    ) -> Result<&mut StoredSeries> {
        self.ensure_series(tx, monitor, &[stream]).await?;
        let key = (monitor.id, self.asset(stream).id);
        self.series.get_mut(&key).ok_or_else(|| Error::internal("a series that was just made is gone"))
    }

    pub async fn save(tx: &mut Transaction, all: Vec<Self>) -> Result<()> {
        fn changed<T: PartialEq>(before: Option<T>, after: T) -> Option<Changed<T>> {
            before.filter(|before| *before != after).map(|before| Changed { before, after })
        }
        let (mut assets, mut series) = (Vec::new(), Vec::new());
        for mut each in all {
            let own = std::iter::once(each.connection).chain(each.streams.into_values());
            assets.extend(own.filter_map(|after| changed(each.assets_as_stored.remove(&after.id), after)));
            series.extend(
                each.series.into_iter().filter_map(|(key, after)| changed(each.series_as_stored.remove(&key), after)),
            );
        }
        tx.db.save_changed_assets(assets).await?;
        Ok(tx.db.save_changed_series(series).await?)
    }
}

//! The Schema changes monitor. Each change is an anomaly of its own.

use std::collections::HashMap;

use async_trait::async_trait;
use tidemark_connectors::reports::SchemaChange;
use tidemark_core::{incidents::Symptom, report::ALL_STREAMS, words::Unit};
use tidemark_store::{AssetKind, Db, Monitor, Outcome};

use super::BuiltIn;
use crate::{
    Error, Result,
    base::transaction::Transaction,
    evaluate::{anomalies::Breach, calendar::Covered, observation::Origin, settings::AllSettings},
    sources::{
        charts::{Chart, Frame},
        probe::Probe,
        reports::{arrivals::Arrival, watched::Watched},
    },
};

pub const SCHEMA_CHANGES: BuiltIn = BuiltIn {
    kind: "schema-changes",
    name: "Schema changes",
    alerts_when: "a column is added, removed or retyped, or a stream or a table goes missing",
    selects: AssetKind::Stream,
    unit: Unit::Count,
    has_sensitivity: false,
    has_backtest: false,
    has_usual_range: false,
    has_in_a_row: false,
    needs: "columns",
    symptom: |found| match &found.anomaly.difference {
        Some(change) if change.removed.is_empty() && change.retyped.is_empty() => Symptom::AddedColumn,
        _ => Symptom::Broken,
    },
    on_tables: Some(&crate::sources::tables::schema_changes::Listing),
    probe: &Columns,
};

#[derive(Debug)]
struct Columns;

#[async_trait]
impl Probe for Columns {
    async fn on_reports(
        &self,
        tx: &mut Transaction,
        monitor: &Monitor,
        watched: &mut Watched<'_>,
        arrivals: &[Arrival],
    ) -> Result<()> {
        for arrival in arrivals.iter().filter(|arrival| arrival.succeeded() && arrival.in_order) {
            let reported: HashMap<_, _> =
                arrival.news.streams.iter().map(|stream| (&stream.name, &stream.schema)).collect();
            if reported.keys().all(|name| *name == ALL_STREAMS) {
                continue;
            }
            // A repair or a repeat may name only some streams.
            let lists_every_stream = !arrival.news.backfill && !arrival.adds_to_streams;
            let (mut changes, zone) = (Vec::new(), tx.environment.zone());
            let connection = Some(watched.connection.id);
            for stream in watched.streams.values_mut().filter(|stream| !stream.archived && stream.name != ALL_STREAMS) {
                // A change that outlasts the maintenance is found by the first sync after it.
                let covered = Covered { monitor: monitor.id, connection, table: Some(&stream.name) };
                if covered.is_in_maintenance(&tx.environment, arrival.news.finished_at, &zone) {
                    continue;
                }
                let found = match reported.get(&stream.name) {
                    Some(None) if arrival.news.backfill => None,
                    Some(schema) => {
                        if arrival.adds_to_streams && !arrival.news.backfill {
                            stream.watch.take_back();
                        }
                        stream.watch.saw(schema.as_deref()).map(|(finding, difference)| (finding, Some(difference)))
                    }
                    None if lists_every_stream => stream.watch.missed().map(|finding| (finding, None)),
                    None => None,
                };
                if let Some((finding, difference)) = found {
                    changes.push((
                        stream.name.clone(),
                        Breach { difference, lasting: false, ..Breach::of(&stream.name, finding) },
                    ));
                }
            }

            // A stream gets a series of its own only once it has something to keep there.
            let has_columns = watched.streams.values().any(|stream| stream.watch.columns().is_some());
            let whole_connection = watched.series(tx, monitor, None).await?;
            whole_connection.outcome = if has_columns { Outcome::Ok } else { Outcome::NotReported };
            whole_connection.checked_at = Some(arrival.news.finished_at);
            for (stream, breach) in changes {
                open(tx, monitor, watched, Some(&stream), arrival.origin(), breach).await?;
            }
        }
        Ok(())
    }

    async fn chart(&self, _: &mut Db, _: Frame<'_>) -> Result<Chart> {
        Ok(Chart::Nothing)
    }
}

async fn open(
    tx: &mut Transaction,
    monitor: &Monitor,
    watched: &mut Watched<'_>,
    stream: Option<&str>,
    origin: Origin,
    breach: Breach,
) -> Result<()> {
    let covered = Covered { monitor: monitor.id, connection: Some(watched.connection.id), table: stream };
    let enabled = watched.settings(monitor).enabled
        && !covered.is_in_maintenance(&tx.environment, origin.at, &tx.environment.zone());
    if enabled && watched.known_series(monitor, stream).is_none_or(|series| series.enabled) {
        let series = watched.series(tx, monitor, stream).await?;
        if series.outcome != Outcome::Ok {
            series.outcome = if breach.difference.is_some() { Outcome::Ok } else { Outcome::NotReported };
        }
        tx.open(series, origin, breach).await?;
    }
    Ok(())
}

impl Transaction {
    /// Takes a tool's word for what changed. A change that is told again while its anomaly is open is no news.
    pub(crate) async fn note_schema_changes(
        &mut self,
        connection: &str,
        origin: Origin,
        changes: Vec<SchemaChange>,
    ) -> Result<()> {
        let all_settings = AllSettings::load(&mut self.db, &self.environment).await?;
        let monitor = all_settings.built_in_monitors.iter().find(|monitor| monitor.kind == SCHEMA_CHANGES.kind);
        let monitor = monitor.ok_or_else(|| Error::missing("such monitor"))?;
        let mut all = Watched::load(self, &all_settings, &[connection]).await?;
        let watched = &mut all[0];
        for SchemaChange { stream: name, what } in changes {
            if let Some(name) = &name {
                watched.ensure_streams(self, vec![name], false).await?;
            }
            let stream = name.as_deref();
            let (finding, difference) = what.finding();
            if let Some(series) = watched.known_series(monitor, stream)
                && self.db.has_unresolved_saying(series.id, &finding.explanation.summary).await?
            {
                continue;
            }
            let breach = Breach { difference, lasting: false, ..Breach::of(stream.unwrap_or(connection), finding) };
            open(self, monitor, watched, stream, origin, breach).await?;
        }
        Watched::save(self, all).await
    }
}

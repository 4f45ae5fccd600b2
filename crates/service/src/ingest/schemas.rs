//! The Schema changes monitor. Each change is an anomaly of its own.

use std::collections::HashMap;

use tidemark_store::{MonitorKind, Outcome};

use super::{arrivals::Arrival, watched::Watched};
use crate::{
    Result,
    ledger::{Ledger, Opening},
};

const KIND: MonitorKind = MonitorKind::SchemaChanges;

pub async fn judge(ledger: &mut Ledger, watched: &mut Watched<'_>, arrivals: &[Arrival]) -> Result<()> {
    let enabled = watched.built_ins.settings(KIND, watched.connection.id).enabled;
    for arrival in arrivals.iter().filter(|arrival| arrival.succeeded() && !arrival.late) {
        let reported: HashMap<_, _> =
            arrival.news.streams.iter().map(|stream| (&stream.name, &stream.schema)).collect();
        if reported.is_empty() {
            continue;
        }
        // A repair or a repeat may name only some streams.
        let lists_every_stream = !arrival.news.backfill && !arrival.repeat;
        let mut changes = Vec::new();
        for stream in watched.streams.values_mut().filter(|stream| !stream.archived) {
            let found = match reported.get(&stream.name) {
                Some(None) if !lists_every_stream => None,
                Some(schema) => {
                    stream.watch.saw(schema.as_deref()).map(|(finding, difference)| (finding, Some(difference)))
                }
                None if lists_every_stream => stream.watch.missed().map(|finding| (finding, None)),
                None => None,
            };
            if let Some((finding, difference)) = found {
                changes.push((stream.id, Opening { difference, lasting: false, ..Opening::of(&stream.name, finding) }));
            }
        }

        // A stream gets a series of its own only once it has something to keep there.
        let whole_connection = watched.series(ledger, KIND, None).await?;
        whole_connection.outcome = Outcome::Ok;
        whole_connection.checked_at = Some(arrival.news.finished_at);
        for (stream, opening) in changes {
            if enabled && watched.known_series(KIND, Some(stream)).is_none_or(|series| series.enabled) {
                let series = watched.series(ledger, KIND, Some(stream)).await?;
                series.outcome = Outcome::Ok;
                ledger.open(series, arrival.occasion(), opening).await?;
            }
        }
    }
    Ok(())
}

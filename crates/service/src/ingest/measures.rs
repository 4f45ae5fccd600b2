//! The monitors that judge a number from each successful sync: Volume, Rejected records and Duration.

use std::collections::BTreeMap;

use tidemark_core::{
    Judge, Point, Series, State,
    report::{ALL_STREAMS, SyncReport},
    words,
};
use tidemark_store::{MonitorKind, Outcome, StoredSeries};

use super::{arrivals::Arrival, watched::Watched};
use crate::{
    BUILT_INS, Result,
    ledger::{Ledger, Measured},
};

/// A history can be most of a megabyte, and a connection can have thousands.
const HISTORIES_AT_ONCE: usize = 32;

/// One series, and what the request measured of it.
struct Measure<'a> {
    kind: MonitorKind,
    judge: Judge,
    stream: Option<&'a str>,
    as_loaded: StoredSeries,
    readings: Vec<(&'a Arrival, f64)>,
}

pub async fn judge(ledger: &mut Ledger, watched: &mut Watched<'_>, arrivals: &[Arrival]) -> Result<()> {
    let successes: Vec<_> = arrivals.iter().filter(|arrival| arrival.succeeded()).collect();
    let (Some(first), Some(last)) = (successes.first(), successes.last()) else { return Ok(()) };
    let (from, until) = (first.news.finished_at, last.news.finished_at);

    let measures = gather(ledger, watched, &successes).await?;
    for alike in measures.chunk_by(|one, next| one.judge.lookback() == next.judge.lookback()) {
        for some in alike.chunks(HISTORIES_AT_ONCE) {
            let series: Vec<_> = some.iter().map(|measure| &measure.as_loaded).collect();
            let mut histories = ledger.db.histories(&series, some[0].judge.lookback(), from, until).await?;
            for measure in some {
                let history = histories.remove(&measure.as_loaded.id).unwrap_or_default();
                judge_readings(ledger, watched, measure, history).await?;
            }
        }
    }
    Ok(())
}

async fn gather<'a>(
    ledger: &mut Ledger,
    watched: &mut Watched<'_>,
    successes: &[&'a Arrival],
) -> Result<Vec<Measure<'a>>> {
    let mut measures = Vec::new();
    for (kind, rule) in BUILT_INS.iter().filter_map(|built_in| Some((built_in.kind, built_in.rule?))) {
        let judge = watched.built_ins.settings(kind, watched.connection.id).judge(rule, &ledger.environment);
        let mut by_stream = BTreeMap::<_, Vec<_>>::new();
        for &arrival in successes {
            for (stream, value) in readings(kind, &arrival.news) {
                // A backfill starts no series: it would be Learning with nothing to learn from.
                let id = stream.map(|name| watched.streams[name].id);
                if !arrival.news.backfill || by_stream.contains_key(&stream) || watched.known_series(kind, id).is_some()
                {
                    by_stream.entry(stream).or_default().push((arrival, value));
                }
            }
        }
        for (stream, readings) in by_stream {
            let id = stream.map(|name| watched.streams[name].id);
            let as_loaded = watched.series(ledger, kind, id).await?.clone();
            measures.push(Measure { kind, judge: judge.clone(), stream, as_loaded, readings });
        }
    }
    Ok(measures)
}

async fn judge_readings(
    ledger: &mut Ledger,
    watched: &mut Watched<'_>,
    measure: &Measure<'_>,
    history: Vec<Point>,
) -> Result<()> {
    let Measure { kind, judge, stream, as_loaded, readings } = measure;
    let enabled = watched.built_ins.settings(*kind, watched.connection.id).enabled && as_loaded.enabled;
    let subject = stream.filter(|name| *name != ALL_STREAMS).unwrap_or(&watched.connection.name).to_owned();
    let newest = watched.connection.judged_until.unwrap_or(ledger.now);
    let stored = watched.series(ledger, *kind, as_loaded.stream_id).await?;
    let series = &mut Series::new(history, State::default());
    for &(arrival, value) in readings {
        let live = enabled && !arrival.late;
        if arrival.news.backfill {
            if live && stored.anomaly_id.is_some() && repairs(*kind, value) {
                let change = stored.state.repair();
                stored.outcome = Outcome::Ok;
                ledger.follow_ending(stored, change, arrival.news.finished_at).await?;
            }
        } else if live {
            let measured = Measured { stored, series, judge };
            ledger.measure(measured, arrival.occasion(), value, |point| headline(*kind, &subject, point)).await?;
        } else {
            ledger.learn(Measured { stored, series, judge }, arrival.occasion(), value).await?;
        }
    }
    if enabled && readings.iter().any(|(arrival, _)| arrival.late) {
        ledger.recount(stored, judge, newest).await?;
    }
    Ok(())
}

/// What a report measured, by stream. A count that was not reported is no reading.
fn readings(kind: MonitorKind, report: &SyncReport) -> Vec<(Option<&str>, f64)> {
    if kind == MonitorKind::Duration {
        return report.seconds().map(|seconds| (None, seconds)).into_iter().collect();
    }
    let counts = report.streams.iter().filter_map(|stream| {
        let count = if kind == MonitorKind::Volume { stream.rows } else { stream.rejected };
        Some((Some(stream.name.as_str()), count? as f64))
    });
    counts.collect()
}

/// Whether a backfill with this reading mends an anomaly.
fn repairs(kind: MonitorKind, value: f64) -> bool {
    match kind {
        MonitorKind::Volume => value > 0.0,
        MonitorKind::RejectedRecords => value == 0.0,
        _ => false,
    }
}

fn headline(kind: MonitorKind, subject: &str, point: &Point) -> String {
    // Whole numbers, but never rounded onto the value that lies outside them.
    let (low, high) = (point.low.unwrap_or(0.0), point.high.unwrap_or(0.0));
    let low = if low.round() == point.value { low.ceil() } else { low.round() };
    let high = if high.round() == point.value || high < 1.0 { high.floor() } else { high.round() };
    match kind {
        MonitorKind::Volume if point.value == 0.0 => {
            format!(
                "{subject} loaded no rows, usually {} to {}",
                words::number(low.max(1.0)),
                words::number(high.max(1.0))
            )
        }
        MonitorKind::Volume => {
            let rows = words::count(point.value, "row");
            format!("{subject} loaded {rows}, usually {} to {}", words::number(low), words::number(high))
        }
        MonitorKind::RejectedRecords => {
            let usual = if high < 1.0 { "none".to_owned() } else { format!("at most {}", words::number(high)) };
            format!("{subject} had {} rejected, usually {usual}", words::count(point.value, "record"))
        }
        _ => format!("{subject} took {}, usually at most {}", words::duration(point.value), words::duration(high)),
    }
}

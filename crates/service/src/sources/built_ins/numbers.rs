//! The probe of a monitor that judges a number from each successful sync.

use std::collections::{BTreeMap, HashMap};

use super::BuiltIn;
use async_trait::async_trait;
use jiff::Timestamp;
use tidemark_core::{
    Calendar, Judge, Lookback, Point, Profile, Rule, Sensitivity, Series, State, Verdict,
    report::{StreamReport, SyncReport},
};
use tidemark_store::{Db, Environment, Monitor, Outcome, SeriesId, StoredSeries, Stretch};

use crate::{
    Error, Result,
    base::transaction::Transaction,
    evaluate::{
        calendar::{calendar_of, holidays_of},
        observation::{Measured, observe},
        settings::Settings,
        subject,
    },
    sources::{
        backtest::BacktestChart,
        charts::{BACKTEST_SHOWN, Frame},
        probe::Probe,
        reports::{
            arrivals::Arrival,
            long_histories::after_settled,
            watched::{Reported, Watched},
        },
    },
};

/// A history can be most of a megabyte, and a connection can have thousands.
const HISTORIES_AT_ONCE: usize = 50;

#[derive(Debug)]
pub struct Numbers {
    pub rule: Rule,
    /// Its margins and its words.
    pub profile: Profile,
    /// Gets a stream if its monitor selects streams. A figure that was not reported is None.
    pub read: fn(&SyncReport, Option<&StreamReport>) -> Option<f64>,
    /// Whether a backfill with this reading ends an anomaly.
    pub repairs: fn(f64) -> bool,
}

type Readings<'a> = Vec<(&'a Arrival, f64)>;

/// What one series is to judge.
struct Unjudged<'a> {
    /// Its connection's, in the batch.
    place: usize,
    stream: Option<&'a str>,
    readings: Readings<'a>,
    judge: Judge,
    lookback: Lookback,
    from: Timestamp,
    until: Timestamp,
}

#[async_trait]
impl Probe for Numbers {
    async fn on_batch(&self, tx: &mut Transaction, monitor: &Monitor, batch: &mut [Reported<'_, '_>]) -> Result<()> {
        let mut all = Vec::new();
        for (place, (watched, arrivals)) in batch.iter_mut().enumerate() {
            let successes = Vec::from_iter(arrivals.iter().filter(|arrival| arrival.succeeded()));
            let by_stream = self.readings(monitor, watched, &successes)?;
            let (Some(first), Some(last), false) = (successes.first(), successes.last(), by_stream.is_empty()) else {
                continue;
            };
            watched.ensure_series(tx, monitor, &Vec::from_iter(by_stream.keys().copied())).await?;
            let judge =
                self.judge_with(watched.settings(monitor).sensitivity, &tx.environment, holidays_of(&tx.environment));
            let (from, until) = (first.news.finished_at, last.news.finished_at);
            let lookback = judge.lookback_for(from, until);
            for (stream, readings) in by_stream {
                let judge = Judge { calendar: watched.calendar(&tx.environment, monitor, stream), ..judge.clone() };
                all.push(Unjudged { place, stream, readings, judge, lookback, from, until });
            }
        }
        for some in all.chunks(HISTORIES_AT_ONCE) {
            let stretches = some.iter().filter_map(|&Unjudged { place, stream, lookback, from, until, .. }| {
                let watched = &batch[place].0;
                let whole = Stretch { series: watched.known_series(monitor, stream)?, lookback, from, until };
                Some(watched.settled.map_or(whole, |settled| after_settled(settled, whole)))
            });
            let mut histories = tx.db.stretches(stretches.collect()).await?;
            for each in some {
                self.judge_series(tx, monitor, batch[each.place].0, each, &mut histories).await?;
            }
        }
        Ok(())
    }

    async fn judge(
        &self,
        tx: &mut Transaction,
        _: &Monitor,
        settings: Settings,
        series: &StoredSeries,
    ) -> Result<Option<Judge>> {
        let calendar = calendar_of(&mut tx.db, &tx.environment, series.id).await?;
        Ok(Some(self.judge_with(settings.sensitivity, &tx.environment, calendar)))
    }

    async fn backtest(&self, db: &mut Db, frame: Frame<'_>) -> Result<BacktestChart> {
        let series = db.series(frame.series).await?.ok_or_else(|| Error::missing("such series"))?;
        let judge = self.judge_with(frame.sensitivity, frame.environment, frame.calendar(db).await?);
        BacktestChart::of_stored(db, &series, &judge, frame.around - BACKTEST_SHOWN, frame.around).await
    }
}

impl Numbers {
    fn judge_with(&self, sensitivity: Sensitivity, environment: &Environment, calendar: Calendar) -> Judge {
        Judge { profile: self.profile, calendar, ..Judge::new(self.rule, sensitivity, environment.zone()) }
    }

    /// By stream, or under None for the connection itself.
    fn readings<'a>(
        &self,
        monitor: &Monitor,
        watched: &Watched<'_>,
        successes: &[&'a Arrival],
    ) -> Result<BTreeMap<Option<&'a str>, Readings<'a>>> {
        let per_stream = BuiltIn::of_monitor(monitor)?.per_stream();
        let mut by_stream = BTreeMap::<_, Vec<_>>::new();
        for &arrival in successes {
            let streams = arrival.news.streams.iter().filter(|_| per_stream).map(Some);
            for stream in streams.chain((!per_stream).then_some(None)) {
                let Some(value) = (self.read)(&arrival.news, stream) else { continue };
                let stream = stream.map(|stream| stream.name.as_str());
                // A backfill starts no series: it would be Learning with nothing to learn from.
                if !arrival.news.backfill
                    || by_stream.contains_key(&stream)
                    || watched.known_series(monitor, stream).is_some()
                {
                    by_stream.entry(stream).or_default().push((arrival, value));
                }
            }
        }
        Ok(by_stream)
    }

    /// Of a settled history, `histories` has only what follows the part that is in memory.
    async fn judge_series(
        &self,
        tx: &mut Transaction,
        monitor: &Monitor,
        watched: &mut Watched<'_>,
        each: &Unjudged<'_>,
        histories: &mut HashMap<SeriesId, Vec<Point>>,
    ) -> Result<()> {
        let (settled, stored) = (watched.settled, watched.series(tx, monitor, each.stream).await?);
        let (id, read) = (stored.id, histories.remove(&stored.id).unwrap_or_default());
        let mut history = match settled {
            Some(settled) => tx.settled_history(settled, stored, each.lookback, each.from).await?.followed_by(read),
            None => {
                tx.settle_if_long(&watched.connection, read.len()).await?;
                Series::new(read, State::default())
            }
        };
        self.judge_readings(tx, watched, (monitor, each.stream, &each.judge), &mut history, &each.readings).await?;
        if let Some(settled) = settled {
            tx.give_back(settled, id, history);
        }
        Ok(())
    }

    async fn judge_readings(
        &self,
        tx: &mut Transaction,
        watched: &mut Watched<'_>,
        (monitor, stream, judge): (&Monitor, Option<&str>, &Judge),
        series: &mut Series,
        readings: &[(&Arrival, f64)],
    ) -> Result<()> {
        let subject = subject(&monitor.name, Some(&watched.connection.name), stream).to_owned();
        let newest = watched.connection.judged_until.unwrap_or(tx.now);
        let archived = watched.connection.archived || watched.asset(stream).archived;
        let is_on = watched.settings(monitor).enabled;
        let stored = watched.series(tx, monitor, stream).await?;
        let enabled = is_on && stored.enabled;
        let mut has_learned = false;
        for &(arrival, value) in readings {
            let (at, origin) = (arrival.news.finished_at, arrival.origin());
            let mut is_current = !archived && arrival.is_current_in(stored.checked_at);
            if is_current && tx.has_alerted_after(stored, at).await? {
                is_current =
                    !arrival.news.backfill && series.clone().learn(judge, at, value).verdict == Verdict::Alerting;
            }
            if arrival.news.backfill {
                let is_faulty = stored.anomaly_id.is_some() || stored.outcome == Outcome::Alerting;
                if is_current && is_faulty && (self.repairs)(value) {
                    let change = stored.state.repair();
                    (stored.outcome, stored.reason) = (Outcome::Ok, None);
                    tx.follow_ending(stored, change, at).await?;
                }
            } else if is_current && enabled {
                let measured = Measured { stored, series, judge };
                tx.measure(measured, origin, (origin.at, value), |point| judge.headline(&subject, point, None)).await?;
            } else {
                let point = tx.learn(Measured { stored, series, judge }, origin, value).await?;
                has_learned = true;
                if is_current {
                    observe(stored, at, point.verdict);
                }
            }
        }
        if has_learned {
            tx.recount(stored, judge, newest).await?;
        }
        Ok(())
    }
}

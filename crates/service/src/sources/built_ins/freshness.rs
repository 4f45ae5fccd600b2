//! The Freshness monitor. Each report sets a connection's deadline.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use tidemark_core::{
    Calendar, Check, Verdict,
    freshness::{self, Expectation},
    incidents::Symptom,
    words::{self, Unit},
};
use tidemark_store::{Anomaly, Asset, AssetKind, Db, Monitor, Outcome, StoredSeries};

use super::BuiltIn;
use crate::{
    Result,
    base::transaction::Transaction,
    evaluate::{anomalies::Breach, asset_of, calendar::Covered, observation::Origin, settings::Settings},
    sources::{
        backtest::BacktestChart,
        charts::{BACKTEST_SHOWN, Chart, Frame},
        probe::{Probe, SeriesContext},
        reports::watched::{Reported, Watched},
    },
};

/// History that is posted report by report is not called late in between.
const PAUSE_IN_HISTORY: SignedDuration = SignedDuration::from_secs(15);
/// Nobody is told until no old report has come in for this long.
const HISTORY_SETTLES_IN: SignedDuration = SignedDuration::from_secs(60);

pub const FRESHNESS: BuiltIn = BuiltIn {
    kind: "freshness",
    name: "Freshness",
    alerts_when: "a scheduled connection or a table has loaded nothing for much longer than its usual gap",
    selects: AssetKind::Connection,
    unit: Unit::Seconds,
    has_sensitivity: true,
    has_backtest: true,
    has_usual_range: false,
    has_in_a_row: false,
    needs: "a load",
    symptom: |_| Symptom::Stale,
    on_tables: Some(&crate::sources::tables::freshness::Gains),
    probe: &Gaps,
};

#[derive(Debug)]
struct Gaps;

#[async_trait]
impl Probe for Gaps {
    async fn on_batch(&self, tx: &mut Transaction, monitor: &Monitor, batch: &mut [Reported<'_, '_>]) -> Result<()> {
        let now = tx.now;
        let newest = |watched: &Watched| watched.connection.judged_until.unwrap_or(now);
        let short = batch.iter().filter(|(watched, _)| watched.settled.is_none());
        let short = Vec::from_iter(short.map(|(watched, _)| (watched.connection.id, newest(watched))));
        let mut all_loads = tx.db.latest_load_times(&short, freshness::LOOKBACK).await?;
        for (watched, arrivals) in batch {
            let (root, settings) = (&watched.connection.clone(), watched.settings(monitor));
            let loads = match watched.settled {
                Some(settled) => Some(tx.settled_loads(settled, newest(watched)).await?),
                None => all_loads.remove(&root.id),
            };
            let series = watched.series(tx, monitor, None).await?;
            series.announce_from = root.history_arrived_at.map(|at| at + HISTORY_SETTLES_IN);
            let newest_load =
                arrivals.iter().rfind(|arrival| arrival.is_new_load()).map(|arrival| arrival.news.finished_at);
            after_loads(tx, SeriesContext { root, settings, series }, loads, newest_load).await?;
        }
        Ok(())
    }

    fn is_scheduled(&self) -> bool {
        true
    }

    async fn on_deadline(
        &self,
        tx: &mut Transaction,
        SeriesContext { root, settings, series }: SeriesContext<'_>,
    ) -> Result<()> {
        let Some(due) = plan(tx, (root, None), settings, series).await? else { return Ok(()) };
        if series.anomaly_id.is_some() || series.due_at.is_none_or(|at| at > tx.now) || due.deadline >= tx.now {
            return keep_current(tx, root, series, &due).await;
        }
        tx.find(series, Origin { at: tx.now, sync: None }, &root.name, due.judge(tx.now)).await?;
        series.due_at = series.anomaly_id.map(|_| next_look(&due, tx.now));
        Ok(())
    }

    async fn on_reopening(&self, tx: &mut Transaction, context: SeriesContext<'_>) -> Result<()> {
        after_loads(tx, context, None, None).await
    }

    async fn still_alerts(
        &self,
        tx: &mut Transaction,
        _: &Monitor,
        context: SeriesContext<'_>,
        _: &Anomaly,
    ) -> Result<bool> {
        Ok(plan(tx, (context.root, None), context.settings, context.series)
            .await?
            .is_some_and(|due| due.deadline < tx.now))
    }

    async fn chart(&self, db: &mut Db, frame: Frame<'_>) -> Result<Chart> {
        let Frame { root, around, points_before, now, .. } = frame;
        let after = points_before / 3;
        let syncs = db.syncs_around(root, around, points_before, after + 1).await?;
        let from = syncs.first().map_or(around, |(at, _)| *at);
        let until = syncs.iter().map(|(at, _)| *at).filter(|at| *at > around).nth(after).unwrap_or(now);
        let (checks, calendar) = gaps(db, frame, from, until).await?;
        Ok(Chart::Values(checks, frame.unit, calendar))
    }

    async fn backtest(&self, db: &mut Db, frame: Frame<'_>) -> Result<BacktestChart> {
        let (checks, calendar) = gaps(db, frame, frame.around - BACKTEST_SHOWN, frame.now).await?;
        Ok(BacktestChart::of_gaps(checks, calendar))
    }
}

/// The gaps between a connection's loads, each with how long it was allowed to be. They are not stored.
async fn gaps(db: &mut Db, frame: Frame<'_>, from: Timestamp, until: Timestamp) -> Result<(Vec<Check>, Calendar)> {
    let schedule = asset_of(db, frame.environment.id, frame.root).await?.schedule;
    let loads = db.load_times(frame.root, freshness::LOOKBACK, from, until).await?;
    let (zone, calendar) = (frame.environment.zone(), frame.calendar(db).await?);
    let checks = freshness::backtest(&loads, schedule, frame.sensitivity, &zone, &calendar, from, until);
    Ok((freshness::without_young_gap(checks), calendar))
}

async fn after_loads(
    tx: &mut Transaction,
    context: SeriesContext<'_>,
    loads: Option<Vec<Timestamp>>,
    newest_load: Option<Timestamp>,
) -> Result<()> {
    let SeriesContext { root, settings, series } = context;
    let due = plan(tx, (root, loads), settings, series).await?;
    // A load that is reported long after it ran may leave the connection late still.
    if let Some(at) = newest_load.filter(|_| series.outcome != Outcome::Alerting) {
        let change = series.state.step(at, Verdict::Ok);
        tx.follow_ending(series, change, at).await?;
    }
    match due {
        Some(due) => keep_current(tx, root, series, &due).await,
        None => Ok(()),
    }
}

/// Updates how long the connection of an unresolved anomaly has been quiet, and plans the next update.
async fn keep_current(
    tx: &mut Transaction,
    connection: &Asset,
    series: &mut StoredSeries,
    due: &freshness::Due,
) -> Result<()> {
    if series.anomaly_id.is_none() || due.deadline >= tx.now {
        return Ok(());
    }
    series.due_at = Some(next_look(due, tx.now));
    let found = Breach::of(&connection.name, due.judge(tx.now));
    tx.restate(series, found.reading(Origin { at: tx.now, sync: None })).await
}

/// Often enough that the figure is never more than 2% behind, but not more than once a minute.
fn next_look(due: &freshness::Due, now: Timestamp) -> Timestamp {
    now + (now.duration_since(due.last_load) / 50).clamp(SignedDuration::from_mins(1), SignedDuration::from_hours(1))
}

/// Sets the series' deadline and state from the connection's loads, which are read unless they are given.
async fn plan(
    tx: &mut Transaction,
    (connection, loads): (&Asset, Option<Vec<Timestamp>>),
    settings: Settings,
    series: &mut StoredSeries,
) -> Result<Option<freshness::Due>> {
    series.due_at = None;
    if connection.archived || !settings.enabled {
        return Ok(None);
    }
    let wanted = [(connection.id, connection.judged_until.unwrap_or(tx.now))];
    let loads = match loads {
        Some(loads) => loads,
        None => tx.db.latest_load_times(&wanted, freshness::LOOKBACK).await?.remove(&connection.id).unwrap_or_default(),
    };
    series.checked_at = Some(tx.now);
    let first_sync = if loads.is_empty() { tx.db.first_sync_time(connection.id).await? } else { None };
    let (schedule, zone) = (connection.schedule, tx.environment.zone());
    let covered = Covered { monitor: series.monitor_id, connection: Some(connection.id), table: None };
    let calendar = covered.calendar(&tx.environment);
    let expectation = match first_sync {
        Some(first) => freshness::expect_first_load(first, schedule, settings.sensitivity, &zone, &calendar),
        None => freshness::expect(&loads, schedule, settings.sensitivity, &zone, &calendar),
    };
    let (outcome, reason, due) = match expectation {
        Expectation::Unscheduled => (Outcome::Ok, "Not on a schedule, so never late".to_owned(), None),
        Expectation::Learning { have, need } => (Outcome::Learning, format!("{have} of {need} loads"), None),
        Expectation::Due(due) => {
            let allowed = words::duration(due.deadline.duration_since(due.last_load).as_secs_f64());
            (Outcome::Ok, format!("Late after {allowed} without a load"), Some(due))
        }
    };
    if due.as_ref().is_none_or(|due| due.deadline >= tx.now) {
        (series.outcome, series.reason) = (outcome, Some(reason));
    } else if series.outcome != Outcome::Alerting {
        (series.outcome, series.reason) = (Outcome::Alerting, Some("Late, about to alert".to_owned()));
    }
    let history_over = connection.history_arrived_at.map_or(Timestamp::MIN, |arrived| arrived + PAUSE_IN_HISTORY);
    series.due_at = due.as_ref().map(|due| due.deadline.max(history_over));
    Ok(due)
}

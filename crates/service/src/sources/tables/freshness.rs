//! Freshness on a watched table. Only a pass can tell that it has gained nothing, so it has no deadline of its own.

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use tidemark_core::{
    Calendar, Check, Unit,
    freshness::{self, Expectation},
    words,
};
use tidemark_store::{Anomaly, Db, Monitor, Outcome};

use super::scanned::{Place, Scanned};
use crate::{
    Result,
    base::transaction::Transaction,
    evaluate::calendar::calendar_of,
    sources::{
        backtest::BacktestChart,
        charts::{BACKTEST_SHOWN, Chart, Frame},
        probe::{Probe, SeriesContext},
    },
};

/// A table that is found so long after it fell late is no longer loaded, and that is no news.
const RETIRED_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);
const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug)]
pub struct Gains;

#[async_trait]
impl Probe for Gains {
    async fn on_scan(&self, tx: &mut Transaction, monitor: &Monitor, scanned: &mut Scanned<'_>) -> Result<()> {
        let (now, place) = (tx.now, Place::whole(Unit::Seconds));
        let (sensitivity, calendar) =
            (scanned.settings(monitor).sensitivity, scanned.calendar(&tx.environment, monitor));
        let (outcome, reason) = match scanned.history.next_load(sensitivity, now, &tx.environment.zone(), &calendar) {
            Expectation::Unscheduled => {
                (Outcome::Ok, "It changes seldom or at no regular times, so it is never late".to_owned())
            }
            Expectation::Learning { have, need } => {
                scanned.judge_again(now + DAY);
                (Outcome::Learning, format!("{have} of {need} loads"))
            }
            Expectation::Due(due) if due.deadline >= now => {
                scanned.judge_again(due.deadline);
                let allowed = words::duration(due.deadline.duration_since(due.last_load).as_secs_f64());
                (Outcome::Ok, format!("Late after {allowed} without a load"))
            }
            Expectation::Due(due) if !scanned.was_late && now.duration_since(due.deadline) > RETIRED_AFTER => {
                let quiet = words::count((now.duration_since(due.last_load).as_hours() / 24) as f64, "day");
                (Outcome::Ok, format!("It had gained nothing for {quiet} when it was found, so it counts as retired"))
            }
            Expectation::Due(due) => {
                scanned.judge_again(now);
                return scanned.alert(tx, monitor, place, due.judge(now)).await.map(drop);
            }
        };
        let series = scanned.end(tx, monitor, place, |_| Some(false)).await?;
        (series.outcome, series.reason) = (outcome, Some(reason));
        Ok(())
    }

    async fn still_alerts(
        &self,
        tx: &mut Transaction,
        _: &Monitor,
        context: SeriesContext<'_>,
        _: &Anomaly,
    ) -> Result<bool> {
        let history = tx.db.table_history(context.root.id).await?.unwrap_or_default();
        let calendar = calendar_of(&mut tx.db, &tx.environment, context.series.id).await?;
        let expectation = history.next_load(context.settings.sensitivity, tx.now, &tx.environment.zone(), &calendar);
        Ok(matches!(expectation, Expectation::Due(due) if due.deadline < tx.now))
    }

    async fn chart(&self, db: &mut Db, frame: Frame<'_>) -> Result<Chart> {
        let (checks, calendar) = gaps(db, frame, None).await?;
        Ok(if checks.is_empty() { Chart::Nothing } else { Chart::Values(checks, frame.unit, calendar) })
    }

    async fn backtest(&self, db: &mut Db, frame: Frame<'_>) -> Result<BacktestChart> {
        let (checks, calendar) = gaps(db, frame, Some(frame.now - BACKTEST_SHOWN)).await?;
        Ok(BacktestChart::of_gaps(checks, calendar))
    }
}

/// Those since `from`, or else those around the frame's time.
async fn gaps(db: &mut Db, frame: Frame<'_>, from: Option<Timestamp>) -> Result<(Vec<Check>, Calendar)> {
    let history = db.table_history(frame.root).await?.unwrap_or_default();
    let (loads, zone, calendar) = (history.loads(), frame.environment.zone(), frame.calendar(db).await?);
    let next = loads.partition_point(|load| *load <= frame.around);
    let from = from.or(loads.get(next.saturating_sub(frame.points_before)).copied()).unwrap_or(frame.around);
    let until = loads.get(next + frame.points_before / 3).copied().unwrap_or(frame.now);
    let sensitivity = history.patience(frame.sensitivity, &zone);
    let checks = freshness::backtest(&loads, None, sensitivity, &zone, &calendar, from, until);
    Ok((freshness::without_young_gap(checks), calendar))
}

//! How a kind of monitor gets its observations. Whatever differs between kinds is asked here.

use async_trait::async_trait;
use tidemark_core::{Judge, Series, State, Verdict};
use tidemark_store::{Anomaly, Asset, AssetId, Db, Monitor, StoredSeries};

use super::{
    backtest::BacktestChart,
    built_ins::BuiltIn,
    charts::{Chart, Frame},
    checks::judge_of,
    reports::{
        arrivals::Arrival,
        watched::{Reported, Watched},
    },
    tables::scanned::Scanned,
};
use crate::{
    Result,
    base::transaction::Transaction,
    evaluate::{calendar::calendar_of, settings::Settings},
};

/// One series to look at, with its root and the settings that apply.
pub(crate) struct SeriesContext<'a> {
    pub root: &'a Asset,
    pub settings: Settings,
    pub series: &'a mut StoredSeries,
}

/// The defaults suit a monitor that keeps a point for each check.
#[async_trait]
pub(crate) trait Probe: Sync + std::fmt::Debug {
    /// Judges what several connections have just reported. A probe that reads their histories does so for all at once.
    async fn on_batch(&self, tx: &mut Transaction, monitor: &Monitor, batch: &mut [Reported<'_, '_>]) -> Result<()> {
        for (watched, arrivals) in batch {
            self.on_reports(tx, monitor, watched, arrivals).await?;
        }
        Ok(())
    }

    /// Judges what one connection has just reported, oldest first.
    async fn on_reports(&self, _: &mut Transaction, _: &Monitor, _: &mut Watched<'_>, _: &[Arrival]) -> Result<()> {
        Ok(())
    }

    /// Judges what the warehouse's catalog says of a table.
    async fn on_listing(&self, _: &mut Transaction, _: &Monitor, _: &mut Scanned<'_>) -> Result<()> {
        Ok(())
    }

    /// Judges a table whose history is up to date.
    async fn on_scan(&self, _: &mut Transaction, _: &Monitor, _: &mut Scanned<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether it checks by the clock, without waiting for a report.
    fn is_scheduled(&self) -> bool {
        false
    }

    /// Looks at a series whose `due_at` has come.
    async fn on_deadline(&self, _: &mut Transaction, _: SeriesContext<'_>) -> Result<()> {
        Ok(())
    }

    /// Updates the figures of a reopened anomaly that has no points to judge again.
    async fn on_reopening(&self, _: &mut Transaction, _: SeriesContext<'_>) -> Result<()> {
        Ok(())
    }

    /// How the series' points are judged. None if it has none, or is an earlier baseline.
    async fn judge(&self, _: &mut Transaction, _: &Monitor, _: Settings, _: &StoredSeries) -> Result<Option<Judge>> {
        Ok(None)
    }

    /// Whether an unresolved anomaly has cause under the transaction's calendar. It stores nothing.
    async fn still_alerts(
        &self,
        tx: &mut Transaction,
        monitor: &Monitor,
        context: SeriesContext<'_>,
        anomaly: &Anomaly,
    ) -> Result<bool> {
        let points = tx.db.points_from_first_of(anomaly).await?;
        let judge = self.judge(tx, monitor, context.settings, context.series).await?;
        let (Some(judge), [first, ..]) = (judge, &points[..]) else {
            let calendar = calendar_of(&mut tx.db, &tx.environment, context.series.id).await?;
            let is_covered = |at| calendar.maintenance_until(at, &tx.environment.zone()).is_some();
            return Ok(!is_covered(anomaly.at) || !is_covered(anomaly.last_at));
        };
        let from = first.point.at;
        let history =
            tx.db.history(context.series, judge.lookback_for(from, anomaly.last_at.max(from)), from, from).await?;
        let earlier = history.points().iter().filter(|point| point.at < from).copied();
        let mut series = Series::new(earlier.collect(), State::default());
        let mut own = points.iter().filter(|each| each.anomaly == Some(anomaly.id));
        Ok(own.any(|each| series.step(&judge, each.point.at, each.point.value).point.verdict == Verdict::Alerting))
    }

    async fn chart(&self, db: &mut Db, frame: Frame<'_>) -> Result<Chart> {
        frame.points(db).await
    }

    /// What the frame's sensitivity would have made of the stored past.
    async fn backtest(&self, db: &mut Db, frame: Frame<'_>) -> Result<BacktestChart> {
        self.chart(db, frame).await.map(BacktestChart::without_settings)
    }
}

/// A custom monitor's, whose checks are jobs of their own.
#[derive(Debug)]
struct WarehouseChecks;

#[async_trait]
impl Probe for WarehouseChecks {
    fn is_scheduled(&self) -> bool {
        true
    }

    async fn judge(
        &self,
        tx: &mut Transaction,
        monitor: &Monitor,
        _: Settings,
        series: &StoredSeries,
    ) -> Result<Option<Judge>> {
        let Some(custom) = tx.db.custom_monitor(monitor.id).await? else { return Ok(None) };
        let is_current =
            tx.db.series(custom.series_id).await?.is_some_and(|whole| whole.generation == series.generation);
        Ok(is_current.then(|| judge_of(&tx.environment, monitor, &custom.definition, series.unit)))
    }
}

/// The probe that a monitor of this kind has on one root.
pub(crate) async fn probe_on(db: &mut Db, kind: &str, root: AssetId) -> Result<&'static dyn Probe> {
    Ok(match BuiltIn::of(kind).and_then(|built_in| built_in.on_tables) {
        Some(probe) if !db.tables_among(&[root]).await?.is_empty() => probe,
        _ => probe_of(kind),
    })
}

/// The one that it has on connections, or for a custom monitor on its query.
pub(crate) fn probe_of(kind: &str) -> &'static dyn Probe {
    BuiltIn::of(kind).map_or(&WarehouseChecks, |built_in| built_in.probe)
}

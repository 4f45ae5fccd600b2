//! Starting a custom monitor's baseline from the history that its backtest showed.

use jiff::Timestamp;
use tidemark_core::backtest;
use tidemark_store::{
    CustomMonitor, Definition, Monitor, NewPoint, Outcome, ReplayStatus, Resolution, StoredSeries, Within,
};

use super::{
    Resolved,
    history::{self, Found},
    replay,
};
use crate::{
    Error, Result,
    ledger::{Ledger, Measured, Occasion},
    monitors::Effective,
};

/// Gives the monitor a new series, and retires the one of `before`.
pub async fn start(
    ledger: &mut Ledger,
    monitor: &Monitor,
    definition: Definition,
    resolved: &Resolved,
    before: Option<CustomMonitor>,
    actor: &str,
) -> Result<CustomMonitor> {
    let found = history::find(&mut ledger.db, &ledger.environment, &definition, resolved, ledger.now).await?;
    let series_id = ledger.db.add_series(&StoredSeries::new(monitor.id, None, None)).await?;
    let mut custom = CustomMonitor::new(monitor.id, series_id, definition, resolved.key.clone());
    match found {
        Found::Stored(values) => adopt(ledger, monitor, &mut custom, values).await?,
        Found::Replayable => {
            let replay =
                replay::ensure(&mut ledger.db, &ledger.environment, &custom.definition, resolved, ledger.now, false)
                    .await?;
            custom.awaited_replay_id = Some(replay.id);
            adopt_replay(ledger, monitor, &mut custom).await?;
        }
        Found::Nothing => {}
    }

    let Some(before) = before else {
        ledger.db.add_custom_monitor(custom.clone()).await?;
        return Ok(custom);
    };
    let within = Within { monitor: Some(monitor.id), connection: None };
    for found in ledger.db.unresolved_anomalies(monitor.environment_id, within).await? {
        ledger.abandon(found.anomaly, Resolution::Redefined, actor).await?;
    }
    if let Some(retired) = ledger.db.series(before.series_id).await? {
        ledger.db.save_series(&[StoredSeries { enabled: false, ..retired }]).await?;
    }
    ledger.db.save_custom_monitor(&custom).await?;
    Ok(custom)
}

/// Takes over the awaited replay if it is through. The caller saves `custom`.
pub async fn adopt_replay(ledger: &mut Ledger, monitor: &Monitor, custom: &mut CustomMonitor) -> Result<()> {
    let Some(awaited) = custom.awaited_replay_id else { return Ok(()) };
    match ledger.db.replay(awaited).await? {
        Some(replay) if replay.status == ReplayStatus::Running => return Ok(()),
        Some(replay) if replay.status == ReplayStatus::Done => {
            forget_unjudged(ledger, custom).await?;
            adopt(ledger, monitor, custom, replay::values(&replay)).await?
        }
        _ => {}
    }
    custom.awaited_replay_id = None;
    Ok(())
}

/// A value measured during the replay could not be judged. As the next check's baseline it would hide a fault.
async fn forget_unjudged(ledger: &mut Ledger, custom: &CustomMonitor) -> Result<()> {
    if let Some(series) = ledger.db.series(custom.series_id).await?
        && series.outcome == Outcome::Learning
        && series.anomaly_id.is_none()
    {
        ledger.db.delete_points(series.id).await?;
        ledger.db.save_series(&[StoredSeries { first_at: None, ..series }]).await?;
    }
    Ok(())
}

/// Puts past values, oldest first, before the series' own. They are judged, but open no anomalies.
pub async fn adopt(
    ledger: &mut Ledger,
    monitor: &Monitor,
    custom: &mut CustomMonitor,
    mut values: Vec<(Timestamp, Option<f64>)>,
) -> Result<()> {
    let mut series = ledger.db.series(custom.series_id).await?.ok_or_else(|| Error::missing("such series"))?;
    values.retain(|(at, _)| series.first_at.is_none_or(|first| *at < first));
    let judge = Effective::of(&ledger.environment, monitor, None).judge(custom.definition.rule, &ledger.environment);
    let judged = backtest(&judge, values).series;
    let points: Vec<_> = judged
        .points()
        .iter()
        .map(|point| NewPoint { series: series.id, sync: None, anomaly: None, point: *point })
        .collect();
    for NewPoint { point, .. } in &points {
        custom.days.record(point.at, point.value, &judge.zone);
    }
    series.first_at = points.first().map(|first| first.point.at).or(series.first_at);
    series.checked_at = series.checked_at.or(points.last().map(|last| last.point.at));
    ledger.db.add_points(&points).await?;
    Ok(ledger.db.save_series(&[series]).await?)
}

/// Adds values that were measured elsewhere after the monitor's last check, oldest first. They open no anomalies.
pub async fn extend(
    ledger: &mut Ledger,
    monitor: &Monitor,
    custom: &mut CustomMonitor,
    mut stored: StoredSeries,
    values: &[(Timestamp, f64)],
) -> Result<()> {
    let (Some((from, _)), Some((until, _))) = (values.first(), values.last()) else { return Ok(()) };
    let judge = Effective::of(&ledger.environment, monitor, None).judge(custom.definition.rule, &ledger.environment);
    let series = &mut ledger.db.history(&stored, judge.lookback(), *from, *until).await?;
    for &(at, value) in values {
        custom.days.record(at, value, &judge.zone);
        ledger
            .learn(Measured { stored: &mut stored, series, judge: &judge }, Occasion { at, sync: None }, value)
            .await?;
    }
    Ok(ledger.db.save_series(&[stored]).await?)
}

//! Takes a review back, so that later checks go as if it had never been.

use tidemark_store::{Anomaly, EventKind, MonitorKind, Notice, Outcome, Resolution, Status, StoredSeries};

use super::Review;
use crate::{Error, Result, ingest::restate_failures, ledger::Ledger};

pub async fn undo(ledger: &mut Ledger, mut anomaly: Anomaly, actor: &str) -> Result<()> {
    let Some(undone) = Review::last_of(&anomaly) else { return Ok(()) };
    ledger.note(anomaly.id, EventKind::Review, Some(actor), &format!("Undid “{}”", undone.label())).await?;
    if undone == Review::Acknowledge {
        anomaly.acknowledged_by = None;
    }
    if anomaly.status == Status::Acknowledged {
        anomaly.status = Status::Open;
        return Ok(ledger.db.save_anomaly(&anomaly).await?);
    }

    ledger.db.mark_points(&anomaly, None).await?;
    if undone == Review::Dismiss && anomaly.ending.is_some() {
        // It had ended before it was dismissed.
        anomaly.status = Status::Resolved;
        return Ok(ledger.db.save_anomaly(&anomaly).await?);
    }
    let mut series = ledger.db.series(anomaly.series_id).await?.ok_or_else(|| Error::missing("such series"))?;
    if !is_watched(ledger, &series).await? {
        return ledger.resolve(&mut anomaly, Resolution::SwitchedOff, ledger.now, None).await;
    }
    if !anomaly.lasting {
        return reopen(ledger, &mut anomaly).await;
    }
    let has_successor =
        ledger.db.anomalies_of_series(series.id, anomaly.at).await?.iter().any(|other| other.id > anomaly.id);
    let healthy_since = undone == Review::Dismiss && series.outcome == Outcome::Ok;
    if has_successor || healthy_since {
        return ledger.resolve(&mut anomaly, Resolution::Overtaken, ledger.now, None).await;
    }
    series.anomaly_id = Some(anomaly.id);
    series.state.reopen(anomaly.at, anomaly.value.unwrap_or(1.0));
    reopen(ledger, &mut anomaly).await?;
    catch_up(ledger, &mut series).await?;
    Ok(ledger.db.save_series(&[series]).await?)
}

async fn reopen(ledger: &mut Ledger, anomaly: &mut Anomaly) -> Result<()> {
    anomaly.status = if anomaly.acknowledged_by.is_some() { Status::Acknowledged } else { Status::Open };
    (anomaly.ending, anomaly.ended_at) = (None, None);
    // The last that its destinations heard is that it was over.
    anomaly.notice = anomaly.notice.min(Notice::Due);
    Ok(ledger.db.save_anomaly(anomaly).await?)
}

/// Freshness and Failures went on while the anomaly was closed, so its figures are behind.
async fn catch_up(ledger: &mut Ledger, series: &mut StoredSeries) -> Result<()> {
    let Some(id) = series.connection_id else { return Ok(()) };
    let Some(connection) = ledger.db.connection(ledger.environment.id, id).await? else { return Ok(()) };
    let (monitor, settings) = ledger.settings_of(series).await?;
    match monitor.kind {
        MonitorKind::Failures => restate_failures(ledger, &connection, series).await,
        MonitorKind::Freshness => crate::freshness::after_reports(ledger, &connection, settings, series, None).await,
        _ => Ok(()),
    }
}

/// Whether a later check could still end an anomaly of the series.
async fn is_watched(ledger: &mut Ledger, series: &StoredSeries) -> Result<bool> {
    let enabled = series.enabled && ledger.settings_of(series).await?.1.enabled;
    let Some(id) = series.connection_id else { return Ok(enabled) };
    let archived = ledger.db.connection(ledger.environment.id, id).await?.is_none_or(|found| found.archived)
        || ledger.db.streams(id).await?.iter().any(|stream| Some(stream.id) == series.stream_id && stream.archived);
    Ok(enabled && !archived)
}

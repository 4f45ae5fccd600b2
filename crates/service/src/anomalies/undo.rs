//! Takes a review back, so that later checks go as if it had never been.

use tidemark_store::{Anomaly, EventKind, MonitorKind, Notice, Resolution, Status, StoredSeries};

use super::{Review, judging::Judging};
use crate::{
    Error, Result,
    ingest::restate_failures,
    ledger::{Ledger, was_found_healthy},
};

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
    } else {
        anomaly.status = if anomaly.acknowledged_by.is_some() { Status::Acknowledged } else { Status::Open };
        (anomaly.ending, anomaly.ended_at) = (None, None);
    }
    let mut series = ledger.db.series(anomaly.series_id).await?.ok_or_else(|| Error::missing("such series"))?;
    let watched = is_watched(ledger, &series).await?;
    let goes_on = match Judging::of(ledger, &anomaly, &series).await? {
        Some(judging) => judging.redo(ledger, &mut anomaly, &mut series, watched).await?,
        None => watched && anomaly.status.is_unresolved() && resume(ledger, &anomaly, &mut series).await?,
    };
    if anomaly.status.is_unresolved() && !goes_on {
        // Its destinations have heard of its end already.
        anomaly.status = Status::Resolved;
        let why = if watched { Resolution::Overtaken } else { Resolution::SwitchedOff };
        ledger.resolve(&mut anomaly, why, ledger.now, None).await?;
    } else {
        // The last that its destinations heard is that it was over.
        anomaly.notice = if goes_on { anomaly.notice.min(Notice::Due) } else { anomaly.notice };
        ledger.db.save_anomaly(&anomaly).await?;
    }
    if goes_on {
        catch_up(ledger, &mut series).await?;
    }
    Ok(ledger.db.save_series(&[series]).await?)
}

/// For an anomaly without points. Gives it its series back, unless a later check has ended its fault.
async fn resume(ledger: &mut Ledger, anomaly: &Anomaly, series: &mut StoredSeries) -> Result<bool> {
    if !anomaly.lasting {
        return Ok(true);
    }
    let since = ledger.db.anomalies_of_series(series.id, anomaly.at).await?;
    if was_found_healthy(series) || series.anomaly_id.is_some() || since.iter().any(|other| other.id > anomaly.id) {
        return Ok(false);
    }
    series.anomaly_id = Some(anomaly.id);
    series.state.reopen(anomaly.at, anomaly.value.unwrap_or(1.0));
    Ok(true)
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

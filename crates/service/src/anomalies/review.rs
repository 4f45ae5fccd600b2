//! What people do with an anomaly.

use tidemark_core::{Mark, named_enum};
use tidemark_store::{
    Anomaly, AnomalyId, EventKind, NamedAnomaly, Notice, Outcome, Resolution, Right, Status, StoredSeries,
};

use crate::{Access, Error, Result, Service, ledger::Ledger, monitors::has_usual_range};

const LONGEST_COMMENT: usize = 10_000;

named_enum! {
    pub enum Review {
        Acknowledge = "acknowledge",
        Dismiss = "dismiss",
        NewNormal = "new_normal",
        Undo = "undo",
    }
}

impl Review {
    pub fn label(self) -> &'static str {
        match self {
            Self::Acknowledge => "Acknowledge",
            Self::Dismiss => "Not an anomaly",
            Self::NewNormal => "New normal",
            Self::Undo => "Undo",
        }
    }

    pub fn applies_to(self, found: &NamedAnomaly) -> bool {
        let Anomaly { status, ending, .. } = found.anomaly;
        let accepted = ending == Some(Resolution::NewNormal);
        match self {
            Self::Acknowledge => status == Status::Open,
            Self::Dismiss => status != Status::Dismissed && !accepted && ending != Some(Resolution::BecameUsual),
            Self::NewNormal => status.is_unresolved() && has_usual_range(found),
            Self::Undo => matches!(status, Status::Dismissed | Status::Acknowledged) || accepted,
        }
    }
}

impl Service {
    /// Reviews those of the anomalies that it applies to, and returns how many they were.
    pub async fn review(&self, access: &Access, ids: &[AnomalyId], review: Review) -> Result<usize> {
        let mut ledger = self.ledger(access.require(Right::Review)?).await?;
        let actor = access.actor().name();
        let mut reviewed = 0;
        for id in ids {
            let found = ledger.anomaly(*id).await?;
            if !review.applies_to(&found) {
                continue;
            }
            reviewed += 1;
            let standing = crate::monitors::is_standing_condition(&found);
            let mut anomaly = found.anomaly;
            match review {
                Review::Acknowledge => acknowledge(&mut ledger, &mut anomaly, actor).await?,
                Review::Dismiss => dismiss(&mut ledger, &mut anomaly, standing, actor).await?,
                Review::NewNormal => {
                    ledger.db.mark_points(&anomaly, Some(Mark::NewNormal)).await?;
                    ledger.abandon(anomaly, Resolution::NewNormal, actor).await?;
                }
                Review::Undo => undo(&mut ledger, &mut anomaly, actor).await?,
            }
        }
        if reviewed == 0 {
            let subject = if ids.len() == 1 { "this anomaly as it now stands" } else { "any of these anomalies" };
            return Err(Error::Conflict(format!("“{}” does not apply to {subject}.", review.label())));
        }
        ledger.commit().await?;
        Ok(reviewed)
    }

    pub async fn comment(&self, access: &Access, id: AnomalyId, text: &str) -> Result<()> {
        let mut ledger = self.ledger(access.require(Right::Review)?).await?;
        ledger.anomaly(id).await?;
        if !(1..=LONGEST_COMMENT).contains(&text.trim().chars().count()) {
            return Err(Error::invalid("text", "A comment has 1 to 10,000 characters."));
        }
        ledger.note(id, EventKind::Comment, Some(access.actor().name()), text.trim()).await?;
        ledger.commit().await
    }
}

async fn acknowledge(ledger: &mut Ledger, anomaly: &mut Anomaly, actor: &str) -> Result<()> {
    anomaly.acknowledged_by = Some(actor.to_owned());
    if !anomaly.lasting {
        return ledger.resolve(anomaly, Resolution::Acknowledged, ledger.now, Some(actor)).await;
    }
    anomaly.status = Status::Acknowledged;
    ledger.db.save_anomaly(anomaly).await?;
    ledger.note(anomaly.id, EventKind::Review, Some(actor), "Acknowledged").await
}

async fn dismiss(ledger: &mut Ledger, anomaly: &mut Anomaly, standing: bool, actor: &str) -> Result<()> {
    ledger.release(anomaly, standing).await?;
    ledger.db.mark_points(anomaly, Some(Mark::NotAnomaly)).await?;
    ledger.end(anomaly, Status::Dismissed, anomaly.ended_at.unwrap_or(ledger.now)).await?;
    ledger.note(anomaly.id, EventKind::Review, Some(actor), "Marked as not an anomaly").await
}

async fn undo(ledger: &mut Ledger, anomaly: &mut Anomaly, actor: &str) -> Result<()> {
    let undone = match anomaly.status {
        Status::Acknowledged => Review::Acknowledge,
        Status::Dismissed => Review::Dismiss,
        _ => Review::NewNormal,
    };
    ledger.note(anomaly.id, EventKind::Review, Some(actor), &format!("Undid “{}”", undone.label())).await?;
    if undone == Review::Acknowledge {
        (anomaly.status, anomaly.acknowledged_by) = (Status::Open, None);
        return Ok(ledger.db.save_anomaly(anomaly).await?);
    }

    ledger.db.mark_points(anomaly, None).await?;
    if undone == Review::Dismiss && anomaly.ending.is_some() {
        // It had ended before it was dismissed.
        anomaly.status = Status::Resolved;
        return Ok(ledger.db.save_anomaly(anomaly).await?);
    }
    let mut series = ledger.db.series(anomaly.series_id).await?.ok_or_else(|| Error::missing("such series"))?;
    if !is_watched(ledger, &series).await? {
        return ledger.resolve(anomaly, Resolution::SwitchedOff, ledger.now, None).await;
    }
    if anomaly.lasting {
        // Checks that passed under a new normal say nothing about the old one.
        let healthy_since = undone == Review::Dismiss && series.outcome == Outcome::Ok;
        if series.anomaly_id.is_some() || healthy_since {
            return ledger.resolve(anomaly, Resolution::Overtaken, ledger.now, None).await;
        }
        series.anomaly_id = Some(anomaly.id);
        series.state.reopen(anomaly.at, anomaly.value.unwrap_or(1.0));
        ledger.db.save_series(&[series]).await?;
    }
    anomaly.status = if anomaly.acknowledged_by.is_some() { Status::Acknowledged } else { Status::Open };
    (anomaly.ending, anomaly.ended_at) = (None, None);
    // The last that its destinations heard is that it was over.
    anomaly.notice = anomaly.notice.min(Notice::Due);
    Ok(ledger.db.save_anomaly(anomaly).await?)
}

/// Whether a later check could still end an anomaly of the series.
async fn is_watched(ledger: &mut Ledger, series: &StoredSeries) -> Result<bool> {
    let monitor = ledger.db.monitor(series.monitor_id).await?.ok_or_else(|| Error::missing("such monitor"))?;
    let Some(id) = series.connection_id else { return Ok(series.enabled && monitor.enabled) };
    let enabled = ledger.db.override_for(monitor.id, id).await?.enabled.unwrap_or(monitor.enabled);
    let archived = ledger.db.connection(monitor.environment_id, id).await?.is_none_or(|found| found.archived)
        || ledger.db.streams(id).await?.iter().any(|stream| Some(stream.id) == series.stream_id && stream.archived);
    Ok(series.enabled && enabled && !archived)
}

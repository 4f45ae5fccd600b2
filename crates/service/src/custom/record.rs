//! Records what a check found, and schedules the next.

use jiff::{SignedDuration, Timestamp};
use tidemark_store::{Miss, Outcome, StoredSeries};
use tidemark_warehouse as warehouse;

use super::{
    ask::{Answer, Asked},
    check::Check,
    drill_down::SNAPSHOTS_KEPT,
    headline::headline,
};
use crate::{
    Error, Result,
    credits::{self, Fare},
    ledger::{Ledger, Measured, Occasion},
};

const WHILE_BUSY: SignedDuration = SignedDuration::from_secs(3);

impl Ledger {
    /// False if the job's claim was lost, and so nothing was recorded.
    pub(super) async fn conclude(&mut self, asked: Asked) -> Result<bool> {
        let Asked { check, at, answer, .. } = &asked;
        let next = match answer {
            Answer::Waiting => Some(self.now + WHILE_BUSY),
            _ => check.custom.definition.cadence.next_after(self.now.max(check.as_of.now), &check.judge.zone),
        };
        let renewal = matches!(check.fare, Fare::Refused(_)).then(|| credits::renewal(self.now));
        if !self.db.finish_job(&check.job, next.into_iter().chain(renewal).min()).await? {
            return Ok(false);
        }
        let reached =
            matches!(answer, Answer::Value(..) | Answer::NoData | Answer::Failed(warehouse::Error::Failed(_)));
        check.fare.clone().settle(&mut self.db, reached).await?;
        // An edit meanwhile has scheduled its own check.
        let still_on = self.db.monitor(check.monitor.id).await?.is_some_and(|monitor| monitor.enabled);
        if still_on && self.db.custom_monitor(check.monitor.id).await?.as_ref() == Some(&check.custom) {
            match answer {
                Answer::Failed(error) => self.tell_of_failure(&check.monitor, &check.resolved.warehouse, error).await?,
                Answer::Value(..) | Answer::NoData => {
                    self.tell_of_answer(&check.monitor, &check.resolved.warehouse, *at).await?
                }
                Answer::Paused(_) | Answer::Waiting => {}
            }
            record(self, asked).await?;
        }
        Ok(true)
    }
}

async fn record(ledger: &mut Ledger, Asked { check, answer, drill_down, snapshot, .. }: Asked) -> Result<()> {
    let Check { monitor, mut custom, resolved, judge, as_of, .. } = check;
    let at = as_of.now;
    // Read again, as a person may have closed its anomaly while the query ran.
    let mut stored = ledger.db.series(custom.series_id).await?.ok_or_else(|| Error::missing("such series"))?;
    let waiting_since = custom.waiting_since.take();
    match answer {
        Answer::Waiting => custom.waiting_since = waiting_since.or(Some(ledger.now)),
        Answer::Paused(reason) => (stored.outcome, stored.reason) = (Outcome::Paused, Some(reason)),
        Answer::NoData => {
            custom.measured_at = Some(at);
            miss(ledger, &mut stored, at, None).await?;
        }
        Answer::Failed(error) => {
            custom.waiting_since = waiting_since.filter(|_| matches!(error, warehouse::Error::Busy));
            miss(ledger, &mut stored, at, Some(error.to_string())).await?;
        }
        Answer::Value(value, _) => {
            let mut history = ledger.db.history(&stored, judge.lookback(), at, at).await?;
            let opened_before = ledger.opened.len();
            custom.measured_at = Some(at);
            custom.days.record(at, value, &judge.zone);
            let measured = Measured { stored: &mut stored, series: &mut history, judge: &judge };
            ledger
                .measure(measured, Occasion { at, sync: None }, value, |point| {
                    headline(&monitor.name, &judge.rule, point)
                })
                .await?;
            if let Some(opened) = ledger.opened.get(opened_before).copied() {
                ledger.db.add_evidence(opened, &resolved.measure.sql(as_of, &judge.zone), drill_down.as_ref()).await?;
            }
            if let Some(groups) = snapshot {
                ledger.db.add_snapshot(stored.id, at, &groups, at - SNAPSHOTS_KEPT).await?;
            }
        }
    }
    ledger.db.save_series(&[stored]).await?;
    Ok(ledger.db.save_custom_monitor(&custom).await?)
}

/// Neither No data nor an error is stepped, so neither joins the baseline or ends an anomaly.
async fn miss(ledger: &mut Ledger, stored: &mut StoredSeries, at: Timestamp, error: Option<String>) -> Result<()> {
    stored.outcome = if error.is_some() { Outcome::Error } else { Outcome::NoData };
    stored.reason = Some(error.clone().unwrap_or("The query returned no row, or NULL".to_owned()));
    stored.checked_at = Some(at);
    Ok(ledger.db.add_miss(Miss { series_id: stored.id, at, error }).await?)
}

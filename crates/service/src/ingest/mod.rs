//! Sync reports in. Storing and judging are one transaction, so an accepted report is never left unjudged.

mod arrivals;
mod measures;
mod schemas;
mod watched;

use std::collections::BTreeMap;

use tidemark_connectors::reports;
use tidemark_core::{failures, report::SyncReport};
use tidemark_store::{JobKind, MonitorKind, NamedAnomaly, Right};

use self::{arrivals::Arrival, watched::Watched};
use crate::{
    Access, Result, Service, freshness,
    ledger::{Ledger, RECENT},
    monitors::BuiltIns,
};

impl Service {
    /// Returns the anomalies that the reports opened.
    pub async fn report_syncs(&self, access: &Access, syncs: Vec<SyncReport>) -> Result<Vec<NamedAnomaly>> {
        let environment = access.require(Right::Report)?;
        let mut by_connection = BTreeMap::<String, Vec<SyncReport>>::new();
        for report in syncs {
            reports::validate(&report, self.now())?;
            by_connection.entry(report.connection.clone()).or_default().push(report);
        }

        let mut ledger = self.ledger(environment).await?;
        let built_ins = BuiltIns::load(&mut ledger.db, &ledger.environment).await?;
        let followers = ledger.db.monitors_after_syncs(environment).await?;
        for (name, reports) in by_connection {
            let mut watched = Watched::load(&mut ledger, &built_ins, name).await?;
            let arrivals = arrivals::store(&mut ledger.db, &watched.connection, reports).await?;
            if arrivals.iter().any(|arrival| arrival.succeeded() && !arrival.late && !arrival.repeat) {
                for (_, monitor) in followers.iter().filter(|(connection, _)| *connection == watched.connection.id) {
                    ledger.db.schedule(JobKind::Check, monitor.0, ledger.now).await?;
                }
            }
            if !arrivals.is_empty() {
                judge(&mut ledger, &mut watched, &arrivals).await?;
                watched.save(&mut ledger).await?;
            }
        }

        // Now, so that the answer names the runs.
        ledger.announce().await?;
        let mut opened = Vec::new();
        for id in ledger.opened.clone() {
            opened.push(ledger.anomaly(id).await?);
        }
        opened.sort_by_key(|found| (found.anomaly.at, found.anomaly.id));
        ledger.commit().await?;
        Ok(opened)
    }
}

/// Runs every built-in monitor over one connection's arrivals, which are oldest first.
async fn judge(ledger: &mut Ledger, watched: &mut Watched<'_>, arrivals: &[Arrival]) -> Result<()> {
    for Arrival { news, late, .. } in arrivals {
        let connection = &mut watched.connection;
        if ledger.now.duration_since(news.finished_at) >= RECENT {
            connection.history_arrived_at = Some(ledger.now);
        }
        if !late {
            connection.judged_until = Some(news.finished_at);
            connection.archived = false;
        }
        if !late || connection.schedule.is_none() {
            connection.schedule = news.schedule.or(connection.schedule);
        }
        for stream in &news.streams {
            watched.meet_stream(ledger, &stream.name, !late).await?;
        }
    }
    measures::judge(ledger, watched, arrivals).await?;
    schemas::judge(ledger, watched, arrivals).await?;
    judge_failures(ledger, watched, arrivals).await?;

    let settings = watched.built_ins.settings(MonitorKind::Freshness, watched.connection.id);
    let connection = watched.connection.clone();
    let series = watched.series(ledger, MonitorKind::Freshness, None).await?;
    let newest_load = arrivals.iter().rfind(|arrival| arrival.is_new_load()).map(|arrival| arrival.news.finished_at);
    freshness::after_reports(ledger, &connection, settings, series, newest_load).await
}

async fn judge_failures(ledger: &mut Ledger, watched: &mut Watched<'_>, arrivals: &[Arrival]) -> Result<()> {
    let counted: Vec<_> = arrivals.iter().filter(|arrival| arrival.is_outcome()).collect();
    let (Some(first), Some(last)) = (counted.first(), counted.last()) else { return Ok(()) };
    let (id, name) = (watched.connection.id, watched.connection.name.clone());
    let enabled = watched.built_ins.settings(MonitorKind::Failures, id).enabled;
    let series = watched.series(ledger, MonitorKind::Failures, None).await?;
    if !enabled {
        return Ok(());
    }
    let lookback = failures::LOOKBACK;
    let outcomes = ledger.db.sync_outcomes(id, lookback, first.news.finished_at, last.news.finished_at).await?;
    for arrival in counted {
        let at = arrival.news.finished_at;
        let end = outcomes.partition_point(|(finished, _)| *finished <= at);
        let within_span = outcomes.partition_point(|(finished, _)| *finished < at - lookback.span);
        let start = within_span.min(end.saturating_sub(lookback.at_least + 1));
        if let Some(finding) = failures::judge(&outcomes[start..end]) {
            ledger.find(series, arrival.occasion(), &name, finding).await?;
        }
    }
    Ok(())
}

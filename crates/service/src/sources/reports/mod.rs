//! Sync reports in. Each is stored and judged in one transaction, so none is ever left unjudged.

pub mod airbyte;
pub mod arrivals;
pub mod dbt;
pub mod dlt;
pub mod idle;
pub mod lineage;
pub mod long_histories;
pub mod watched;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use jiff::SignedDuration;
use tidemark_connectors::reports;
use tidemark_core::report::SyncReport;
use tidemark_store::{JobKind, Right};

use self::{arrivals::Arrival, watched::Watched};
use super::probe::probe_of;
use crate::{
    Access, Result, Service,
    base::transaction::{AnomalyEvent, Transaction},
    evaluate::{anomaly_view::AnomalyView, settings::AllSettings},
};

/// Loaded and saved together, which spares most of the round trips to the database.
const CONNECTIONS_AT_ONCE: usize = 50;
/// A request with more is worked through in parts, and other writers get their turns in between.
const LOADS_IN_A_PART: usize = 2000;
const LONGEST_TURN: Duration = Duration::from_millis(200);
/// If a request is cut off after some parts, their anomalies are told of this much later.
const TOLD_ANYWAY_AFTER: SignedDuration = SignedDuration::from_mins(2);

/// A connection's reports stay together as far as they can, oldest first.
fn parts(mut syncs: Vec<SyncReport>) -> Vec<Vec<SyncReport>> {
    let loads = |report: &SyncReport| report.streams.len() + 1;
    if syncs.iter().map(loads).sum::<usize>() <= LOADS_IN_A_PART {
        return vec![syncs];
    }
    syncs.sort_by(|one, other| (&one.connection, one.finished_at).cmp(&(&other.connection, other.finished_at)));
    let (mut parts, mut part, mut size) = (Vec::new(), Vec::new(), 0);
    for report in syncs {
        size += loads(&report);
        part.push(report);
        if size >= LOADS_IN_A_PART {
            parts.push(std::mem::take(&mut part));
            size = 0;
        }
    }
    parts.into_iter().chain((!part.is_empty()).then_some(part)).collect()
}

impl Service {
    /// Returns the anomalies that the reports opened.
    #[crate::boxed]
    pub async fn report_syncs(&self, access: &Access, syncs: Vec<SyncReport>) -> Result<Vec<AnomalyView>> {
        let environment = access.require(Right::Report)?;
        syncs.iter().try_for_each(|report| reports::validate(report, self.now()))?;
        let (mut tx, mut began) = (self.begin(environment).await?, Instant::now());
        let (mut opened, mut untold) = (Vec::new(), Vec::new());
        for (number, part) in parts(syncs).into_iter().enumerate() {
            if number > 0 && began.elapsed() > LONGEST_TURN {
                opened.append(&mut tx.opened);
                untold.extend(tx.commit_part().await?);
                (tx, began) = (self.begin(environment).await?, Instant::now());
            }
            tx.ingest(part).await?;
        }
        tx.opened.extend(opened);
        tx.events.extend(untold);
        tx.commit_with_opened().await
    }
}

impl Transaction {
    /// Stores and judges valid reports. Returns how many of them were new.
    pub(crate) async fn ingest(&mut self, syncs: Vec<SyncReport>) -> Result<usize> {
        let mut by_connection = BTreeMap::<String, Vec<SyncReport>>::new();
        for report in syncs {
            by_connection.entry(report.connection.clone()).or_default().push(report);
        }
        let all_settings = AllSettings::load(&mut self.db, &self.environment).await?;
        let followers = self.db.monitors_after_syncs(self.environment.id).await?;
        let mut new = 0;
        for some in Vec::from_iter(by_connection).chunks_mut(CONNECTIONS_AT_ONCE) {
            let names: Vec<_> = some.iter().map(|(name, _)| name.as_str()).collect();
            let mut all = Watched::load(self, &all_settings, &names).await?;
            let mut syncs = Vec::new();
            for (watched, (_, reports)) in all.iter().zip(some) {
                idle::spell_out(&mut self.db, watched, reports).await?;
                syncs.push((&watched.connection, std::mem::take(reports)));
            }
            let stored = arrivals::store(&mut self.db, syncs, self.now).await?;
            let mut batch = Vec::from_iter(all.iter_mut().zip(stored.iter().map(Vec::as_slice)));
            batch.retain(|(_, arrivals)| !arrivals.is_empty());
            for (watched, arrivals) in &mut batch {
                watched.settled = self.still_settled(watched.settled, arrivals).await?;
                new += arrivals.iter().filter(|arrival| !arrival.repeat).count();
                for (_, monitor) in followers.iter().filter(|(connection, _)| *connection == watched.connection.id) {
                    if arrivals.iter().any(|arrival| arrival.is_outcome() && arrival.succeeded())
                        || arrivals.iter().any(Arrival::is_outcome)
                            && self
                                .db
                                .custom_monitor(*monitor)
                                .await?
                                .is_some_and(|it| it.definition.after_failed_syncs)
                    {
                        self.db.schedule(JobKind::Check, monitor.0, self.now).await?;
                    }
                }
                take_in(self, watched, arrivals).await?;
            }
            for monitor in &all_settings.built_in_monitors {
                probe_of(&monitor.kind).on_batch(self, monitor, &mut batch).await?;
            }
            Watched::save(self, all).await?;
        }
        self.write_points().await.map(|()| new)
    }

    /// Gives the news that the request's last commit is to tell, so that it makes one message.
    async fn commit_part(mut self) -> Result<Vec<AnomalyEvent>> {
        let untold = Vec::from_iter(self.events.extract_if(.., |event| matches!(event, AnomalyEvent::Untold(_))));
        if !untold.is_empty() {
            for monitor in self.db.built_in_monitors(self.environment.id).await? {
                self.db.schedule(JobKind::Announce, monitor.id.0, self.now + TOLD_ANYWAY_AFTER).await?;
            }
        }
        self.commit().await.map(|()| untold)
    }

    pub(crate) async fn commit_with_opened(mut self) -> Result<Vec<AnomalyView>> {
        // Now, so that the answer names the runs.
        self.handle_events().await?;
        let mut opened =
            Vec::from_iter(self.db.anomalies_among(&self.opened).await?.into_iter().map(AnomalyView::from));
        opened.sort_by_key(|found| (found.at, found.id));
        self.commit().await?;
        Ok(opened)
    }
}

/// Notes what the arrivals, which are oldest first, say of their connection and its streams.
async fn take_in(tx: &mut Transaction, watched: &mut Watched<'_>, arrivals: &[Arrival]) -> Result<()> {
    for Arrival { news, late, recent, .. } in arrivals {
        let connection = &mut watched.connection;
        if !recent {
            connection.history_arrived_at = Some(tx.now);
        }
        if !late {
            connection.judged_until = connection.judged_until.max(Some(news.finished_at));
            tx.db.is_map_stale |= std::mem::take(&mut connection.archived);
        }
        if !late || connection.schedule.is_none() {
            connection.schedule = news.schedule.or(connection.schedule);
        }
        watched.ensure_streams(tx, Vec::from_iter(news.streams.iter().map(|it| it.name.as_str())), !late).await?;
    }
    Ok(())
}

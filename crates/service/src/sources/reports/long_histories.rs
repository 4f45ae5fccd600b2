//! A connection that syncs every minute has 40,000 points a series to be judged by. Reading them for each report
//! would cost far more than judging, so the part that is settled stays in memory, and only what follows is read.

use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use tidemark_core::{Lookback, Series, State, freshness};
use tidemark_store::{Asset, SeriesId, Settled, StoredSeries, Stretch};

use super::arrivals::{Arrival, OVERLAP};
use crate::{
    Result,
    base::{memory::locked, transaction::Transaction},
};

/// A history of fewer points is read quickly enough.
const LONG: usize = 3000;
/// After this, what follows the settled part is long itself.
const RENEWED_AFTER: SignedDuration = SignedDuration::from_hours(3);
const MOMENT: SignedDuration = SignedDuration::from_millis(1);

struct Points {
    since: Timestamp,
    count: usize,
    /// None while it is lent.
    series: Mutex<Option<Series>>,
}

struct Loads(Vec<Timestamp>);

/// The part of a stretch that is not kept in memory.
pub fn after_settled(settled: Settled, whole: Stretch<'_>) -> Stretch<'_> {
    Stretch { lookback: Lookback::NONE, from: settled.until + MOMENT, ..whole }
}

impl Transaction {
    /// What is still settled now that these have arrived.
    pub(super) async fn still_settled(
        &mut self,
        settled: Option<Settled>,
        arrivals: &[Arrival],
    ) -> Result<Option<Settled>> {
        let holds = |until: Timestamp| {
            arrivals.iter().all(|it| it.news.finished_at > until && it.news.finished_at < until + RENEWED_AFTER)
        };
        if let Some(outdated) = settled.filter(|settled| !holds(settled.until)) {
            self.db.unsettle(outdated.root_id).await?;
            return Ok(None);
        }
        Ok(settled)
    }

    /// This transaction may yet write points from before that time, so only the next report relies on it.
    pub(crate) async fn settle_if_long(&mut self, connection: &Asset, points: usize) -> Result<()> {
        let Some(newest) = connection.judged_until.filter(|_| points >= LONG) else { return Ok(()) };
        let (root_id, until) = (connection.id, newest.min(self.now) - OVERLAP);
        Ok(self.db.settle(Settled { root_id, until, stamp: rand::random() }).await?)
    }

    /// A connection's loads up to `newest`, oldest first.
    pub(crate) async fn settled_loads(&mut self, settled: Settled, newest: Timestamp) -> Result<Vec<Timestamp>> {
        let (memory, Settled { root_id, until, stamp }) = (self.service.memory.clone(), settled);
        if let Some(known) = memory.recall::<Loads>(root_id.0, stamp, self.now) {
            let later = self.db.load_times(root_id, Lookback::NONE, until + MOMENT, newest).await?;
            return Ok([&known.0[..], &later].concat());
        }
        let loads = self
            .db
            .latest_load_times(&[(root_id, newest)], freshness::LOOKBACK)
            .await?
            .remove(&root_id)
            .unwrap_or_default();
        let known = loads[..loads.partition_point(|load| *load <= until)].to_vec();
        memory.keep(root_id.0, stamp, self.now, Loads(known), loads.len() / 6);
        Ok(loads)
    }

    /// The settled part of the history that judging from `from` on needs.
    /// A copy would cost as much as the rest of a report, so it is lent until [`Self::give_back`].
    pub(crate) async fn settled_history(
        &mut self,
        settled: Settled,
        stored: &StoredSeries,
        lookback: Lookback,
        from: Timestamp,
    ) -> Result<Series> {
        let (memory, since) = (self.service.memory.clone(), from - lookback.span);
        let recalled = memory.recall::<Points>(stored.id.0, settled.stamp, self.now);
        let known = match recalled.filter(|known| known.since <= since && locked(&known.series).is_some()) {
            Some(known) => known,
            None => {
                let mut found = self.db.histories(&[stored], lookback, settled.until, settled.until).await?;
                let series = Series::new(found.remove(&stored.id).unwrap_or_default(), State::default());
                let (since, count) = (settled.until - lookback.span, series.points().len());
                let points = Points { since, count, series: Mutex::new(Some(series)) };
                memory.keep(stored.id.0, settled.stamp, self.now, points, count)
            }
        };
        // A step can mark the earlier points of an open anomaly.
        let mut kept = locked(&known.series);
        let series = if stored.state == State::default() { kept.take() } else { kept.clone() };
        Ok(series.unwrap_or_default())
    }

    pub(crate) fn give_back(&self, settled: Settled, id: SeriesId, series: Series) {
        if let Some(known) = self.service.memory.recall::<Points>(id.0, settled.stamp, self.now) {
            locked(&known.series).get_or_insert_with(|| series.truncated(known.count));
        }
    }
}

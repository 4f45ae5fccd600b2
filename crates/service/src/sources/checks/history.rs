//! Where a custom monitor's history comes from: stored results, or a replay. It is never invented.

use std::time::Duration;

use jiff::Timestamp;
use tidemark_core::{Lookback, Point, warm_up};
use tidemark_store::{CustomMonitor, Db, Definition, Environment, MonitorId, StoredSeries};

use super::{
    Resolved,
    replay::{self, Plan},
    schedule_of,
};
use crate::{
    Result, Service,
    sources::charts::{BACKTEST_SHOWN, MOST_MISSES_DRAWN},
};

const SAMPLES: usize = 5;
const LONGEST_SAMPLING: Duration = Duration::from_secs(5);
/// A sum of floats can differ in its last digits from one run to the next.
const SAME_WITHIN: f64 = 1e-9;

pub(crate) type Values = Vec<(Timestamp, Option<f64>)>;

pub(crate) enum Found {
    /// The results of this monitor, oldest first.
    Stored(MonitorId, Values),
    Replayable,
    Nothing,
}

/// Stored results are used where they are as good as a replay would be, or are all there is. Those of `own` go first.
pub(crate) async fn find(
    db: &mut Db,
    environment: &Environment,
    definition: &Definition,
    resolved: &Resolved,
    own: Option<MonitorId>,
    now: Timestamp,
) -> Result<Found> {
    if resolved.group_by.is_some() {
        return Ok(if resolved.replayable() { Found::Replayable } else { Found::Nothing });
    }
    let mut candidates = db.monitors_measuring(environment.id, &resolved.key).await?;
    let same_rhythm = |other: &Definition| {
        (other.cadence, other.after_connection) == (definition.cadence, definition.after_connection)
    };
    candidates.sort_by_key(|candidate| (Some(candidate.id) != own, !same_rhythm(&candidate.definition)));
    if !resolved.replayable() {
        let Some(candidate) = candidates.first() else { return Ok(Found::Nothing) };
        return Ok(Found::Stored(candidate.id, stored_values(db, candidate, now).await?));
    }

    let plan = Plan::of(db, environment, definition, resolved, now).await?;
    if plan.known(db).await?.is_some_and(|replay| replay.steps.redone) {
        return Ok(Found::Replayable);
    }
    let shown_from = plan.times.checks.first().map_or(Timestamp::MIN, |first| first.now).max(now - BACKTEST_SHOWN);
    for candidate in candidates.iter().filter(|candidate| same_rhythm(&candidate.definition)) {
        // Stored points do not say whether they were thinned, as the first release did with any long history.
        let may_be_thinned = !candidate.definition.rule.name().compares_with_earlier_checks();
        let first_at = db.series(candidate.series_id).await?.and_then(|series| series.first_at);
        if first_at.is_some_and(|first| first <= shown_from) && !(plan.times.is_dense() && may_be_thinned) {
            return Ok(Found::Stored(candidate.id, stored_values(db, candidate, now).await?));
        }
    }
    Ok(Found::Replayable)
}

/// With the checks that found no data, oldest first.
pub(crate) async fn stored_values(db: &mut Db, custom: &CustomMonitor, now: Timestamp) -> Result<Values> {
    Ok(kept(db, custom, now).await?.values)
}

/// The history of a monitor that keeps its points.
#[derive(Default)]
pub(crate) struct Kept {
    pub values: Values,
    /// The oldest of them, as they were judged.
    pub warm_up: Vec<Point>,
}

pub(crate) async fn kept(db: &mut Db, custom: &CustomMonitor, now: Timestamp) -> Result<Kept> {
    match db.series(custom.series_id).await? {
        Some(series) => kept_in(db, &series, now).await,
        None => Ok(Kept::default()),
    }
}

pub(crate) async fn kept_in(db: &mut Db, series: &StoredSeries, now: Timestamp) -> Result<Kept> {
    let (from, until) = (now - BACKTEST_SHOWN, series.checked_at.map_or(now, |last| last.max(now)));
    let history = db.history(series, Lookback { span: Lookback::LONGEST, at_least: 30 }, from, until).await?;
    let mut values: Values = history.points().iter().map(|point| (point.at, Some(point.value))).collect();
    let misses = db.misses(series.id, from, until, MOST_MISSES_DRAWN).await?;
    values.extend(misses.iter().filter(|miss| miss.error.is_none()).map(|miss| (miss.at, None)));
    values.sort_by_key(|(at, _)| *at);
    Ok(Kept { values, warm_up: warm_up(history.points(), from).to_vec() })
}

impl Service {
    /// Reads a few checks of a stored history again. If the warehouse's past has changed, a new replay takes its place.
    pub(crate) async fn replay_if_changed(
        &self,
        environment: &Environment,
        definition: Definition,
        resolved: Resolved,
        own: Option<MonitorId>,
    ) -> Result<()> {
        if resolved.group_by.is_some() {
            return Ok(());
        }
        let (mut db, now) = (self.store.read(), self.now());
        let plan = Plan::of(&mut db, environment, &definition, &resolved, now).await?;
        let values = match find(&mut db, environment, &definition, &resolved, own, now).await? {
            Found::Stored(candidate, _) if Some(candidate) == own => return Ok(()),
            Found::Stored(_, values) => values,
            _ => plan.known(&mut db).await?.as_ref().map(replay::values).unwrap_or_default(),
        };
        let (Some((first, _)), Ok(target)) = (values.first(), self.target(&resolved.warehouse, environment)) else {
            return Ok(());
        };

        let schedule = schedule_of(&mut db, environment, &definition, *first).await?;
        let samples = values.iter().rev().step_by(values.len().div_ceil(SAMPLES));
        let (checks, stored): (Vec<_>, Vec<_>) = samples.map(|&(at, value)| (schedule.as_of(at), value)).unzip();
        let read = tokio::time::timeout(LONGEST_SAMPLING, self.runner.values(&target, &resolved.measure, &checks));
        let Ok(Ok(read)) = read.await else { return Ok(()) };
        let has_changed = stored.into_iter().zip(read).any(|pair| match pair {
            (Some(then), Ok(Some(now))) => (now - then).abs() > then.abs() * SAME_WITHIN,
            (then, now) => now.is_ok_and(|now| now != then),
        });
        if has_changed {
            let mut db = self.store.write().await?;
            plan.ensure(&mut db, true).await?;
            db.commit().await?;
        }
        Ok(())
    }
}

//! The groups' past: replayed, stored, and taken over as their baselines.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Instant,
};

use jiff::Timestamp;
use tidemark_core::{backtest, custom::AsOf, words};
use tidemark_store::{
    CustomMonitor, Db, Definition, Monitor, NewPoint, Outcome, Replay, ReplayStatus, ReplaySteps, StoredSeries,
    group_key,
};
use tidemark_warehouse::{self as warehouse, FEW_CHECKS, Measure, Split, Target};

use super::{Grouping, MOST_GROUPS, groups_of, new_group};
use crate::{
    Error, Result, Service,
    base::transaction::Transaction,
    sources::checks::{
        Resolved,
        history::{Values, kept_in},
        judge_of,
        replay::{AT_ONCE, BATCH_TIME},
    },
};

/// What one query may give, and one replay keep. With 1,000 groups that is 300 checks.
const MOST_VALUES_AT_ONCE: usize = 40_000;
const MOST_VALUES: usize = 300_000;

/// By each group's key, oldest first.
pub(crate) type GroupValues = BTreeMap<String, Values>;

fn take_in(steps: &mut ReplaySteps, split: Split) {
    let place = steps.values.len();
    steps.values.push(None);
    steps.cut.extend(split.is_cut.then_some(place));
    for group in split.groups {
        let key = group_key(group.key.as_deref());
        if steps.groups.len() < MOST_GROUPS || steps.groups.contains_key(&key) {
            steps.groups.entry(key).or_default().push((place, group.value, group.size()));
        }
    }
}

impl Service {
    pub(crate) async fn run_split_batch(
        &self,
        replay: &mut Replay,
        target: &Target,
        measure: (&Measure, &str),
    ) -> Result<()> {
        let checks: Vec<_> = replay.steps.times.iter().map(|&(now, previous)| AsOf { now, previous }).collect();
        let (steps, began, mut widest) = (&mut replay.steps, Instant::now(), 1);
        while steps.values.len() < steps.times.len() {
            if began.elapsed() > BATCH_TIME {
                return Ok(());
            }
            let first = || self.runner.split(target, measure, checks[0]);
            // The first goes alone, so that a query that is wrong or endless costs little.
            if steps.values.is_empty() {
                let split = first().await?;
                widest = split.groups.len();
                take_in(steps, split);
                continue;
            }
            let most = match measure.0.has_grouped_history(target.dialect()) {
                true => (checks.len().min(MOST_VALUES_AT_ONCE / widest.max(steps.groups.len()).max(1))
                    >> (2 * steps.splits))
                    .max(AT_ONCE),
                false => AT_ONCE,
            };
            let next = &checks[steps.values.len()..checks.len().min(steps.values.len() + most)];
            let results = match self.runner.splits(target, measure, next).await {
                Err(warehouse::Error::Failed(_)) if next.len() > FEW_CHECKS => {
                    first().await?;
                    steps.splits += 1;
                    continue;
                }
                results => results?,
            };
            for (check, result) in next.iter().zip(results) {
                let split = result.unwrap_or_else(|error| {
                    steps.missing.push(check.now);
                    replay.error.get_or_insert(error.to_string());
                    Split::default()
                });
                widest = widest.max(split.groups.len());
                take_in(steps, split);
            }
            steps.outages = 0;
            if steps.values.len() < steps.times.len() && steps.groups.len() * steps.values.len() >= MOST_VALUES {
                let [some, all] = [steps.values.len(), steps.times.len()].map(|count| words::number(count as f64));
                replay.thinned =
                    Some(format!("With so many groups the replay covers the newest checks: {some} of {all}."));
                steps.times.truncate(steps.values.len());
            }
        }
        replay.status = ReplayStatus::Done;
        Ok(())
    }
}

/// Each group from the first check that found it large enough.
pub(crate) fn replayed(Replay { steps, .. }: &Replay, definition: &Definition, resolved: &Resolved) -> GroupValues {
    let (grouping, missing) = (Grouping::of(definition, resolved), HashSet::<&Timestamp>::from_iter(&steps.missing));
    let mut checks: Vec<_> = steps.times.iter().map(|(at, _)| *at).zip(0..steps.values.len()).collect();
    checks.retain(|(at, _)| !missing.contains(at));
    checks.sort();
    let cut = HashSet::<&usize>::from_iter(&steps.cut);
    let values = |(key, found): (&String, &Vec<(usize, f64, f64)>)| {
        let found: HashMap<_, _> = found.iter().map(|&(place, value, size)| (place, (value, size))).collect();
        let first =
            checks.iter().position(|(_, place)| found.get(place).is_some_and(|(_, size)| grouping.admits(*size)))?;
        let known = checks[first..].iter().filter(|(_, place)| found.contains_key(place) || !cut.contains(place));
        Some((key.clone(), known.map(|(at, place)| (*at, grouping.value(found.get(place).copied()))).collect()))
    };
    steps.groups.iter().filter_map(values).collect()
}

pub(crate) async fn stored(db: &mut Db, custom: &CustomMonitor, now: Timestamp) -> Result<GroupValues> {
    let mut all = GroupValues::new();
    for series in groups_of(db, custom).await?.into_iter().filter(|series| series.outcome != Outcome::NotReported) {
        let values = kept_in(db, &series, now).await?.values;
        all.insert(series.group_key, values);
    }
    Ok(all)
}

/// Puts past values in the place of those that the groups had while they were Learning. They open no anomalies.
pub(crate) async fn adopt(
    tx: &mut Transaction,
    monitor: &Monitor,
    custom: &CustomMonitor,
    all: GroupValues,
) -> Result<()> {
    let mut whole = tx.db.series(custom.series_id).await?.ok_or_else(|| Error::missing("such series"))?;
    whole.unit = custom.definition.unit_given(all.values().filter_map(|values| values.last()?.1));
    let judge = judge_of(&tx.environment, monitor, &custom.definition, whole.unit);
    let known = tx.db.groups_of(&whole).await?.into_iter().map(|series| (series.group_key.clone(), series));
    let (mut known, mut adopted) = (HashMap::<String, StoredSeries>::from_iter(known), Vec::new());
    let mut room = MOST_GROUPS.saturating_sub(known.len());
    for (key, mut values) in all {
        let mut series = match known.remove(&key) {
            Some(series) => series,
            None if room == 0 => continue,
            None => {
                room -= 1;
                tx.db.add_series(new_group(&whole, key)).await?
            }
        };
        if series.outcome == Outcome::Learning && series.anomaly_id.is_none() && series.first_at.take().is_some() {
            tx.db.delete_points(series.id).await?;
        }
        let own_from = series.first_at.map(|first| judge.window.checks_of(first, &judge.zone).start);
        values.retain(|(at, _)| own_from.is_none_or(|first| *at < first));
        let last_found = values.iter().rfind(|(_, value)| value.is_some_and(|value| value != 0.0)).map(|(at, _)| *at);
        let judged = backtest(&judge, values).series;
        let points = judged.points().iter().map(|point| NewPoint {
            series: series.id,
            sync: None,
            anomaly: None,
            point: *point,
        });
        tx.db.add_points(&Vec::from_iter(points)).await?;
        series.first_at = judged.points().first().map(|first| first.at).or(series.first_at);
        adopted.push(StoredSeries { unit: whole.unit, checked_at: series.checked_at.or(last_found), ..series });
    }
    adopted.push(whole);
    Ok(tx.db.save_series(&adopted).await?)
}

/// Gives a new baseline what it can keep of the one `before`: which groups are off, and values that no replay could give.
pub(crate) async fn succeed(
    tx: &mut Transaction,
    monitor: &Monitor,
    (before, custom): (&CustomMonitor, &CustomMonitor),
    resolved: &Resolved,
) -> Result<()> {
    if resolved.group_by.is_none() || before.definition.subject.group_by() != resolved.group_by.as_deref() {
        return Ok(());
    }
    let whole = tx.db.series(custom.series_id).await?.ok_or_else(|| Error::missing("such series"))?;
    for off in groups_of(&mut tx.db, before).await?.into_iter().filter(|series| !series.enabled) {
        tx.db.add_series(StoredSeries { enabled: false, ..new_group(&whole, off.group_key) }).await?;
    }
    if before.measure_key == resolved.key && !resolved.replayable() {
        let values = stored(&mut tx.db, before, tx.now).await?;
        adopt(tx, monitor, custom, values).await?;
    }
    Ok(())
}

//! A plan's backtests: one for each monitor that would judge differently.

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use tidemark_store::{CodeSection, CustomMonitor, Environment, Monitor, MonitorId, ReplayStatus};
use tokio::time::{Instant, timeout_at};

use super::{CodeAction, CodePlan, PlannedChange};
use crate::{
    Error, Result, Service,
    base::transaction::Transaction,
    config::monitors::{
        comparison::{Comparison, Results, Verdicts, has_values, own_results},
        editing::Edit,
    },
    evaluate::settings::AllSettings,
    sources::{
        built_ins::BuiltIn,
        charts::BACKTEST_SHOWN,
        checks::{
            Resolved,
            history::{self, Found},
            replay::{self, Plan},
            split::{self, history::GroupValues},
        },
    },
};

/// For all of a plan's backtests together, so that its request ends before a proxy cuts it off.
const LONGEST: Duration = Duration::from_secs(50);
const AT_ONCE: usize = 4;
const QUERY_FAILS: &str = "Its query fails";

type Whole = (Monitor, Option<CustomMonitor>);

/// A monitor before and after, with what it would then measure.
pub(super) struct Rejudged {
    before: Option<Whole>,
    after: Option<Whole>,
    resolved: Option<Resolved>,
}

pub(super) async fn monitors(tx: &mut Transaction) -> Result<HashMap<MonitorId, Whole>> {
    let built_in = tx.db.built_in_monitors(tx.environment.id).await?.into_iter().map(|monitor| (monitor, None));
    let custom =
        tx.db.custom_monitors(tx.environment.id).await?.into_iter().map(|(monitor, custom)| (monitor, Some(custom)));
    Ok(built_in.chain(custom).map(|whole| (whole.0.id, whole)).collect())
}

/// Also notes each new baseline in the plan, be its cause the monitor, its query or its warehouse.
pub(super) async fn rejudged(
    tx: &mut Transaction,
    mut before: HashMap<MonitorId, Whole>,
    plan: &mut CodePlan,
) -> Result<Vec<Rejudged>> {
    let mut all = Vec::new();
    let mut after = Vec::from_iter(monitors(tx).await?.into_values());
    after.sort_by_key(|(monitor, _)| monitor.id);
    let mut places = places(plan);
    for after in after {
        let before = before.remove(&after.0.id);
        let judging = |(monitor, custom): &Whole| {
            let custom = custom.as_ref().map(|it| {
                (it.series_id, tidemark_store::Definition { dimensions: Vec::new(), ..it.definition.clone() })
            });
            (monitor.enabled, monitor.sensitivity, custom)
        };
        if before.as_ref().map(judging) == Some(judging(&after)) {
            continue;
        }
        let resolved = match &after.1 {
            Some(custom) => Some(Resolved::of(&mut tx.db, tx.environment.id, &custom.definition.subject).await?),
            None => None,
        };
        if let (Some((_, Some(old))), Some(new), Some(resolved)) = (&before, &after.1, &resolved)
            && old.series_id != new.series_id
        {
            let place = *places.entry(new.id.0).or_insert_with(|| {
                plan.changes.push(PlannedChange::new(
                    CodeAction::Change,
                    CodeSection::Monitors,
                    new.id.0,
                    &after.0.slug,
                ));
                plan.changes.len() - 1
            });
            if Edit::of(Some(old), &new.definition, resolved) != Edit::NewRule {
                plan.changes[place].notes.push("It measures something else, so it starts a new baseline.".to_owned());
            }
        }
        all.push(Rejudged { before, after: Some(after), resolved });
    }
    for (id, gone) in before {
        places
            .get(&id.0)
            .into_iter()
            .for_each(|place| plan.changes[*place].notes.push("Its history and anomalies go with it.".to_owned()));
        all.push(Rejudged { before: Some(gone), after: None, resolved: None });
    }
    Ok(all)
}

/// Where the plan has each monitor.
fn places(plan: &CodePlan) -> HashMap<i64, usize> {
    let of_monitors = plan.changes.iter().enumerate().filter(|(_, change)| change.section == CodeSection::Monitors);
    of_monitors.map(|(place, change)| (change.id, place)).collect()
}

/// A comparison, or why there is none. That is empty where nobody would expect one.
type Tried = std::result::Result<Comparison, String>;

impl Service {
    pub(super) async fn add_backtests(
        &self,
        environment: &Environment,
        plan: &mut CodePlan,
        mut all: Vec<Rejudged>,
    ) -> Result<()> {
        // New monitors last: they need replays, and can miss nothing.
        all.sort_by_key(|each| each.before.is_none());
        let (places, deadline) = (places(plan), Instant::now() + LONGEST);
        let tried = |each: Rejudged| async move {
            let id = each.before.as_ref().or(each.after.as_ref()).map(|(monitor, _)| monitor.id.0);
            let late = || Err("the plan's time ran out".to_owned());
            let tried = match Instant::now() < deadline {
                true => {
                    timeout_at(deadline, self.try_change(environment, each)).await.unwrap_or_else(|_| Ok(late()))?
                }
                false => late(),
            };
            Ok::<_, Error>((id.unwrap_or_default(), tried))
        };
        for (id, tried) in stream::iter(all).map(tried).buffer_unordered(AT_ONCE).try_collect::<Vec<_>>().await? {
            let Some(change) = places.get(&id).map(|place| &mut plan.changes[*place]) else { continue };
            match tried {
                Ok(comparison) => change.backtest = Some(comparison),
                Err(cause) if cause.is_empty() => {}
                Err(cause) if cause.starts_with(QUERY_FAILS) => change.warnings.push(cause),
                Err(cause) => change.notes.push(format!("No backtest: {}.", cause.trim_end_matches('.'))),
            }
        }
        Ok(())
    }

    #[crate::boxed]
    async fn try_change(
        &self,
        environment: &Environment,
        Rejudged { before, after, resolved }: Rejudged,
    ) -> Result<Tried> {
        let (mut db, now, id) = (self.store.read(), self.now(), before.as_ref().map(|(monitor, _)| monitor.id));
        let (mut own, mut was) = (Results::default(), None);
        match (&before, &after) {
            (Some((old, None)), Some((new, _))) => return self.try_built_in(environment, old, new).await,
            (Some((monitor, Some(custom))), _) => {
                own = own_results(&mut db, custom, now).await?;
                if has_values(&own.all) {
                    was =
                        Some(Verdicts::of_values(environment, (monitor, &custom.definition), own.clone(), now).await?);
                }
            }
            _ => {}
        }
        let is = match (&after, resolved) {
            (Some((monitor, Some(custom))), Some(resolved)) if monitor.enabled => {
                let old = before.as_ref().and_then(|(_, custom)| custom.as_ref());
                let values = match old.is_some_and(|old| old.series_id == custom.series_id) && was.is_some() {
                    true => own,
                    false => match self.history_for(environment, custom, &resolved, (old, own.all)).await? {
                        Ok(all) => Results { all, warm_up: Vec::new() },
                        Err(cause) => return Ok(Err(cause)),
                    },
                };
                Verdicts::of_values(environment, (monitor, &custom.definition), values, now).await?
            }
            _ if was.is_none() => return Ok(Err(String::new())),
            _ => Verdicts::default(),
        };
        self.compare(environment, id, was.as_ref(), &is).await.map(Ok)
    }

    /// What a new baseline would start from: stored results, or else a replay.
    async fn history_for(
        &self,
        environment: &Environment,
        custom: &CustomMonitor,
        resolved: &Resolved,
        (old, own): (Option<&CustomMonitor>, GroupValues),
    ) -> Result<std::result::Result<GroupValues, String>> {
        let (mut db, now, definition) = (self.store.read(), self.now(), &custom.definition);
        // A plan never sends a secret to an address that only the document has.
        let saved = db.warehouse(environment.id, resolved.warehouse.id).await?;
        let Some(warehouse) = saved.filter(|saved| !saved.deleted && saved.address == resolved.warehouse.address)
        else {
            return Ok(Err("a warehouse that is new or changed is not read until it is applied".to_owned()));
        };
        let resolved = &Resolved { warehouse, ..resolved.clone() };
        let values = match history::find(&mut db, environment, definition, resolved, old.map(|old| old.id), now).await?
        {
            Found::Stored(_, values) => [(String::new(), values)].into(),
            Found::Nothing if old.is_some_and(|old| old.measure_key == resolved.key) => own,
            Found::Nothing => GroupValues::new(),
            Found::Replayable => {
                let plan = Plan::of(&mut db, environment, definition, resolved, now).await?;
                let known = plan.known(&mut db).await?.filter(|replay| replay.status == ReplayStatus::Done);
                match self.replay_unsaved(known.unwrap_or_else(|| plan.new_replay(false)), resolved).await {
                    Ok(replay) if resolved.group_by.is_some() => {
                        split::history::replayed(&replay, definition, resolved)
                    }
                    Ok(replay) => [(String::new(), replay::values(&replay))].into(),
                    Err(error @ Error::Store(_)) => return Err(error),
                    Err(error) => return Ok(Err(format!("{QUERY_FAILS}: {error}"))),
                }
            }
        };
        let none = "it has no stored results, and no time column or {{now}} to replay it by";
        Ok(if has_values(&values) { Ok(values) } else { Err(none.to_owned()) })
    }

    /// On all its connections, streams and tables.
    async fn try_built_in(&self, environment: &Environment, old: &Monitor, new: &Monitor) -> Result<Tried> {
        if !BuiltIn::of(&old.kind).is_some_and(|built_in| built_in.has_backtest && built_in.has_sensitivity) {
            return Ok(Err(String::new()));
        }
        let mut db = self.store.read();
        let (all_settings, mut verdicts) =
            (AllSettings::load(&mut db, environment).await?, [(); 2].map(|()| Verdicts::default()));
        for series in db.series_checked_since(old.id, self.now() - BACKTEST_SHOWN).await? {
            for (monitor, verdicts) in [old, new].into_iter().zip(&mut verdicts) {
                let settings = all_settings.effective(monitor, series.root_id);
                if settings.enabled {
                    self.add_built_in(verdicts, environment, (monitor, &series), settings.sensitivity).await?;
                }
            }
        }
        self.compare(environment, Some(old.id), Some(&verdicts[0]), &verdicts[1]).await.map(Ok)
    }
}

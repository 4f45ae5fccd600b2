//! An environment's routing rules, and where they would have sent last week's incidents.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use tidemark_core::routing::{Route, route};
use tidemark_store::{AnomalyFilter, CodeSection, DestinationId, IncidentId, Notice, Paging, Right};

use super::labels::label;
use crate::{
    Access, Error, Result, Service,
    base::transaction::Transaction,
    evaluate::{monitor_by_slug, settings::AllSettings},
    notify::routing::routed,
};

const MOST_RULES: usize = 100;
const SHORTEST_REMINDER: u32 = 5;
const LONGEST_WAIT: u32 = 7 * 24 * 60;
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
const MOST_TRIED: usize = 200;

pub type RouteSpec = Route<DestinationId>;

#[derive(Debug, Clone)]
pub struct RoutedIncident {
    pub id: IncidentId,
    pub headline: String,
    pub at: Timestamp,
    /// The places of the rules that take one of its anomalies.
    pub rules: BTreeSet<usize>,
    pub destinations: BTreeSet<DestinationId>,
}

#[derive(Debug, Clone)]
pub struct RouteTrial {
    /// Newest first.
    pub incidents: Vec<RoutedIncident>,
    /// The week had more anomalies than were tried.
    pub is_cut: bool,
}

async fn checked(tx: &mut Transaction, rule: RouteSpec, stored: &[RouteSpec]) -> Result<RouteSpec> {
    let existing = tx.db.destinations(tx.environment.id).await?;
    for (field, list) in [("destinations", &rule.destinations), ("escalate_to", &rule.escalate_to)] {
        if let Some(id) = list.iter().find(|id| existing.iter().all(|each| each.id != **id)) {
            return Err(Error::invalid(field, format!("There is no destination {id}.")));
        }
    }
    for (field, least, minutes) in
        [("remind_minutes", SHORTEST_REMINDER, rule.remind_minutes), ("escalate_minutes", 1, rule.escalate_minutes)]
    {
        if minutes.is_some_and(|minutes| !(least..=LONGEST_WAIT).contains(&minutes)) {
            return Err(Error::invalid(field, format!("Give {least} minutes or more, up to a week's worth.")));
        }
    }
    if rule.escalate_minutes.is_some() == rule.escalate_to.is_empty() {
        return Err(Error::invalid("escalate_minutes", "To escalate, give both the minutes and a destination."));
    }
    // One that names a monitor which has been deleted since may stay.
    if let Some(slug) = rule.monitor.as_ref().filter(|_| !stored.contains(&rule)) {
        monitor_by_slug(&mut tx.db, tx.environment.id, slug).await.map_err(|error| Error::invalid("monitor", error))?;
    }
    Ok(Route { owner: label("owner", rule.owner)?, tag: label("tag", rule.tag)?, on: label("on", rule.on)?, ..rule })
}

pub(super) async fn replace(tx: &mut Transaction, access: &Access, rules: Vec<RouteSpec>) -> Result<()> {
    let stored = std::mem::take(&mut tx.environment.routes);
    if rules.len() > MOST_RULES {
        return Err(Error::invalid("", format!("An environment has at most {MOST_RULES} rules.")));
    }
    for (place, rule) in rules.into_iter().enumerate() {
        let rule = checked(tx, rule, &stored).await.map_err(|error| error.within(&format!("[{place}]")))?;
        tx.environment.routes.push(rule);
    }
    let rules = &tx.environment.routes;
    let Some(first) = (0..stored.len().max(rules.len())).find(|place| stored.get(*place) != rules.get(*place)) else {
        return Ok(());
    };
    let detail = format!("{} → {} rules, changed from rule {} on", stored.len(), rules.len(), first + 1);
    tx.db.save_environment(&tx.environment).await?;
    tx.reconsider_incidents().await?;
    tx.audit(access, "Changed the routing rules", detail).await
}

impl Service {
    #[crate::boxed]
    pub async fn routes(&self, access: &Access) -> Result<Vec<RouteSpec>> {
        access.require(Right::View)?;
        Ok(access.stored_environment().routes.clone())
    }

    /// Replaces them all, unless they are no longer those that the caller has `seen`. A refusal's field is `[place].name`.
    #[crate::boxed]
    pub async fn set_routes(&self, access: &Access, seen: Option<&[RouteSpec]>, rules: Vec<RouteSpec>) -> Result<()> {
        let mut tx = self.begin(access.require(Right::Manage)?).await?;
        tx.refuse_managed(access, CodeSection::Routes, 0).await?;
        if seen.is_some_and(|seen| seen != tx.environment.routes) {
            return Err(Error::Conflict("Someone has just changed the rules. Look at them again.".to_owned()));
        }
        replace(&mut tx, access, rules).await?;
        tx.commit().await
    }

    /// Where these rules would have sent the last week's incidents, under today's labels.
    #[crate::boxed]
    pub async fn try_routes(&self, access: &Access, rules: &[RouteSpec]) -> Result<RouteTrial> {
        let (id, environment, mut db) = (access.require(Right::View)?, access.stored_environment(), self.store.read());
        let filter = AnomalyFilter { since: Some(self.now() - WEEK), ..AnomalyFilter::default() };
        let mut found = db.anomalies(id, &filter, Paging::first(MOST_TRIED)).await?;
        found.items.retain(|found| found.anomaly.notice != Notice::History);
        found.items.sort_by_key(|found| found.incident.incident_rank);
        let (mut map, monitors) = (self.map(&mut db, environment).await?, db.monitors(id).await?);
        let (all_settings, mut incidents) = (AllSettings::load(&mut db, environment).await?, BTreeMap::new());
        for mut each in found.items {
            let Some(monitor) = monitors.iter().find(|monitor| monitor.id == each.anomaly.monitor_id) else { continue };
            each.incident.labels = crate::incidents::labels::labels_of(&mut map, monitor, &each);
            let own =
                all_settings.override_of(monitor.id, each.anomaly.root_id).and_then(|own| own.destinations.as_deref());
            let routing =
                route(own.or(monitor.destinations.as_deref()), rules, &environment.destinations, routed(&each));
            let (id, headline, at) =
                (each.incident.incident_id, each.anomaly.leading().headline, each.incident.found_at);
            let (rules, destinations) = Default::default();
            let incident = incidents.entry(id).or_insert(RoutedIncident { id, headline, at, rules, destinations });
            incident.rules.extend(routing.rules);
            incident.destinations.extend(routing.destinations);
        }
        Ok(RouteTrial { incidents: incidents.into_values().rev().collect(), is_cut: found.next.is_some() })
    }
}

//! Stores what [`tidemark_core::incidents::group`] makes of new anomalies.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tidemark_core::incidents::{Fault, Grouped, OpenIncident, Tie, group};
use tidemark_store::{AnomalyId, EventKind, Incident, IncidentEvent, IncidentId, NamedAnomaly, Notice, Within};

use super::faults::fault_of;
use crate::{
    Error, Result,
    base::transaction::Transaction,
    evaluate::map::{Map, PlaceKind},
};

fn tie_words(map: &Map, own: &Fault, tie: Tie, other: &Fault) -> String {
    let ([own_place, place], symptom) = ([own, other].map(|fault| &map.places[fault.place]), other.symptom.words());
    let (own_name, name) = (&own_place.name, &place.name);
    match (tie, place.kind) {
        (Tie::SameSync, _) if own.sync.is_some_and(i64::is_negative) => {
            format!("It was last loaded together with {name}, which {symptom}.")
        }
        (Tie::SameSync, _) => format!("It came with the same sync in which {name} {symptom}."),
        (Tie::SamePlace, PlaceKind::Connection) => format!("It is on the same connection, {name}, which {symptom}."),
        (Tie::SamePlace, PlaceKind::Query) => format!("It is of the same monitor, {name}."),
        (Tie::SamePlace, _) => format!("It is on the same table, {name}, which {symptom}."),
        (Tie::Downstream, PlaceKind::Connection) => {
            format!("{own_name} is fed by the connection {name}, which {symptom}.")
        }
        (Tie::Downstream, _) => format!("{own_name} is downstream of {name}, which {symptom}."),
        (Tie::Halted, _) => format!("dbt builds nothing past the failing test on {name}."),
    }
}

impl Transaction {
    pub(super) async fn group_anomalies(&mut self, opened: &[AnomalyId]) -> Result<()> {
        let new = self.db.anomalies_among(opened).await?;
        if new.is_empty() {
            return Ok(());
        }
        let (environment, mut map) =
            (self.environment.id, self.service.clone().map(&mut self.db, &self.environment).await?);
        self.label_anomalies(&mut map, &new).await?;
        let found_at =
            |found: &NamedAnomaly| if found.anomaly.notice == Notice::History { found.anomaly.at } else { self.now };
        let new = Vec::from_iter(new.iter().map(|found| fault_of(&mut map, found, found_at(found))));

        let (kept_apart, mut open) = (self.db.incidents_kept_apart(environment).await?, BTreeMap::new());
        for found in self.db.unresolved_anomalies(environment, Within::default()).await? {
            let id = found.incident.incident_id;
            if id != IncidentId::default() {
                let blank =
                    || OpenIncident { id: id.0, faults: Vec::new(), cause: 0, is_kept_apart: kept_apart.contains(&id) };
                let incident = open.entry(id).or_insert_with(blank);
                incident.faults.push(fault_of(&mut map, &found, found.incident.found_at));
                incident.cause = if found.incident.incident_rank == 0 { found.anomaly.id.0 } else { incident.cause };
            }
        }
        let all = open.values().flat_map(|incident| &incident.faults).chain(&new);
        let faults: HashMap<_, _> = all.map(|fault| (fault.id, fault.clone())).collect();
        for grouped in group(&map.graph, open.into_values().collect(), new) {
            self.keep_grouped(&mut map, &faults, grouped).await?;
        }
        Ok(())
    }

    async fn keep_grouped(&mut self, map: &mut Arc<Map>, faults: &HashMap<i64, Fault>, grouped: Grouped) -> Result<()> {
        let Grouped { incidents, cause, new_faults, ties } = grouped;
        let mut incident = match incidents.first() {
            Some(id) => self.incident(IncidentId(*id)).await?,
            None => {
                let at = new_faults.iter().map(|id| faults[id].found).min().unwrap_or(self.now);
                self.db.add_incident(Incident::new(self.environment.id, at)).await?
            }
        };
        for other in incidents.iter().skip(1) {
            let other = self.incident(IncidentId(*other)).await?;
            self.take_in(&mut incident, other, None).await?;
        }
        for id in new_faults {
            self.db.put_in_incident(AnomalyId(id), incident.id, faults[&id].found).await?;
        }
        for (id, tie, other) in ties.into_iter().filter(|(id, ..)| faults.contains_key(id)) {
            self.db.tie_anomaly(AnomalyId(id), &tie_words(map, &faults[&id], tie, &faults[&other])).await?;
        }
        if faults.contains_key(&cause) {
            self.db.choose_cause(incident.id, AnomalyId(cause)).await?;
        }
        self.save_with_affected(map, incident).await
    }

    pub(crate) async fn save_with_affected(&mut self, map: &mut Arc<Map>, incident: Incident) -> Result<()> {
        let places = Vec::from_iter(self.db.anomalies_in(incident.id).await?.iter().map(|found| map.place_of(found)));
        let affected = places.first().and_then(|cause| map.affected(*cause, &places));
        Ok(self.db.save_incident(&Incident { affected, ..incident }).await?)
    }

    /// Those who knew of `other` now know of `incident`, and hear of the rest as its growth.
    pub(crate) async fn take_in(
        &mut self,
        incident: &mut Incident,
        other: Incident,
        actor: Option<&str>,
    ) -> Result<()> {
        let mut listeners = self.db.incident_listeners(incident.id).await?;
        for mut theirs in self.db.incident_listeners(other.id).await? {
            theirs.incident_id = incident.id;
            match listeners.iter_mut().find(|own| own.destination_id == theirs.destination_id) {
                Some(own) => {
                    own.heard.anomalies.extend(theirs.heard.anomalies);
                    own.heard.keys.extend(theirs.heard.keys);
                    own.heard.is_acknowledged &= theirs.heard.is_acknowledged;
                }
                None => listeners.push(theirs),
            }
        }
        self.db.set_incident_listeners(other.id, &[]).await?;
        self.db.set_incident_listeners(incident.id, &listeners).await?;
        self.db.move_into_incident(other.id, incident.id).await?;
        incident.at = incident.at.min(other.at);
        incident.assignee = incident.assignee.take().or(other.assignee);
        incident.announced_at = incident.announced_at.into_iter().chain(other.announced_at).min();
        if actor.is_some() || other.announced_at.is_some() {
            self.note_on_incident(
                incident.id,
                EventKind::Review,
                actor,
                format!("Merged incident {} into this one", other.id),
            )
            .await?;
        }
        Ok(())
    }

    pub(crate) async fn incident(&mut self, id: IncidentId) -> Result<Incident> {
        self.db.incident(self.environment.id, id).await?.ok_or_else(|| Error::missing(format!("incident {id}")))
    }

    pub(crate) async fn note_on_incident(
        &mut self,
        incident_id: IncidentId,
        kind: EventKind,
        actor: Option<&str>,
        text: String,
    ) -> Result<()> {
        let actor = actor.map(str::to_owned);
        Ok(self.db.add_incident_event(IncidentEvent { incident_id, at: self.now, kind, actor, text }).await?)
    }
}

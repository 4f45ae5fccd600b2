//! The eight states, worked out on reading from settings, anomalies and last checks.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use tidemark_core::{Sensitivity, named_enum};
use tidemark_store::{
    ConnectionId, Db, Monitor, MonitorId, NamedAnomaly, Outcome, OutcomeGroup, Override, Right, SeriesId, Within,
};

use super::{BuiltIn, BuiltIns, Effective, Mute, monitor_by_slug};
use crate::{Access, Chart, Result, Service, charts::Frame};

named_enum! {
    /// Worst first, which is how a built-in monitor sums up its connections.
    pub enum MonitorState {
        Error = "error",
        Alerting = "alerting",
        Paused = "paused",
        Muted = "muted",
        NoData = "no_data",
        Learning = "learning",
        Ok = "ok",
        Off = "off",
    }
}

impl MonitorState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Error => "Error",
            Self::Alerting => "Alerting",
            Self::Paused => "Paused",
            Self::Muted => "Muted",
            Self::NoData => "No data",
            Self::Learning => "Learning",
            Self::Ok => "OK",
            Self::Off => "Off",
        }
    }
}

/// The state of a custom monitor, or of a built-in one on one connection or on all.
#[derive(Debug, Clone)]
pub struct Standing {
    pub state: MonitorState,
    pub reason: Option<String>,
    pub mute: Option<Mute>,
    pub sensitivity: Sensitivity,
    pub checked_at: Option<Timestamp>,
    /// The series that best shows why.
    series: Option<SeriesId>,
}

#[derive(Debug, Clone)]
pub struct ConnectionStanding {
    pub id: ConnectionId,
    pub name: String,
    pub standing: Standing,
    pub overridden: Override,
}

#[derive(Debug, Clone)]
pub struct MonitorStatus {
    pub monitor: Monitor,
    pub standing: Standing,
    /// The connections it has something to check on, worst first. Empty for a custom monitor.
    pub connections: Vec<ConnectionStanding>,
}

impl MonitorStatus {
    pub fn connection_counts(&self) -> BTreeMap<MonitorState, usize> {
        let mut counts = BTreeMap::new();
        for connection in &self.connections {
            *counts.entry(connection.standing.state).or_default() += 1;
        }
        counts
    }
}

type Key = (MonitorId, Option<ConnectionId>);

/// All that states are made of, read in a few queries however many monitors there are.
pub(crate) struct Survey {
    built_ins: BuiltIns,
    connections: Vec<(ConnectionId, String)>,
    outcomes: HashMap<Key, Vec<OutcomeGroup>>,
    unresolved: HashMap<Key, Vec<NamedAnomaly>>,
    now: Timestamp,
}

impl Survey {
    pub async fn take(db: &mut Db, access: &Access, within: Within, now: Timestamp) -> Result<Self> {
        let environment = access.environment();
        let (mut outcomes, mut unresolved) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for group in db.outcome_groups(environment.id, within).await? {
            outcomes.entry((group.monitor_id, group.connection_id)).or_default().push(group);
        }
        for found in db.unresolved_anomalies(environment.id, within).await? {
            unresolved.entry((found.anomaly.monitor_id, found.anomaly.connection_id)).or_default().push(found);
        }
        let connections = db.connection_names(environment.id).await?;
        Ok(Self { built_ins: BuiltIns::load(db, environment).await?, connections, outcomes, unresolved, now })
    }

    /// None where a built-in monitor has had nothing to check.
    pub fn standing_on(&self, monitor: &Monitor, connection: ConnectionId) -> Option<Standing> {
        let key = (monitor.id, Some(connection));
        let known = self.outcomes.contains_key(&key) || self.built_ins.override_of(monitor.id, connection).is_some();
        known.then(|| self.standing(key, self.built_ins.effective(monitor, Some(connection))))
    }

    fn standing(&self, key: Key, settings: Effective) -> Standing {
        let groups = self.outcomes.get(&key).map_or(&[][..], Vec::as_slice);
        let anomalies = self.unresolved.get(&key).map_or(&[][..], Vec::as_slice);
        let with = |outcome| groups.iter().find(|group| group.outcome == outcome);
        let of_group = |state, group: &OutcomeGroup| (state, group.reason.clone(), Some(group.series_id));

        let (mut state, mut reason, series) = if let Some(group) = with(Outcome::Paused) {
            of_group(MonitorState::Paused, group)
        } else if let Some(group) = with(Outcome::Error) {
            of_group(MonitorState::Error, group)
        } else if let Some(NamedAnomaly { anomaly, .. }) = anomalies.last() {
            let others =
                if anomalies.len() > 1 { format!(", and {} more", anomalies.len() - 1) } else { String::new() };
            (MonitorState::Alerting, Some(format!("{}{others}", anomaly.headline)), Some(anomaly.series_id))
        } else if let Some(group) = with(Outcome::NoData) {
            of_group(MonitorState::NoData, group)
        } else if let Some(group) = with(Outcome::Learning) {
            of_group(MonitorState::Learning, group)
        } else if let Some(group) = groups.first() {
            of_group(MonitorState::Ok, group)
        } else {
            (MonitorState::Learning, Some("Not checked yet".to_owned()), None)
        };
        let mute = settings.mute_at(self.now);
        if !settings.enabled {
            (state, reason) = (MonitorState::Off, None);
        } else if mute.is_some() && state != MonitorState::Paused {
            state = MonitorState::Muted;
        }
        let checked_at = groups.iter().filter_map(|group| group.checked_at).max();
        Standing { state, reason, mute, sensitivity: settings.sensitivity, checked_at, series }
    }

    pub fn status(&self, monitor: Monitor) -> MonitorStatus {
        let mut standing = self.standing((monitor.id, None), self.built_ins.effective(&monitor, None));
        let Some(built_in) = BuiltIn::of(monitor.kind) else {
            return MonitorStatus { monitor, standing, connections: Vec::new() };
        };
        let on_connection = |(id, name): &(ConnectionId, String)| {
            let overridden = self.built_ins.override_of(monitor.id, *id).cloned().unwrap_or_default();
            Some(ConnectionStanding {
                id: *id,
                name: name.clone(),
                standing: self.standing_on(&monitor, *id)?,
                overridden,
            })
        };
        let mut connections: Vec<_> = self.connections.iter().filter_map(on_connection).collect();
        connections.sort_by_key(|connection| connection.standing.state);

        if let Some(worst) = connections.first() {
            let reason = worst.standing.reason.as_ref().filter(|_| worst.standing.state != MonitorState::Ok);
            standing = Standing {
                state: worst.standing.state,
                reason: reason.map(|reason| match reason.starts_with(&worst.name) {
                    true => reason.clone(),
                    false => format!("{}: {reason}", worst.name),
                }),
                checked_at: connections.iter().filter_map(|connection| connection.standing.checked_at).max(),
                series: worst.standing.series,
                ..standing
            };
        } else if standing.state == MonitorState::Learning && self.connections.is_empty() {
            standing.reason = Some("Waiting for the first sync report".to_owned());
        } else if standing.state == MonitorState::Learning {
            standing.state = MonitorState::NoData;
            standing.reason = Some(format!("No report has included {}", built_in.needs));
        }
        MonitorStatus { monitor, standing, connections }
    }
}

impl Service {
    /// The built-in monitors first.
    pub async fn monitors(&self, access: &Access) -> Result<Vec<MonitorStatus>> {
        let environment = access.require(Right::View)?;
        let mut db = self.store.read();
        let survey = Survey::take(&mut db, access, Within::default(), self.now()).await?;
        Ok(db.monitors(environment).await?.into_iter().map(|monitor| survey.status(monitor)).collect())
    }

    /// Slugs and names, for a filter's choices.
    pub async fn monitor_names(&self, access: &Access) -> Result<Vec<(String, String)>> {
        let monitors = self.store.read().monitors(access.require(Right::View)?).await?;
        Ok(monitors.into_iter().map(|monitor| (monitor.slug, monitor.name)).collect())
    }

    pub async fn monitor(&self, access: &Access, slug: &str) -> Result<MonitorStatus> {
        let mut db = self.store.read();
        let monitor = monitor_by_slug(&mut db, access.require(Right::View)?, slug).await?;
        let within = Within { monitor: Some(monitor.id), connection: None };
        Ok(Survey::take(&mut db, access, within, self.now()).await?.status(monitor))
    }

    /// The latest of the series that best shows why the monitor is in its state.
    pub async fn monitor_chart(&self, access: &Access, status: &MonitorStatus) -> Result<Chart> {
        let environment = access.require(Right::View)?;
        let Some(series) = status.standing.series.filter(|_| status.monitor.environment_id == environment) else {
            return Ok(Chart::Nothing);
        };
        let worst = status.connections.first();
        let sensitivity = worst.map_or(&status.standing, |worst| &worst.standing).sensitivity;
        let connection = worst.map(|worst| worst.id);
        let frame =
            Frame { kind: status.monitor.kind, series, connection, around: self.now(), points_before: Frame::SMALL };
        frame.chart(&mut self.store.read(), access.environment(), sensitivity, self.now()).await
    }
}

//! A mute is only a time: checks go on, and whoever announces looks at it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tidemark_core::named_enum;
use tidemark_store::{
    Anomaly, AnomalyId, ConnectionId, EventKind, Monitor, MonitorId, MonitorKind, Right, StoredSeries, Within,
};

use super::{Effective, connection_named, monitor_by_slug};
use crate::{Access, Error, Result, Service, ledger::Ledger};

const ALL_CONNECTIONS: &str = "on all connections";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mute {
    pub until: Timestamp,
    pub one_connection: bool,
}

named_enum! {
    pub enum MuteSpan {
        Hour = "1h",
        FourHours = "4h",
        Day = "1d",
        Week = "1w",
    }
}

impl MuteSpan {
    pub fn label(self) -> &'static str {
        match self {
            Self::Hour => "1 hour",
            Self::FourHours => "4 hours",
            Self::Day => "1 day",
            Self::Week => "1 week",
        }
    }

    fn duration(self) -> SignedDuration {
        SignedDuration::from_hours(match self {
            Self::Hour => 1,
            Self::FourHours => 4,
            Self::Day => 24,
            Self::Week => 7 * 24,
        })
    }
}

#[derive(Debug, Clone)]
pub enum MuteTarget {
    Monitor {
        slug: String,
        connection: Option<String>,
    },
    /// The monitors that found these.
    Anomalies {
        ids: Vec<AnomalyId>,
        all_connections: bool,
    },
}

/// What muting or unmuting came to, for one monitor on one connection or on all.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MuteOutcome {
    /// "Volume on shop", "Volume on all connections", or a custom monitor's name.
    pub scope: String,
    /// False for unmuting what had no mute of its own.
    pub changed: bool,
    /// Where another mute outlasts the change, as "on shop" or "on all connections", and until when.
    pub stays_muted: Option<(String, Timestamp)>,
}

impl Service {
    /// No `span` unmutes.
    pub async fn mute(&self, access: &Access, target: MuteTarget, span: Option<MuteSpan>) -> Result<Vec<MuteOutcome>> {
        let mut ledger = self.ledger(access.require(Right::Review)?).await?;
        let until = span.map(|span| ledger.now + span.duration());
        let named = if let MuteTarget::Anomalies { ids, .. } = &target { ids.clone() } else { Vec::new() };
        let mut outcomes = Vec::new();
        for (monitor, connection) in resolve(&mut ledger, target).await? {
            let monitor = ledger.db.monitor(monitor).await?.ok_or_else(|| Error::missing("such monitor"))?;
            let (scope, before) = set_mute(&mut ledger, monitor.clone(), connection, until).await?;
            let changed = span.is_some() || before > Some(ledger.now);
            let stays_muted = outlasting(&mut ledger, &monitor, connection, until).await?;
            if changed {
                let (action, detail) = match span {
                    Some(span) => ("Muted", format!("{scope} for {}", span.label())),
                    None => ("Unmuted", scope.clone()),
                };
                let within = Within { monitor: Some(monitor.id), connection };
                for id in affected(&mut ledger, within, &named).await? {
                    ledger
                        .note(id, EventKind::Mute, Some(access.actor().name()), &format!("{action} {detail}"))
                        .await?;
                }
                self.audit(&mut ledger.db, access, &format!("{action} a monitor"), detail).await?;
            }
            outcomes.push(MuteOutcome { scope, changed, stays_muted });
        }
        ledger.commit().await.map(|()| outcomes)
    }
}

impl Ledger {
    /// Has the timeline of a new anomaly say why nobody hears of it.
    pub(crate) async fn note_if_muted(&mut self, id: AnomalyId, series: &StoredSeries) -> Result<()> {
        let Some(mute) = self.settings_of(series).await?.1.mute_at(self.now) else { return Ok(()) };
        let until = mute.until.to_zoned(self.environment.zone()).strftime("%-d %b, %H:%M %Z");
        self.note(id, EventKind::Mute, None, &format!("Held back by a mute until {until}")).await
    }

    pub(crate) async fn settings_of(&mut self, series: &StoredSeries) -> Result<(Monitor, Effective)> {
        let monitor = self.db.monitor(series.monitor_id).await?.ok_or_else(|| Error::missing("such monitor"))?;
        let own = match series.connection_id {
            Some(connection) => Some(self.db.override_for(monitor.id, connection).await?),
            None => None,
        };
        let settings = Effective::of(&self.environment, &monitor, own.as_ref());
        Ok((monitor, settings))
    }
}

/// The unresolved anomalies in a mute's scope, and those in it that it was asked for on.
async fn affected(ledger: &mut Ledger, within: Within, named: &[AnomalyId]) -> Result<BTreeSet<AnomalyId>> {
    let unresolved = ledger.db.unresolved_anomalies(ledger.environment.id, within).await?;
    let mut ids: BTreeSet<_> = unresolved.iter().map(|found| found.anomaly.id).collect();
    for id in named {
        if !ids.contains(id) {
            let Anomaly { monitor_id, connection_id, .. } = ledger.anomaly(*id).await?.anomaly;
            if within.monitor == Some(monitor_id) && within.connection.is_none_or(|one| connection_id == Some(one)) {
                ids.insert(*id);
            }
        }
    }
    Ok(ids)
}

/// The mutes at the other level, for all connections or for one, that last beyond `until`.
async fn outlasting(
    ledger: &mut Ledger,
    monitor: &Monitor,
    connection: Option<ConnectionId>,
    until: Option<Timestamp>,
) -> Result<Option<(String, Timestamp)>> {
    let after = until.unwrap_or(ledger.now);
    if connection.is_some() {
        return Ok(monitor.muted_until.filter(|end| *end > after).map(|end| (ALL_CONNECTIONS.to_owned(), end)));
    }
    let overrides = ledger.db.overrides(monitor.environment_id).await?.into_iter();
    let muted: Vec<_> = overrides
        .filter(|own| own.monitor_id == monitor.id)
        .filter_map(|own| Some((own.muted_until.filter(|end| *end > after)?, own.connection_id)))
        .collect();
    let Some(&(end, longest)) = muted.iter().max() else { return Ok(None) };
    let place = match muted.len() {
        1 => format!("on {}", connection_name(ledger, longest).await?),
        several => format!("on {several} connections, the last"),
    };
    Ok(Some((place, end)))
}

async fn connection_name(ledger: &mut Ledger, id: ConnectionId) -> Result<String> {
    let connection = ledger.db.connection(ledger.environment.id, id).await?;
    Ok(connection.ok_or_else(|| Error::missing("such connection"))?.name)
}

async fn resolve(ledger: &mut Ledger, target: MuteTarget) -> Result<BTreeSet<(MonitorId, Option<ConnectionId>)>> {
    let environment = ledger.environment.id;
    let mut targets = BTreeSet::new();
    match target {
        MuteTarget::Monitor { slug, connection } => {
            let monitor = monitor_by_slug(&mut ledger.db, environment, &slug).await?;
            let connection = match connection.filter(|_| monitor.kind != MonitorKind::Custom) {
                Some(name) => Some(connection_named(&mut ledger.db, environment, &name).await?.id),
                None => None,
            };
            targets.insert((monitor.id, connection));
        }
        MuteTarget::Anomalies { ids, all_connections } => {
            for id in ids {
                let anomaly = ledger.anomaly(id).await?.anomaly;
                targets.insert((anomaly.monitor_id, anomaly.connection_id.filter(|_| !all_connections)));
            }
        }
    }
    Ok(targets)
}

/// Returns the scope in words, and until when it was muted before.
async fn set_mute(
    ledger: &mut Ledger,
    mut monitor: Monitor,
    connection: Option<ConnectionId>,
    until: Option<Timestamp>,
) -> Result<(String, Option<Timestamp>)> {
    let Some(id) = connection else {
        let before = std::mem::replace(&mut monitor.muted_until, until);
        ledger.db.save_monitor(&monitor).await?;
        let is_custom = monitor.kind == MonitorKind::Custom;
        return Ok((if is_custom { monitor.name } else { format!("{} {ALL_CONNECTIONS}", monitor.name) }, before));
    };
    let mut own = ledger.db.override_for(monitor.id, id).await?;
    let before = std::mem::replace(&mut own.muted_until, until);
    ledger.db.save_override(own).await?;
    Ok((format!("{} on {}", monitor.name, connection_name(ledger, id).await?), before))
}

//! A mute is only a time: checks go on, and whoever announces looks at it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use tidemark_core::named_enum;
use tidemark_store::{AnomalyId, ConnectionId, EventKind, Monitor, MonitorId, MonitorKind, Right, Within};

use super::{connection_named, monitor_by_slug};
use crate::{Access, Error, Result, Service, ledger::Ledger};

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

impl Service {
    /// No `span` unmutes.
    pub async fn mute(&self, access: &Access, target: MuteTarget, span: Option<MuteSpan>) -> Result<()> {
        let mut ledger = self.ledger(access.require(Right::Review)?).await?;
        for (monitor, connection) in resolve(&mut ledger, target).await? {
            let monitor = ledger.db.monitor(monitor).await?.ok_or_else(|| Error::missing("such monitor"))?;
            let subject = set_mute(&mut ledger, monitor.clone(), connection, span).await?;
            let (action, detail) = match span {
                Some(span) => ("Muted", format!("{subject} for {}", span.label())),
                None => ("Unmuted", subject),
            };
            let within = Within { monitor: Some(monitor.id), connection };
            for found in ledger.db.unresolved_anomalies(monitor.environment_id, within).await? {
                let text = format!("{action} {detail}");
                ledger.note(found.anomaly.id, EventKind::Review, Some(access.actor().name()), &text).await?;
            }
            self.audit(&mut ledger.db, access, &format!("{action} a monitor"), detail).await?;
        }
        ledger.commit().await
    }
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

/// Returns the name of what was muted.
async fn set_mute(
    ledger: &mut Ledger,
    mut monitor: Monitor,
    connection: Option<ConnectionId>,
    span: Option<MuteSpan>,
) -> Result<String> {
    let muted_until = span.map(|span| ledger.now + span.duration());
    let Some(id) = connection else {
        monitor.muted_until = muted_until;
        ledger.db.save_monitor(&monitor).await?;
        return Ok(monitor.name);
    };
    let own = ledger.db.override_for(monitor.id, id).await?;
    ledger.db.save_override(tidemark_store::Override { muted_until, ..own }).await?;
    let connection =
        ledger.db.connection(monitor.environment_id, id).await?.ok_or_else(|| Error::missing("such connection"))?;
    Ok(format!("{} on {}", monitor.name, connection.name))
}

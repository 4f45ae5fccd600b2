//! Who hears of an anomaly, and when.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tidemark_connectors::messages::{Event, Item};
use tidemark_store::{Anomaly, Db, Environment, Matter, Monitor, MonitorKind, NamedAnomaly, NoRun, Notice};

use super::turn::SharedRuns;
use crate::{Error, Result, Service, anomalies::resolved_words, ledger::Ledger, monitors::BuiltIns};

/// Freshness says nothing until no old report has come in for this long.
const HISTORY_SETTLES_IN: SignedDuration = SignedDuration::from_secs(60);

/// Whether an anomaly that nobody has been told of can be announced now, and if not, why.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Readiness {
    Ready,
    Muted,
    HistoryArriving,
}

struct Unannounced {
    built_ins: BuiltIns,
    by_monitor: Vec<(Monitor, Vec<(NamedAnomaly, Readiness)>)>,
}

async fn unannounced(db: &mut Db, environment: &Environment, now: Timestamp) -> Result<Option<Unannounced>> {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for found in db.unannounced_anomalies(environment.id).await? {
        grouped.entry(found.anomaly.monitor_id).or_default().push(found);
    }
    if grouped.is_empty() {
        return Ok(None);
    }
    let built_ins = BuiltIns::load(db, environment).await?;
    let mut by_monitor = Vec::new();
    for (monitor, anomalies) in grouped {
        let monitor = db.monitor(monitor).await?.ok_or_else(|| Error::missing("such monitor"))?;
        let mut judged = Vec::new();
        for found in anomalies {
            let connection = found.anomaly.connection_id;
            let history_arrived_at = match connection.filter(|_| monitor.kind == MonitorKind::Freshness) {
                Some(id) => {
                    db.connection(environment.id, id).await?.and_then(|connection| connection.history_arrived_at)
                }
                None => None,
            };
            let readiness = if built_ins.effective(&monitor, connection).mute_at(now).is_some() {
                Readiness::Muted
            } else if history_arrived_at.is_some_and(|at| now.duration_since(at) < HISTORY_SETTLES_IN) {
                Readiness::HistoryArriving
            } else {
                Readiness::Ready
            };
            judged.push((found, readiness));
        }
        by_monitor.push((monitor, judged));
    }
    Ok(Some(Unannounced { built_ins, by_monitor }))
}

impl Service {
    /// Announces what had to wait, such as for the end of a mute, and which monitors paused or resumed.
    pub async fn sweep_announcements(&self) -> Result<()> {
        let mut db = self.store.read();
        for environment in db.environments().await? {
            let waiting =
                unannounced(&mut db, &environment, self.now()).await?.into_iter().flat_map(|all| all.by_monitor);
            if waiting.flat_map(|(_, anomalies)| anomalies).any(|(_, readiness)| readiness == Readiness::Ready) {
                self.ledger(environment.id).await?.commit().await?;
            }
            self.sweep_pauses(&environment).await?;
        }
        Ok(())
    }
}

impl Ledger {
    /// Tells of every unresolved anomaly that is ready and untold, and starts the pipelines that they call for.
    pub(crate) async fn announce(&mut self) -> Result<()> {
        let Some(Unannounced { built_ins, by_monitor }) =
            unannounced(&mut self.db, &self.environment, self.now).await?
        else {
            return Ok(());
        };
        let mut runs = SharedRuns::new();
        for (monitor, anomalies) in by_monitor {
            let mut ready = Vec::<NamedAnomaly>::new();
            for (mut found, readiness) in anomalies {
                if found.anomaly.notice == Notice::Changed {
                    if readiness == Readiness::Ready {
                        self.announce_change(found).await?;
                    }
                } else if readiness == Readiness::Ready {
                    ready.push(found);
                } else if readiness == Readiness::Muted
                    && monitor.pipeline_id.is_some()
                    && (found.anomaly.run_id, found.anomaly.no_run) == (None, None)
                {
                    found.anomaly.no_run = Some(NoRun::Muted);
                    self.db.save_anomaly(&found.anomaly).await?;
                }
            }
            // One that was reopened has had its run.
            let (reopened, mut ready): (Vec<_>, Vec<_>) =
                ready.into_iter().partition(|found| found.anomaly.run_id.is_some());
            let notes = self.start_pipeline(&monitor, &mut ready, &mut runs).await?;
            for (mut found, run) in ready.into_iter().zip(notes).chain(reopened.into_iter().map(|found| (found, None)))
            {
                found.anomaly.notice = Notice::Given;
                self.db.save_anomaly(&found.anomaly).await?;
                let Anomaly { drill_down, acknowledged_by, .. } = &found.anomaly;
                let mut reading = found.anomaly.leading();
                reading.summary.extend(found.anomaly.later().map(|latest| format!(" Latest: {}.", latest.headline)));
                reading.summary.extend(acknowledged_by.as_ref().map(|who| format!(" {who} is on it.")));
                let item =
                    Item { drill_down: drill_down.clone(), run, ..self.item_for(Event::Opened, &found, reading) };
                for destination in built_ins.destinations(&monitor, found.anomaly.connection_id) {
                    if self.db.add_listener(Matter::Anomaly(found.anomaly.id), *destination, self.now).await? {
                        self.outbox.add(*destination, item.clone());
                    }
                }
            }
        }
        Ok(())
    }

    /// Those who were told hear once more. That is no new turn, so nothing starts.
    async fn announce_change(&mut self, mut found: NamedAnomaly) -> Result<()> {
        found.anomaly.notice = Notice::Given;
        self.db.save_anomaly(&found.anomaly).await?;
        let Some(mut latest) = found.anomaly.latest.clone() else { return Ok(()) };
        latest.summary += &format!(" It began as: {}.", found.anomaly.headline);
        let item = Item { at: latest.at, ..self.item_for(Event::Changed, &found, latest) };
        for destination in self.db.listeners(Matter::Anomaly(found.anomaly.id)).await? {
            self.outbox.add(destination, item.clone());
        }
        Ok(())
    }

    /// Those who were told hear once, muted or not.
    pub(crate) async fn announce_end(&mut self, anomaly: &Anomaly) -> Result<()> {
        if !anomaly.notice.is_given() {
            return Ok(());
        }
        self.ended.push(anomaly.clone());
        let listeners = self.db.take_listeners(Matter::Anomaly(anomaly.id), Timestamp::MAX).await?;
        if listeners.is_empty() {
            return Ok(());
        }
        let (ending, how) = match anomaly.ending {
            Some(ending) => (ending.as_str(), format!("{}.", resolved_words(anomaly, ending).trim_end_matches('.'))),
            None => ("dismissed", "Marked as not an anomaly.".to_owned()),
        };
        let found = self.anomaly(anomaly.id).await?;
        let mut reading = anomaly.leading();
        let when = if reading.at == anomaly.at { "When it opened" } else { "When it last alerted" };
        reading.summary = format!("{how} {when}: {}", reading.summary);
        let item = Item { ending: Some(ending.to_owned()), ..self.item_for(Event::Ended, &found, reading) };
        for destination in listeners {
            self.outbox.add(destination, item.clone());
        }
        Ok(())
    }
}

//! Asks warehouses for checks' values, and for the groups of those that alert or are due a snapshot.

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use tidemark_core::{Change, Lookback, Series, Verdict, drill_down::DrillDown};
use tidemark_store::Snapshot;
use tidemark_warehouse::{self as warehouse, Target};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{check::Check, drill_down::EarlierSide};
use crate::{Error, Result, Service, credits::Fare};

const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(6);

/// A history can be half a megabyte, and a thousand checks can be due in the same second.
static HISTORIES_IN_MEMORY: Semaphore = Semaphore::const_new(8);

/// Which checks rank their groups.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ranks {
    NewAnomalies,
    AllAlerts,
}

pub(super) struct Asked {
    pub check: Check,
    pub at: Timestamp,
    pub answer: Answer,
    pub drill_down: Option<DrillDown>,
    pub snapshot: Option<Snapshot>,
}

pub(super) enum Answer {
    Value(f64, Target),
    NoData,
    Failed(warehouse::Error),
    Paused(String),
    Waiting,
}

enum Groups {
    Ranked(EarlierSide),
    Snapshot,
    None,
}

impl Service {
    /// In rounds, so that the queries of each round arrive together and share scans.
    pub(super) async fn ask(&self, checks: Vec<Check>, ranks: Ranks) -> Result<Vec<Asked>> {
        let at = self.now();
        let first_round = checks.into_iter().map(|check| async move {
            let asked = Asked { answer: self.answer(&check).await, check, at, drill_down: None, snapshot: None };
            self.groups_wanted(&asked, ranks).await.map(|groups| (asked, groups))
        });
        let (mut all, wanted): (Vec<_>, Vec<_>) = try_join_all(first_round).await?.into_iter().unzip();
        try_join_all(all.iter_mut().zip(wanted).map(|(asked, groups)| self.add_groups(asked, groups))).await?;
        Ok(all)
    }

    async fn answer(&self, check: &Check) -> Answer {
        let warehouse = &check.resolved.warehouse;
        if let Fare::Refused(reason) = &check.fare {
            return Answer::Paused(reason.clone());
        }
        if warehouse.deleted {
            let name = &warehouse.name;
            return Answer::Paused(format!(
                "Its warehouse “{name}” was deleted. It resumes when one of that name is added."
            ));
        }
        let target = match self.target(warehouse, &check.environment) {
            Ok(target) => target,
            Err(error) => return Answer::Failed(warehouse::Error::Unreachable(error.to_string())),
        };
        let waited = check.custom.waiting_since.map(|since| self.now().duration_since(since)).unwrap_or_default();
        match self.runner.value(&target, &check.resolved.measure, check.as_of).await {
            Ok(Some(value)) => Answer::Value(value, target),
            Ok(None) => Answer::NoData,
            Err(warehouse::Error::Busy) if waited < LONGEST_WAIT => Answer::Waiting,
            Err(error) => Answer::Failed(error),
        }
    }

    async fn groups_wanted(&self, Asked { check, answer, .. }: &Asked, ranks: Ranks) -> Result<Groups> {
        let (Answer::Value(value, _), [_, ..]) = (answer, &check.custom.definition.dimensions[..]) else {
            return Ok(Groups::None);
        };
        let (mut trial, room) = self.history(check, check.judge.lookback()).await?;
        let step = trial.step(&check.judge, check.as_of.now, *value);
        let (alerts, is_open) = (step.point.verdict == Verdict::Alerting, trial.state.is_open());
        drop((trial, room));
        Ok(if step.change == Change::Opened || alerts && ranks == Ranks::AllAlerts {
            Groups::Ranked(self.earlier_side(check).await?)
        } else if !alerts && !is_open && self.is_snapshot_due(check).await? {
            Groups::Snapshot
        } else {
            Groups::None
        })
    }

    async fn add_groups(&self, asked: &mut Asked, groups: Groups) -> Result<()> {
        let Answer::Value(_, target) = &asked.answer else { return Ok(()) };
        match groups {
            Groups::Ranked(earlier) => asked.drill_down = Some(self.drill_down(&asked.check, target, earlier).await?),
            Groups::Snapshot => asked.snapshot = self.snapshot(&asked.check, target).await,
            Groups::None => {}
        }
        Ok(())
    }

    pub(super) async fn history(
        &self,
        check: &Check,
        lookback: Lookback,
    ) -> Result<(Series, SemaphorePermit<'static>)> {
        let room = HISTORIES_IN_MEMORY.acquire().await.map_err(Error::internal)?;
        let at = check.as_of.now;
        Ok((self.store.read().history(&check.series, lookback, at, at).await?, room))
    }
}

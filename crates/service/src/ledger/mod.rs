//! The one transaction in which a check or a person changes an environment's points and anomalies.

mod anomalies;

pub use anomalies::*;
use jiff::{SignedDuration, Timestamp};
use tidemark_core::{Finding, Judge, Point, Series, Verdict};
use tidemark_store::{Anomaly, AnomalyId, Db, Environment, EnvironmentId, NewPoint, Outcome, StoredSeries, SyncId};

use crate::{Error, NewSecret, Result, Service, alerts::Outbox};

const MOST_UNWRITTEN_POINTS: usize = 5000;

pub struct Ledger {
    pub service: Service,
    pub db: Db,
    pub environment: Environment,
    pub now: Timestamp,
    pub opened: Vec<AnomalyId>,
    /// Those that had been announced.
    pub ended: Vec<Anomaly>,
    pub outbox: Outbox,
    pub new_secrets: Vec<NewSecret>,
    /// Written in bulk, before anything that must see them.
    unwritten_points: Vec<NewPoint>,
}

/// When a check took place, and the sync it was about.
#[derive(Debug, Clone, Copy)]
pub struct Occasion {
    pub at: Timestamp,
    pub sync: Option<SyncId>,
}

/// A series of numbers with its history loaded.
pub struct Measured<'a> {
    pub stored: &'a mut StoredSeries,
    pub series: &'a mut Series,
    pub judge: &'a Judge,
}

/// How far a series that is Learning has come, with its points up to `at`.
fn progress(series: &Series, judge: &Judge, at: Timestamp) -> String {
    let (have, need) = series.progress(judge, at + SignedDuration::from_millis(1));
    let next = if have >= need { ", so the next is judged" } else { "" };
    format!("{} of {need} points{next}", have.min(need))
}

/// Keeps the state of a series that is switched off true, for when it is switched on again.
pub fn observe(stored: &mut StoredSeries, at: Timestamp, verdict: Verdict) {
    if verdict == Verdict::Ok {
        stored.state.step(at, verdict);
    }
    (stored.outcome, stored.checked_at) = (verdict.into(), stored.checked_at.max(Some(at)));
    stored.reason = (verdict == Verdict::Alerting).then(|| "Was off, still failing".to_owned());
}

impl Service {
    pub(crate) async fn ledger(&self, environment: EnvironmentId) -> Result<Ledger> {
        let mut db = self.store.write().await?;
        let environment = db.lock_environment(environment).await?.ok_or_else(|| Error::missing("such environment"))?;
        Ok(Ledger {
            service: self.clone(),
            db,
            environment,
            now: self.now(),
            opened: Vec::new(),
            ended: Vec::new(),
            outbox: Outbox::default(),
            new_secrets: Vec::new(),
            unwritten_points: Vec::new(),
        })
    }
}

impl Ledger {
    /// Anomalies commit together with their messages and runs.
    pub async fn commit(mut self) -> Result<()> {
        self.write_points().await?;
        self.announce().await?;
        self.post_messages().await?;
        self.db.commit().await?;
        self.service.in_hand.news.notify_one();
        Ok(())
    }

    pub async fn write_points(&mut self) -> Result<()> {
        Ok(self.db.add_points(&std::mem::take(&mut self.unwritten_points)).await?)
    }

    /// Judges a value, and opens, feeds or ends the series' anomaly.
    ///
    /// The value is as of `at`, which is before the occasion when an earlier window is measured again.
    pub async fn measure(
        &mut self,
        Measured { stored, series, judge }: Measured<'_>,
        occasion: Occasion,
        (at, value): (Timestamp, f64),
        headline: impl FnOnce(&Point) -> String,
    ) -> Result<Point> {
        series.state = std::mem::take(&mut stored.state);
        let step = series.step(judge, at, value);
        stored.state = series.state.clone();
        stored.outcome = step.point.verdict.into();
        stored.checked_at = stored.checked_at.max(Some(at));
        stored.reason = (step.point.verdict == Verdict::Learning).then(|| progress(series, judge, at));
        let opening = || Opening::of_point(judge, &step.point, headline(&step.point), series.explain(judge, at, value));
        let anomaly = self.follow(stored, step.change, occasion, opening).await?;
        if value.is_finite() {
            self.keep_point(stored, occasion, step.point, anomaly).await?;
        }
        Ok(step.point)
    }

    /// Adds a value to the baseline and changes no state.
    pub async fn learn(
        &mut self,
        Measured { stored, series, judge }: Measured<'_>,
        occasion: Occasion,
        value: f64,
    ) -> Result<Point> {
        let point = series.learn(judge, occasion.at, value);
        self.keep_point(stored, occasion, point, None).await.map(|()| point)
    }

    /// Late points change no state, but they count towards the end of Learning.
    pub async fn recount(&mut self, stored: &mut StoredSeries, judge: &Judge, newest: Timestamp) -> Result<()> {
        if stored.outcome == Outcome::Learning {
            self.write_points().await?;
            let series = self.db.history(stored, judge.lookback(), newest, newest).await?;
            stored.reason = Some(progress(&series, judge, newest));
        }
        Ok(())
    }

    async fn keep_point(
        &mut self,
        stored: &mut StoredSeries,
        occasion: Occasion,
        point: Point,
        anomaly: Option<AnomalyId>,
    ) -> Result<()> {
        stored.first_at = Some(stored.first_at.map_or(point.at, |first| first.min(point.at)));
        self.unwritten_points.push(NewPoint { series: stored.id, sync: occasion.sync, anomaly, point });
        if self.unwritten_points.len() < MOST_UNWRITTEN_POINTS { Ok(()) } else { self.write_points().await }
    }

    /// Steps a series that has a verdict but no points, such as Failures.
    pub async fn find(
        &mut self,
        stored: &mut StoredSeries,
        occasion: Occasion,
        subject: &str,
        finding: Finding,
    ) -> Result<()> {
        let change = stored.state.step(occasion.at, finding.verdict);
        stored.checked_at = stored.checked_at.max(Some(occasion.at));
        // A check that neither joins nor ends a fault leaves the series as it stood.
        if finding.verdict != Verdict::NoData || stored.outcome != Outcome::Alerting {
            stored.outcome = if finding.verdict == Verdict::Alerting { Outcome::Alerting } else { Outcome::Ok };
            stored.reason = None;
        }
        self.follow(stored, change, occasion, || Opening::of(subject, finding)).await.map(drop)
    }
}

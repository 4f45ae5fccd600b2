//! The step from verdicts to anomalies, shared by every monitor.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Ending, Rule, Sensitivity, Verdict};

/// What a check did to the unresolved anomaly.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// There is none, or the check neither joins nor ends it.
    None,
    Opened,
    Continued,
    Ended(Ending),
}

/// The unresolved anomaly, if any, and whether a dismissed standing condition is silenced.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub(crate) open: Option<Open>,
    silenced: bool,
}

/// What must be remembered of an anomaly, which can outlast the points that a check loads.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Open {
    pub since: Timestamp,
    pub last_at: Timestamp,
    pub points: u64,
    pub first_baseline: Option<f64>,
    pub last_value: Option<f64>,
    pub last_baseline: Option<f64>,
    pub largest_baseline: f64,
    pub last_load_at: Option<Timestamp>,
    /// The end of the last days without rows, which don't count towards becoming usual.
    pub outage_until: Option<Timestamp>,
    /// The settings under which its last point alerted.
    pub judged_by: Option<(Rule, Sensitivity)>,
}

impl Open {
    fn new(since: Timestamp, last_value: Option<f64>) -> Self {
        Self {
            since,
            last_at: since,
            points: 1,
            first_baseline: None,
            last_value,
            last_baseline: None,
            largest_baseline: 0.0,
            last_load_at: None,
            outage_until: None,
            judged_by: None,
        }
    }
}

impl State {
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Only a healthy check ends an anomaly or lifts a silence.
    pub fn step(&mut self, at: Timestamp, verdict: Verdict) -> Change {
        match (verdict, &mut self.open) {
            (Verdict::Learning | Verdict::NoData, _) => Change::None,
            (Verdict::Ok, _) => self.end(Ending::Recovered),
            (Verdict::Alerting, Some(open)) => {
                open.last_at = at;
                open.points += 1;
                Change::Continued
            }
            (Verdict::Alerting, None) if self.silenced => Change::None,
            (Verdict::Alerting, None) => {
                self.open = Some(Open::new(at, None));
                Change::Opened
            }
        }
    }

    /// A person closed the anomaly. With `standing`, no new one opens until a check has been healthy.
    pub fn close(&mut self, standing: bool) {
        *self = Self { open: None, silenced: standing };
    }

    /// Undoes [`State::close`].
    pub fn reopen(&mut self, since: Timestamp, first_value: f64) {
        *self = Self { open: Some(Open::new(since, Some(first_value))), silenced: false };
    }

    /// A backfill mended the anomaly.
    pub fn repair(&mut self) -> Change {
        self.end(Ending::Repaired)
    }

    fn end(&mut self, ending: Ending) -> Change {
        std::mem::take(self).open.map_or(Change::None, |_| Change::Ended(ending))
    }
}

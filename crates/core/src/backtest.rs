//! What a monitor would have done with a history.

use jiff::Timestamp;

use crate::{Change, Check, Ending, Judge, Series, State, Step};

#[derive(Debug, Clone, PartialEq)]
pub struct Backtest {
    /// One for each row given.
    pub checks: Vec<Check>,
    pub anomalies: Vec<BacktestAnomaly>,
    /// The series as the last check left it.
    pub series: Series,
}

#[derive(Debug, Clone, PartialEq)]
pub struct BacktestAnomaly {
    pub first: Check,
    pub last_at: Timestamp,
    pub points: usize,
    pub ended: Option<(Timestamp, Ending)>,
}

/// Runs `history`, oldest first, through the step that live checks use.
pub fn backtest(judge: &Judge, history: impl IntoIterator<Item = (Timestamp, Option<f64>)>) -> Backtest {
    let history = history.into_iter();
    let mut checks = Vec::with_capacity(history.size_hint().0);
    let mut series = Series::new(Vec::with_capacity(history.size_hint().0), State::default());
    let mut anomalies: Vec<BacktestAnomaly> = Vec::new();
    for (at, value) in history {
        let Step { point, change } = series.step(judge, at, value.unwrap_or(f64::NAN));
        let check = Check::from(point);
        checks.push(check);
        match (change, anomalies.last_mut()) {
            (Change::Opened, _) => {
                anomalies.push(BacktestAnomaly { first: check, last_at: at, points: 1, ended: None });
            }
            (Change::Continued | Change::Repeated, Some(anomaly)) => {
                anomaly.last_at = at;
                anomaly.points += usize::from(change == Change::Continued);
            }
            (Change::Ended(ending), Some(anomaly)) => anomaly.ended = Some((at, ending)),
            _ => {}
        }
    }
    Backtest { checks, anomalies, series }
}

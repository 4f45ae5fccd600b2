//! What a monitor would have done with a history.

use jiff::Timestamp;

use crate::{Change, Check, Ending, Judge, Point, Series, State, Step, Verdict};

#[derive(Debug, Clone, PartialEq)]
pub struct Backtest {
    /// One for each row judged.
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
    backtest_after(judge, Vec::new(), history)
}

/// Those of a series' points that a backtest of the time since `from` can take as they were judged. An anomaly that
/// was going on then is left out, so that it is judged from its beginning.
pub fn warm_up(points: &[Point], from: Timestamp) -> &[Point] {
    let earlier = &points[..points.partition_point(|point| point.at < from)];
    let is_calm = |point: &Point| point.verdict == Verdict::Ok && point.median.is_some();
    &earlier[..earlier.iter().rposition(is_calm).map_or(0, |last| last + 1)]
}

/// As if the judge had taken over after `warm_up`. The rows up to then are skipped.
pub fn backtest_after(
    judge: &Judge,
    mut warm_up: Vec<Point>,
    history: impl IntoIterator<Item = (Timestamp, Option<f64>)>,
) -> Backtest {
    let (history, judged_until) = (history.into_iter(), warm_up.last().map(|last| last.at));
    let mut checks = Vec::with_capacity(history.size_hint().0);
    warm_up.reserve(history.size_hint().0.saturating_sub(warm_up.len()));
    let mut series = Series::new(warm_up, State::default());
    let mut anomalies: Vec<BacktestAnomaly> = Vec::new();
    for (at, value) in history.skip_while(|(at, _)| Some(*at) <= judged_until) {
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

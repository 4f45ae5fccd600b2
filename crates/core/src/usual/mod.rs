//! The usual range. docs/usual-range.md describes the method.

mod calendar;
mod shift;

use jiff::Timestamp;

use crate::median::{finite, median_of};
use crate::state::Open;
use crate::{Ending, Explanation, Judge, Point, RuleName, Sensitivity, Verdict, WorkingStep, words};
use calendar::Days;
pub(crate) use shift::Shift;

const DAY: i64 = 86_400;
const WINDOW_DAYS: usize = 28;
const MIN_POINTS: usize = 8;

/// What a check knows: the earlier points, the new normals among them, and the unresolved anomaly.
#[derive(Clone, Copy)]
pub(crate) struct History<'a> {
    pub points: &'a [Point],
    pub shifts: &'a [Shift],
    pub open: Option<&'a Open>,
}

impl History<'_> {
    /// Forgets an anomaly that had not opened yet.
    pub fn before(self, at: Timestamp) -> Self {
        Self { open: self.open.filter(|open| open.since < at), ..self }
    }
}

pub(crate) fn step(judge: &Judge, history: History, at: Timestamp, value: f64) -> (Point, Option<Ending>) {
    let point = self::judge(judge, history, at, value);
    (point, (point.verdict == Verdict::Ok).then_some(Ending::Recovered))
}

pub(crate) fn judge(judge: &Judge, history: History, at: Timestamp, value: f64) -> Point {
    let all = history.points;
    let first = all.partition_point(|point| at.as_second() - point.at.as_second() > WINDOW_DAYS as i64 * DAY);
    let points = &all[first.min(all.len().saturating_sub(MIN_POINTS))..];
    let days = Days::before(at, &judge.zone, points);
    let moved = |point: &Point| {
        let later = history.shifts.iter().filter(|shift| point.at < shift.since);
        later.fold(point.value, |value, shift| shift.adjustment.apply(value))
    };
    let memo = median_of::<4>(days.on(|weekday| weekday == days.weekday).map(|index| moved(&points[index])));
    let recent = || points.iter().rev();
    let Some(median) = memo.or_else(|| median_of::<28>(recent().map(moved))).filter(|_| points.len() >= MIN_POINTS)
    else {
        return Point { memo, ..Point::bare(at, value, Verdict::Learning) };
    };
    let ratio = |point: &Point, to: Option<f64>| Some(point.value / to?).filter(|ratio| ratio.is_finite());
    let healthy = recent().take(28).filter(|point| point.verdict != Verdict::Alerting);
    let centre = finite(median * median_of::<7>(healthy.filter_map(|point| ratio(point, point.memo))).unwrap_or(1.0));
    let misses = days.on(|_| true).filter_map(|index| ratio(&points[index], points[index].baseline));
    let spread = median_of::<28>(misses.map(|ratio| (ratio - 1.0).abs())).unwrap_or_default();
    let multiple = match judge.sensitivity {
        Sensitivity::Low => 10.0,
        Sensitivity::Medium => 7.5,
        Sensitivity::High => 5.0,
    };
    let is_count = judge.rule.name() != RuleName::Unusual;
    let minimum = if is_count { (2.0 * centre.abs().sqrt()).max(10.0) } else { 0.0 };
    let half = finite(finite(multiple * spread).max(0.2) * centre.abs()).max(minimum);
    let (low, high) = (finite(centre - half).max(if is_count { 0.0 } else { f64::MIN }), finite(centre + half));
    let is_empty = judge.rule.name() == RuleName::Volume && value == 0.0 && centre > 0.0;
    let alerts = is_empty || !(low..=high).contains(&value) && judge.rule.direction().watches(value, centre);
    let verdict = if alerts { Verdict::Alerting } else { Verdict::Ok };
    Point {
        at,
        value,
        verdict,
        low: Some(low),
        high: Some(high),
        baseline: Some(centre),
        memo: Some(median),
        mark: None,
    }
}

pub(crate) fn progress(_: &Judge, history: History, _: Timestamp) -> (usize, usize) {
    (history.points.len().min(MIN_POINTS), MIN_POINTS)
}

pub(crate) fn explain(judge: &Judge, history: History, at: Timestamp, value: f64) -> Explanation {
    let point = self::judge(judge, history, at, value);
    let [value, low, high, centre] =
        [Some(value), point.low, point.high, point.baseline].map(|figure| words::number(figure.unwrap_or_default()));
    Explanation {
        summary: format!("The value is {value}, and the usual range is {low} to {high}."),
        steps: vec![WorkingStep::new("Centre", centre, "the median of the matching points, times the recent level")],
        ..Explanation::default()
    }
}

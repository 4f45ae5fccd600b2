//! The rules with a threshold: a fixed number, or a percentage of earlier values.

use std::borrow::Cow;

use jiff::{SignedDuration, Timestamp};

use crate::custom::{Window, day_number, days_earlier};
use crate::median::finite;
use crate::state::Open;
use crate::{Basis, Direction, Ending, Explanation, Judge, Point, Rule, RuleName, Verdict, WorkingStep, words};

const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
const WEEK_TOLERANCE: SignedDuration = SignedDuration::from_hours(24);
const TIME_OF_DAY_TOLERANCE: SignedDuration = SignedDuration::from_hours(1);
/// Decimal inputs and their mean are off by a few units in the last place; a real excess is far larger.
const ROUNDING: f64 = 64.0 * f64::EPSILON;

pub(crate) fn judge(judge: &Judge, earlier: &[Point], at: Timestamp, value: f64) -> Point {
    let rule = judge.rule;
    let threshold = rule.threshold().unwrap_or_default();
    let point = |alerts| Point::bare(at, value, if alerts { Verdict::Alerting } else { Verdict::Ok });
    match rule.name() {
        RuleName::Above => return Point { high: Some(threshold), ..point(value > threshold) },
        RuleName::Below => return Point { low: Some(threshold), ..point(value < threshold) },
        RuleName::None => return point(false),
        _ => {}
    }
    let Some(baseline) = mean(&compared(judge, earlier, at)) else { return Point::bare(at, value, Verdict::Learning) };
    let allowed = allowed_change(rule, baseline);
    Point {
        low: matches!(rule.direction(), Direction::Both | Direction::Drops).then(|| finite(baseline - allowed)),
        high: matches!(rule.direction(), Direction::Both | Direction::Rises).then(|| finite(baseline + allowed)),
        baseline: Some(baseline),
        ..point(exceeds(rule, value, baseline))
    }
}

/// Why a healthy `point` ends the anomaly: it came back, it would still alert against the baseline from before, or the
/// rule has been loosened.
pub(crate) fn ending(judge: &Judge, earlier: &[Point], open: &Open, point: &Point) -> Ending {
    let rule = judge.rule;
    let last_would_pass = open.last_value.is_some_and(|last| match rule.name().is_percentage() {
        true => open.last_baseline.is_some_and(|baseline| !exceeds(rule, last, baseline)),
        false => self::judge(judge, &[], point.at, last).verdict == Verdict::Ok,
    });
    if last_would_pass {
        return Ending::ThresholdMoved;
    }
    let still_alerts = |baseline| exceeds(rule, point.value, baseline);
    let moved = match (rule.name(), &*compared(judge, earlier, point.at)) {
        (RuleName::Above | RuleName::Below | RuleName::None, _) => false,
        // Each weekday has a baseline of its own, so the one from before is that of the compared point.
        (RuleName::WeekOverWeek, [compared]) if compared.verdict == Verdict::Alerting => {
            compared.baseline.is_some_and(still_alerts)
        }
        (RuleName::WeekOverWeek, _) => {
            let unchanged = open.last_value.is_some_and(|last| !exceeds(rule, point.value, last));
            unchanged && open.last_baseline.is_some_and(still_alerts)
        }
        // A total so far may have opened the anomaly at another time of day.
        _ => match open.first_baseline.filter(|_| judge.window != Window::Today) {
            Some(baseline) => still_alerts(baseline),
            None => open.last_value.is_some_and(|last| !exceeds(rule, point.value, last)),
        },
    };
    if moved { Ending::BaselineMoved } else { Ending::Recovered }
}

/// The points whose mean is the baseline.
pub(crate) fn compared<'a>(judge: &Judge, earlier: &'a [Point], at: Timestamp) -> Cow<'a, [Point]> {
    match (judge.rule.name(), judge.window) {
        (RuleName::WeekOverWeek, _) => a_week_earlier(judge, earlier, at).into(),
        (name, Window::Today) => at_this_time_of_day(judge, earlier, at, name.previous_checks()).into(),
        (name, _) => earlier[earlier.len().saturating_sub(name.previous_checks())..].into(),
    }
}

/// One point from each of the last `count` days, oldest first. The day before those stands in for one that has none.
fn at_this_time_of_day(judge: &Judge, earlier: &[Point], at: Timestamp, count: usize) -> Vec<Point> {
    let on_day = |days: usize| {
        let target = days_earlier(at, days as i64, &judge.zone);
        let distance = |point: &&Point| point.at.duration_since(target).abs();
        let is_alike = |point: &&Point| {
            distance(point) <= TIME_OF_DAY_TOLERANCE
                && day_number(point.at, &judge.zone) == day_number(target, &judge.zone)
        };
        let next = earlier.partition_point(|point| point.at < target);
        earlier[next.saturating_sub(1)..earlier.len().min(next + 1)]
            .iter()
            .filter(is_alike)
            .min_by_key(distance)
            .copied()
    };
    let mut points: Vec<_> = (1..=count + 1).filter_map(on_day).take(count).collect();
    points.reverse();
    points
}

fn a_week_earlier<'a>(judge: &Judge, earlier: &'a [Point], at: Timestamp) -> &'a [Point] {
    if judge.window == Window::LastDay {
        let day = day_number(at, &judge.zone) - 7;
        let next = earlier.partition_point(|point| day_number(point.at, &judge.zone) < day);
        return earlier.get(next..=next).filter(|found| day_number(found[0].at, &judge.zone) == day).unwrap_or(&[]);
    }
    let distance = |index: &usize| (at.duration_since(earlier[*index].at) - WEEK).abs();
    let next = earlier.partition_point(|point| at.duration_since(point.at) >= WEEK);
    (next.saturating_sub(1)..earlier.len().min(next + 1))
        .min_by_key(distance)
        .filter(|index| distance(index) <= WEEK_TOLERANCE)
        .map_or(&[], |index| &earlier[index..=index])
}

pub(crate) fn mean(points: &[Point]) -> Option<f64> {
    let count = points.len() as f64;
    let values = || points.iter().map(|point| point.value);
    let largest = values().map(f64::abs).reduce(f64::max)?;
    let sum: f64 = values().sum();
    let mean = if sum.is_finite() { sum / count } else { finite(values().map(|value| value / count).sum()) };
    // Values that cancel, such as 0.1, 0.2 and -0.3, make a baseline of 0.
    Some(if mean.abs() <= largest * f64::EPSILON { 0.0 } else { mean })
}

fn allowed_change(rule: Rule, baseline: f64) -> f64 {
    finite(baseline.abs() * (rule.threshold().unwrap_or_default() / 100.0))
}

fn exceeds(rule: Rule, value: f64, baseline: f64) -> bool {
    let slack = ROUNDING * value.abs().max(baseline.abs());
    rule.direction().watches(value, baseline) && (value - baseline).abs() - allowed_change(rule, baseline) > slack
}

pub(crate) fn explain(judge: &Judge, earlier: &[Point], at: Timestamp, value: f64) -> Explanation {
    let rule = judge.rule;
    let point = self::judge(judge, earlier, at, value);
    let threshold = words::exact(rule.threshold().unwrap_or_default());
    let alerts_when = format!("The monitor {}.", rule.behaviour());
    if !rule.name().is_percentage() {
        let shown = words::beside(value, rule.threshold().unwrap_or_default());
        return Explanation {
            summary: format!("The value is {shown}. {alerts_when}"),
            steps: vec![
                WorkingStep::new("Value", shown, "the result of this check"),
                WorkingStep::new("Threshold", threshold, "exactly this does not alert"),
            ],
            basis: Basis::default(),
        };
    }
    let shown = words::significant(value, 7);
    let points = compared(judge, earlier, at);
    let source = match points.len() {
        several @ 2.. => format!("the mean of the last {several} values"),
        1 if rule.name() != RuleName::WeekOverWeek => "the previous value".to_owned(),
        _ => rule.name().compared_with().to_owned(),
    } + judge.time_of_day_note();
    let Some(baseline) = point.baseline.map(|baseline| words::significant(baseline, 7)) else {
        let summary = format!("The value is {shown}, and there is nothing to compare it with yet. {alerts_when}");
        return Explanation { summary, ..Explanation::default() };
    };
    let (finding, change) = match point.change_pct() {
        Some(change) => {
            let size = words::beside(change.abs(), rule.threshold().unwrap_or_default());
            let (side, sign) = if change < 0.0 { ("below", "-") } else { ("above", "+") };
            let arithmetic = format!("({shown} − {baseline}) ÷ |{baseline}| × 100");
            (
                format!("{size}% {side} {source}, {baseline}"),
                WorkingStep::new("Change", format!("{sign}{size}%"), arithmetic),
            )
        }
        None => (
            format!("and {source} is {baseline}"),
            WorkingStep::new("Change", "no percentage", "any move away from a baseline of 0 alerts"),
        ),
    };
    Explanation {
        summary: format!("The value is {shown}, {finding}. {alerts_when}"),
        steps: vec![
            WorkingStep::new("Value", shown, "the result of this check"),
            WorkingStep::new("Baseline", baseline, source),
            change,
            WorkingStep::new("Threshold", format!("{threshold}%"), "exactly this does not alert"),
        ],
        basis: Basis {
            columns: vec!["at".into(), "value".into()],
            rows: points.iter().map(|point| vec![point.at.to_string(), point.value.to_string()]).collect(),
        },
    }
}

//! A measure's points, and the one step that judges the next.

use jiff::Timestamp;

use crate::usual::{self, History, Shift};
use crate::{Change, Ending, Explanation, Judge, Mark, Point, RuleName, State, Verdict, comparison};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Series {
    pub state: State,
    points: Vec<Point>,
    /// Derived from the points' marks, so that a step need not search for them.
    shifts: Vec<Shift>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    pub point: Point,
    pub change: Change,
}

impl Series {
    /// `history` is oldest first. Points marked *Not an anomaly* are dropped.
    pub fn new(mut history: Vec<Point>, state: State) -> Self {
        history.retain(|point| point.mark != Some(Mark::NotAnomaly) && point.value.is_finite());
        Self { state, shifts: Shift::all_in(&history), points: history }
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    /// Judges `value` against the earlier points and adds it. A value that is not finite is no data, and is not kept.
    ///
    /// When an anomaly ends as [`Ending::BecameUsual`] its points are marked *New normal*; a store must do the same.
    pub fn step(&mut self, judge: &Judge, at: Timestamp, value: f64) -> Step {
        if !value.is_finite() {
            return Step { point: Point::bare(at, value, Verdict::NoData), change: Change::None };
        }
        let history = self.history(self.count_until(at));
        let (point, ending) = if judge.rule.name().has_range() {
            usual::step(judge, history, at, value)
        } else {
            let point = comparison::judge(judge, history.points, at, value);
            let open = history.open.filter(|_| point.verdict == Verdict::Ok);
            (point, open.map(|open| comparison::ending(judge, history.points, open, &point)))
        };
        let change = match (self.state.open, ending) {
            (Some(_), None) if point.verdict == Verdict::Ok => Change::None,
            (Some(open), Some(ending)) => {
                self.state.step(at, Verdict::Ok);
                if ending == Ending::BecameUsual {
                    self.accept_since(open.since);
                }
                Change::Ended(ending)
            }
            _ => self.state.step(at, point.verdict),
        };
        if let (Change::Opened | Change::Continued, Some(open)) = (change, &mut self.state.open) {
            if change == Change::Opened {
                open.first_baseline = point.baseline;
            }
            usual::remember(judge, open, &point);
            (open.last_value, open.last_baseline) = (Some(value), point.baseline);
        }
        self.points.insert(self.count_until(at), point);
        Step { point, change }
    }

    /// Adds a late point in its place. It joins the baseline and changes no state.
    pub fn learn(&mut self, judge: &Judge, at: Timestamp, value: f64) -> Point {
        if !value.is_finite() {
            return Point::bare(at, value, Verdict::NoData);
        }
        let place = self.count_until(at);
        let history = self.history(place).before(at);
        let point = if judge.rule.name().has_range() {
            usual::judge(judge, history, at, value)
        } else {
            comparison::judge(judge, history.points, at, value)
        };
        self.points.insert(place, point);
        point
    }

    /// The working for `value` at `at`, which may be the point that was just judged.
    pub fn explain(&self, judge: &Judge, at: Timestamp, value: f64) -> Explanation {
        let until = self.count_until(at);
        let is_judged = self.points[..until].last().is_some_and(|last| (last.at, last.value) == (at, value));
        let history = self.history(until - usize::from(is_judged)).before(at);
        if judge.rule.name().has_range() {
            usual::explain(judge, history, at, value)
        } else {
            comparison::explain(judge, history.points, at, value)
        }
    }

    /// How many points a check at `at` has to go by, and how many it needs.
    pub fn progress(&self, judge: &Judge, at: Timestamp) -> (usize, usize) {
        let history = self.history(self.count_until(at));
        match judge.rule.name() {
            RuleName::Above | RuleName::Below | RuleName::None => (0, 0),
            name if name.has_range() => usual::progress(judge, history, at),
            _ => (comparison::compared(judge, history.points, at).len().min(1), 1),
        }
    }

    fn count_until(&self, at: Timestamp) -> usize {
        match self.points.last() {
            Some(last) if last.at > at => self.points.partition_point(|point| point.at <= at),
            _ => self.points.len(),
        }
    }

    fn history(&self, count: usize) -> History<'_> {
        let points = &self.points[..count];
        let begun = self.shifts.partition_point(|shift| points.last().is_some_and(|last| shift.since <= last.at));
        History { points, shifts: &self.shifts[..begun], open: self.state.open.as_ref() }
    }

    fn accept_since(&mut self, since: Timestamp) {
        let first = self.points.partition_point(|point| point.at < since);
        let anomaly = &mut self.points[first..];
        for point in anomaly.iter_mut().filter(|point| point.verdict == Verdict::Alerting) {
            point.mark = Some(Mark::NewNormal);
        }
        self.shifts.retain(|shift| shift.since < since);
        self.shifts.extend(Shift::all_in(anomaly));
    }
}

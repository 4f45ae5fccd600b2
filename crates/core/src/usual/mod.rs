//! The usual range. docs/usual-range.md describes the method.

mod between;
mod calendar;
mod course;
mod explain;
mod level;
mod margin;
mod matching;
mod range;
mod running_total;
mod shift;
mod spread;
mod window;

use jiff::Timestamp;

use crate::state::Open;
use crate::{Judge, Point};
pub(crate) use course::{remember, step};
pub(crate) use explain::explain;
use matching::Matching;
pub(crate) use running_total::restarts_daily;
pub(crate) use shift::Shift;
use window::Window;

const HOUR: i64 = 3_600;
const DAY: i64 = 24 * HOUR;
pub(crate) const WINDOW_DAYS: usize = 28;
pub(crate) const MIN_POINTS: usize = 8;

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

/// Judges a point without regard to what it does to the unresolved anomaly.
pub(crate) fn judge(judge: &Judge, history: History, at: Timestamp, value: f64) -> Point {
    let point = Window::new(judge, history, at).judge(value);
    Point { memo: point.memo.filter(|_| history.open.is_none()), ..point }
}

pub(crate) fn progress(judge: &Judge, history: History, at: Timestamp) -> (usize, usize) {
    let window = Window::new(judge, history, at);
    let need = window.points_needed();
    (window.points.len().min(need), need)
}

/// This time of day on the newest matching day, or the newest matching point where none matches by time of day.
pub(crate) fn matching_time(judge: &Judge, points: &[Point], at: Timestamp) -> Option<Timestamp> {
    let shifts = Shift::all_in(points);
    let window = Window::new(judge, History { points, shifts: &shifts, open: None }, at);
    let &(index, _) = Matching::find(&window)?.points.first()?;
    let same_time = window.days.target_of(index).filter(|_| window.days.has_several_a_day());
    same_time.map_or(Some(window.points[index].at), |second| Timestamp::from_second(second).ok())
}

fn seconds_between(earlier: Timestamp, later: Timestamp) -> i64 {
    later.as_second() - earlier.as_second()
}

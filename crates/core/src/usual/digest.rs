//! What a check would otherwise have to search every point of 28 days for.

use std::ops::Range;

use super::HOUR;
use crate::median::finite;
use crate::{Mark, Point, Verdict};

/// Derived from a series' points, and kept up to date with them.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Digest {
    /// Each hour that a later point has closed.
    hours: Vec<Hour>,
    /// The indices of the points that are lower than the one before.
    falls: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Hour {
    /// Since 1970.
    pub number: i64,
    pub points: Range<usize>,
    /// The points that missed their centres by the most, below and above.
    pub extremes: [Extreme; 2],
    /// If its first alert was part of an anomaly that had opened earlier, the hour in which the last one had.
    pub continues_since: Option<i64>,
    /// The last hour up to this one in which an anomaly opened.
    opened: i64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Extreme {
    pub index: usize,
    /// The distance from the centre, which is 0 if no point lay on this side.
    pub miss: f64,
    /// The miss as a share of the centre, or infinite if that is not above 0.
    pub share: f64,
    /// On this side the hour holds a confirmed fault or a total stop.
    pub is_fault: bool,
}

impl Digest {
    pub fn of(points: &[Point]) -> Self {
        let mut digest = Self::default();
        digest.update(points, 0);
        digest
    }

    /// After a change to the points from `changed` on.
    pub fn update(&mut self, points: &[Point], changed: usize) {
        self.falls.truncate(self.falls.partition_point(|index| *index < changed));
        self.falls
            .extend((changed.max(1)..points.len()).filter(|index| points[*index].value < points[index - 1].value));
        self.hours.truncate(self.hours.partition_point(|hour| hour.points.end < changed));
        let mut start = self.hours.last().map_or(0, |hour| hour.points.end);
        while let Some(number) = points.get(start).map(hour_of).filter(|hour| Some(*hour) != points.last().map(hour_of))
        {
            let end = start + points[start..].iter().take_while(|point| hour_of(point) == number).count();
            let opened = self.hours.last().map_or(i64::MIN, |hour| hour.opened);
            self.hours.push(Hour::of(number, points, start..end, opened));
            start = end;
        }
    }

    /// Those that lie between the hour of the first of these points and that of the last.
    pub(super) fn hours_within(&self, points: Range<usize>) -> &[Hour] {
        let later = &self.hours[self.hours.partition_point(|hour| hour.points.start <= points.start)..];
        &later[..later.partition_point(|hour| hour.points.end < points.end)]
    }

    /// The falls from one of these points to the next.
    pub(super) fn falls_within(&self, points: Range<usize>) -> &[usize] {
        let later = &self.falls[self.falls.partition_point(|index| *index <= points.start)..];
        &later[..later.partition_point(|index| *index < points.end)]
    }
}

impl Hour {
    fn of(number: i64, points: &[Point], indices: Range<usize>, opened: i64) -> Self {
        let mut extremes = [Extreme::default(); 2];
        for (index, point) in indices.clone().zip(&points[indices.clone()]) {
            // A healthy point with no median of its own was held against a stand-in.
            let counts = point.mark != Some(Mark::NewNormal) && (point.median.is_some() || point.continues_anomaly());
            let Some(centre) = point.baseline.or(point.median).filter(|_| counts) else { continue };
            let (extreme, miss) =
                (&mut extremes[usize::from(point.value > centre)], finite((point.value - centre).abs()));
            if miss > extreme.miss {
                *extreme = Extreme {
                    index,
                    miss,
                    share: if centre > 0.0 { finite(miss / centre) } else { f64::INFINITY },
                    ..*extreme
                };
            }
            extreme.is_fault |=
                point.verdict == Verdict::Alerting && (point.value == 0.0 || point.mark == Some(Mark::Confirmed));
        }
        let alerts = || points[indices.clone()].iter().filter(|point| point.verdict == Verdict::Alerting);
        let continues_since = alerts().next().is_some_and(Point::continues_anomaly).then_some(opened);
        let opened = if alerts().all(Point::continues_anomaly) { opened } else { number };
        Self { number, points: indices, extremes, continues_since, opened }
    }
}

fn hour_of(point: &Point) -> i64 {
    point.at.as_second().div_euclid(HOUR)
}

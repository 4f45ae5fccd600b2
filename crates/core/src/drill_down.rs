//! Which groups are behind an alert, and which earlier time they are compared with.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::median::finite;
use crate::{Judge, Point, RuleName, Series, State, Verdict, comparison, usual, words};

/// A side with this many groups is taken to have been cut to its largest.
pub const MOST_GROUPS: usize = 100;
const MOST_CONTRIBUTORS: usize = 3;
/// The same rows, summed in another order, differ by less than this share.
const ROUNDING: f64 = 1e-12;
/// How far apart two times of day may be for a running total to be compared.
const SAME_TIME: SignedDuration = SignedDuration::from_mins(10);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// `None` is the NULL group.
    pub key: Option<String>,
    pub value: f64,
}

/// A group and how it moved.
///
/// | `previous` | `change` | The group |
/// |---|---|---|
/// | some | some | was there before; if it has vanished, `current` is 0 |
/// | none | some | is new |
/// | some | none | is missing from a side that was cut: the smaller figure is the most that it can be there |
/// | none | none | has no earlier side to be compared with |
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(description = "A group and how it moved.")]
pub struct Contributor {
    /// Null is the NULL group.
    pub group: Option<String>,
    pub current: f64,
    pub previous: Option<f64>,
    pub change: Option<f64>,
    pub change_pct: Option<f64>,
}

impl Contributor {
    /// The size of the change, or the least that it can be.
    fn weight(&self) -> f64 {
        finite((self.current - self.previous.unwrap_or_default()).abs())
    }

    fn figures(&self) -> String {
        let current = words::number(self.current);
        match (self.previous, self.change) {
            (_, Some(change)) => format!("{}{}", if change < 0.0 { '−' } else { '+' }, words::number(change.abs())),
            (Some(previous), None) => {
                let sign = if self.current < previous { '−' } else { '+' };
                format!("{sign}{} or more", words::number(self.weight()))
            }
            (None, None) => current,
        }
    }
}

/// The three groups that changed most, or without an earlier side the three largest. Ties go by name, NULL first.
pub fn rank(current: &[Group], earlier: Option<&[Group]>) -> Vec<Contributor> {
    let current = Side::of(current);
    let mut contributors: Vec<Contributor> = match earlier.map(Side::of) {
        Some(earlier) => {
            let gone = earlier.values.keys().filter(|key| !current.values.contains_key(*key));
            current.values.keys().chain(gone).filter_map(|key| compare(*key, &current, &earlier)).collect()
        }
        None => (current.values.iter())
            .map(|(key, &current)| Contributor {
                group: key.map(str::to_owned),
                current,
                previous: None,
                change: None,
                change_pct: None,
            })
            .collect(),
    };
    contributors
        .sort_by(|one, other| other.weight().total_cmp(&one.weight()).then_with(|| one.group.cmp(&other.group)));
    contributors.truncate(MOST_CONTRIBUTORS);
    contributors
}

struct Side<'a> {
    values: BTreeMap<Option<&'a str>, f64>,
    /// If it was cut, the size of its smallest group, which no missing one exceeds.
    cut_at: Option<f64>,
}

impl<'a> Side<'a> {
    fn of(groups: &'a [Group]) -> Self {
        let mut values = BTreeMap::new();
        for group in groups.iter().filter(|group| group.value.is_finite()) {
            let sum = values.entry(group.key.as_deref()).or_insert(0.0);
            *sum = finite(*sum + group.value);
        }
        let smallest = groups.iter().map(|group| group.value.abs()).fold(f64::MAX, f64::min);
        Self { values, cut_at: (groups.len() >= MOST_GROUPS).then_some(smallest) }
    }
}

/// `None` unless the group is sure to have changed.
fn compare(key: Option<&str>, current: &Side, earlier: &Side) -> Option<Contributor> {
    let (now, before) = (current.values.get(&key).copied(), earlier.values.get(&key).copied());
    let nearest_possible = |side: &Side, other: Option<f64>| Some(other?.clamp(-side.cut_at?, side.cut_at?));
    let is_exact = (now.is_some() || current.cut_at.is_none()) && (before.is_some() || earlier.cut_at.is_none());
    let previous = before.or_else(|| nearest_possible(earlier, now));
    let current = now.or_else(|| nearest_possible(current, before)).unwrap_or_default();
    let difference = finite(current - previous.unwrap_or_default());
    let change = is_exact.then_some(difference);
    let change_pct = change.zip(previous).map(|(change, previous)| change / previous.abs() * 100.0);
    (difference.abs() > ROUNDING * current.abs()).then(|| Contributor {
        group: key.map(str::to_owned),
        current,
        previous,
        change,
        change_pct: change_pct.filter(|change| change.is_finite()),
    })
}

/// The time that stands for the baseline of a check at `at`. `history` is oldest first, from before `at`.
///
/// A rolling mean is stood for by the value nearest to it, and the usual range by its newest healthy matching day.
/// A threshold has no baseline, so it takes the last healthy check, or for a running total this time yesterday.
pub fn compared_at(judge: &Judge, history: &[Point], at: Timestamp) -> Timestamp {
    let series = Series::new(history.to_vec(), State::default());
    let points = series.points();
    let name = judge.rule.name();
    let found = if name.has_range() {
        usual::matching_time(judge, points, at)
    } else if name.is_percentage() {
        let compared = comparison::compared(judge, points, at);
        let mean = comparison::mean(compared).unwrap_or_default();
        let distance = |point: &Point| (point.value - mean).abs();
        compared.iter().rev().min_by(|one, other| distance(one).total_cmp(&distance(other))).map(|point| point.at)
    } else {
        let healthy = points.iter().rfind(|point| point.verdict != Verdict::Alerting);
        healthy.filter(|_| !usual::restarts_daily(history)).map(|point| point.at)
    };
    let days = if name.has_range() || name == RuleName::WeekOverWeek { 7 } else { 1 };
    found.unwrap_or_else(|| at.to_zoned(judge.zone.clone()).saturating_sub(days.days()).timestamp())
}

/// Of the snapshots `taken` before `at`, the comparable one nearest to the baseline's period.
///
/// A running total shows only in a day or more of `history`, so pass that much even if the rule needs less.
pub fn choose_snapshot(judge: &Judge, history: &[Point], at: Timestamp, taken: &[Timestamp]) -> Option<Timestamp> {
    let period = compared_at(judge, history, at);
    let is_running_total = usual::restarts_daily(history);
    let time_of_day = |at| judge.zone.to_datetime(at).time();
    let is_comparable = |taken: Timestamp| {
        !is_running_total || taken == period || time_of_day(taken).duration_since(time_of_day(at)).abs() <= SAME_TIME
    };
    let candidates = taken.iter().copied().filter(|taken| *taken < at && is_comparable(*taken));
    candidates.min_by_key(|taken| (taken.duration_since(period).abs(), *taken))
}

/// One dimension's contributors, or why it has none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ranking {
    pub dimension: String,
    pub contributors: Vec<Contributor>,
    /// How many groups the check found.
    pub groups: usize,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DrillDown {
    /// The time compared with. Null where there was no comparable earlier side.
    pub compared_at: Option<Timestamp>,
    pub rankings: Vec<Ranking>,
}

impl DrillDown {
    /// The largest change of any dimension: "Mostly country DE (−9,400)", or "Led by …" if the next two outweigh it.
    pub fn summary(&self) -> Option<String> {
        let leaders = self.rankings.iter().filter_map(|ranking| Some((ranking, ranking.contributors.split_first()?)));
        let has_moved = |first: &Contributor| first.previous.or(first.change).is_some();
        let (ranking, (first, others)) = leaders.rev().max_by(|(_, (one, _)), (_, (other, _))| {
            has_moved(one).cmp(&has_moved(other)).then(one.weight().total_cmp(&other.weight()))
        })?;
        let name = match first.group.as_deref() {
            None => "NULL",
            Some("") => "\"\"",
            Some(name) => name,
        };
        let group = format!("{} {name} ({})", ranking.dimension, first.figures());
        Some(if !has_moved(first) {
            format!("Largest now, with nothing earlier to compare: {group}")
        } else if first.weight() > others.iter().map(Contributor::weight).sum() {
            format!("Mostly {group}")
        } else {
            format!("Led by {group}")
        })
    }
}

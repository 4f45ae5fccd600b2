//! When a custom monitor is checked, and which rows a check covers.

use std::ops::Range;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp, ToSpan, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::named_enum;

const HOUR: i64 = 3_600;

named_enum! {
    /// Which rows of a table with a time column a check covers.
    #[derive(Default)]
    pub enum Window {
        #[default] Everything = "everything",
        Today = "today",
        LastDay = "last_day",
        SinceLastCheck = "since_last_check",
    }
}

impl Window {
    /// From inclusive and until exclusive, so that checks neither overlap nor leave a hole.
    pub fn bounds(self, now: Timestamp, previous_check: Timestamp, zone: &TimeZone) -> (Option<Timestamp>, Timestamp) {
        match self {
            Self::Everything => (None, now),
            Self::Today => (Some(start_of_day(now, zone)), now),
            Self::LastDay => {
                let today = start_of_day(now, zone);
                (Some(start_of_day(today.checked_sub(1.second()).unwrap_or(today), zone)), today)
            }
            Self::SinceLastCheck => (Some(previous_check.min(now)), now),
        }
    }

    /// The times of all checks that measure the same window as one at `at`. Everything so far is never the same twice.
    pub fn checks_of(self, at: Timestamp, zone: &TimeZone) -> Range<Timestamp> {
        let after = |span| at.checked_add(span).unwrap_or(Timestamp::MAX);
        match self {
            Self::Everything => at..at,
            Self::Today | Self::SinceLastCheck => at..after(SignedDuration::from_millis(1)),
            Self::LastDay => {
                let tomorrow = days_earlier(at, -1, zone);
                start_of_day(at, zone)..start_of_day(tomorrow, zone)
            }
        }
    }

    /// Names the rows of a check: "on Sun 15 Mar", or "on Mon 16 Mar until 11:34".
    pub fn describe(self, as_of: AsOf, zone: &TimeZone) -> Option<String> {
        let (from, until) = self.bounds(as_of.now, as_of.previous, zone);
        let [from, until] = [from?, until].map(|at| zone.to_datetime(at));
        let [day, last_day] = [from, until].map(|at| at.strftime("%a %-d %b"));
        let [start, end] = [from, until].map(|at| at.strftime("%H:%M"));
        Some(match self {
            Self::LastDay => format!("on {day}"),
            Self::Today => format!("on {day} until {end}"),
            _ if from.date() == until.date() => format!("on {day} from {start} to {end}"),
            _ => format!("from {day} {start} to {last_day} {end}"),
        })
    }
}

pub(crate) fn start_of_day(at: Timestamp, zone: &TimeZone) -> Timestamp {
    at.to_zoned(zone.clone()).start_of_day().map_or(at, Timestamp::from)
}

/// The same time on the local clock, so many days earlier.
pub(crate) fn days_earlier(at: Timestamp, days: i64, zone: &TimeZone) -> Timestamp {
    at.to_zoned(zone.clone()).saturating_sub(days.days()).timestamp()
}

/// Local days since 1970.
pub(crate) fn day_number(at: Timestamp, zone: &TimeZone) -> i64 {
    on_the_clock(at, zone).div_euclid(24 * HOUR)
}

named_enum! {
    pub enum Interval { FiveMinutes = "5m", FifteenMinutes = "15m", Hour = "1h", SixHours = "6h" }
}

/// When a custom monitor is checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cadence {
    /// Up to an hour, checks keep their pace through a clock change. Six-hourly ones keep their four local times.
    Every(Interval),
    /// A time that the clocks skip runs as much later as they jumped, and one that they repeat runs the first time.
    Daily(Time),
    AfterSync,
}

/// The time that a query is run as of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AsOf {
    pub now: Timestamp,
    /// The check before it, whether or not a replay left that one out.
    pub previous: Timestamp,
}

impl Cadence {
    /// The first slot strictly after `at`.
    pub fn next_after(self, at: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        self.slots_around(at, zone).into_iter().filter(|slot| *slot > at).min()
    }

    /// The last slot strictly before `at`.
    pub fn last_before(self, at: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        self.slots_around(at, zone).into_iter().filter(|slot| *slot < at).max()
    }

    pub fn describe(self) -> String {
        match self {
            Self::Every(Interval::FiveMinutes) => "every 5 minutes".into(),
            Self::Every(Interval::FifteenMinutes) => "every 15 minutes".into(),
            Self::Every(Interval::Hour) => "every hour".into(),
            Self::Every(Interval::SixHours) => "every 6 hours".into(),
            Self::Daily(time) => format!("daily at {:02}:{:02}", time.hour(), time.minute()),
            Self::AfterSync => "after each sync".into(),
        }
    }

    /// The time between checks on a day when the clocks don't change.
    pub fn period(self) -> Option<SignedDuration> {
        Some(SignedDuration::from_mins(match self {
            Self::Every(Interval::FiveMinutes) => 5,
            Self::Every(Interval::FifteenMinutes) => 15,
            Self::Every(Interval::Hour) => 60,
            Self::Every(Interval::SixHours) => 6 * 60,
            Self::Daily(_) => 24 * 60,
            Self::AfterSync => return None,
        }))
    }

    /// Slots in no order, among them the nearest on either side of `at`.
    fn slots_around(self, at: Timestamp, zone: &TimeZone) -> Vec<Timestamp> {
        match self {
            Self::Every(Interval::FiveMinutes) => multiples_around(at, zone, HOUR / 12),
            Self::Every(Interval::FifteenMinutes) => multiples_around(at, zone, HOUR / 4),
            Self::Every(Interval::Hour) => multiples_around(at, zone, HOUR),
            Self::Every(Interval::SixHours) => {
                times_around(at, zone, &[0, 6, 12, 18].map(|hour| Time::constant(hour, 0, 0, 0)))
            }
            Self::Daily(time) => times_around(at, zone, &[time]),
            Self::AfterSync => Vec::new(),
        }
    }
}

/// The seconds since 1970 that the local clock shows.
pub(crate) fn on_the_clock(at: Timestamp, zone: &TimeZone) -> i64 {
    at.as_second() + i64::from(zone.to_offset(at).seconds())
}

/// The moments near `at` when the clock shows a multiple of `step` seconds, whichever side of a change they are on.
fn multiples_around(at: Timestamp, zone: &TimeZone, step: i64) -> Vec<Timestamp> {
    let either_side =
        [-2, 2].into_iter().filter_map(|steps| Timestamp::from_second(at.as_second() + steps * step).ok());
    either_side
        .map(|side| at.as_second() - (at.as_second() + i64::from(zone.to_offset(side).seconds())).rem_euclid(step))
        .flat_map(|last| (-2..=2).filter_map(move |steps| Timestamp::from_second(last + steps * step).ok()))
        .filter(|slot| on_the_clock(*slot, zone) % step == 0)
        .collect()
}

/// Each of these local times, once on each of the days around `at`.
fn times_around(at: Timestamp, zone: &TimeZone, times: &[Time]) -> Vec<Timestamp> {
    let today = zone.to_datetime(at).date();
    let on = |day: Date| times.iter().filter_map(move |time| zone.to_timestamp(day.to_datetime(*time)).ok());
    (-2..=2).filter_map(|days| today.checked_add(days.days()).ok()).flat_map(on).collect()
}

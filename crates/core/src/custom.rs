//! When a custom monitor is checked, and which rows a check covers.

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Timestamp, ToSpan, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::{named_enum, words};

/// Enough for every hour of a backtest's 58 days.
const MOST_REPLAYED: usize = 1_400;
const HOUR: i64 = 3_600;
/// What a replay can be thinned to. Each divides a day, so that every day keeps the same times.
const THINNED_TO: [(i64, &str); 4] =
    [(HOUR / 4, "15 minutes"), (HOUR, "hour"), (6 * HOUR, "6 hours"), (24 * HOUR, "day")];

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
        let start_of_day = |at: Timestamp| at.to_zoned(zone.clone()).start_of_day().map_or(at, Timestamp::from);
        match self {
            Self::Everything => (None, now),
            Self::Today => (Some(start_of_day(now)), now),
            Self::LastDay => {
                let today = start_of_day(now);
                (Some(start_of_day(today.checked_sub(1.second()).unwrap_or(today))), today)
            }
            Self::SinceLastCheck => (Some(previous_check.min(now)), now),
        }
    }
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

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReplayTimes {
    /// Oldest first.
    pub checks: Vec<AsOf>,
    /// A sentence that says how checks were left out, if any were.
    pub thinned: Option<String>,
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

    /// The checks from `from` to `until`, both included, thinned to at most 1,400.
    ///
    /// Only [`Cadence::AfterSync`] reads `syncs`, in any order. Include the last one before `from`; without it, the
    /// first check is taken to follow as long a gap as the second.
    pub fn replay_times(self, from: Timestamp, until: Timestamp, zone: &TimeZone, syncs: &[Timestamp]) -> ReplayTimes {
        let times = if self == Self::AfterSync {
            after_syncs(syncs)
        } else {
            let slots = std::iter::successors(self.last_before(from, zone), |slot| self.next_after(*slot, zone));
            slots.take_while(|slot| *slot <= until).collect()
        };
        let checks = times.windows(2).map(|pair| AsOf { previous: pair[0], now: pair[1] });
        thin(checks.filter(|check| (from..=until).contains(&check.now)).collect(), zone)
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
fn on_the_clock(at: Timestamp, zone: &TimeZone) -> i64 {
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

/// The syncs in order, after a time that stands for the check before the first.
fn after_syncs(syncs: &[Timestamp]) -> Vec<Timestamp> {
    let mut times = syncs.to_vec();
    times.sort_unstable();
    times.dedup();
    if let Some(&first) = times.first() {
        let gap = times.get(1).map_or(SignedDuration::from_hours(24), |second| second.duration_since(first));
        times.insert(0, first.checked_sub(gap).unwrap_or(first));
    }
    times
}

fn thin(mut checks: Vec<AsOf>, zone: &TimeZone) -> ReplayTimes {
    let all = checks.len();
    let mut kept = None;
    for (step, name) in THINNED_TO {
        let before = checks.len();
        if before > MOST_REPLAYED {
            checks.dedup_by_key(|check| on_the_clock(check.now, zone).div_euclid(step));
        }
        if checks.len() < before {
            kept = Some(format!("one check every {name}"));
        }
    }
    if checks.len() > MOST_REPLAYED {
        checks.drain(..checks.len() - MOST_REPLAYED);
        kept = Some("one check on each of the newest days".into());
    }
    let [some, all] = [checks.len(), all].map(|count| words::number(count as f64));
    ReplayTimes { checks, thinned: kept.map(|kept| format!("The replay was thinned to {kept}: {some} of {all}.")) }
}

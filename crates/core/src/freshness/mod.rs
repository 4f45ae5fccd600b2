//! The Freshness monitor: when a connection's next load is late.
//!
//! A connection may stay quiet for its usual gap plus a grace, and that clock stops during its usual pauses.
//! It starts again with a load that the calendar excuses.
//! Inside this module times and lengths are whole seconds.

mod excused;
mod explain;
mod pauses;
mod usual_gap;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use self::excused::{Excuse, Excused};
use self::pauses::Pause;
use self::usual_gap::UsualGap;
use crate::report::Schedule;
use crate::{Calendar, Check, Lookback, Sensitivity, Verdict};

/// Counted back from the last load, not from now.
pub const LOOKBACK: Lookback = Lookback { span: SignedDuration::from_hours(28 * 24), at_least: 16 };

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
const WEEK: i64 = 7 * DAY;

/// A connection whose every load falls in maintenance would otherwise be excused without end.
const MOST_EXCUSES: usize = 60;
const LOADS_NEEDED: usize = 8;
/// The usual gap comes from this many of the latest gaps.
const RECENT_GAPS: usize = 200;

#[derive(Debug, Clone, PartialEq)]
pub enum Expectation {
    /// Declared manual, or seen to sync at no regular times.
    Unscheduled,
    Learning {
        have: usize,
        need: usize,
    },
    Due(Due),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Due {
    /// Or the first sync, until something is loaded.
    pub last_load: Timestamp,
    /// The connection is late after this.
    pub deadline: Timestamp,
    usual_gap: UsualGap,
    sensitivity: Sensitivity,
    pause: Option<Pause>,
    /// The last excuse that put the deadline off, and by how much all of them did.
    excuse: Option<(Excuse, i64)>,
    recent_loads: Vec<i64>,
    zone: TimeZone,
}

/// What to expect of the gap after the last of `loads`, which are oldest first.
pub fn expect(
    loads: &[Timestamp],
    schedule: Option<Schedule>,
    sensitivity: Sensitivity,
    zone: &TimeZone,
    calendar: &Calendar,
) -> Expectation {
    let mut seconds: Vec<i64> = loads.iter().map(|load| load.as_second()).collect();
    seconds.dedup();
    match (loads.last(), schedule) {
        (Some(&last_load), _) => expect_after(last_load, &seconds, schedule, sensitivity, zone, calendar),
        (None, Some(Schedule::Manual)) => Expectation::Unscheduled,
        (None, Some(Schedule::EveryMinutes(_))) => Expectation::Learning { have: 0, need: 1 },
        (None, None) => Expectation::Learning { have: 0, need: LOADS_NEEDED },
    }
}

/// For a connection that has never loaded. A declared schedule counts from its first sync.
pub fn expect_first_load(
    first_sync: Timestamp,
    schedule: Option<Schedule>,
    sensitivity: Sensitivity,
    zone: &TimeZone,
    calendar: &Calendar,
) -> Expectation {
    match expect(&[first_sync], schedule, sensitivity, zone, calendar) {
        Expectation::Due(due) => Expectation::Due(Due { recent_loads: Vec::new(), ..due }),
        _ => expect(&[], schedule, sensitivity, zone, calendar),
    }
}

/// One check for each gap that ended after `from`, at its end, and one at `now` for the running gap.
///
/// The value is the gap, `high` what was allowed and `baseline` the usual gap, all in seconds. A gap of an
/// unscheduled connection is `NoData`.
pub fn backtest(
    loads: &[Timestamp],
    schedule: Option<Schedule>,
    sensitivity: Sensitivity,
    zone: &TimeZone,
    calendar: &Calendar,
    from: Timestamp,
    now: Timestamp,
) -> Vec<Check> {
    let loads = &loads[..loads.partition_point(|load| *load <= now)];
    let mut seconds = Vec::with_capacity(loads.len());
    let mut checks = Vec::new();
    for (index, &load) in loads.iter().enumerate() {
        if seconds.last() != Some(&load.as_second()) {
            seconds.push(load.as_second());
        }
        let next = loads.get(index + 1).copied();
        if next.is_some_and(|next| next <= from) {
            continue;
        }
        let at = next.unwrap_or(now);
        let (verdict, high, baseline) = match expect_after(load, &seconds, schedule, sensitivity, zone, calendar) {
            Expectation::Unscheduled => (Verdict::NoData, None, None),
            Expectation::Learning { .. } => (Verdict::Learning, None, None),
            Expectation::Due(due) => (due.verdict(at), Some(due.allowed()), Some(due.usual_gap().as_secs_f64())),
        };
        let value = Some(at.duration_since(load).as_secs_f64());
        checks.push(Check { at, value, verdict, low: None, high, baseline, change_pct: None });
    }
    checks
}

/// Leaves out a backtest's last gap, which is still growing, until it is as long as usual. It would look like a drop.
pub fn without_young_gap(mut checks: Vec<Check>) -> Vec<Check> {
    let has_others = checks.len() > 1;
    checks.pop_if(|last| has_others && last.verdict != Verdict::Alerting && last.value <= last.baseline.or(Some(0.0)));
    checks
}

/// `loads` rise strictly, and end with `last_load`.
fn expect_after(
    last_load: Timestamp,
    loads: &[i64],
    schedule: Option<Schedule>,
    sensitivity: Sensitivity,
    zone: &TimeZone,
    calendar: &Calendar,
) -> Expectation {
    let last = last_load.as_second();
    let too_old = loads.partition_point(|load| last - load > LOOKBACK.span.as_secs());
    let loads = &loads[too_old.min(loads.len().saturating_sub(LOOKBACK.at_least))..];
    let recent = &loads[loads.len().saturating_sub(RECENT_GAPS + 1)..];
    let excused = Excused::new(calendar, zone, loads);
    let usual_gap = match schedule {
        Some(Schedule::Manual) => None,
        Some(Schedule::EveryMinutes(minutes)) => {
            Some(UsualGap::declared(i64::from(minutes) * MINUTE, recent, &excused))
        }
        None if loads.len() < LOADS_NEEDED => return Expectation::Learning { have: loads.len(), need: LOADS_NEEDED },
        None => UsualGap::observed(recent, &excused),
    };
    let Some(usual_gap) = usual_gap else { return Expectation::Unscheduled };
    let allowed_after = |load: i64| {
        let pause = pauses::usual_pause(loads, load, usual_gap, sensitivity, zone);
        (usual_gap.allowed(sensitivity) + pause.map_or(0, |pause| pause.length), pause)
    };
    let (ordinary, pause) = allowed_after(last);
    let (mut deadline, mut excuse) = (last + ordinary, None);
    for _ in 0..MOST_EXCUSES {
        // The last load that was due in it counts as made. If none was, it only has to be over.
        let put_off = |excuse: Excuse| {
            let (gap, jitter) = (usual_gap.length.max(1), usual_gap.length / 10);
            let due = last + (excuse.until + jitter - last) / gap * gap;
            let restarted = (due > last && due + jitter >= excuse.from).then(|| due + allowed_after(due).0);
            (restarted.unwrap_or(excuse.until).max(excuse.until), excuse)
        };
        let later = excused.within(last, deadline).map(put_off).filter(|(later, _)| *later > deadline);
        let Some((later, by)) = later.max_by_key(|(later, _)| *later) else { break };
        (deadline, excuse) = (later, Some(by));
    }
    Expectation::Due(Due {
        last_load,
        deadline: last_load.checked_add(SignedDuration::from_secs(deadline - last)).unwrap_or(Timestamp::MAX),
        usual_gap,
        sensitivity,
        pause,
        excuse: excuse.map(|excuse| (excuse, deadline - last - ordinary)),
        recent_loads: recent.to_vec(),
        zone: zone.clone(),
    })
}

impl Due {
    pub fn usual_gap(&self) -> SignedDuration {
        SignedDuration::from_secs(self.usual_gap.length)
    }

    fn verdict(&self, now: Timestamp) -> Verdict {
        if now > self.deadline { Verdict::Alerting } else { Verdict::Ok }
    }

    fn allowed(&self) -> f64 {
        self.deadline.duration_since(self.last_load).as_secs_f64()
    }
}

fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(if second < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

//! One window gives one point, and the windows that a schedule owes, resembles and replays.

use jiff::{SignedDuration, civil::Time, tz::TimeZone};
use proptest::{prelude::*, test_runner::RngSeed};
use tidemark_core::{
    Change, Direction, Judge, Rule, RuleName, Series, Step, Verdict, backtest,
    custom::{AsOf, Cadence, Interval, Window},
    schedule::Schedule,
};

use crate::scenario::{DAY, HOUR, START, judge};

const AT_SIX: Cadence = Cadence::Daily(Time::constant(6, 0, 0, 0));
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

fn schedule(cadence: Cadence, window: Window) -> Schedule {
    Schedule::new(cadence, window, TimeZone::UTC, Vec::new())
}

fn whole_days(rule: RuleName) -> Judge {
    Judge { window: Window::LastDay, ..judge(Rule::new(rule, Some(10.0), Direction::Both).unwrap()) }
}

#[test]
fn missed_slots_are_owed_only_where_their_rows_would_go_unjudged() {
    let hourly = Cadence::Every(Interval::Hour);
    for (cadence, window, rule, owed) in [
        (AT_SIX, Window::LastDay, RuleName::Unusual, 7),
        (hourly, Window::LastDay, RuleName::Unusual, 8),
        (AT_SIX, Window::SinceLastCheck, RuleName::Unusual, 7),
        (hourly, Window::SinceLastCheck, RuleName::Above, 7 * 24),
        (hourly, Window::SinceLastCheck, RuleName::Unusual, 1),
        (AT_SIX, Window::Today, RuleName::Above, 1),
        (AT_SIX, Window::Everything, RuleName::Above, 0),
    ] {
        let slots = schedule(cadence, window).owed(rule, START, START + DAY * 30 + MINUTE * 500);
        assert_eq!(slots.len(), owed, "{cadence:?} {window} {rule}");
    }
}

#[test]
fn the_same_time_on_earlier_days_follows_the_clock_through_a_change() {
    let berlin = Schedule::new(AT_SIX, Window::Today, TimeZone::get("Europe/Berlin").unwrap(), Vec::new());
    let check = berlin.as_of("2026-03-30T09:34:00Z".parse().unwrap());
    assert_eq!(berlin.alike(RuleName::WeekOverWeek, check)[0].now, "2026-03-23T10:34:00Z".parse().unwrap());
}

#[test]
fn a_rule_that_compares_neighbours_is_replayed_without_holes() {
    let often = schedule(Cadence::Every(Interval::FifteenMinutes), Window::Everything);
    let replay = often.replay(RuleName::PriorPeriod, START, START + DAY * 58);
    assert!(replay.checks.windows(2).all(|pair| pair[1].previous == pair[0].now));
    assert_eq!(replay.thinned.unwrap(), "The replay covers the newest checks: 3,000 of 5,569.");

    // It grows by 2% a check, and so by 8% an hour.
    let growing = (1..).zip(&replay.checks).map(|(step, check)| (check.now, Some(1.02_f64.powi(step))));
    let five_percent = judge(Rule::new(RuleName::PriorPeriod, Some(5.0), Direction::Both).unwrap());
    assert_eq!(backtest(&five_percent, growing).anomalies, []);
}

#[test]
fn a_window_is_named_in_local_time() {
    let as_of = AsOf { now: START + HOUR * 9, previous: START + HOUR * 3 };
    let name = |window: Window, zone| window.describe(as_of, &TimeZone::get(zone).unwrap()).unwrap();
    assert_eq!(name(Window::LastDay, "UTC"), "on Sun 4 Jan");
    assert_eq!(name(Window::Today, "Asia/Tokyo"), "on Mon 5 Jan until 18:00");
    assert_eq!(name(Window::SinceLastCheck, "UTC"), "on Mon 5 Jan from 03:00 to 09:00");
    assert_eq!(name(Window::SinceLastCheck, "America/Lima"), "from Sun 4 Jan 22:00 to Mon 5 Jan 04:00");
}

#[test]
fn a_history_that_holds_each_day_many_times_counts_it_once() {
    let hourly = (0..9 * 24).map(|hour| (START + HOUR * hour, Some(f64::from(hour / 24))));
    let mut series = backtest(&judge(whole_days(RuleName::None).rule), hourly).series;
    let step = series.step(&whole_days(RuleName::Rolling7DayAvg), START + DAY * 9, 5.0);
    assert_eq!((step.point.baseline, step.point.verdict), (Some(5.0), Verdict::Ok));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_whole_day_gets_one_verdict_whenever_and_however_often_it_is_measured(
        rule in prop::sample::select(&[RuleName::Unusual, RuleName::PriorPeriod, RuleName::WeekOverWeek, RuleName::Rolling7DayAvg][..]),
        days in prop::collection::vec((90..112, prop::collection::btree_set(0..1440, 1..4)), 1..45),
    ) {
        let judge = whole_days(rule);
        let (mut once, mut often) = (Series::default(), Series::default());
        for (day, (value, minutes)) in (0..).zip(days) {
            let value = f64::from(value) * if day % 7 < 5 { 1.0 } else { 0.5 };
            let Step { point: expected, change } = once.step(&judge, START + DAY * day + HOUR * 6, value);
            for (again, minute) in minutes.into_iter().enumerate() {
                let step = often.step(&judge, START + DAY * day + MINUTE * minute, value);
                prop_assert_eq!(step.point.verdict, expected.verdict);
                // Once an anomaly has ended, its points count differently in the range.
                if again == 0 || !matches!(change, Change::Ended(_)) {
                    prop_assert_eq!((step.point.low, step.point.high), (expected.low, expected.high));
                }
                prop_assert!(again == 0 || matches!(step.change, Change::None | Change::Repeated), "{:?}", step);
            }
            prop_assert_eq!(often.points().len(), once.points().len());
        }
    }
}

use jiff::civil::{DateTime, Weekday, date};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ToSpan};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidemark_core::calendar::{Maintenance, Repeat};
use tidemark_core::freshness::{Due, Expectation, LOOKBACK, backtest, expect};
use tidemark_core::report::Schedule;
use tidemark_core::{Calendar, Sensitivity, Verdict};

const HOURLY: Option<Schedule> = Some(Schedule::EveryMinutes(60));

fn berlin() -> TimeZone {
    TimeZone::get("Europe/Berlin").unwrap()
}

/// Day 0 is Monday 2 March 2026. Berlin's clocks go forward on day 27 and back on day 237.
fn local(day: i64, minute: i64) -> DateTime {
    date(2026, 3, 2).at(0, 0, 0, 0) + day.days() + minute.minutes()
}

fn at(day: i64, hour: i64, minute: i64) -> Timestamp {
    berlin().to_timestamp(local(day, hour * 60 + minute)).unwrap()
}

type Slots = fn(DateTime) -> bool;

/// Loads every so many local minutes, where `keep` says so.
fn cron(days: std::ops::Range<i64>, every: usize, keep: Slots) -> Vec<Timestamp> {
    let slots = (days.start * 1440..days.end * 1440).step_by(every).map(|minute| local(0, minute));
    let zone = berlin();
    let mut loads: Vec<_> = slots.filter(|slot| keep(*slot)).map(|slot| zone.to_timestamp(slot).unwrap()).collect();
    loads.sort();
    loads
}

fn always(_: DateTime) -> bool {
    true
}

fn weekdays(time: DateTime) -> bool {
    !matches!(time.weekday(), Weekday::Saturday | Weekday::Sunday)
}

fn daytime(time: DateTime) -> bool {
    (9..18).contains(&time.hour())
}

fn office(time: DateTime) -> bool {
    weekdays(time) && daytime(time)
}

fn until(mut loads: Vec<Timestamp>, end: Timestamp) -> Vec<Timestamp> {
    loads.retain(|load| *load <= end);
    loads
}

fn without(mut loads: Vec<Timestamp>, from: Timestamp, to: Timestamp) -> Vec<Timestamp> {
    loads.retain(|load| *load <= from || *load >= to);
    loads
}

fn with(mut loads: Vec<Timestamp>, extra: impl IntoIterator<Item = Timestamp>) -> Vec<Timestamp> {
    loads.extend(extra);
    loads.sort();
    loads
}

/// Seeded numbers from 0 up to 1.
fn noise(seed: u64) -> impl FnMut() -> f64 {
    let mut state = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 53) as f64
    }
}

fn jittered(loads: Vec<Timestamp>, seconds: f64) -> Vec<Timestamp> {
    let mut noise = noise(1);
    with(Vec::new(), loads.into_iter().map(|load| load + SignedDuration::from_secs_f64(noise() * seconds)))
}

fn due(loads: &[Timestamp], schedule: Option<Schedule>, sensitivity: Sensitivity) -> Due {
    match expect(loads, schedule, sensitivity, &berlin(), &Calendar::default()) {
        Expectation::Due(due) => due,
        other => panic!("{other:?} after {:?}", loads.last()),
    }
}

/// The ends of the gaps after `from` that were late.
fn late(loads: &[Timestamp], schedule: Option<Schedule>, sensitivity: Sensitivity, from: Timestamp) -> Vec<Timestamp> {
    let checks = backtest(loads, schedule, sensitivity, &berlin(), &Calendar::default(), from, *loads.last().unwrap());
    checks.iter().filter(|check| check.verdict == Verdict::Alerting).map(|check| check.at).collect()
}

#[test]
fn deadlines_follow_the_gap_the_grace_and_the_pauses() {
    let hourly = || cron(0..26, 60, always);
    let office_until = |end| until(cron(0..40, 60, office), end);
    let outage = |from, to, end| until(without(hourly(), from, to), end);
    let burst = (0..14).map(|n| at(8, 10, n * n));
    let extras = (0..60).map(|n| at(0, n * 2, 7 + n * 13 % 45));
    let slowed = [at(26, 5, 0), at(26, 11, 0), at(26, 17, 0)];
    let cases = [
        ("declared, first load", vec![at(4, 23, 0)], HOURLY, at(5, 1, 30)),
        ("every minute", until(cron(0..1, 1, always), at(0, 0, 9)), None, at(0, 0, 15)),
        ("hourly", hourly(), None, at(26, 1, 30)),
        ("daily", cron(0..10, 1440, always), None, at(10, 12, 0)),
        ("weekly", cron(35..85, 7 * 1440, always), None, at(92, 18, 0)),
        ("weekdays, Thursday", cron(0..18, 1440, weekdays), None, at(18, 12, 0)),
        ("weekdays, Friday", cron(0..19, 1440, weekdays), None, at(21, 12, 0)),
        ("office, morning", office_until(at(22, 10, 0)), None, at(22, 12, 30)),
        ("office, first Monday morning", office_until(at(7, 10, 0)), HOURLY, at(7, 12, 30)),
        ("office, second night", office_until(at(1, 17, 0)), HOURLY, at(2, 11, 0)),
        ("office, first weekend", office_until(at(4, 17, 0)), None, at(7, 12, 0)),
        ("office, first Friday morning", office_until(at(4, 10, 0)), None, at(4, 12, 30)),
        ("office, second weekend", office_until(at(11, 17, 0)), HOURLY, at(14, 11, 0)),
        ("office, weekend of a clock change", office_until(at(25, 17, 0)), None, at(28, 11, 0)),
        ("office, last sync of Friday missed", office_until(at(18, 16, 0)), None, at(21, 10, 0)),
        ("office, by hand on Saturday", with(office_until(at(19, 0, 0)), [at(19, 14, 0)]), None, at(21, 11, 45)),
        ("round the clock, first Friday", until(hourly(), at(4, 17, 0)), None, at(4, 19, 30)),
        ("outage the day before", outage(at(1, 9, 0), at(1, 20, 0), at(2, 9, 0)), None, at(2, 11, 30)),
        ("outage the night before", outage(at(7, 22, 0), at(8, 8, 0), at(8, 22, 0)), None, at(9, 0, 30)),
        ("outage in the one earlier week", outage(at(1, 9, 0), at(3, 9, 0), at(8, 9, 0)), None, at(8, 11, 30)),
        ("outage last weekend", outage(at(11, 17, 0), at(14, 9, 0), at(18, 17, 0)), HOURLY, at(18, 19, 30)),
        ("outage of two weeks", outage(at(3, 9, 0), at(19, 9, 0), at(19, 9, 0)), None, at(19, 11, 30)),
        ("outage after the first load", vec![at(0, 0, 0), at(2, 0, 0)], HOURLY, at(2, 2, 30)),
        ("a burst by hand", with(cron(0..10, 1440, always), burst), None, at(10, 12, 0)),
        ("an extra sync every other hour", with(cron(0..6, 60, always), extras), None, at(6, 1, 30)),
        ("slowed to every 6 hours", with(hourly(), slowed), None, at(27, 9, 0)),
        ("declared hourly, rows once a day", cron(0..4, 1440, always), HOURLY, at(4, 12, 0)),
    ];
    for (name, loads, schedule, deadline) in cases {
        assert_eq!(due(&loads, schedule, Sensitivity::Medium).deadline, deadline, "{name}");
    }
}

#[test]
fn healthy_schedules_are_watched_and_never_late() {
    let cases: [(&str, usize, Slots, f64); 11] = [
        ("hourly", 60, always, 900.0),
        ("hourly on weekdays", 60, weekdays, 300.0),
        ("daytime", 30, daytime, 200.0),
        ("office hours", 15, office, 120.0),
        ("at 9, 12 and 18", 60, |time| [9, 12, 18].contains(&time.hour()), 600.0),
        ("at 9 and 12 on weekdays", 60, |time| weekdays(time) && [9, 12].contains(&time.hour()), 600.0),
        ("three times each night", 10, |time| time.hour() == 4 && time.minute() < 30, 30.0),
        ("daily", 1440, always, 7200.0),
        ("daily on weekdays", 1440, weekdays, 3600.0),
        ("Monday and Thursday", 1440, |time| matches!(time.weekday(), Weekday::Monday | Weekday::Thursday), 3600.0),
        ("weekly", 7 * 1440, always, 7200.0),
    ];
    for (name, every, keep, jitter) in cases {
        // Each stretch holds a clock change.
        for first_day in [0, 210] {
            let loads = jittered(cron(first_day..first_day + if every < 1440 { 33 } else { 70 }, every, keep), jitter);
            // Nothing foretells the very first night.
            let from = at(first_day + 1, 12, 0);
            for sensitivity in [Sensitivity::Medium, Sensitivity::High] {
                assert_eq!(late(&loads, None, sensitivity, from), [], "{name} at {sensitivity}");
            }
            due(&loads, None, Sensitivity::Medium);
        }
    }
}

#[test]
fn a_loader_on_another_zones_clock_is_not_late_when_either_changes() {
    for days in [14..35, 224..245] {
        let from = at(days.start + 1, 12, 0);
        let loads = cron(days, 10, office);
        let checks = backtest(
            &loads,
            None,
            Sensitivity::Medium,
            &TimeZone::UTC,
            &Calendar::default(),
            from,
            *loads.last().unwrap(),
        );
        assert!(checks.iter().all(|check| check.verdict == Verdict::Ok));
    }
}

#[test]
fn a_month_of_five_minute_loads_is_late_only_in_its_outages() {
    let loads = without(cron(0..27, 5, always), at(10, 9, 0), at(10, 15, 0));
    let loads = without(loads, at(11, 9, 0), at(11, 9, 30));
    assert_eq!(late(&loads, None, Sensitivity::Medium, at(0, 0, 0)), [at(10, 15, 0), at(11, 9, 30)]);
}

#[test]
fn a_declared_schedule_whose_syncs_often_find_no_rows_is_seldom_late() {
    let mut noise = noise(2);
    let mut loads = cron(0..27, 15, always);
    loads.retain(|_| noise() < 0.3);
    let late = late(&loads, Some(Schedule::EveryMinutes(15)), Sensitivity::Medium, at(2, 0, 0));
    assert!(late.len() <= 1, "{late:?}");
}

#[test]
fn syncs_at_random_times_are_unscheduled() {
    let mut watched = 0;
    for seed in 0..500 {
        let (mut noise, mut time) = (noise(seed), at(0, 0, 0));
        let mean = [600.0, 20_000.0, 200_000.0][seed as usize % 3];
        let next = |_| {
            time += SignedDuration::from_secs_f64(-(1.0 - noise()).ln() * mean);
            time
        };
        let loads: Vec<_> = (0..8 + seed % 40).map(next).collect();
        watched += usize::from(matches!(
            expect(&loads, None, Sensitivity::High, &berlin(), &Calendar::default()),
            Expectation::Due(_)
        ));
    }
    assert!(watched <= 5, "{watched} of 500");
}

#[test]
fn it_learns_from_eight_loads_and_leaves_manual_connections_alone() {
    let loads = cron(0..1, 60, always);
    let check =
        |count, schedule| expect(&loads[..count], schedule, Sensitivity::Medium, &berlin(), &Calendar::default());
    assert_eq!(check(7, None), Expectation::Learning { have: 7, need: 8 });
    assert!(matches!(check(8, None), Expectation::Due(_)));
    assert_eq!(check(0, HOURLY), Expectation::Learning { have: 0, need: 1 });
    assert_eq!(check(24, Some(Schedule::Manual)), Expectation::Unscheduled);
}

#[test]
fn a_finding_shows_its_arithmetic() {
    let due = due(&until(cron(0..19, 60, office), at(16, 17, 0)), None, Sensitivity::Medium);
    assert_eq!(due.judge(due.deadline).verdict, Verdict::Ok);
    let finding = due.judge(at(17, 13, 0));
    assert_eq!((finding.verdict, finding.value, finding.high), (Verdict::Alerting, Some(72_000.0), Some(64_800.0)));
    assert_eq!(finding.headline, "has loaded nothing for 20 h, where the usual gap is 1 h");
    let allowed = &finding.explanation.steps[3];
    assert_eq!(allowed.figure, "18 h");
    assert_eq!(allowed.note, "1 h + 1 h 30 min + 15 h 30 min, until Thu 19 Mar 2026 at 11:00 CET");
    assert_eq!(finding.explanation.basis.rows.last().unwrap(), &["2026-03-18T16:00:00Z", "3600"]);
}

fn due_with(calendar: &Calendar, loads: &[Timestamp]) -> Due {
    match expect(loads, None, Sensitivity::Medium, &berlin(), calendar) {
        Expectation::Due(due) => due,
        other => panic!("{other:?}"),
    }
}

fn maintenance(start: Timestamp, end: Timestamp, repeat: Option<Repeat>) -> Calendar {
    Calendar::default().with_maintenance([Maintenance::new(start, end, repeat).unwrap()])
}

#[test]
fn a_connection_that_rests_at_weekends_may_rest_on_holidays() {
    // Ascension Day is Thursday, day 73, and Whit Monday is day 84.
    let germany = Calendar::new(Some("DE".parse().unwrap()), &[]);
    for (name, loads, deadline) in [
        ("office, before Ascension Day", cron(42..73, 60, office), at(77, 11, 45)),
        ("weekdays, before Whit Monday", cron(49..82, 1440, weekdays), at(87, 12, 0)),
        ("office, a day that is no holiday", cron(42..71, 60, office), at(71, 11, 0)),
        ("round the clock", cron(49..73, 60, always), at(73, 1, 30)),
    ] {
        assert_eq!(due_with(&germany, &loads).deadline, deadline, "{name}");
    }
}

#[test]
fn maintenance_excuses_the_loads_that_were_due_in_it() {
    let (hourly, daily) = (cron(0..10, 60, always), cron(0..10, 1440, always));
    for (name, loads, start, end, deadline) in [
        ("hourly", &hourly, at(9, 23, 30), at(10, 6, 10), at(10, 8, 30)),
        ("late before it starts", &hourly, at(10, 3, 0), at(10, 6, 0), at(10, 1, 30)),
        ("daily, over its load", &daily, at(9, 23, 0), at(10, 1, 0), at(11, 12, 0)),
        ("daily, between its loads", &daily, at(9, 10, 0), at(9, 14, 0), at(10, 12, 0)),
        ("daily, over its deadline", &daily, at(10, 10, 0), at(10, 14, 0), at(10, 14, 0)),
    ] {
        assert_eq!(due_with(&maintenance(start, end, None), loads).deadline, deadline, "{name}");
    }
    let finding = due_with(&maintenance(at(9, 23, 30), at(10, 6, 10), None), &hourly).judge(at(10, 9, 0));
    assert_eq!(finding.explanation.steps[3].note, "1 h + 1 h 30 min + 7 h, until Thu 12 Mar 2026 at 08:30 CET");
}

#[test]
fn gaps_in_maintenance_do_not_lengthen_the_usual_gap() {
    let times = [(1, 3), (2, 9), (4, 15)].map(|(day, hour)| (at(day, hour, 0), at(day, hour + 5, 0)));
    let loads = times.iter().fold(cron(0..6, 60, always), |loads, (start, end)| without(loads, *start, *end));
    let calendar =
        Calendar::default().with_maintenance(times.map(|(start, end)| Maintenance::new(start, end, None).unwrap()));
    assert_eq!(due_with(&calendar, &loads).usual_gap(), SignedDuration::from_hours(1));
}

prop_compose! {
    fn any_loads()(
        first_day in 0..7_i64,
        days in 1..45_i64,
        every in prop::sample::select(vec![60_usize, 180, 720, 1440]),
        keep in prop::sample::select(vec![always as Slots, weekdays, daytime, office]),
        (seed, lost, jitter) in (any::<u64>(), 0.0..0.4, 0.0..4000.0),
    ) -> Vec<Timestamp> {
        let mut noise = noise(seed);
        let mut loads = jittered(cron(first_day..first_day + days, every, keep), jitter);
        loads.retain(|_| noise() >= lost);
        loads
    }
}

fn any_schedule() -> impl Strategy<Value = Option<Schedule>> {
    prop::option::of(prop::sample::select(vec![1, 60, 1440, u32::MAX]).prop_map(Schedule::EveryMinutes))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_deadline_falls_in_maintenance(loads in any_loads(), start in 0..168_i64, hours in 1..100_i64) {
        let calendar = maintenance(at(0, start, 0), at(0, start + hours, 0), Some(Repeat::Weekly));
        if let Expectation::Due(due) = expect(&loads, HOURLY, Sensitivity::Medium, &berlin(), &calendar) {
            prop_assert_eq!(calendar.maintenance_until(due.deadline, &berlin()), None);
        }
    }

    #[test]
    fn sensitivities_nest(loads in any_loads(), schedule in any_schedule()) {
        let deadline = |sensitivity| match expect(&loads, schedule, sensitivity, &berlin(), &Calendar::default()) {
            Expectation::Due(due) => Some(due.deadline),
            _ => None,
        };
        let deadlines = [Sensitivity::High, Sensitivity::Medium, Sensitivity::Low].map(deadline);
        prop_assert!(deadlines.is_sorted() && deadlines[0].is_some() == deadlines[2].is_some());
    }

    #[test]
    fn backtest_agrees_with_live_checks_that_see_only_the_lookback(loads in any_loads(), schedule in any_schedule()) {
        prop_assume!(loads.len() > 4);
        let (first, now) = (loads.len() - 4, at(60, 0, 0));
        let checks = backtest(&loads, schedule, Sensitivity::Medium, &berlin(), &Calendar::default(), loads[first], now);
        prop_assert_eq!(checks.last().map(|check| check.at), Some(now));
        for check in checks {
            let known = &loads[..loads.partition_point(|load| *load < check.at)];
            let old = known.partition_point(|load| *load < known[known.len() - 1] - LOOKBACK.span - 1.second());
            let known = &known[old.min(known.len().saturating_sub(LOOKBACK.at_least))..];
            match expect(known, schedule, Sensitivity::Medium, &berlin(), &Calendar::default()) {
                Expectation::Due(due) => {
                    let live = due.judge(check.at);
                    prop_assert_eq!((live.verdict, live.value, live.high), (check.verdict, check.value, check.high));
                    prop_assert_eq!(live.verdict == Verdict::Alerting, live.value > live.high);
                }
                _ => prop_assert_eq!(check.high, None),
            }
        }
    }
}

#[test]
fn the_gap_since_the_last_load_is_drawn_once_it_is_longer_than_usual() {
    let loads = Vec::from_iter((0..20).map(|day| at(0, 6, 0) + 24.hours() * day));
    let last_gap = |hours: i32| {
        let now = loads[19] + hours.hours();
        let checks = backtest(&loads, None, Sensitivity::Medium, &berlin(), &Calendar::default(), loads[0], now);
        tidemark_core::freshness::without_young_gap(checks).last().and_then(|check| check.value)
    };
    assert_eq!([0, 3, 30].map(last_gap), [24.0, 24.0, 30.0].map(|hours| Some(hours * 3600.0)));
}

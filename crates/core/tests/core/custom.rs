use jiff::{SignedDuration, Timestamp, civil::time, tz::TimeZone};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidemark_core::custom::{AsOf, Cadence, Interval, Window};
use tidemark_core::{RuleName, schedule::Schedule};

use crate::scenario::{DAY, HOUR, START};

const BERLIN: &str = "Europe/Berlin";
const ZONES: [&str; 8] = [
    "UTC",
    BERLIN,
    "Asia/Kathmandu",
    "America/St_Johns",
    "America/Havana",
    "America/Santiago",
    "America/Nuuk",
    "Australia/Lord_Howe",
];
const HALF_PAST_TWO: Cadence = Cadence::Daily(time(2, 30, 0, 0));
const HOURLY: Cadence = Cadence::Every(Interval::Hour);
const SIX_HOURLY: Cadence = Cadence::Every(Interval::SixHours);
const QUARTERLY: Cadence = Cadence::Every(Interval::FifteenMinutes);
const FIVE_MINUTES: Cadence = Cadence::Every(Interval::FiveMinutes);

fn zone(name: &str) -> TimeZone {
    TimeZone::get(name).unwrap()
}

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn slots(cadence: Cadence, after: Timestamp, zone: &TimeZone) -> impl Iterator<Item = Timestamp> {
    std::iter::successors(Some(after), move |slot| cadence.next_after(*slot, zone)).skip(1)
}

#[test]
fn slots_follow_the_local_clock() {
    for (cadence, name, after, expected) in [
        (HALF_PAST_TWO, BERLIN, "2026-03-28T00:00Z", "28 02:30+01:00, 29 03:30+02:00, 30 02:30+02:00"),
        (HALF_PAST_TWO, BERLIN, "2026-10-24T00:00Z", "24 02:30+02:00, 25 02:30+02:00, 26 02:30+01:00"),
        (HALF_PAST_TWO, BERLIN, "2026-10-25T01:10Z", "26 02:30+01:00, 27 02:30+01:00, 28 02:30+01:00"),
        (HOURLY, BERLIN, "2026-03-28T23:00Z", "29 01:00+01:00, 29 03:00+02:00, 29 04:00+02:00"),
        (HOURLY, BERLIN, "2026-10-24T23:00Z", "25 02:00+02:00, 25 02:00+01:00, 25 03:00+01:00"),
        (FIVE_MINUTES, BERLIN, "2026-10-25T00:50Z", "25 02:55+02:00, 25 02:00+01:00, 25 02:05+01:00"),
        (HOURLY, "Asia/Kolkata", "2026-01-05T00:00Z", "05 06:00+05:30, 05 07:00+05:30, 05 08:00+05:30"),
        (SIX_HOURLY, "Asia/Kathmandu", "2026-01-05T00:15Z", "05 12:00+05:45, 05 18:00+05:45, 06 00:00+05:45"),
        (SIX_HOURLY, "America/Havana", "2026-03-07T22:00Z", "07 18:00-05:00, 08 01:00-04:00, 08 06:00-04:00"),
        (SIX_HOURLY, "America/Havana", "2026-11-01T03:00Z", "01 00:00-04:00, 01 06:00-05:00, 01 12:00-05:00"),
        (HOURLY, "Australia/Lord_Howe", "2026-10-03T14:00Z", "04 01:00+10:30, 04 03:00+11:00, 04 04:00+11:00"),
    ] {
        let zone = zone(name);
        let local = |slot: Timestamp| slot.to_zoned(zone.clone()).strftime("%d %H:%M%:z").to_string();
        let found: Vec<_> = slots(cadence, at(after), &zone).take(3).map(local).collect();
        assert_eq!(found.join(", "), expected, "{} in {name}", cadence.describe());
    }
    assert_eq!(Cadence::AfterSync.next_after(START, &TimeZone::UTC), None);
    assert_eq!(Cadence::AfterSync.last_before(START, &TimeZone::UTC), None);
    assert_eq!(HOURLY.next_after(Timestamp::MAX, &TimeZone::UTC), None);
}

#[test]
fn a_year_has_every_slot_once() {
    for zone in ZONES.map(zone) {
        for (cadence, each_day) in [(HALF_PAST_TWO, 1), (Cadence::Daily(time(23, 30, 0, 0)), 1), (SIX_HOURLY, 4)] {
            let count = slots(cadence, START, &zone).take_while(|slot| *slot <= START + DAY * 365).count();
            assert_eq!(count, 365 * each_day, "{} in {zone:?}", cadence.describe());
        }
        let quarters = slots(QUARTERLY, START, &zone).take(365 * 96);
        assert!((1..).zip(quarters).all(|(count, slot)| slot == START + HOUR / 4 * count), "{zone:?}");
    }
}

#[test]
fn after_downtime_the_next_slot_is_ahead_and_not_a_missed_one() {
    let back = START + HOUR * 3 + SignedDuration::from_secs(61);
    assert_eq!(FIVE_MINUTES.next_after(back, &TimeZone::UTC), Some(at("2026-01-05T03:05Z")));
    assert_eq!(FIVE_MINUTES.last_before(back, &TimeZone::UTC), Some(at("2026-01-05T03:00Z")));
}

#[test]
fn windows_are_local_days() {
    for (window, name, now, from, until) in [
        (Window::Everything, BERLIN, "2026-03-30T08:00Z", None, "2026-03-30T08:00Z"),
        (Window::Today, BERLIN, "2026-03-02T23:40Z", Some("2026-03-02T23:00Z"), "2026-03-02T23:40Z"),
        (Window::Today, "America/Havana", "2026-11-01T12:00Z", Some("2026-11-01T04:00Z"), "2026-11-01T12:00Z"),
        (Window::LastDay, BERLIN, "2026-03-30T08:00Z", Some("2026-03-28T23:00Z"), "2026-03-29T22:00Z"),
        (Window::LastDay, BERLIN, "2026-10-25T23:00Z", Some("2026-10-24T22:00Z"), "2026-10-25T23:00Z"),
        (Window::LastDay, "Asia/Kolkata", "2026-03-02T19:00Z", Some("2026-03-01T18:30Z"), "2026-03-02T18:30Z"),
        (Window::SinceLastCheck, BERLIN, "2026-01-05T03:00Z", Some("2026-01-05T00:00Z"), "2026-01-05T03:00Z"),
        (Window::SinceLastCheck, BERLIN, "2026-01-04T23:00Z", Some("2026-01-04T23:00Z"), "2026-01-04T23:00Z"),
    ] {
        assert_eq!(window.bounds(at(now), START, &zone(name)), (from.map(at), at(until)), "{window} at {now}");
    }
}

#[test]
fn a_cadence_has_fixed_words_and_json() {
    for (cadence, words, json) in [
        (FIVE_MINUTES, "every 5 minutes", r#"{"every":"5m"}"#),
        (HALF_PAST_TWO, "daily at 02:30", r#"{"daily":"02:30:00"}"#),
        (Cadence::AfterSync, "after each sync", r#""after_sync""#),
    ] {
        assert_eq!(cadence.describe(), words);
        assert_eq!(serde_json::to_string(&cadence).unwrap(), json);
        assert_eq!(serde_json::from_str::<Cadence>(json).unwrap(), cadence);
    }
}

#[test]
fn a_replay_is_thinned_only_when_it_must_be_and_says_so() {
    for (cadence, days, count, gap, thinned) in [
        (HOURLY, 58, 1392, HOUR, None),
        (FIVE_MINUTES, 4, 1153, HOUR / 12, None),
        (FIVE_MINUTES, 58, 1393, HOUR / 12, Some("one check every hour: 1,393 of 16,705")),
        (HALF_PAST_TWO, 1500, 1400, DAY, Some("one check on each of the newest days: 1,400 of 1,500")),
    ] {
        let schedule = Schedule::new(cadence, Window::Everything, zone("Asia/Kolkata"), Vec::new());
        let replay = schedule.replay(RuleName::Unusual, START, START + DAY * days);
        assert_eq!(replay.checks.len(), count);
        assert!(replay.checks.iter().all(|check| check.previous == check.now - gap));
        assert_eq!(replay.thinned, thinned.map(|how| format!("The replay was thinned to {how}.")));
    }
}

#[test]
fn a_replay_after_syncs_follows_them() {
    let after = |syncs| Schedule::new(Cadence::AfterSync, Window::SinceLastCheck, TimeZone::UTC, syncs);
    let replay = |hours: &[i32]| {
        let syncs = hours.iter().map(|hours| START + HOUR * *hours).collect();
        after(syncs).replay(RuleName::Unusual, START, START + DAY).checks
    };
    let check = |previous, now| AsOf { previous: START + HOUR * previous, now: START + HOUR * now };
    assert_eq!(replay(&[]), []);
    assert_eq!(replay(&[9, 30, -4, 2, 9]), [check(-4, 2), check(2, 9)]);
    assert_eq!(replay(&[5, 7]), [check(3, 5), check(5, 7)]);

    let syncs: Vec<_> = (0..58 * 144).map(|count| START + HOUR / 6 * count).collect();
    let thinned = after(syncs).replay(RuleName::Unusual, START, START + DAY * 58).checks;
    assert_eq!(thinned.len(), 1392);
    assert!(thinned.iter().all(|check| check.previous == check.now - HOUR / 6));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn around_a_clock_change_slots_and_days_join_up(
        name in prop::sample::select(&ZONES[..]),
        cadence in prop::sample::select(&[FIVE_MINUTES, QUARTERLY, HOURLY, SIX_HOURLY, HALF_PAST_TWO][..]),
        change in 0..4usize,
        millis in prop_oneof![-7_200_000..7_200_000i64, -200_000_000..200_000_000i64],
    ) {
        let zone = zone(name);
        let now = zone.following(START).nth(change).map_or(START, |change| change.timestamp())
            + SignedDuration::from_millis(millis);
        let (last, next) = (cadence.last_before(now, &zone).unwrap(), cadence.next_after(now, &zone).unwrap());
        prop_assert!(last < now && now < next);
        prop_assert_eq!(cadence.next_after(last, &zone), Some(next));
        prop_assert_eq!(cadence.last_before(next, &zone), Some(last));

        let (yesterday, midnight) = Window::LastDay.bounds(now, last, &zone);
        prop_assert_eq!(Window::Today.bounds(now, last, &zone), (Some(midnight), now));
        prop_assert!((23..=25).contains(&midnight.duration_since(yesterday.unwrap()).as_hours()));
    }
}

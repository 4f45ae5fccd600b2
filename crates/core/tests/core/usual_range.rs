//! What the usual range takes for usual.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use tidemark_core::{Direction, Judge, Rule, Verdict};

use crate::scenario::*;

const EIGHT: [f64; 8] = [480.0, 490.0, 495.0, 500.0, 500.0, 505.0, 510.0, 520.0];

#[test]
fn a_flat_history_has_a_range_of_some_width() {
    for judge in sensitivities(&volume()) {
        check(&judge, &daily(runs(&[(28, 240.0), (1, 241.0)])), &[]);
        check(&judge, &daily(runs(&[(28, 240.0), (1, 90.0)])), &[open(28, 1)]);
    }
    let (_, explanation) = Live::after(&volume(), &daily([240.0; 28])).next(90.0);
    assert!(explanation.summary.contains("history was flat"), "{}", explanation.summary);
}

#[test]
fn eight_points_end_learning_and_a_point_is_no_part_of_its_baseline() {
    for judge in [volume(), unusual(Direction::Both)] {
        for gap in [SignedDuration::from_secs(1), HOUR, DAY, DAY * 3, DAY * 7, DAY * 30] {
            check(&judge, &every(gap, EIGHT.into_iter().chain([5000.0])), &[open(8, 1)]);
            check(&judge, &every(gap, EIGHT[1..].iter().copied().chain([5000.0])), &[]);
        }
    }
    let live = Live::after(&volume(), &daily(EIGHT[..5].to_vec()));
    assert_eq!(live.next(5000.0).0.point.verdict, Verdict::Learning);
    assert_eq!(live.series(START + DAY * 6).progress(&volume(), START + DAY * 6), (5, 8));
}

#[test]
fn small_changes_on_small_streams_never_alert() {
    for judge in sensitivities(&volume()) {
        for days in [8, 17, 30, 43] {
            check(&judge, &daily([3.0, 5.0, 2.0, 4.0].into_iter().cycle().take(days).chain([8.0])), &[]);
        }
    }
}

#[test]
fn weekdays_are_compared_with_their_own_kind_from_week_two() {
    for weekend in [700.0, 0.0] {
        for judge in sensitivities(&volume()) {
            check_noisy(&judge, &daily(weeks(60, 9000.0, weekend)), &[]);
            for tuesday in [8, 15, 36] {
                let values = weeks(tuesday, 9000.0, weekend).into_iter().chain([720.0]);
                check_noisy(&judge, &daily(values), &[open(tuesday, 1)]);
            }
        }
    }
    let (_, explanation) = Live::after(&volume(), &daily(weeks(36, 9000.0, 700.0))).next(720.0);
    assert!(explanation.summary.contains("4 earlier Tuesdays"), "{}", explanation.summary);
}

#[test]
fn the_range_follows_growth_and_decline() {
    for rate in [1.02, 0.98] {
        let values = (0..=60).map(|day| 1e5 * f64::powi(rate, day) * if day == 60 { 0.7 } else { 1.0 });
        check_noisy(&volume(), &daily(values), &[open(60, 1)]);
    }
}

#[test]
fn a_slide_too_gradual_for_any_one_step_still_alerts() {
    let slide = (1..=16).map(|hour| 1e4 * f64::powi(0.9, hour));
    check(&volume(), &every(HOUR, runs(&[(24 * 14, 1e4)]).into_iter().chain(slide)), &[open(24 * 14 + 8, 8)]);
}

#[test]
fn a_running_total_is_compared_at_the_same_time_of_day() {
    for (first_hour, days) in [(0, 3), (0, 30), (13, 9)] {
        let last = days * 24 + 15;
        let revenue = |hour: usize| (hour % 24).pow(2) as f64 * if hour == last { 25.0 } else { 50.0 };
        let data = every(HOUR, (0..=last).map(revenue))[first_hour..].to_vec();
        check_noisy(&unusual(Direction::Both), &data, &[open(last - first_hour, 1)]);
    }
}

#[test]
fn a_total_that_only_grows_alerts_when_it_collapses() {
    let totals = (0..500).map(|hour| 1000.0 + 10.0 * f64::from(hour));
    check(&unusual(Direction::Both), &every(HOUR, totals.chain([900.0])), &[open(500, 1)]);
}

#[test]
fn the_weekday_is_that_of_the_time_zone() {
    let berlin = Judge { zone: TimeZone::get("Europe/Berlin").unwrap(), ..volume() };
    let mut data = daily((0..29).map(|day| if day % 7 == 1 { 500.0 } else { 9000.0 }));
    // 00:40 on Tuesday in Berlin.
    data.push(("2026-02-02T23:40:00Z".parse().unwrap(), 500.0));
    check_noisy(&berlin, &data, &[]);
    check_noisy(&volume(), &data, &[open(29, 1)]);
}

#[test]
fn the_time_of_day_is_local_across_clock_changes() {
    let zone = TimeZone::get("Europe/Berlin").unwrap();
    for start in ["2026-03-10T00:00:00Z", "2026-10-06T00:00:00Z"] {
        let start: Timestamp = start.parse().unwrap();
        let rows = |at| if zone.to_datetime(at).hour() == 9 { 9000.0 } else { 1000.0 };
        let data: Data = (0..24 * 35).map(|hour| start + HOUR * hour).map(|at| (at, rows(at))).collect();
        // The first 09:00 has nothing to be compared with but the night.
        let first_morning = data.iter().position(|(_, rows)| *rows == 9000.0).unwrap();
        check(&Judge { zone: zone.clone(), ..volume() }, &data[first_morning..].to_vec(), &[]);
    }
}

#[test]
fn sync_times_may_jitter_also_across_midnight() {
    for (usual_time, jitter) in [(HOUR * 6, HOUR * 4), (DAY, SignedDuration::from_mins(10))] {
        let mut noise = noise(7);
        let values = weeks(71, 9000.0, 700.0).into_iter().chain([700.0]);
        let jittered = |(at, value)| (at + usual_time + jitter.mul_f64(noise()), value);
        check_noisy(&volume(), &every(DAY, values).into_iter().map(jittered).collect(), &[open(71, 1)]);
    }
}

#[test]
fn rare_syncs_use_their_last_eight() {
    for gap in [DAY * 7, DAY * 10, DAY * 31] {
        let values = runs(&[(12, 5000.0), (1, 2000.0), (3, 5000.0), (10, 0.0), (2, 5000.0)]);
        check_noisy(&volume(), &every(gap, values), &[recovered(12, 1), recovered(16, 10)]);
    }
}

#[test]
fn a_long_pause_keeps_the_weekly_pattern() {
    let mut data = daily(weeks(100, 9000.0, 700.0));
    data.drain(30..75);
    check_noisy(&volume(), &data, &[]);
}

#[test]
fn a_change_on_one_weekday_is_usual_from_its_fourth_time() {
    let values = (0..100).map(|day| if day >= 35 && day % 7 == 2 { 3000.0 } else { 1000.0 });
    check_noisy(&volume(), &daily(values), &[recovered(37, 1), recovered(44, 1), recovered(51, 1)]);
}

#[test]
fn frequent_bursts_and_frequent_empty_loads_are_usual() {
    for other in [5000.0, 0.0] {
        let values = (0..90).map(|day| if day % 3 == 0 { other } else { 100.0 });
        let live = Live::after(&volume(), &daily(values));
        let alerts: Vec<_> = live.points[35..].iter().filter(|point| point.verdict != Verdict::Ok).collect();
        assert!(alerts.is_empty(), "{alerts:?}");
    }
}

#[test]
fn unusual_works_at_any_sign_and_scale() {
    for usual in [0.31, -0.31, -8e6, 3e-200, 4e300] {
        let values = runs(&[(30, usual), (1, usual * 0.5), (3, usual), (1, -usual), (1, usual)]);
        check_noisy(&unusual(Direction::Both), &daily(values), &[recovered(30, 1), recovered(34, 1)]);
    }
    let around_zero = std::iter::repeat_with(noise(3)).take(60).chain([9.0]);
    check(&unusual(Direction::Both), &daily(around_zero), &[open(60, 1)]);
    check(&unusual(Direction::Both), &daily(runs(&[(20, 0.0), (1, 0.2)])), &[open(20, 1)]);
}

#[test]
fn unusual_can_be_limited_to_one_direction() {
    let data = daily(runs(&[(30, 50.0), (5, 10.0), (3, 50.0), (1, 90.0), (1, 50.0)]));
    check_noisy(&unusual(Direction::Drops), &data, &[recovered(30, 5)]);
    check_noisy(&unusual(Direction::Rises), &data, &[recovered(38, 1)]);
}

#[test]
fn only_a_much_longer_sync_alerts() {
    for judge in sensitivities(&crate::scenario::judge(Rule::DURATION)) {
        check_noisy(&judge, &daily(runs(&[(30, 600.0), (5, 20.0), (2, 600.0), (1, 1800.0)])), &[open(37, 1)]);
        check_noisy(&judge, &daily(runs(&[(30, 4.0), (1, 25.0), (1, 400.0)])), &[open(31, 1)]);
    }
}

#[test]
fn rejected_records_alert_where_usually_none_or_far_fewer_are() {
    for judge in sensitivities(&crate::scenario::judge(Rule::REJECTED_RECORDS)) {
        let seldom = runs(&[(8, 0.0), (1, 1.0), (20, 0.0), (3, 40.0), (1, 0.0)]);
        check(&judge, &daily(seldom), &[recovered(8, 1), recovered(29, 3)]);
        check_noisy(&judge, &daily(runs(&[(30, 50.0), (1, 65.0), (2, 0.0), (1, 400.0)])), &[open(33, 1)]);
        check(&judge, &daily([0.0, 2.0, 0.0, 0.0, 1.0, 3.0].into_iter().cycle().take(60)), &[]);
    }
}

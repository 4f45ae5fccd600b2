//! A baseline that was replayed hourly, and live checks between its points.

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use tidemark_core::custom::{Cadence, Interval, Window};
use tidemark_core::{Direction, Judge, Series, Verdict, backtest, schedule::Schedule};

use crate::scenario::*;

const FIVE_MINUTES: Cadence = Cadence::Every(Interval::FiveMinutes);

/// How much is sold at an hour of the day.
type Shape = fn(f64) -> f64;
const SHAPES: [(&str, Shape); 4] = [
    ("even", |_| 1.0),
    ("daytime", |hour| 0.05 + (-((hour - 14.0) / 4.0).powi(2)).exp()),
    ("office hours", |hour| if (9.0..17.0).contains(&hour) { 1.0 } else { 0.0 }),
    ("from six", |hour| if hour >= 6.0 { 1.0 } else { 0.0 }),
];

/// Revenue so far today at every slot, with quieter weekends. Before the first sale it is `empty`.
fn revenue(zone: &TimeZone, shape: Shape, empty: f64, from: Timestamp, until: Timestamp) -> Data {
    let mut noise = noise(7);
    let (mut total, mut pace, mut today) = (0.0, 0.0, None);
    let slots = std::iter::successors(Some(from), |at| FIVE_MINUTES.next_after(*at, zone));
    let check = |at| {
        let local = zone.to_datetime(at);
        if today.replace(local.date()) != Some(local.date()) {
            let is_weekend = local.weekday().to_monday_zero_offset() >= 5;
            (total, pace) = (0.0, (1.0 + 0.05 * noise()) * if is_weekend { 60.0 } else { 100.0 });
        }
        let so_far = if total > 0.0 { total } else { empty };
        total += pace * shape(f64::from(local.hour()) + f64::from(local.minute()) / 60.0) * (1.0 + 0.3 * noise());
        (at, so_far)
    };
    slots.take_while(|at| *at <= until).map(check).collect()
}

/// The series as a monitor saved at `saved` starts with it, and the live checks of its next `days`.
fn saved_at(judge: &Judge, saved: Timestamp, days: i32, shape: Shape, empty: f64) -> (Series, Data) {
    let mut data = revenue(&judge.zone, shape, empty, saved - DAY * 60, saved + DAY * days);
    let live = data.split_off(data.partition_point(|(at, _)| *at <= saved));
    let schedule = Schedule::new(FIVE_MINUTES, Window::Today, judge.zone.clone(), Vec::new());
    let times = schedule.replay(judge.rule.name(), saved - DAY * 58, saved);
    let replayed = times.checks.iter().map(|check| data[data.partition_point(|(at, _)| *at < check.now)]);
    (backtest(judge, replayed.map(|(at, value)| (at, Some(value)))).series, live)
}

#[test]
fn a_running_total_raises_no_false_alarm_in_its_first_week() {
    let mut alarms = Vec::new();
    for (zone, saved) in [("UTC", "2026-03-10T10:45:00Z"), ("Asia/Kolkata", "2026-03-13T17:55:00Z")] {
        let judge = Judge { zone: TimeZone::get(zone).unwrap(), ..unusual(Direction::Both) };
        for ((name, shape), empty) in SHAPES.into_iter().flat_map(|shape| [(shape, 0.0), (shape, f64::NAN)]) {
            let (mut series, live) = saved_at(&judge, saved.parse().unwrap(), 9, shape, empty);
            let verdicts = live.iter().map(|&(at, value)| series.step(&judge, at, value).point);
            let wrong: Vec<_> =
                verdicts.filter(|point| ![Verdict::Ok, Verdict::NoData].contains(&point.verdict)).collect();
            alarms
                .extend(wrong.first().map(|first| format!("{zone}, {name}, {empty}: {} from {first:?}", wrong.len())));
        }
    }
    assert!(alarms.is_empty(), "{}", alarms.join("\n"));
}

#[test]
fn half_the_usual_total_alerts_between_the_hours_and_the_working_says_how() {
    let judge = unusual(Direction::Both);
    for (name, shape) in SHAPES {
        let (mut series, live) = saved_at(&judge, START + HOUR * 10, 1, shape, 0.0);
        let (healthy, rest) =
            live.split_at(live.partition_point(|(at, _)| *at < START + SignedDuration::from_mins(925)));
        for &(at, value) in healthy {
            series.step(&judge, at, value);
        }
        let (at, value) = (rest[0].0, rest[0].1 / 2.0);
        assert_eq!(series.step(&judge, at, value).point.verdict, Verdict::Alerting, "{name}");
        let median = series.explain(&judge, at, value).steps.swap_remove(1);
        assert!(median.note.contains("around 15:25, estimated from the points on either side"), "{}", median.note);
    }
}

#[test]
fn an_hourly_total_can_be_checked_at_any_minute() {
    let judge = unusual(Direction::Both);
    for (name, shape) in SHAPES {
        let (mut series, live) = saved_at(&judge, START, 1, shape, 0.0);
        for (index, &(at, value)) in (1..).zip(&live) {
            assert_eq!(series.clone().step(&judge, at, value).point.verdict, Verdict::Ok, "{name} at {at}");
            if index % 12 == 0 {
                series.step(&judge, at, value);
            }
        }
    }
}

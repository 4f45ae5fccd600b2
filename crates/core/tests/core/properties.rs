//! What holds for any series.

use jiff::{SignedDuration, civil::date, tz::TimeZone};
use proptest::prelude::*;
use tidemark_core::calendar::{Maintenance, OwnDays, Repeat};
use tidemark_core::{
    Calendar, Change, Check, Direction, Judge, Mark, Point, Rule, RuleName, Sensitivity, Series, Unit, Verdict,
    backtest,
};

use crate::scenario::*;
use crate::working::redo;

fn busy_calendar() -> Calendar {
    let days = [(2, 12), (3, 3), (3, 8), (4, 20)].map(|(month, day)| date(2026, month, day));
    let weekly = Maintenance::new(START + DAY * 2, START + DAY * 3 + HOUR * 2, Some(Repeat::Weekly)).unwrap();
    Calendar::new(None, &days.map(|day| OwnDays::new("a day off", day, day, false).unwrap())).with_maintenance([weekly])
}

fn judges(ranges_only: bool) -> impl Strategy<Value = Judge> {
    let with_range = RuleName::ALL.iter().filter(|name| name.has_range());
    let names: Vec<_> = with_range.chain(if ranges_only { &[] } else { RuleName::ALL }).copied().collect();
    let zones = prop::sample::select(&["UTC", "America/New_York", "Australia/Lord_Howe"][..]);
    (
        prop::sample::select(names),
        prop::sample::select(&[Direction::Both, Direction::Rises, Direction::Drops][..]),
        prop::sample::select(Sensitivity::ALL),
        zones,
        prop::sample::select(&Unit::KINDS[..]),
        prop::sample::select(vec![Calendar::default(), busy_calendar()]),
    )
        .prop_map(|(name, direction, sensitivity, zone, unit, calendar)| {
            let rule = Rule::new(name, Some(25.0), direction).unwrap();
            Judge { calendar, ..Judge::new(rule, sensitivity, TimeZone::get(zone).unwrap()).with_unit(unit) }
        })
}

/// Spells at different levels, with noise, quiet weekends, jitter, pauses and equal times.
fn series(levels: &'static [f64]) -> impl Strategy<Value = Data> {
    let spells = prop::collection::vec((prop::sample::select(levels), prop_oneof![1..3usize, 1..45usize]), 1..10);
    let hours = prop::sample::select(&[1, 6, 12, 24, 24, 24, 168][..]);
    let weekends = prop::sample::select(&[1.0, 0.1, 0.0][..]);
    (spells, hours, weekends, 0.0..0.3, any::<u64>()).prop_map(|(spells, hours, weekend, roughness, seed)| {
        let mut noise = noise(seed);
        let mut slot = START + DAY * 35;
        let point = |level: f64| {
            slot += match noise() {
                ..-0.99 => DAY * 30,
                ..-0.95 => SignedDuration::ZERO,
                _ => HOUR * hours + SignedDuration::from_mins(9).mul_f64(noise()),
            };
            let is_weekend = slot.duration_since(START).as_hours() / 24 % 7 >= 5;
            (slot, level * (1.0 - roughness * noise().abs()) * if is_weekend { weekend } else { 1.0 })
        };
        spells.into_iter().flat_map(|(level, count)| vec![level; count]).map(point).collect()
    })
}

const EVERYDAY: &[f64] = &[1000.0, 1000.0, 1000.0, 0.0, 4.0, 400.0, 2500.0, -300.0];
const EXTREME: &[f64] = &[f64::MAX, f64::MIN, 1e300, 1e-300, 5e-324, -1e-310, 0.0, 1.0];

fn rows(data: &[(jiff::Timestamp, f64)]) -> impl Iterator<Item = (jiff::Timestamp, Option<f64>)> {
    data.iter().map(|&(at, value)| (at, Some(value)))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_verdict_never_depends_on_later_points(judge in judges(false), data in series(EVERYDAY), cut: prop::sample::Index) {
        let cut = cut.index(data.len());
        let whole = backtest(&judge, rows(&data));
        prop_assert_eq!(&backtest(&judge, rows(&data[..cut])).checks[..], &whole.checks[..cut]);
    }

    #[test]
    fn live_checks_agree_with_a_backtest(judge in judges(false), data in series(EVERYDAY)) {
        let (live, backtest) = (Live::after(&judge, &data), backtest(&judge, rows(&data)));
        prop_assert_eq!(live.points.iter().copied().map(Check::from).collect::<Vec<_>>(), backtest.checks);
        prop_assert_eq!(live.state(), backtest.series.state);
    }

    #[test]
    fn a_backtest_that_takes_over_from_its_own_points_ends_the_same(judge in judges(false), data in series(EVERYDAY), from: prop::sample::Index) {
        let whole = backtest(&judge, rows(&data));
        let Some(from) = whole.checks.get(from.index(whole.checks.len().max(1))).map(|check| check.at) else { return Ok(()) };
        let warm_up = tidemark_core::warm_up(whole.series.points(), from).to_vec();
        let rest = tidemark_core::backtest_after(&judge, warm_up, rows(&data));
        let shown = |checks: &[Check]| Vec::from_iter(checks.iter().copied().filter(|check| check.at >= from));
        prop_assert_eq!(shown(&rest.checks), shown(&whole.checks));
    }

    #[test]
    fn more_history_than_the_lookback_changes_nothing(judge in judges(true), data in series(EVERYDAY), seed: u64) {
        let (mut live, mut chance) = (Live::after(&judge, &[]), noise(seed));
        for (at, value) in data {
            let with_all = Series::new(live.points.clone(), live.state()).step(&judge, at, value);
            prop_assert_eq!(live.step(at, value), with_all);
            match chance() {
                ..-0.8 if live.state().is_open() => live.close_as(Mark::NewNormal),
                0.9.. if live.state().is_open() => live.close_as(Mark::NotAnomaly),
                _ => {}
            }
        }
    }

    #[test]
    fn the_sensitivities_nest(judge in judges(true), data in series(EVERYDAY)) {
        let mut live = Live::after(&judge, &[]);
        for (at, value) in data {
            let points: Vec<_> = sensitivities(&judge).map(|judge| live.series(at).learn(&judge, at, value)).collect();
            for pair in points.windows(2) {
                let (wide, narrow) = (pair[0], pair[1]);
                prop_assert!(wide.low <= narrow.low && wide.high >= narrow.high, "{pair:?}");
                prop_assert!(wide.verdict != Verdict::Alerting || narrow.verdict == Verdict::Alerting);
            }
            live.step(at, value);
        }
    }

    #[test]
    fn an_explanation_reproduces_its_range(judge in judges(true), data in series(EVERYDAY), seed: u64) {
        let (mut live, mut chance) = (Live::after(&judge, &[]), noise(seed));
        for (at, value) in data {
            let (step, explanation) = live.preview(at, value);
            live.step(at, value);
            if step.change == Change::Opened {
                prop_assert!(explanation.basis.rows.len() <= 100);
                redo(&explanation, &step.point);
                if chance() > 0.5 {
                    live.close_as(Mark::NewNormal);
                }
            }
        }
    }

    #[test]
    fn extreme_values_give_finite_figures(judge in judges(false), data in series(EXTREME)) {
        let mut live = Live::after(&judge, &[]);
        for (at, value) in data {
            let (step, explanation) = live.preview(at, value);
            live.step(at, value);
            let Point { low, high, baseline, median, .. } = step.point;
            prop_assert!([low, high, baseline, median].into_iter().flatten().all(f64::is_finite), "{step:?}");
            let text = format!("{explanation:?}");
            prop_assert!(!text.contains("NaN") && !text.contains("inf"), "{text}");
        }
    }
}

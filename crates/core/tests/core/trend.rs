use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidemark_core::trend::TrendDirection::{Decreasing, Increasing, Stable};
use tidemark_core::trend::{Days, Trend};
use tidemark_core::{Direction, Rule, RuleName};

use crate::scenario::*;

fn rule(name: RuleName, threshold: f64) -> Rule {
    Rule::new(name, Some(threshold), Direction::Both).unwrap()
}

fn days(data: &Data, zone: &TimeZone) -> Days {
    let mut days = Days::default();
    for &(at, value) in data {
        days.record(at, value, zone);
    }
    days
}

fn trend(data: &Data, rule: Rule) -> Option<Trend> {
    days(data, &TimeZone::UTC).trend(&rule, &TimeZone::UTC)
}

fn line(count: u32, first: f64, step: f64) -> Vec<f64> {
    (0..count).map(|index| first + step * f64::from(index)).collect()
}

#[test]
fn the_slope_is_per_day_and_over_one_percent_has_a_direction() {
    for (data, expected) in [
        (daily(line(13, 200.0, 8.0)), None),
        (every(HOUR, line(300, 200.0, 8.0)), None),
        (daily(line(14, 200.0, 8.0)), Some((Increasing, 8.0, 14))),
        (daily(line(20, -200.0, -8.0)), Some((Decreasing, -8.0, 20))),
        (every(DAY * 4, line(14, 200.0, 12.0)), Some((Increasing, 3.0, 14))),
        (every(HOUR, line(480, 0.0, 1.0)), Some((Increasing, 24.0, 20))),
        (daily(line(21, 27.0, 0.3)), Some((Stable, 0.3, 21))),
        (daily(line(21, 26.9, 0.3)), Some((Increasing, 0.3, 21))),
        (daily(runs(&[(10, 900.0), (30, 0.1)])), Some((Stable, 0.0, 30))),
        (daily(runs(&[(14, 0.0), (3, f64::NAN)])), Some((Stable, 0.0, 14))),
    ] {
        let rounded = |trend: Trend| (trend.direction, (trend.slope_per_day * 1e9).round() / 1e9, trend.days);
        assert_eq!(trend(&data, Rule::VOLUME).map(rounded), expected);
    }
}

#[test]
fn only_a_threshold_that_is_steadily_approached_has_a_forecast() {
    let (rising, falling) = (daily(line(21, 100.0, 5.0)), daily(line(21, 200.0, -5.0)));
    let mut late_spike = daily(runs(&[(20, 100.0)]));
    late_spike.push((START + DAY * 200, 190.0));
    for (data, name, threshold, expected) in [
        (&rising, RuleName::Above, 250.0, Some(10)),
        (&rising, RuleName::Above, 201.0, Some(1)),
        (&rising, RuleName::Above, 199.0, None),
        (&rising, RuleName::Above, 1e6, None),
        (&rising, RuleName::Below, 50.0, None),
        (&rising, RuleName::Below, 250.0, None),
        (&rising, RuleName::PriorPeriod, 250.0, None),
        (&falling, RuleName::Below, 0.0, Some(20)),
        (&falling, RuleName::Above, 250.0, None),
        (&daily(line(21, 70.0, 0.5)), RuleName::Above, 90.0, Some(20)),
        (&daily(runs(&[(13, 100.0), (1, 190.0)])), RuleName::Above, 200.0, None),
        (&late_spike, RuleName::Above, 200.0, None),
        (&daily(weeks(26, 100.0, 20.0)), RuleName::Above, 120.0, None),
    ] {
        let found = trend(data, rule(name, threshold)).unwrap();
        assert_eq!(found.days_to_threshold, expected, "{name} {threshold}: {found:?}");
    }
}

#[test]
fn a_trend_in_words() {
    for (values, expected) in [
        (
            line(21, 20.0, 3.0),
            "Increasing by 3 a day over 21 days. At this rate it reaches the threshold in about 4 days.",
        ),
        (line(14, 80.0, -2.5), "Decreasing by 2.5 a day over 14 days."),
        (line(14, 80.0, 0.0), "Stable over 14 days."),
    ] {
        assert_eq!(trend(&daily(values), rule(RuleName::Above, 90.0)).unwrap().describe(), expected);
    }
}

#[test]
fn days_are_local() {
    let data = vec![(START + HOUR * 18, 1.0), (START + HOUR * 19, 2.0)];
    assert_eq!(days(&data, &TimeZone::UTC).len(), 1);
    assert_eq!(days(&data, &TimeZone::get("Asia/Kolkata").unwrap()).len(), 2);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_values_in_any_order_give_the_same_finite_trend(
        hours in prop::collection::btree_map(0..1500, prop_oneof![any::<f64>(), Just(f64::MAX), Just(f64::MIN)], 0..90),
        seed in any::<u64>(),
    ) {
        let zone = TimeZone::get("America/St_Johns").unwrap();
        let mut data: Data = hours.into_iter().map(|(hour, value)| (START + DAY * 40 + HOUR * hour, value)).collect();
        let in_order = days(&data, &zone);
        let mut noise = noise(seed);
        data.sort_by_cached_key(|_| noise().to_bits());
        prop_assert_eq!(&days(&data, &zone), &in_order);
        prop_assert_eq!(&serde_json::from_str::<Days>(&serde_json::to_string(&in_order).unwrap()).unwrap(), &in_order);
        let trend = in_order.trend(&rule(RuleName::Above, 1.0), &zone);
        prop_assert_eq!(trend.is_some_and(|trend| trend.slope_per_day.is_finite()), in_order.len() >= 14);
    }

    #[test]
    fn gaps_leave_the_slope_as_it_is(taken in prop::collection::btree_set(0..400, 14..40), slope in -50.0..50.0f64) {
        let data = taken.into_iter().map(|day| (START + DAY * day, 300.0 + slope * f64::from(day))).collect();
        prop_assert!((trend(&data, Rule::VOLUME).unwrap().slope_per_day - slope).abs() < 1e-9);
    }

    #[test]
    fn one_spike_is_no_forecast(count in 14..30usize, place in 0..14usize, size in 20.0..1e4) {
        let mut values: Vec<_> = (0..count).map(|day| 100.0 + (day % 2) as f64).collect();
        values[count - 1 - place] += size;
        prop_assert_eq!(trend(&daily(values), rule(RuleName::Above, 101.0 + size)).unwrap().days_to_threshold, None);
    }
}

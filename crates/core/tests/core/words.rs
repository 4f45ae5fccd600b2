use tidemark_core::words::{Figures, Unit, beside, count, duration, number, percent, percent_beside};

#[test]
fn numbers_read_well_at_any_size() {
    let cases = [
        (12_480.4, "12,480"),
        (-123_456.0, "-123,456"),
        (999.96, "1,000"),
        (0.31, "0.31"),
        (0.000_123_456, "0.0001235"),
        (-0.0, "0"),
        (2.5e300, "2.5e300"),
        (1e-9, "1e-9"),
    ];
    for (value, text) in cases {
        assert_eq!(number(value), text);
    }
    assert_eq!([count(1.0, "row"), count(412.0, "row"), percent(38.2)], ["1 row", "412 rows", "38%"]);
}

#[test]
fn durations_round_into_the_next_unit() {
    let cases = [
        (0.25, "0.25 s"),
        (59.7, "1 min"),
        (250.0, "4 min 10 s"),
        (3599.8, "1 h"),
        (93_600.0, "26 h"),
        (172_790.0, "2 days"),
        (273_600.0, "3 days 4 h"),
    ];
    for (seconds, text) in cases {
        assert_eq!(duration(seconds), text);
    }
}

#[test]
fn a_value_has_just_the_digits_that_tell_it_from_its_bound() {
    let cases = [
        (99.996, 99.999, "99.996"),
        (48_210.76, 48_210.70, "48,210.8"),
        (29.000_846_944_451_332, 20.0, "29"),
        (29.000_846_944_451_332, 29.0, "29.001"),
        (-0.500_04, -0.5, "-0.50004"),
        (20.0, 20.0, "20"),
        (0.1 + 0.2, 0.3, "0.30000000000000004"),
    ];
    for (value, bound, text) in cases {
        assert_eq!(beside(value, bound), text);
    }
}

#[test]
fn a_change_has_just_the_digits_that_tell_it_from_its_limit() {
    assert_eq!([44.3, 10.04].map(|change| percent_beside(change, 10.0)), ["44%", "10.04%"]);
}

#[test]
fn a_range_is_never_rounded_onto_a_value_outside_it() {
    let cases = [
        (121.84, Some(80.0), Some(121.81), Unit::Number, "121.84 / 80 to 121.81"),
        (50.0, Some(99.999), None, Unit::Number, "50 / at least 99.999"),
        (900.0, None, Some(1000.0 / 3.0), Unit::Number, "900 / at most 333.3"),
        (850.0, Some(850.2), Some(1150.6), Unit::Count, "850 / 851 to 1,151"),
        (1151.0, Some(850.2), Some(1150.6), Unit::Count, "1,151 / 850 to 1,150"),
        (9004.2, None, Some(9000.0), Unit::Seconds, "2 h 30 min 4 s / at most 2 h 30 min"),
        (360.4, Some(0.0), Some(360.0), Unit::Seconds, "6 min 0.4 s / at most 6 min"),
        (20_000.0, None, Some(9000.0), Unit::Seconds, "5 h 33 min / at most 2 h 30 min"),
    ];
    for (value, low, high, unit, text) in cases {
        let figures = Figures::new(Some(value), low, high, unit);
        assert_eq!(format!("{} / {}", figures.value.as_ref().unwrap(), figures.range().unwrap()), text);
    }
}

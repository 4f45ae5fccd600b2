use tidemark_core::words::{count, duration, number, percent};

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

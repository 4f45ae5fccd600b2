//! How anomalies under the usual range last, end and are reviewed.

use tidemark_core::{Change, Direction, Ending, Mark, Rule, Sensitivity, Series, State, Verdict};

use crate::scenario::*;

const fn became_usual(first: usize, points: usize, end: usize) -> Anomaly {
    (first, points, Some((end, Ending::BecameUsual)))
}

#[track_caller]
fn assert_next(live: &Live, value: f64, verdict: Verdict) {
    let (step, explanation) = live.next(value);
    assert_eq!(step.point.verdict, verdict, "{}", explanation.summary);
}

#[test]
fn ten_bad_days_are_one_anomaly_and_a_relapse_is_another() {
    let values = runs(&[(35, 1000.0), (10, 200.0), (3, 1000.0), (1, 200.0), (30, 1000.0)]);
    for judge in sensitivities(&volume()) {
        check_noisy(&judge, &daily(values.clone()), &[recovered(35, 10), recovered(48, 1)]);
    }
}

#[test]
fn a_shift_left_alone_is_one_anomaly_that_becomes_usual() {
    for (before, after) in [(4000.0, 7000.0), (7000.0, 2000.0)] {
        let values = runs(&[(35, before), (60, after)]);
        check_noisy(&volume(), &daily(values.clone()), &[became_usual(35, 14, 49)]);
        check_noisy(&volume(), &every(DAY * 7, values), &[became_usual(35, 3, 38)]);
        check(&volume(), &every(HOUR, runs(&[(240, before), (900, after)])), &[became_usual(240, 336, 576)]);
    }
    check_noisy(&unusual(Direction::Both), &daily(runs(&[(9, 0.4), (50, -0.2)])), &[became_usual(9, 14, 23)]);
    check(&judge(Rule::REJECTED_RECORDS), &daily(runs(&[(30, 0.0), (50, 40.0)])), &[became_usual(30, 14, 44)]);
}

#[test]
fn times_too_quiet_to_show_a_fault_do_not_end_it() {
    for weekend in [0.0, 6.0] {
        let values = [weeks(35, 9000.0, weekend), weeks(42, 3000.0, weekend / 3.0)].concat();
        check_noisy(&volume(), &daily(values), &[became_usual(35, 10, 49)]);
    }
}

#[test]
fn a_fault_at_the_edge_of_the_range_does_not_flap() {
    let values = [runs(&[(35, 1000.0)]), vec![760.0, 770.0, 815.0, 780.0, 820.0, 770.0, 990.0]].concat();
    check(&volume(), &daily(values), &[(35, 4, Some((41, Ending::Recovered)))]);
}

#[test]
fn a_wider_range_is_no_recovery() {
    for bad_days in [1, 3] {
        let data = daily(runs(&[(35, 1000.0), (bad_days, 750.0)]));
        let (mut wider, mut one_sided) = (Live::after(&volume(), &data), Live::after(&unusual(Direction::Both), &data));
        wider.judge.sensitivity = Sensitivity::Low;
        one_sided.judge = unusual(Direction::Rises);
        for live in [wider, one_sided] {
            assert_eq!(live.next(750.0).0.change, Change::Ended(Ending::ThresholdMoved));
            assert_eq!(live.next(1000.0).0.change, Change::Ended(Ending::Recovered));
        }
    }
}

#[test]
fn a_wider_range_does_not_end_an_outage() {
    let mut live = Live::after(&volume(), &daily(runs(&[(35, 1000.0), (2, 0.0)])));
    live.judge.sensitivity = Sensitivity::Low;
    assert_eq!(live.next(0.0).0.change, Change::Continued);
    assert_eq!(live.next(750.0).0.change, Change::Ended(Ending::Recovered));
}

#[test]
fn an_empty_load_alerts_until_rows_come() {
    let growing = vec![20.0, 60.0, 100.0, 150.0, 250.0, 300.0, 400.0, 500.0];
    for judge in sensitivities(&volume()) {
        let outage = [growing.clone(), runs(&[(36, 0.0)])].concat();
        check(&judge, &daily(outage.clone()), &[open(8, 36)]);
        let back = [outage, runs(&[(40, 450.0), (1, 0.0)])].concat();
        check_noisy(&judge, &daily(back), &[recovered(8, 36), open(84, 1)]);
        check_noisy(&judge, &daily(runs(&[(20, 3.0), (1, 0.0)])), &[open(20, 1)]);
    }
    assert_eq!(Live::after(&volume(), &daily(growing)).next(0.0).0.point.low, Some(0.0));
}

#[test]
fn an_outage_never_makes_empty_loads_usual() {
    for days in [8, 16, 22, 40] {
        let values = runs(&[(35, 800.0), (days, 0.0), (2, 800.0), (1, 0.0), (30, 800.0)]);
        check_noisy(&volume(), &daily(values), &[recovered(35, days), recovered(37 + days, 1)]);
    }
}

#[test]
fn an_expected_empty_weekend_does_not_end_an_outage() {
    let values = [weeks(32, 9000.0, 0.0), runs(&[(45, 0.0)]), weeks(21, 9000.0, 0.0)].concat();
    check_noisy(&volume(), &daily(values), &[(32, 31, Some((77, Ending::Recovered)))]);
}

#[test]
fn three_empty_hours_are_one_anomaly() {
    for hours in [10, 72, 24 * 30] {
        check_noisy(
            &volume(),
            &every(HOUR, runs(&[(hours, 15_000.0), (3, 0.0), (200, 15_000.0)])),
            &[recovered(hours, 3)],
        );
    }
}

#[test]
fn days_without_rows_do_not_count_towards_becoming_usual() {
    let values = runs(&[(35, 1000.0), (10, 0.0), (40, 3000.0)]);
    check_noisy(&volume(), &daily(values), &[became_usual(35, 23, 58)]);
}

#[test]
fn new_normal_moves_the_range_at_once_and_can_be_undone() {
    for points in [1, 4] {
        let mut live = Live::after(&volume(), &daily(runs(&[(35, 4000.0), (points, 7000.0)])));
        live.close_as(Mark::NewNormal);
        assert_next(&live, 7050.0, Verdict::Ok);
        assert_next(&live, 4000.0, Verdict::Alerting);
        live.undo();
        assert_eq!(live.next(7050.0).0.change, Change::Continued);
        assert_eq!(live.next(4000.0).0.change, Change::Ended(Ending::Recovered));
    }
}

#[test]
fn new_normal_from_one_point_keeps_the_weekly_pattern() {
    let data = daily([weeks(35, 9000.0, 700.0), weeks(42, 18_000.0, 1400.0)].concat());
    let mut live = Live::after(&volume(), &data[..36]);
    live.close_as(Mark::NewNormal);
    for &(at, value) in &data[36..] {
        assert_next(&live, value / 2.0, Verdict::Alerting);
        assert_eq!(live.step(at, value).point.baseline, Some(value));
    }
}

#[test]
fn new_normals_in_a_row_each_count() {
    let data = daily(runs(&[(35, 4000.0), (3, 7000.0), (1, 12_000.0)]));
    let mut live = Live::after(&volume(), &data[..38]);
    live.close_as(Mark::NewNormal);
    assert_eq!(live.step(data[38].0, data[38].1).change, Change::Opened);
    live.close_as(Mark::NewNormal);
    assert_next(&live, 12_000.0, Verdict::Ok);
    assert_next(&live, 7000.0, Verdict::Alerting);
}

#[test]
fn no_rows_can_be_a_new_normal() {
    let data = daily(runs(&[(35, 4000.0), (50, 0.0)]));
    let mut live = Live::after(&volume(), &data[..37]);
    live.close_as(Mark::NewNormal);
    assert!(data[37..].iter().all(|&(at, value)| live.step(at, value).point.verdict == Verdict::Ok));
}

#[test]
fn points_that_are_not_an_anomaly_leave_the_baseline() {
    let mut live = Live::after(&volume(), &daily(runs(&[(35, 4000.0), (12, 7000.0)])));
    live.close_as(Mark::NotAnomaly);
    assert_eq!(Series::new(live.points.clone(), State::default()).points().len(), 35);
    assert_next(&live, 4000.0, Verdict::Ok);
    assert_eq!(live.next(7000.0).0.change, Change::Opened);
}

#[test]
fn a_late_point_joins_the_baseline_and_changes_no_state() {
    let data = daily(runs(&[(8, 500.0), (1, 0.0)]));
    let mut series = Live::after(&volume(), &[&data[..3], &data[4..8]].concat()).series(data[8].0);
    assert_eq!(series.progress(&volume(), data[8].0), (7, 8));
    series.learn(&volume(), data[3].0, 500.0);
    assert!(series.points().is_sorted_by_key(|point| point.at));
    assert_eq!(series.step(&volume(), data[8].0, 0.0).change, Change::Opened);
    let state = series.state.clone();
    assert_eq!(series.learn(&volume(), data[8].0 - HOUR, 500.0).verdict, Verdict::Ok);
    assert_eq!(series.state, state);
}

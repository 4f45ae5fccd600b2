//! A backtest of 58 days of five-minute checks, and of ten times that.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use tidemark_core::{Direction, Judge, Rule, RuleName, Sensitivity, backtest};

/// A daily cycle with 5% noise, and a fault every 1,000 points.
fn five_minute_points(count: i32) -> Vec<(Timestamp, Option<f64>)> {
    let start = Timestamp::constant(1_772_323_200, 0);
    let point = |index: i32| {
        let cycle = 1.5 + (f64::from(index) * std::f64::consts::TAU / 288.0).sin();
        let noise = 1.0 + 0.1 * ((f64::from(index).sin() * 1e4).fract().abs() - 0.5);
        let fault = if index % 1000 == 999 { 0.3 } else { 1.0 };
        (start + SignedDuration::from_mins(5) * index, Some((800.0 * cycle * noise * fault).round()))
    };
    (0..count).map(point).collect()
}

fn backtests(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("backtest");
    group.sample_size(10);
    for name in [RuleName::Volume, RuleName::Unusual, RuleName::WeekOverWeek] {
        let rule = Rule::new(name, Some(20.0), Direction::Both).unwrap();
        let judge = Judge::new(rule, Sensitivity::Medium, TimeZone::get("Europe/Berlin").unwrap());
        for count in [16_704, 167_040] {
            let points = five_minute_points(count);
            group.throughput(Throughput::Elements(points.len() as u64));
            group.bench_function(BenchmarkId::new(name.as_str(), count), |bencher| {
                bencher.iter(|| backtest(&judge, points.iter().copied()));
            });
        }
    }
    group.finish();
}

criterion_group!(benches, backtests);
criterion_main!(benches);

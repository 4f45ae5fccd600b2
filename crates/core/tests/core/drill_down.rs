use jiff::{Timestamp, tz::TimeZone};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tidemark_core::drill_down::{
    Aggregate, DrillDown, Group, Groups, MOST_GROUPS, Ranking, choose_snapshot, compared_at, rank,
};
use tidemark_core::{Direction, Judge, Point, Rule, RuleName, backtest};

use crate::scenario::*;

/// "DE=5 NULL=2", or with their rows "DE=5/100".
fn groups(text: &str) -> Vec<Group> {
    let group = |(key, figures): (&str, &str)| {
        let mut figures = figures.split('/').map(|figure| figure.parse().unwrap());
        Group { key: (key != "NULL").then(|| key.to_owned()), value: figures.next().unwrap(), rows: figures.next() }
    };
    text.split_whitespace().map(|pair| group(pair.split_once('=').unwrap())).collect()
}

fn totals(dimension: &str, current: &[Group], earlier: Option<&[Group]>) -> Ranking {
    rank(dimension, &Groups { aggregate: Aggregate::Total, groups: current.to_vec() }, earlier)
}

fn summary(aggregate: Aggregate, earlier: &[Group], current: Vec<Group>) -> String {
    let ranking = rank("country", &Groups { aggregate, groups: current }, Some(earlier));
    DrillDown { compared_at: None, rankings: vec![ranking] }.summary().unwrap_or_default()
}

/// These groups, filled up to the limit with groups of 10.
fn cut(text: &str) -> Vec<Group> {
    let filler = (0..).map(|index| Group { key: Some(format!("small {index}")), value: 10.0, rows: None });
    groups(text).into_iter().chain(filler).take(MOST_GROUPS).collect()
}

/// Each contributor's group, previous and current value, change and percentage.
fn ranked(current: &[Group], earlier: Option<&[Group]>) -> String {
    let shown = |figure: Option<f64>| figure.map_or("_".into(), |figure| figure.to_string());
    let rows = totals("", current, earlier).contributors.into_iter().map(|row| {
        let figures = [row.previous, Some(row.current), row.change, row.change_pct].map(shown);
        format!("{} {}", row.group.as_deref().unwrap_or("NULL"), figures.join(" "))
    });
    rows.collect::<Vec<_>>().join(", ")
}

#[test]
fn groups_rank_by_the_size_of_their_change() {
    for (earlier, current, expected) in [
        ("a=10 b=10 c=10", "a=11 b=11 c=12 new=900", "new _ 900 900 _, c 10 12 2 20, a 10 11 1 10"),
        ("gone=80 NULL=10 a=5", "NULL=40 a=5", "gone 80 0 -80 -100, NULL 10 40 30 300"),
        ("b=1 a=2 NULL=1 c=1", "c=2 b=2 a=1 NULL=2", "NULL 1 2 1 100, a 2 1 -1 -50, b 1 2 1 100"),
        ("a=0 b=-10", "a=3 b=-5", "b -10 -5 5 50, a 0 3 3 _"),
        ("a=0.3 gone=0", "a=0.30000000000000004 new=0", ""),
        ("a=4", "a=1 a=2", "a 4 3 -1 -25"),
        ("a=4", "", "a 4 0 -4 -100"),
        ("", "a=4", "a _ 4 4 _"),
    ] {
        assert_eq!(ranked(&groups(current), Some(&groups(earlier))), expected);
    }
    assert_eq!(ranked(&groups("a=1 b=-9 c=3 d=5"), None), "b _ -9 _ _, d _ 5 _ _, c _ 3 _ _");
}

#[test]
fn a_group_beyond_the_cut_is_neither_new_nor_vanished() {
    assert_eq!(ranked(&cut("in=10 a=52"), Some(&cut("out=10 a=50"))), "a 50 52 2 4");
    assert_eq!(ranked(&cut("a=52"), Some(&cut("DE=900 a=50"))), "DE 900 10 _ _, a 50 52 2 4");
    assert_eq!(ranked(&cut("DE=900 a=52"), Some(&cut("a=50"))), "DE 10 900 _ _, a 50 52 2 4");
}

#[test]
fn the_summary_names_the_largest_change_of_any_dimension() {
    let ranking = |dimension: &str, current: Vec<Group>, earlier: Option<Vec<Group>>| {
        totals(dimension, &current, earlier.as_deref())
    };
    let plan = || ranking("plan", groups("NULL=5 b=4 c=4 d=50"), Some(groups("d=50")));
    let largest = || ranking("shop", groups("A=1200"), None);
    for (rankings, expected) in [
        (
            vec![plan(), ranking("country", groups("DE=600"), Some(groups("DE=10000")))],
            Some("Mostly country DE (−9,400)"),
        ),
        (vec![ranking("country", cut(""), Some(cut("DE=900")))], Some("Mostly country DE (−890 or more)")),
        (vec![largest(), plan()], Some("Led by plan NULL (+5)")),
        (vec![largest()], Some("Largest now, with nothing earlier to compare: shop A (1,200)")),
        (vec![Ranking::default()], None),
    ] {
        assert_eq!(DrillDown { compared_at: None, rankings }.summary().as_deref(), expected);
    }
}

#[test]
fn a_total_names_a_group_only_if_it_stands_out_from_its_share() {
    for (earlier, current, expected) in [
        ("US=900 DE=70 FR=30", "US=440 DE=36 FR=14", "By country, all alike"),
        ("US=900 DE=70 FR=30", "US=440 DE=70 FR=30", "Mostly country US (−460)"),
        ("US=0/900 DE=0/70 FR=0/30", "US=270/900 DE=19/70 FR=10/30", "By country, all alike"),
        ("US=0/900 DE=0/70 FR=0/30", "US=1/900 DE=60/70 FR=0/30", "Mostly country DE (+60)"),
        ("US=2", "US=101 DE=96 FR=104", "By country, all alike"),
        ("US=900 DE=100", "US=800 DE=0", "Led by country DE (−100)"),
        ("US=100 DE=100 FR=100", "US=200 DE=10 FR=20", "Mostly country DE (−90)"),
        ("DE=100", "DE=40", "Mostly country DE (−60)"),
    ] {
        assert_eq!(summary(Aggregate::Total, &groups(earlier), groups(current)), expected, "{earlier} to {current}");
    }
}

#[test]
fn a_group_counts_by_its_effect_on_an_average() {
    for (earlier, current, expected) in [
        ("US=50/599 DE=50/400", "US=20/600 DE=50/399 NZ=45/1", "Mostly country US (−18 on the whole)"),
        ("US=50/600 DE=50/400", "US=20/600 DE=50/399 NZ=900/1", "Mostly country US (−18 on the whole)"),
        ("US=50 DE=50", "US=20 DE=50 NZ=45", "Mostly country US (−30)"),
        ("US=50 DE=50", "US=20/600 DE=50/400", "Mostly country US (−18 on the whole)"),
        ("US=50/999", "US=50/999 NZ=9050/1", "Mostly country NZ (+9 on the whole)"),
        ("US=0.01/900 DE=0/70 FR=0.02/30", "US=0.3/900 DE=0.27/70 FR=0.37/30", "By country, all alike"),
        ("US=200/500 IN=10/500", "US=100/500 IN=5/500", "By country, all alike"),
        ("US=50/600 DE=40/400", "US=50/600 DE=40/400", ""),
    ] {
        assert_eq!(summary(Aggregate::Average, &groups(earlier), groups(current)), expected, "{earlier} to {current}");
    }
}

#[test]
fn many_groups_that_vanish_are_not_all_alike() {
    let countries = |count: usize| groups(&(0..count).map(|index| format!("c{index:02}=10 ")).collect::<String>());
    assert_eq!(summary(Aggregate::Total, &countries(50), countries(40)), "Led by country c40 (−10)");
}

#[test]
fn a_stored_ranking_with_no_shares_still_names_its_leader() {
    let stored = r#"{"compared_at": null, "rankings": [{"dimension": "country", "groups": 2, "error": null,
        "contributors": [{"group": "DE", "current": 1.0, "previous": 5.0, "change": -4.0, "change_pct": -80.0}]}]}"#;
    let stored: DrillDown = serde_json::from_str(stored).unwrap();
    assert_eq!(stored.summary().as_deref(), Some("Mostly country DE (−4)"));
}

fn with_rule(name: RuleName) -> Judge {
    judge(Rule::new(name, Some(500.0), Direction::Both).unwrap())
}

fn history(judge: &Judge, data: &Data) -> Vec<Point> {
    backtest(judge, data.iter().map(|&(at, value)| (at, Some(value)))).series.points().to_vec()
}

/// Hourly, from 0 each midnight.
fn running_total(hours: i32) -> Data {
    every(HOUR, (0..hours).map(|hour| f64::from(hour % 24) * 10.0))
}

#[test]
fn each_rule_has_its_period() {
    let flat = runs(&[(35, 100.0)]);
    for (name, values, days_ago) in [
        (RuleName::PriorPeriod, flat.clone(), 1),
        (RuleName::WeekOverWeek, flat.clone(), 7),
        (RuleName::Rolling7DayAvg, vec![40.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0], 4),
        (RuleName::Above, runs(&[(5, 100.0), (2, 900.0)]), 3),
        (RuleName::Unusual, flat, 7),
        (RuleName::Unusual, runs(&[(28, 100.0), (1, 5.0), (6, 100.0)]), 14),
        (RuleName::Unusual, Vec::new(), 7),
        (RuleName::Below, Vec::new(), 1),
    ] {
        let (judge, at) = (with_rule(name), START + HOUR * 6 + DAY * values.len() as i32);
        assert_eq!(compared_at(&judge, &history(&judge, &daily(values)), at), at - DAY * days_ago, "{name}");
    }
}

#[test]
fn the_period_keeps_the_local_time_of_day() {
    let judge = Judge { zone: TimeZone::get("Europe/Berlin").unwrap(), ..with_rule(RuleName::Unusual) };
    let at: Timestamp = "2026-03-31T15:20+02:00".parse().unwrap();
    let points = history(&judge, &every(HOUR, runs(&[(85 * 24 + 14, 100.0)])));
    assert_eq!(compared_at(&judge, &points, at), "2026-03-24T15:20+01:00".parse().unwrap());

    let (judge, at) = (with_rule(RuleName::Above), START + HOUR * 87);
    assert_eq!(compared_at(&judge, &history(&judge, &running_total(87)), at), at - DAY);
}

#[test]
fn a_running_total_is_only_compared_at_its_time_of_day() {
    let hours = 21 * 24 + 15;
    let ago = |count: i32| START + HOUR * (hours - count);
    let mut dented = running_total(hours);
    dented[hours as usize - 3].1 = 0.0;
    for name in [RuleName::Unusual, RuleName::WeekOverWeek] {
        let judge = with_rule(name);
        for (data, taken, expected) in [
            (every(HOUR, runs(&[(hours as usize, 100.0)])), vec![24, 160, 190], Some(160)),
            (every(HOUR, (0..hours).map(|hour| 1e4 + f64::from(hour))), vec![24, 160], Some(160)),
            (running_total(hours), vec![24, 160, 190], Some(24)),
            (running_total(hours), vec![1, 160, 167], None),
            (running_total(hours), vec![0, -24], None),
            (dented.clone(), vec![160], None),
        ] {
            let taken: Vec<_> = taken.into_iter().map(ago).collect();
            assert_eq!(choose_snapshot(&judge, &history(&judge, &data), ago(0), &taken), expected.map(ago), "{name}");
        }
    }
}

fn sides() -> impl Strategy<Value = Vec<Group>> {
    let keys = prop::option::weighted(0.99, (0..170).prop_map(|key: i32| key.to_string()));
    prop::collection::btree_map(keys, -40..400i32, 0..150)
        .prop_map(|side| side.into_iter().map(|(key, value)| Group { key, value: value.into(), rows: None }).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_ranking_of_cut_sides_is_true_of_the_whole_ones(current in sides(), earlier in sides()) {
        let [mut now, mut before] = [current.clone(), earlier.clone()].map(|mut side| {
            side.sort_by(|one, other| other.value.abs().total_cmp(&one.value.abs()));
            side.truncate(MOST_GROUPS);
            side
        });
        let contributors = totals("", &now, Some(&before)).contributors;
        for row in &contributors {
            let value = |side: &[Group]| side.iter().find(|group| group.key == row.group).map(|group| group.value);
            let change = value(&current).unwrap_or_default() - value(&earlier).unwrap_or_default();
            let least = row.current - row.previous.unwrap_or_default();
            prop_assert!(change / least >= 1.0 && row.change.is_none_or(|exact| exact == change));
            prop_assert!(row.previous.is_some() || value(&earlier).is_none());
        }
        now.reverse();
        before.reverse();
        prop_assert_eq!(totals("", &now, Some(&before)).contributors, contributors);
        prop_assert_eq!(totals("", &now, Some(&now)).contributors, []);
    }
}

//! Grouping, routing and lineage.

use std::collections::{BTreeMap, BTreeSet};

use proptest::{collection::vec, prelude::*, sample::select};
use tidemark_core::incidents::{Fault, Heard, IncidentState, News, OpenIncident, Symptom, Symptom::*, group};
use tidemark_core::lineage::{Description, Graph, Lineage, Node, NodeKind, name_parts};
use tidemark_core::routing::{Route, Routed, route};
use tidemark_core::{Labels, Severity};

use crate::scenario::*;

const SYMPTOMS: [Symptom; 10] =
    [Broken, Failing, Stale, Short, Surplus, Empty, WrongValues, Measure, AddedColumn, Slow];

fn graph(edges: &[(usize, usize)]) -> Graph {
    let mut graph = Graph::default();
    (0..12).for_each(|_| _ = graph.add_node());
    edges.iter().for_each(|(from, to)| graph.add_edge(*from, *to));
    graph
}

fn fault(id: i64, place: usize, symptom: Symptom, hours: i32) -> Fault {
    let (column, sql, sync, halts) = Default::default();
    let found = START + HOUR * hours;
    Fault { id, symptom, place, column, sql, sync, halts, began: found, found, is_alerting: true }
}

/// Each batch is one commit. Gives each incident's cause with all its faults.
fn incidents(graph: &Graph, batches: impl IntoIterator<Item = Vec<Fault>>) -> BTreeMap<i64, BTreeSet<i64>> {
    let mut open = BTreeMap::<i64, OpenIncident>::new();
    for batch in batches {
        for grouped in group(graph, open.values().cloned().collect(), batch.clone()) {
            let mut faults = Vec::from_iter(grouped.incidents.iter().flat_map(|id| open.remove(id).unwrap().faults));
            faults.extend(batch.iter().filter(|fault| grouped.new_faults.contains(&fault.id)).cloned());
            let id = grouped.incidents.first().copied().unwrap_or(grouped.new_faults[0]);
            open.insert(id, OpenIncident { id, faults, cause: grouped.cause, is_kept_apart: false });
        }
    }
    open.into_values().map(|each| (each.cause, each.faults.iter().map(|fault| fault.id).collect())).collect()
}

fn one_by_one(edges: &[(usize, usize)], faults: impl IntoIterator<Item = Fault>) -> Vec<(i64, Vec<i64>)> {
    let found = incidents(&graph(edges), faults.into_iter().map(|fault| vec![fault]));
    found.into_iter().map(|(cause, all)| (cause, Vec::from_iter(all))).collect()
}

#[test]
fn a_short_load_does_not_explain_a_figure_from_hours_before_it() {
    let (figure, short) = (fault(1, 1, Measure, 0), fault(2, 0, Short, 20));
    assert_eq!(
        one_by_one(&[(0, 1)], [figure.clone(), short.clone()]),
        [(2, vec![1, 2])],
        "a daily check finds it late"
    );
    assert_eq!(one_by_one(&[(0, 1)], [figure, Fault { sync: Some(7), ..short }]), [(1, vec![1]), (2, vec![2])]);
}

#[test]
fn what_could_not_have_caused_a_fault_is_apart_from_it() {
    for (above, below, is_one) in [
        (Stale, Stale, true),
        (Short, Measure, true),
        (Broken, Empty, true),
        (Surplus, Surplus, true),
        (AddedColumn, AddedColumn, true),
        (Slow, Short, false),
        (AddedColumn, Short, false),
        (Stale, Surplus, false),
        (Surplus, Stale, false),
        (Short, Broken, false),
    ] {
        let found = one_by_one(&[(0, 1), (1, 2)], [fault(1, 0, above, 0), fault(2, 2, below, 1)]);
        assert_eq!(found.len() == 1, is_one, "{above:?} and {below:?}");
    }
}

#[test]
fn a_table_below_two_faults_does_not_make_them_one() {
    let faults = [fault(1, 0, Stale, 0), fault(2, 1, Short, 0), fault(3, 2, Short, 1)];
    assert_eq!(one_by_one(&[(0, 2), (1, 2)], faults), [(1, vec![1, 3]), (2, vec![2])]);
}

#[test]
fn only_staleness_reaches_past_three_days() {
    let later = |above, below| one_by_one(&[(0, 1)], [fault(1, 0, above, 0), fault(2, 1, below, 9 * 24)]).len();
    assert_eq!([later(Stale, Stale), later(Stale, Empty), later(Broken, Short), later(Short, Short)], [1, 2, 2, 2]);
    // Nor can a fault explain what was there days before it.
    assert_eq!(one_by_one(&[(0, 1)], [fault(1, 1, Stale, 0), fault(2, 0, Stale, 50)]).len(), 2);
}

#[test]
fn on_one_table_a_later_fault_joins_only_what_explains_it() {
    let column = |id, name: &str, hours| Fault { column: Some(name.to_owned()), ..fault(id, 0, Empty, hours) };
    let measure = |sql: &str| Fault { sql: Some(sql.to_owned()), ..fault(2, 0, Measure, 0) };
    let count = |second| one_by_one(&[], [column(1, "email", 0), second]).len();
    assert_eq!([count(column(2, "phone", 0)), count(measure("count(EMAIL)")), count(fault(2, 0, Surplus, 0))], [1; 3]);
    assert_eq!(
        [count(column(2, "phone", 20)), count(measure("sum(total) country")), count(fault(2, 0, Surplus, 20))],
        [2; 3]
    );
}

#[test]
fn a_failing_test_explains_the_builds_that_stop_at_it() {
    let test = Fault { halts: Some(9), ..fault(2, 1, Surplus, 1) };
    let faults = [fault(1, 9, Failing, 0), test, fault(3, 2, Stale, 30)];
    assert_eq!(one_by_one(&[(9, 1), (9, 2), (1, 2)], faults), [(2, vec![1, 2, 3])]);
}

#[test]
fn a_slow_sync_is_not_the_cause_of_what_came_with_it() {
    let faults = [fault(1, 0, Slow, 0), fault(2, 1, Short, 0)].map(|fault| Fault { sync: Some(7), ..fault });
    assert_eq!(one_by_one(&[(0, 1)], faults), [(2, vec![1, 2])]);
}

#[test]
fn an_incident_that_was_split_off_stays_apart() {
    let open = OpenIncident { id: 1, faults: vec![fault(1, 1, Stale, 0)], cause: 1, is_kept_apart: true };
    let [grouped] = group(&graph(&[(0, 1)]), vec![open], vec![fault(2, 0, Stale, 0)]).try_into().unwrap();
    assert_eq!((grouped.incidents, grouped.new_faults), (vec![], vec![2]));
}

#[test]
fn a_name_that_fits_two_tables_gives_neither() {
    let node = |name: &str| {
        let (parents, labels, sort) = Default::default();
        (
            name.to_owned(),
            Node { kind: NodeKind::Dataset, name: name.to_owned(), table: name_parts(name), parents, labels, sort },
        )
    };
    let nodes = ["db.raw.orders", "db.marts.orders", "s3://lake/orders.parquet"].map(node).into();
    let lineage = Lineage::of(vec![Description { nodes, ..Description::default() }]);
    let found = |name| lineage.table_named(&name_parts(name), |_| true).map(|node| lineage.nodes[node].label());
    assert_eq!(["orders", "other.raw.orders", "parquet"].map(found), [None, None, None]);
    assert_eq!(found("\"RAW\".Orders").unwrap(), "raw.orders");
}

#[test]
fn the_first_rule_that_applies_is_the_last_unless_it_continues() {
    let labels = Labels { owner: Some("Finance".to_owned()), severity: Some(Severity::Urgent), ..Labels::default() };
    let what = Routed { labels: &labels, monitor: "volume", names: [Some("marts.\"Revenue\""), None, None] };
    let to = |id| Route { destinations: vec![id], ..Route::default() };
    let urgent = Route { least_severity: Some(Severity::Urgent), continues: true, ..to(1) };
    let rules = [
        urgent,
        Route { on: Some("raw.*".into()), ..to(2) },
        Route { on: Some("rev*".into()), owner: Some("finance".into()), ..to(3) },
        to(4),
    ];
    assert_eq!(route(None, &rules, &[9], what).destinations, [1, 3]);
    assert_eq!(route(None, &rules[..2], &[9], what).destinations, [1, 9]);
    assert_eq!(route(Some(&[5]), &rules, &[9], what).destinations, [5]);
}

#[test]
fn an_acknowledgement_is_told_at_once_and_growth_after_an_hour() {
    let (heard, anomalies) = (Heard { anomalies: [1].into(), ..Heard::default() }, [1, 2].into());
    let state = IncidentState { anomalies: &anomalies, is_acknowledged: false, remind_every: Some(HOUR * 2) };
    assert_eq!(heard.next(START, state), Some((START + HOUR, News::Grown)));
    assert_eq!(heard.next(START, IncidentState { is_acknowledged: true, ..state }), Some((START, News::Acknowledged)));
    assert_eq!(
        heard.next(START, IncidentState { anomalies: &heard.anomalies, ..state }),
        Some((START + HOUR * 2, News::Reminder))
    );
}

proptest! {
    #![proptest_config(seeded())]

    /// The edges may form cycles.
    #[test]
    fn every_fault_is_in_one_incident_and_unconnected_ones_never_share_it(
        edges in vec((0..6_usize, 0..6_usize), 0..12),
        faults in vec((0..12_usize, select(&SYMPTOMS[..]), 0..100_i32), 1..20),
        batch in 1..6_usize,
    ) {
        let faults = Vec::from_iter(faults.iter().zip(1..).map(|((place, symptom, hours), id)| fault(id, *place, *symptom, *hours)));
        let found = incidents(&graph(&edges), faults.chunks(batch).map(<[_]>::to_vec));
        let mut all = Vec::from_iter(found.values().flatten().copied());
        all.sort_unstable();
        prop_assert_eq!(all, Vec::from_iter(1..=faults.len() as i64));
        for (cause, members) in found {
            prop_assert!(members.contains(&cause));
            let places = BTreeSet::from_iter(members.iter().map(|id| faults[*id as usize - 1].place));
            prop_assert!(places.len() == 1 || places.iter().all(|place| *place < 6));
        }
    }

    #[test]
    fn a_stale_source_is_the_cause_in_whatever_order_its_tables_are_found(
        parents in vec(any::<prop::sample::Index>(), 11),
        order in Just(Vec::from_iter(0..12_usize)).prop_shuffle(),
        batch in 1..13_usize,
    ) {
        let edges = Vec::from_iter(parents.iter().zip(1..).map(|(parent, child)| (parent.index(child), child)));
        let faults = Vec::from_iter(order.iter().map(|place| fault(*place as i64 + 1, *place, Stale, 0)));
        let found = incidents(&graph(&edges), faults.chunks(batch).map(<[_]>::to_vec));
        prop_assert_eq!(found, BTreeMap::from([(1, BTreeSet::from_iter(1..=12))]));
    }

    #[test]
    fn any_nodes_can_be_drawn(edges in vec((0..12_usize, 0..12_usize), 0..30)) {
        let (nodes, forwards) = (Vec::from_iter(0..12), Vec::from_iter(edges.iter().copied().filter(|(from, to)| from < to)));
        prop_assert_eq!(graph(&edges).columns(&nodes).len(), 12);
        let columns = graph(&forwards).columns(&nodes);
        prop_assert!(forwards.iter().all(|(from, to)| columns[*from] < columns[*to]));
    }

    #[test]
    fn someone_is_told_unless_a_list_says_nobody(rules in vec((any::<bool>(), any::<bool>(), 1..5_i64), 0..8)) {
        let rule = |(applies, continues, id): &(bool, bool, i64)| {
            Route { tag: (!applies).then(|| "other".to_owned()), continues: *continues, destinations: vec![*id], ..Route::default() }
        };
        let what = Routed { labels: &Labels::default(), monitor: "volume", names: [None; 3] };
        let told = route(None, &Vec::from_iter(rules.iter().map(rule)), &[9], what).destinations;
        prop_assert_eq!(told[0], rules.iter().find(|(applies, ..)| *applies).map_or(9, |(.., id)| *id));
        prop_assert_eq!(BTreeSet::from_iter(&told).len(), told.len());
    }
}

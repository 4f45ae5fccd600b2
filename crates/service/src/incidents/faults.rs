//! A stored anomaly as grouping sees it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use tidemark_core::{
    Unit,
    incidents::{Fault, Symptom},
    lineage::{NodeKind, name_parts},
};
use tidemark_store::{NamedAnomaly, Subject};

use crate::{
    evaluate::map::{Map, PlaceKind},
    sources::built_ins::{BuiltIn, data_tests},
};

pub fn symptom_of(found: &NamedAnomaly) -> Symptom {
    match BuiltIn::of(&found.monitor_kind) {
        Some(built_in) => (built_in.symptom)(found),
        None if found.group.is_none() && found.anomaly.value.is_none_or(|value| value == 0.0) => Symptom::Short,
        None => Symptom::Measure,
    }
}

/// Stands in for the sync that no loader reported. It is below every real sync's id.
fn load_key(table: &str, at: Timestamp) -> i64 {
    let mut hasher = DefaultHasher::new();
    (name_parts(table).split_last().map(|(_, schema)| schema), (at.as_millisecond() + 500) / 1000).hash(&mut hasher);
    hasher.finish() as i64 | i64::MIN
}

pub fn fault_of(map: &mut Arc<Map>, found: &NamedAnomaly, found_at: Timestamp) -> Fault {
    let (anomaly, place, symptom) = (&found.anomaly, map.place_of(found), symptom_of(found));
    let quiet = anomaly.value.filter(|_| symptom == Symptom::Stale && found.unit == Unit::Seconds);
    let quiet = quiet.and_then(|seconds| SignedDuration::try_from_secs_f64(seconds).ok()).unwrap_or_default();
    // One build covers a whole project, whose lineage says more.
    let is_dbts =
        matches!(map.places[place].kind, PlaceKind::Node(kind) if kind < NodeKind::Source || found.test.is_some());
    let project = found.connection.as_ref().filter(|_| data_tests::halts_builds(found));
    let began = anomaly.at.checked_sub(quiet).unwrap_or(anomaly.at);
    let is_stale_source = !quiet.is_zero() && map.graph.parents(place).is_empty();
    let last_load = found.table.as_ref().filter(|_| is_stale_source).map(|table| load_key(table, began));
    Fault {
        id: anomaly.id.0,
        symptom,
        place,
        column: found.column.clone(),
        sql: match &found.subject {
            Some(Subject::Table { expression, filter, time_column, group_by, .. }) => {
                let others = [filter, time_column, group_by].into_iter().flatten();
                Some(others.fold(expression.clone(), |sql, more| format!("{sql} {more}")))
            }
            _ => None,
        },
        sync: anomaly.sync_id.filter(|_| !is_dbts).map(|sync| sync.0).or(last_load),
        halts: project.map(|name| map.place_of_connection(anomaly.root_id, name)),
        began,
        found: found_at,
        is_alerting: anomaly.status.is_unresolved(),
    }
}

//! What OpenLineage's producers really send.

use super::*;

fn task(run: &str, event_type: &str, at: i64) -> Value {
    from_airflow(lineage_event(run, event_type, minute(at), None), Some("dag"))
}

fn dag_succeeded(task_states: Value) -> Value {
    let mut end = from_airflow(lineage_event("dag", "COMPLETE", minute(9), None), None);
    end["run"]["facets"] = json!({"airflowState": {"tasksState": task_states}});
    end
}

fn outcome(events: &[Value]) -> (SyncStatus, Option<String>) {
    lineage_sync(events).map(|sync| (sync.status, sync.error)).unwrap()
}

#[test]
fn the_later_of_two_names_stands_in_any_order() {
    for (first, last) in [("unknown", "load_parcels"), ("z_draft", "load_parcels"), ("load_parcels", "unknown")] {
        let mut events =
            [lineage_event("a", "START", minute(0), None), lineage_event("a", "COMPLETE", minute(1), None)];
        (events[0]["job"]["name"], events[1]["job"]["name"]) = (first.into(), last.into());
        for _ in 0..2 {
            assert_eq!(lineage_sync(&events).unwrap().connection, "load_parcels", "{first} then {last}");
            events.reverse();
        }
    }
}

#[test]
fn a_task_that_fails_for_good_fails_its_dag_run_by_name() {
    let mut failed = task("try-1", "FAIL", 1);
    failed["run"]["facets"]["errorMessage"] = json!({"message": "No such table"});
    let expected = (SyncStatus::Failed, Some("shop.load: No such table".to_owned()));
    for states in [json!(null), json!({"load": "failed", "clean_up": "success"})] {
        assert_eq!(outcome(&[failed.clone(), dag_succeeded(states)]), expected);
    }
}

#[test]
fn a_dag_runs_own_list_of_tasks_makes_up_for_lost_events() {
    let killed = [dag_succeeded(json!({"load": "failed", "clean_up": "success"}))];
    assert_eq!(outcome(&killed), (SyncStatus::Failed, Some("shop.load failed".to_owned())));
    let retried = [task("try-1", "FAIL", 1), dag_succeeded(json!({"load": "success"}))];
    assert_eq!(outcome(&retried), (SyncStatus::Succeeded, None));
}

#[test]
fn one_run_of_a_mapped_task_does_not_make_good_another() {
    let mapped = |run, event_type, index: i64| {
        let mut event = task(run, event_type, 1);
        event["run"]["facets"]["airflow"] = json!({"taskInstance": {"map_index": index}});
        event
    };
    let mut events =
        vec![mapped("a", "FAIL", 0), mapped("b", "COMPLETE", 1), dag_succeeded(json!({"load": "success"}))];
    assert_eq!(outcome(&events).0, SyncStatus::Failed);
    events.push(mapped("c", "COMPLETE", 0));
    assert_eq!(outcome(&events).0, SyncStatus::Succeeded);
}

#[test]
fn a_query_is_a_step_whose_failure_its_task_may_get_over() {
    let query = |run, event_type, rows| {
        from_integration(lineage_event(run, event_type, minute(1), rows), ("SNOWFLAKE", "QUERY"), Some("try-1"))
    };
    let mut failed = query("q2", "FAIL", None);
    failed["job"]["name"] = "shop.load.query.2".into();
    let events = [query("q1", "COMPLETE", Some(70)), failed, task("try-1", "COMPLETE", 2), dag_succeeded(json!(null))];
    let sync = lineage_sync(&events).unwrap();
    assert_eq!((sync.connection.as_str(), sync.status, sync.rows()), ("shop", SyncStatus::Succeeded, Some(70)));
}

#[test]
fn airflows_backfill_and_dbts_full_refresh_are_backfills() {
    for (facets, is_backfill) in [
        (json!({"airflowDagRun": {"dagRun": {"run_type": "backfill"}}}), true),
        (json!({"airflowDagRun": {"dagRun": {"run_type": "manual"}}}), false),
        (json!({"dbt_run": {"full_refresh": true}}), true),
    ] {
        let mut start = lineage_event("a", "START", minute(0), None);
        start["run"]["facets"] = facets.clone();
        let sync = lineage_sync(&[start, lineage_event("a", "COMPLETE", minute(1), Some(5))]).unwrap();
        assert_eq!(sync.backfill, is_backfill, "{facets}");
    }
}

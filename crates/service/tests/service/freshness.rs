//! Freshness, which alerts on what does not arrive.

use jiff::SignedDuration;
use tidemark_core::{
    Sensitivity,
    report::{Schedule, SyncReport},
};
use tidemark_service::{MonitorPatch, MonitorState, Review};
use tidemark_store::{AnomalyId, Resolution, Status, scratch::Backend};

use crate::{
    syncs::*,
    team::{Team, only},
};

tidemark_store::on_both_databases!(
    a_connection_that_stops_is_late_until_it_loads,
    a_sync_of_no_rows_is_no_load_but_one_with_no_count_is,
    a_declared_schedule_needs_no_history_and_manual_is_never_late,
    a_declared_schedule_that_never_loads_is_late_from_its_first_sync,
    a_usual_weekend_is_not_late,
    history_that_is_still_arriving_is_not_late,
    a_load_that_leaves_the_connection_late_ends_nothing,
    a_higher_sensitivity_moves_the_deadline_at_once,
    dismissed_lateness_stays_quiet_until_a_load,
    undoing_a_dismissal_reopens_it_while_nothing_has_loaded,
);

/// Loads hourly up to hour 47, and is found late at hour 60.
async fn stalled(backend: Backend) -> (Team, AnomalyId) {
    let team = Team::new(backend).await;
    team.report(hourly(0..48, 15_000)).await;
    team.sweep_at(hour(49)).await;
    assert_eq!(team.state("freshness").await, MonitorState::Ok);
    team.sweep_at(hour(60)).await;
    let id = only(team.anomalies("freshness").await).id;
    (team, id)
}

async fn a_connection_that_stops_is_late_until_it_loads(backend: Backend) {
    let (mut team, id) = stalled(backend).await;
    assert_eq!(team.anomaly(id).await.value, Some(13.0 * 3600.0));
    assert_eq!(team.checks("freshness").await.last().unwrap().value, Some(13.0 * 3600.0));
    team.restart().await;
    team.report([failure(hour(61))]).await;
    team.sweep_at(hour(62)).await;
    assert_eq!(only(team.anomalies("freshness").await).status, Status::Open);

    team.report(hourly(63..64, 15_000)).await;
    let anomaly = team.anomaly(id).await;
    assert_eq!((anomaly.ending, anomaly.ended_at), (Some(Resolution::Recovered), Some(hour(63))));
    team.sweep_at(hour(70)).await;
    assert_eq!(team.anomalies("freshness").await.len(), 2);
}

async fn a_sync_of_no_rows_is_no_load_but_one_with_no_count_is(backend: Backend) {
    let team = Team::new(backend).await;
    team.report(hourly(0..48, 15_000).into_iter().flat_map(|sync| [of("crm", sync.clone()), sync])).await;
    for at in 48..51 {
        team.report([load(hour(at), 0), of("crm", with_streams(hour(at), [stream("orders", None)]))]).await;
        team.sweep_at(hour(at)).await;
    }
    let late = only(team.anomalies("freshness").await);
    assert!(late.headline.starts_with("shop "), "{}", late.headline);
    assert_eq!(only(team.anomalies("volume").await).at, hour(48));
}

async fn a_declared_schedule_needs_no_history_and_manual_is_never_late(backend: Backend) {
    let team = Team::new(backend).await;
    let declared = |schedule, sync| SyncReport { schedule: Some(schedule), ..sync };
    team.report(hourly(0..48, 10).into_iter().map(|sync| of("by-hand", declared(Schedule::Manual, sync)))).await;
    team.report([declared(Schedule::EveryMinutes(60), load(hour(47), 10)), of("new", load(hour(47), 10))]).await;
    team.sweep_at(day(30)).await;
    assert!(only(team.anomalies("freshness").await).headline.starts_with("shop "));
}

async fn a_declared_schedule_that_never_loads_is_late_from_its_first_sync(backend: Backend) {
    let team = Team::new(backend).await;
    let empty = |at| SyncReport { schedule: Some(Schedule::EveryMinutes(60)), ..load(hour(at), 0) };
    team.report_one_by_one((0..3).map(empty)).await;
    team.sweep_at(hour(2)).await;
    assert_eq!(team.anomalies("freshness").await, []);
    team.report([empty(3)]).await;
    team.sweep_at(hour(3)).await;
    let id = only(team.anomalies("freshness").await).id;
    let summary = team.service.anomaly_detail(&team.admin, id).await.unwrap().explanation.summary;
    assert!(summary.starts_with("No sync has loaded rows. The first was 3 h ago"), "{summary}");
    team.report([load(hour(4), 10)]).await;
    assert_eq!(team.anomaly(id).await.ending, Some(Resolution::Recovered));
}

async fn a_usual_weekend_is_not_late(backend: Backend) {
    let team = Team::new(backend).await;
    team.report((0..26).filter(|on| on % 7 < 5).map(|on| load(day(on), 1000))).await;
    team.sweep_at(day(28)).await;
    assert_eq!(team.anomalies("freshness").await, []);
    team.sweep_at(day(30)).await;
    assert_eq!(team.state("freshness").await, MonitorState::Alerting);
}

async fn history_that_is_still_arriving_is_not_late(backend: Backend) {
    let team = Team::new(backend).await;
    team.clock.set(day(30));
    for (sync, step) in steady(0..20, 1000).into_iter().zip(1..) {
        team.report([sync]).await;
        // An edit has the next sweep look at every connection.
        let sensitivity = Some(Some(Sensitivity::ALL[step as usize % 3]));
        let patch = MonitorPatch { sensitivity, ..MonitorPatch::default() };
        team.service.update_monitor(&team.admin, "freshness", patch).await.unwrap();
        team.sweep_at(day(30) + SignedDuration::from_secs(5 * step)).await;
    }
    assert_eq!(team.anomalies("freshness").await, []);
    team.sweep_at(day(30) + SignedDuration::from_mins(10)).await;
    assert_eq!(team.state("freshness").await, MonitorState::Alerting);
}

async fn a_load_that_leaves_the_connection_late_ends_nothing(backend: Backend) {
    let (team, _) = stalled(backend).await;
    let without_count = with_streams(hour(48), [stream("orders", None)]);
    for delayed in [without_count, load(hour(48), 15_000), load(hour(49), 15_000)] {
        team.report([delayed]).await;
        team.sweep_at(team.clock.now() + SignedDuration::from_mins(1)).await;
        assert_eq!(only(team.anomalies("freshness").await).status, Status::Open);
    }
}

async fn a_higher_sensitivity_moves_the_deadline_at_once(backend: Backend) {
    let team = Team::new(backend).await;
    team.report(hourly(0..48, 1000)).await;
    team.sweep_at(hour(49)).await;
    assert_eq!(team.rail_count().await, 0);
    let patch = MonitorPatch { sensitivity: Some(Some(Sensitivity::High)), ..MonitorPatch::default() };
    team.service.update_monitor(&team.admin, "freshness", patch).await.unwrap();
    team.sweep_at(hour(49)).await;
    assert_eq!(team.rail_count().await, 1);
}

async fn dismissed_lateness_stays_quiet_until_a_load(backend: Backend) {
    let (team, id) = stalled(backend).await;
    team.review(id, Review::Dismiss).await;
    team.report([failure(hour(61))]).await;
    team.sweep_at(hour(62)).await;
    assert_eq!(only(team.anomalies("freshness").await).status, Status::Dismissed);

    team.report(hourly(63..64, 15_000)).await;
    team.sweep_at(hour(70)).await;
    assert_eq!(team.rail_count().await, 1);
}

async fn undoing_a_dismissal_reopens_it_while_nothing_has_loaded(backend: Backend) {
    let (team, id) = stalled(backend).await;
    team.review(id, Review::Dismiss).await;
    team.report([failure(hour(61))]).await;
    team.review(id, Review::Undo).await;
    assert_eq!(team.anomaly(id).await.status, Status::Open);
    team.report(hourly(62..63, 15_000)).await;
    assert_eq!(team.anomaly(id).await.ending, Some(Resolution::Recovered));
}

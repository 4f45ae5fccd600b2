//! Those who were told of an anomaly end up knowing how it stands.

use tidemark_service::Review;

use super::*;

tidemark_store::on_both_databases!(
    each_new_way_of_alerting_is_told_once_and_starts_nothing,
    some_rows_after_none_are_no_news,
    a_change_under_a_mute_is_told_when_the_mute_ends,
    an_acknowledged_anomaly_that_undo_reopens_is_told_again,
    the_timeline_says_how_the_run_ended,
);

const CHANGED: &str = "anomaly.changed";

async fn each_new_way_of_alerting_is_told_once_and_starts_nothing(backend: Backend) {
    let (team, wires) = wired(backend).await;
    team.bad_load(35, 200).await;
    wires.expect(&team, &[OPENED], 1).await;
    let course: [(i64, &[&str]); 6] =
        [(150, &[]), (0, &[CHANGED]), (100, &[]), (9000, &[CHANGED]), (0, &[]), (1000, &[RESOLVED])];
    for (on, (rows, messages)) in (36..).zip(course) {
        team.report([load(day(on), rows)]).await;
        wires.expect(&team, messages, 0).await;
    }
}

async fn some_rows_after_none_are_no_news(backend: Backend) {
    let (team, wires) = wired(backend).await;
    team.bad_load(35, 0).await;
    team.report([load(day(36), 100)]).await;
    wires.expect(&team, &[OPENED], 1).await;
}

async fn a_change_under_a_mute_is_told_when_the_mute_ends(backend: Backend) {
    let (team, wires) = wired(backend).await;
    team.bad_load(35, 200).await;
    wires.expect(&team, &[OPENED], 1).await;
    mute(&team, "volume", None, Some(MuteSpan::Week)).await;
    team.report([load(day(36), 0)]).await;
    wires.expect(&team, &[], 0).await;
    mute(&team, "volume", None, None).await;
    let told = only(told_of(&team, &wires.hook).await);
    assert_eq!((&told["event"], &told["value"]), (&CHANGED.into(), &0.0.into()));
}

async fn an_acknowledged_anomaly_that_undo_reopens_is_told_again(backend: Backend) {
    let (team, wires) = wired(backend).await;
    let id = team.bad_load(35, 200).await;
    for review in [Review::Acknowledge, Review::Dismiss, Review::Undo] {
        team.review(id, review).await;
    }
    team.report([load(day(36), 1000)]).await;
    wires.expect(&team, &[OPENED, RESOLVED, OPENED, RESOLVED], 1).await;
}

async fn the_timeline_says_how_the_run_ended(backend: Backend) {
    let (team, wires) = wired(backend).await;
    let id = team.bad_load(35, 200).await;
    wires.expect(&team, &[OPENED], 1).await;
    assert_eq!(team.timeline(id).await.last().unwrap(), "The run of Re-sync succeeded");
}

//! Who hears that an anomaly opened or ended, and in how many messages.

use serde_json::json;
use tidemark_service::{OverrideSettings, Review};
use tidemark_store::Status;

use super::*;
use crate::syncs::{failure, hour, hourly};

tidemark_store::on_both_databases!(
    a_lasting_fault_is_told_once_and_so_is_its_end,
    a_new_level_is_told_once_and_ends_as_usual,
    one_request_is_one_message_across_monitors_and_connections,
    one_freshness_sweep_is_one_message,
    the_nearest_list_of_destinations_is_told,
    only_those_who_were_told_hear_the_end,
    every_way_of_closing_is_told_once,
    the_last_word_on_a_deleted_monitor_links_to_a_page_that_stays,
    a_reopened_anomaly_is_told_to_its_end_and_starts_no_second_run,
    a_restart_repeats_nothing_for_an_acknowledged_anomaly,
    an_anomaly_is_not_stored_without_its_message_and_run,
    another_environment_hears_nothing,
);

async fn a_lasting_fault_is_told_once_and_so_is_its_end(backend: Backend) {
    let (team, wires) = wired(backend).await;
    let id = team.bad_load(35, 200).await;
    let (told, stored) = (only(told_of(&team, &wires.hook).await), team.anomaly(id).await);
    let expected = json!({
        "event": OPENED, "id": id, "monitor": "volume", "connection": "shop", "stream": "orders", "at": day(35),
        "value": 200.0, "explanation": stored.summary,
        "url": format!("https://tidemark.example.com/e/production/insights/anomalies/{id}"),
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&told[key], value, "{key}");
    }
    for (key, edge) in [("low", stored.low), ("high", stored.high)] {
        assert!((told[key].as_f64().unwrap() - edge.unwrap()).abs() < 1e-9, "{key}");
    }
    assert!(stored.summary.contains("median") && stored.summary.contains("MAD"), "{}", stored.summary);

    team.report_one_by_one(steady(36..39, 200)).await;
    assert_eq!(heard(&team, &wires.hook).await, NOTHING);
    team.report_one_by_one(steady(39..42, 1000)).await;
    let ended = only(told_of(&team, &wires.hook).await);
    assert_eq!(
        [&ended["event"], &ended["ending"], &ended["url"]],
        [&json!(RESOLVED), &json!("recovered"), &told["url"]]
    );
    let timeline = team.timeline(id).await;
    assert_eq!(timeline.iter().filter(|line| line.starts_with("Delivered")).count(), 2, "{timeline:?}");
}

async fn a_new_level_is_told_once_and_ends_as_usual(backend: Backend) {
    let (team, wires) = wired(backend).await;
    team.bad_load(35, 1750).await;
    wires.expect(&team, &[OPENED], 1).await;
    team.report_one_by_one(steady(36..70, 1750)).await;
    assert_eq!(only(told_of(&team, &wires.hook).await)["ending"], "became_usual");
    wires.expect(&team, &[], 0).await;
}

async fn one_request_is_one_message_across_monitors_and_connections(backend: Backend) {
    let (team, wires) = wired_with_crm(backend).await;
    let failures = [hour(838), hour(839)].map(|at| of("billing", failure(at)));
    team.report([load(day(35), 0), crm_load(35, 0)].into_iter().chain(failures)).await;
    let mut monitors: Vec<_> = told_of(&team, &wires.hook).await.iter().map(|it| it["monitor"].to_string()).collect();
    monitors.sort();
    assert_eq!(monitors, [r#""failures""#, r#""volume""#, r#""volume""#]);

    team.report([load(day(36), 1000), crm_load(36, 1000)]).await;
    assert_eq!(told_of(&team, &wires.hook).await.len(), 2);
}

async fn one_freshness_sweep_is_one_message(backend: Backend) {
    let team = Team::new(backend).await;
    let wires = Wires::to(&team, "freshness").await;
    team.report(["shop", "crm"].iter().flat_map(|name| hourly(0..48, 500).into_iter().map(|sync| of(name, sync))))
        .await;
    team.sweep_at(hour(60)).await;
    assert_eq!(told_of(&team, &wires.hook).await.len(), 2);
    assert_eq!(only(wires.repair.take()).json["connections"], json!(["crm", "shop"]));
    team.sweep_at(hour(90)).await;
    wires.expect(&team, &[], 0).await;
}

async fn the_nearest_list_of_destinations_is_told(backend: Backend) {
    let (team, wires) = wired_with_crm(backend).await;
    let (of_monitor, of_crm) = (Receiver::start().await, Receiver::start().await);
    tell(&team, "volume", vec![webhook(&of_monitor)]).await;
    let own = OverrideSettings { destinations: Some(vec![webhook(&of_crm)]), ..OverrideSettings::default() };
    team.service.override_monitor(&team.admin, "volume", "crm", own).await.unwrap();
    team.report([load(day(35), 0), crm_load(35, 0)]).await;
    assert_eq!(only(told_of(&team, &of_monitor).await)["connection"], "shop");
    assert_eq!(only(told_of(&team, &of_crm).await)["connection"], "crm");
    assert_eq!(heard(&team, &wires.hook).await, NOTHING);

    tell(&team, "failures", Vec::new()).await;
    assert_eq!(team.report([failure(hour(841)), failure(hour(842))]).await.len(), 1);
    assert_eq!(heard(&team, &wires.hook).await, NOTHING, "an empty list does not inherit");
}

async fn only_those_who_were_told_hear_the_end(backend: Backend) {
    let ((team, wires), newcomer) = (wired(backend).await, Receiver::start().await);
    team.bad_load(35, 0).await;
    tell(&team, "volume", vec![webhook(&newcomer)]).await;
    team.report_one_by_one([load(day(36), 0), load(day(37), 1000)]).await;
    assert_eq!(heard(&team, &wires.hook).await, [OPENED, RESOLVED]);
    assert_eq!(heard(&team, &newcomer).await, NOTHING);
}

async fn a_reopened_anomaly_is_told_to_its_end_and_starts_no_second_run(backend: Backend) {
    let (team, wires) = wired(backend).await;
    let id = team.bad_load(35, 0).await;
    wires.expect(&team, &[OPENED], 1).await;
    team.review(id, Review::Dismiss).await;
    wires.expect(&team, &[RESOLVED], 0).await;
    team.review(id, Review::Undo).await;
    wires.expect(&team, &[OPENED], 0).await;
    team.report([load(day(36), 1000)]).await;
    assert_eq!(only(told_of(&team, &wires.hook).await)["ending"], "recovered");
}

async fn the_last_word_on_a_deleted_monitor_links_to_a_page_that_stays(backend: Backend) {
    let (shop, wires) = wired_shop(backend).await;
    check_high(&shop, "30", crate::custom::shop::at(0, 1, 0)).await;
    wires.expect(&shop, &[OPENED], 1).await;
    shop.service.delete_monitor(&shop.admin, "high").await.unwrap();
    let told = only(told_of(&shop, &wires.hook).await);
    assert_eq!(told["url"], "https://tidemark.example.com/e/production/insights/monitors");
}

async fn every_way_of_closing_is_told_once(backend: Backend) {
    let (team, wires) = wired(backend).await;
    let open = async |on_day, rows| {
        let id = team.bad_load(on_day, rows).await;
        assert_eq!(heard(&team, &wires.hook).await, [OPENED]);
        id
    };
    let ending = async || only(told_of(&team, &wires.hook).await)["ending"].clone();

    let id = open(35, 0).await;
    team.review(id, Review::Dismiss).await;
    assert_eq!(ending().await, "dismissed");
    team.review(id, Review::Undo).await;
    assert_eq!(heard(&team, &wires.hook).await, [OPENED]);
    team.review(id, Review::Dismiss).await;
    assert_eq!(ending().await, "dismissed");

    open(36, 0).await;
    team.report([SyncReport { backfill: true, ..load(hour(36 * 24 + 1), 1000) }]).await;
    assert_eq!(ending().await, "repaired");

    team.review(open(37, 5000).await, Review::NewNormal).await;
    assert_eq!(ending().await, "new_normal");

    open(38, 0).await;
    switch(&team, "volume", false).await;
    assert_eq!(ending().await, "switched_off");
}

async fn a_restart_repeats_nothing_for_an_acknowledged_anomaly(backend: Backend) {
    let (mut team, wires) = wired(backend).await;
    let id = team.bad_load(35, 0).await;
    team.review(id, Review::Acknowledge).await;
    wires.expect(&team, &[OPENED], 1).await;
    team.restart().await;
    assert_eq!(team.report([load(day(36), 0)]).await, []);
    wires.expect(&team, &[], 0).await;
    let anomaly = only(team.anomalies("volume").await);
    assert_eq!((anomaly.id, anomaly.status, anomaly.points), (id, Status::Acknowledged, 2));
}

async fn an_anomaly_is_not_stored_without_its_message_and_run(backend: Backend) {
    let (team, wires) = wired(backend).await;
    team.alter_database("ALTER TABLE message_topics RENAME TO away").await;
    team.clock.set(day(35));
    team.service.report_syncs(&team.admin, vec![load(day(35), 0)]).await.unwrap_err();
    team.alter_database("ALTER TABLE away RENAME TO message_topics").await;
    assert_eq!(team.anomalies("volume").await, []);
    wires.expect(&team, &[], 0).await;

    team.bad_load(35, 0).await;
    wires.expect(&team, &[OPENED], 1).await;
}

async fn another_environment_hears_nothing(backend: Backend) {
    let (team, wires) = wired(backend).await;
    let (staging, own) = (team.add_environment("staging").await, Receiver::start().await);
    team.service.set_default_destinations(&staging, vec![webhook(&own)]).await.unwrap();
    team.service.report_syncs(&staging, vec![failure(hour(814)), failure(hour(815))]).await.unwrap();
    assert!(only(told_of(&team, &own).await)["url"].as_str().unwrap().contains("/e/staging/"));
    wires.expect(&team, &[], 0).await;
}

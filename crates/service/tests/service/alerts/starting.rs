//! Who may wire a pipeline, and why one does not start.

use tidemark_core::Sensitivity;
use tidemark_service::Error;
use tidemark_store::{NoRun, Right, RunStatus};

use super::{receiver::Reply, *};
use crate::{custom::shop::patch, team::refusal};

tidemark_store::on_both_databases!(
    wiring_a_pipeline_takes_the_right_to_start_runs,
    a_new_monitor_takes_that_right_too,
    only_a_deployed_pipeline_can_be_chosen,
    a_pipeline_that_is_no_longer_deployed_is_kept_and_not_started,
    out_of_credits_the_alert_still_goes,
    a_refusal_shows_on_the_anomaly_and_starts_no_cool_down,
    a_start_outlives_a_restart,
    a_start_that_a_crash_cut_short_is_not_sent_again,
);

async fn wiring_a_pipeline_takes_the_right_to_start_runs(backend: Backend) {
    let (team, wires) = wired(backend).await;
    let (editor, operator) = (team.person(&team.admin, "editor").await, team.person(&team.admin, "operator").await);
    let other = CallSettings { name: "Rebuild".to_owned(), url: wires.repair.url.clone(), ..CallSettings::default() };
    team.service.create_call(&team.admin, other).await.unwrap();

    let unchanged = MonitorPatch { sensitivity: Some(Some(Sensitivity::Low)), ..starting(resync()) };
    team.service.update_monitor(&editor, "volume", unchanged).await.unwrap();
    team.service.update_monitor(&editor, "volume", telling(Vec::new())).await.unwrap();
    assert_eq!(team.service.monitor(&editor, "volume").await.unwrap().monitor.pipeline_id, Some(wires.pipeline));

    for (monitor, choice, logged) in [
        ("failures", resync(), "pipeline: none → Re-sync"),
        ("volume", PipelineChoice { cooldown_minutes: Some(Some(5)), ..resync() }, "cool-down: none → 5"),
        ("volume", PipelineChoice { each_connection: Some(true), ..resync() }, "connection: false → true"),
        ("volume", PipelineChoice { pipeline: Some(Some("Rebuild".to_owned())), ..resync() }, "Re-sync → Rebuild"),
        ("volume", PipelineChoice { pipeline: Some(None), ..resync() }, "Rebuild → none"),
    ] {
        let with_more = MonitorPatch { enabled: Some(false), ..starting(choice.clone()) };
        let refused = team.service.update_monitor(&editor, monitor, with_more).await;
        assert!(matches!(refused, Err(Error::Forbidden(Right::Runs))), "{choice:?}: {refused:?}");
        assert!(team.service.monitor(&editor, monitor).await.unwrap().monitor.enabled);
        team.service.update_monitor(&operator, monitor, starting(choice)).await.unwrap();
        assert!(team.audit_log().await[0].contains(logged), "{logged}");
    }
}

async fn a_new_monitor_takes_that_right_too(backend: Backend) {
    let (shop, _wires) = wired_shop(backend).await;
    let editor = shop.person(&shop.admin, "editor").await;
    let copy =
        |then_start| MonitorPatch { name: Some("Copy".to_owned()), then_start, ..patch(&gauge(serde_json::json!({}))) };
    assert_eq!(refusal(shop.service.create_monitor(&editor, None, copy(resync())).await), 403);
    let none = PipelineChoice { pipeline: Some(None), ..PipelineChoice::default() };
    assert_eq!(shop.service.create_monitor(&editor, None, copy(none)).await.unwrap().0, "copy");
}

async fn only_a_deployed_pipeline_can_be_chosen(backend: Backend) {
    let (team, wires) = wired(backend).await;
    team.service.remove_call(&team.admin, wires.pipeline).await.unwrap();
    for (choice, field) in [
        (resync(), "pipeline"),
        (PipelineChoice { pipeline: Some(Some("Nothing".to_owned())), ..resync() }, "pipeline"),
        (PipelineChoice { cooldown_minutes: Some(Some(-1)), ..PipelineChoice::default() }, "cooldown_minutes"),
        (PipelineChoice { cooldown_minutes: Some(Some(i64::MAX)), ..PipelineChoice::default() }, "cooldown_minutes"),
    ] {
        let refused = team.service.update_monitor(&team.admin, "failures", starting(choice)).await.unwrap_err();
        assert_eq!(refused.field().unwrap().0, field);
    }
}

async fn a_pipeline_that_is_no_longer_deployed_is_kept_and_not_started(backend: Backend) {
    let (team, wires) = wired(backend).await;
    team.service.remove_call(&team.admin, wires.pipeline).await.unwrap();
    then_start(&team, "volume", resync()).await;
    let id = team.bad_load(35, 0).await;
    wires.expect(&team, &[OPENED], 0).await;
    assert_eq!(team.anomaly(id).await.no_run, Some(NoRun::NotDeployed));
    assert!(team.timeline(id).await.contains(&"Did not start Re-sync: the pipeline is no longer deployed".to_owned()));

    let back = CallSettings { name: "Re-sync".to_owned(), url: wires.repair.url.clone(), ..CallSettings::default() };
    team.service.create_call(&team.admin, back).await.unwrap();
    team.report_one_by_one([load(day(36), 1000), load(day(37), 0)]).await;
    wires.expect(&team, &[RESOLVED, OPENED], 1).await;
}

async fn out_of_credits_the_alert_still_goes(backend: Backend) {
    let (team, wires) = wired(backend).await;
    team.service.set_price(&team.admin, wires.pipeline, 6).await.unwrap();
    team.service.set_budget(&team.admin, Some(11)).await.unwrap();
    team.bad_load(35, 0).await;
    wires.expect(&team, &[OPENED], 1).await;
    team.report([load(day(36), 1000)]).await;
    let id = team.bad_load(37, 0).await;
    wires.expect(&team, &[RESOLVED, OPENED], 0).await;
    assert_eq!(team.anomaly(id).await.no_run, Some(NoRun::OutOfCredits));
    assert_eq!(team.service.credits(&team.admin, None).await.unwrap().spent, 6);
}

async fn a_refusal_shows_on_the_anomaly_and_starts_no_cool_down(backend: Backend) {
    let (team, wires) = wired(backend).await;
    then_start(&team, "volume", PipelineChoice { cooldown_minutes: Some(Some(7 * 24 * 60)), ..resync() }).await;
    wires.repair.reply([Reply::Status(403)]);
    let id = team.bad_load(35, 0).await;
    wires.expect(&team, &[OPENED], 1).await;
    let run = team.service.anomaly(&team.admin, id).await.unwrap().run.unwrap();
    assert!(run.status == RunStatus::Refused && run.error.unwrap().contains("403"));

    team.report_one_by_one([load(day(36), 1000), load(day(37), 0)]).await;
    wires.expect(&team, &[RESOLVED, OPENED], 1).await;
}

async fn a_start_outlives_a_restart(backend: Backend) {
    let (mut team, wires) = wired(backend).await;
    team.bad_load(35, 0).await;
    team.restart().await;
    wires.expect(&team, &[OPENED], 1).await;
    team.restart().await;
    wait(&team, 3600);
    wires.expect(&team, &[], 0).await;
}

async fn a_start_that_a_crash_cut_short_is_not_sent_again(backend: Backend) {
    let (team, wires) = wired(backend).await;
    wires.repair.reply([Reply::Never]);
    let id = team.bad_load(35, 0).await;
    // With no workers nothing extends its lease, so it is as good as dead.
    let dying = team.second_process().await;
    tokio::spawn(async move { dying.work().await });
    wires.repair.next().await;
    wait(&team, 30);
    assert_eq!(wires.news(&team).await.1, 0);
    assert_eq!(team.service.anomaly(&team.admin, id).await.unwrap().run.unwrap().status, RunStatus::Unknown);
}

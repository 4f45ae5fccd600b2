use tidemark_service::CallSettings;
use tidemark_store::{PipelineId, RunStatus, scratch::Backend};

use super::{after, deployed, other_side::OtherSide, output, spent, start};
use crate::team::{Team, only, refusal};

tidemark_store::on_both_databases!(
    masks_keep_the_secrets,
    a_server_error_is_kept_as_the_answer,
    a_call_is_repeated_only_if_it_surely_did_not_arrive
);

const PATH: &str = "/hooks/a-very-secret-part-of-it";

async fn with_call(backend: Backend) -> (Team, OtherSide, PipelineId) {
    let (team, side) = (Team::new(backend).await, OtherSide::new().await);
    let (url, headers) = (format!("{}{PATH}", side.url), vec![("X-Key".to_owned(), "key-123456".to_owned())]);
    let settings = CallSettings { name: "hook".to_owned(), url, headers, ..CallSettings::default() };
    let id = team.service.create_call(&team.admin, settings).await.unwrap();
    (team, side, id)
}

async fn masks_keep_the_secrets(backend: Backend) {
    let (team, side, id) = with_call(backend).await;
    let masked = team.service.call_settings(&team.admin, id).await.unwrap();
    team.service.update_call(&team.admin, id, CallSettings { price: 3, ..masked.clone() }).await.unwrap();
    let stored = team.service.pipelines(&team.admin).await.unwrap();
    let shown = format!("{} {:?} {stored:?} {:?}", masked.url, masked.headers, team.audit_log().await);
    assert!(!shown.contains("very-secret") && !shown.contains("key-123456"), "{shown}");

    let run = after(&team, 0, start(&team, "hook").await).await;
    assert_eq!((run.status, run.cost), (RunStatus::Succeeded, 3));
    assert!(output(&team, run.id).await.contains("queued"));
    let (path, headers, body) = only(side.facts().calls.clone());
    assert_eq!((&*path, &headers["x-key"], &body["pipeline"]), (PATH, &"key-123456".parse().unwrap(), &"hook".into()));

    let moved = CallSettings { url: OtherSide::new().await.url, ..masked };
    assert_eq!(refusal(team.service.update_call(&team.admin, id, moved).await), 422);
    team.service.remove_call(&team.admin, id).await.unwrap();
    assert_eq!(deployed(&team).await, [""; 0]);
}

async fn a_server_error_is_kept_as_the_answer(backend: Backend) {
    let (team, side, _) = with_call(backend).await;
    side.facts().refusing = Some(500);
    let run = after(&team, 0, start(&team, "hook").await).await;
    assert_eq!(output(&team, run.id).await, r#"500 Internal Server Error: {"detail":"not now"}"#);
}

async fn a_call_is_repeated_only_if_it_surely_did_not_arrive(backend: Backend) {
    let (team, side, _) = with_call(backend).await;
    side.facts().refusing = Some(403);
    let refused = after(&team, 0, start(&team, "hook").await).await;
    assert!(refused.status == RunStatus::Refused && refused.error.unwrap().contains("403"));

    side.facts().refusing = Some(429);
    let given_up = start(&team, "hook").await;
    for _ in 0..10 {
        assert_eq!(after(&team, 120, given_up).await.status, RunStatus::Queued);
    }
    assert_eq!((after(&team, 120, given_up).await.status, spent(&team).await), (RunStatus::Refused, 0));

    let late = after(&team, 0, start(&team, "hook").await).await.id;
    side.facts().refusing = None;
    let late = after(&team, 5, late).await;
    assert_eq!((late.status, late.error), (RunStatus::Succeeded, None));

    side.facts().losing_answers = true;
    let unsure = after(&team, 0, start(&team, "hook").await).await.id;
    assert_eq!((after(&team, 600, unsure).await.status, spent(&team).await), (RunStatus::Unknown, 2));
    assert_eq!(side.facts().calls.len(), 2);
}

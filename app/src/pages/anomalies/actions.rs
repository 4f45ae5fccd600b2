//! The buttons that review anomalies, and what they post to.

use leptos::prelude::*;
use tidemark_core::words;
use tidemark_service::{
    ChartedAnomaly, Error, MuteTarget, Review,
    store::{AnomalyId, Right, Status},
};

use crate::{
    pages::monitors::{MuteRequest, mute_menu},
    ui::{action_form, hidden},
    web::{Fields, PageResult, Visit},
};

pub fn review_path(visit: &Visit) -> String {
    visit.path("/insights/anomalies/review")
}

pub fn review_button(review: Review, label: &'static str) -> AnyView {
    let title = match review {
        Review::Acknowledge => "Say that you are on it",
        Review::Dismiss => "Close it, and leave its points out of what is usual",
        Review::NewNormal => "Close it, and have the baseline follow the new level",
        Review::Undo => "Take the last review back",
    };
    view! { <button name="review" value=review.as_str() title=title>{label}</button> }.into_any()
}

pub fn buttons(visit: &Visit, ChartedAnomaly { found, mute, .. }: &ChartedAnomaly) -> AnyView {
    let button = |review: &Review| {
        let label = match (review, found.anomaly.status) {
            (Review::Undo, Status::Acknowledged) => "Unacknowledge",
            _ => review.label(),
        };
        review_button(*review, label)
    };
    let buttons = Review::ALL.iter().filter(|review| review.applies_to(found)).map(button).collect_view();
    let mute = (found.anomaly.status.is_unresolved() || mute.is_some())
        .then(|| mute_menu(visit, found.connection.as_deref(), *mute));
    action_form(visit, Right::Review, review_path(visit), (hidden("id", found.anomaly.id), buttons, mute))
}

pub async fn review(visit: Visit, form: Fields) -> PageResult {
    visit.access().require(Right::Review)?;
    let ids: Result<Vec<AnomalyId>, _> = form.all("id").map(str::parse).collect();
    let ids = ids
        .ok()
        .filter(|ids| !ids.is_empty())
        .ok_or_else(|| Error::invalid("id", "Tick at least one anomaly first."))?;
    if form.has("mute") {
        let request = MuteRequest::read(&form)?;
        let target = MuteTarget::Anomalies { ids, all_connections: request.all_connections };
        visit.service().mute(visit.access(), target, request.span).await?;
        return visit.back(&form, &request.notice());
    }
    let review = form.required("review")?;
    let reviewed = visit.service().review(visit.access(), &ids, review).await?;
    let done = match review {
        Review::Acknowledge => "Acknowledged",
        Review::Dismiss => "Marked as not an anomaly",
        Review::NewNormal => "Accepted as the new normal",
        Review::Undo => "Undone",
    };
    match ids.len() {
        1 => visit.back(&form, &format!("{done}.")),
        ticked => visit.back(&form, &format!("{done}: {reviewed} of {} ticked.", words::number(ticked as f64))),
    }
}

//! How to send the first report.

use jiff::{SignedDuration, Timestamp};
use leptos::prelude::*;
use tidemark_service::store::Right;

use crate::{
    ui::{Icon, Tone, banner, card, copyable, empty, link, missing_right, page_header, shell::Section},
    web::{PageResult, Visit},
};

fn curl(visit: &Visit, token: &str) -> String {
    let url = visit.service().link_to(&format!("/api/v1/environments/{}/syncs", visit.environment()));
    let finished = Timestamp::from_second(visit.now().as_second() / 60 * 60).unwrap_or(visit.now());
    let started = finished - SignedDuration::from_mins(4);
    format!(
        r#"curl {url} \
  -H "Authorization: Bearer {token}" \
  -H "Content-Type: application/json" \
  -d '{{"id": "run-1", "connection": "shop", "status": "succeeded",
       "started_at": "{started}", "finished_at": "{finished}",
       "streams": [{{"name": "orders", "rows": 12480}}]}}'"#
    )
}

fn token_button(visit: &Visit) -> AnyView {
    let lack = visit.lacks(Right::Manage);
    view! {
        <form method="post" action=visit.path("/connect")>
            <button class="primary" disabled=lack.is_some()>"Create a token and fill it in"</button>
        </form>
        {missing_right(lack)}
    }
    .into_any()
}

/// The empty state of an environment that has had no report.
pub fn first_report(visit: &Visit) -> AnyView {
    let advice = view! {
        <p>"Have your loader report each sync. Its connection and streams appear with the first report, with six monitors on."</p>
        {copyable(curl(visit, "$TIDEMARK_TOKEN"))}
        {token_button(visit)}
    };
    empty(Icon::Plug, "Report your first sync", advice)
}

pub async fn page(visit: Visit) -> PageResult {
    show(&visit, None).await
}

pub async fn with_token(visit: Visit) -> PageResult {
    let token = visit.service().create_token(visit.access(), "Sync reports", "reporter").await?;
    show(&visit, Some(token)).await
}

async fn show(visit: &Visit, token: Option<String>) -> PageResult {
    visit.access().require(Right::View)?;
    let content = move |visit: &Visit| {
        let connections = visit.path(Section::Connections.path());
        let recipe = view! {
            <div class="padded flow">
                <p>"Send this at the end of each sync. Sending one twice does no harm, and past syncs teach the monitors at once."</p>
                {copyable(curl(visit, token.as_deref().unwrap_or("$TIDEMARK_TOKEN")))}
                {match token {
                    Some(_) => banner(Tone::Info, Icon::Lock, "This token can only report syncs. Copy it now: it is not shown again."),
                    None => token_button(visit),
                }}
                <p>"The connection then appears under " {link(connections.clone(), "Connections")} "."</p>
            </div>
        };
        (
            page_header(Some(("Connections", connections)), "Add a connection", ()),
            card("Report a sync over HTTP", (), recipe),
        )
            .into_any()
    };
    visit.page(Section::Connections, "Add a connection", content).await
}

use std::collections::BTreeSet;

use leptos::prelude::*;
use tidemark_service::{Chart, CustomSummary, MonitorState, MonitorStatus, Ownership, Right, Standing};

use super::{
    bulk,
    custom::{purpose, trend_words},
    monitor_path,
    response::Responses,
};
use crate::{
    charts::{self, Size},
    pages::labels,
    ui::{
        CollectAny, Icon, capitalized, card, choice, empty, further_reason, link_button, moment, page_header, pager,
        relative, shell::Section, standing_badge,
    },
    web::{PageResult, Visit},
};

const CUSTOM_PER_PAGE: usize = 25;

struct Row {
    status: MonitorStatus,
    chart: Chart,
    custom: Option<CustomSummary>,
}

pub async fn page(visit: Visit) -> PageResult {
    let (service, access) = (visit.service(), visit.access());
    let (mut all, ownership) = (service.monitors(access).await?, service.ownership(access).await?);
    let has_custom = all.iter().any(|status| status.monitor.built_in.is_none());
    let (find, table) = (visit.query().get("find").trim().to_lowercase(), visit.query().given("table"));
    let (state, wanted) = (visit.query().optional::<MonitorState>("state")?, labels::filter(&visit)?);
    all.retain(|MonitorStatus { monitor, standing, .. }| {
        let own_table = ownership.tables.get(&monitor.id);
        [Some(&monitor.name), own_table].into_iter().flatten().any(|name| name.to_lowercase().contains(&find))
            && table.is_none_or(|table| own_table.is_some_and(|own| own == table))
            && state.is_none_or(|state| state == standing.state)
            && wanted.admits(&ownership.of_monitor(monitor.id))
    });
    let (built_in, mut custom): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|status| status.monitor.built_in.is_some());
    custom.sort_by_cached_key(|status| (status.standing.state, status.monitor.name.to_lowercase()));
    let skipped: usize = visit.query().get("after").parse().unwrap_or(0);
    let next = Some(skipped.saturating_add(CUSTOM_PER_PAGE)).filter(|next| *next < custom.len());

    let shown = built_in.into_iter().chain(custom.into_iter().skip(skipped).take(CUSTOM_PER_PAGE));
    let shown = futures::future::try_join_all(shown.map(async |status| {
        let (chart, custom) =
            (service.monitor_chart(access, &status).await?, service.custom_summary(access, &status.monitor).await?);
        Ok::<_, tidemark_service::Error>(Row { status, chart, custom })
    }));
    let (custom, built_in): (Vec<_>, Vec<_>) = shown.await?.into_iter().partition(|row| row.custom.is_some());

    let (responses, windows) = (Responses::load(&visit).await?, service.maintenance_windows(access).await?);

    let content = move |visit: &Visit| {
        let new = |primary| link_button(visit, Right::EditMonitors, monitor_path(visit, "new"), "New monitor", primary);
        let custom = match (has_custom, custom.is_empty()) {
            (true, false) => (bulk::bar(visit), rows(visit, &custom, &responses, &ownership)).into_any(),
            (true, true) => view! { <p class="padded muted">"No custom monitor matches."</p> }.into_any(),
            (false, _) => {
                let advice = view! { <p>"Watch any number in your warehouse, such as orders with no customer, or revenue today against usual."</p> {new(false)} };
                empty(Icon::Insights, "No custom monitors yet", advice)
            }
        };
        view! {
            {page_header(None, "Monitors", new(true))}
            {has_custom.then(|| filters(visit, &ownership))}
            <div id="monitors" class="flow" data-live>
                {crate::pages::settings::maintenance::banners(visit, &windows)}
                {(!built_in.is_empty()).then(|| card("Built in", view! { <span class="muted">"On for every connection and every watched table"</span> }, rows(visit, &built_in, &responses, &ownership)))}
                {card("Custom", (), custom)}
                {pager(visit, &visit.path(Section::Monitors.path()), next)}
            </div>
        }
        .into_any()
    };
    visit.page(Section::Monitors, "Monitors", content).await
}

fn filters(visit: &Visit, ownership: &Ownership) -> AnyView {
    let query = visit.query();
    let tables = BTreeSet::from_iter(ownership.tables.values()).into_iter().map(|table| choice(table, table));
    let states = MonitorState::ALL.iter().map(|state| choice(state, state.label()));
    view! {
        <div class="toolbar">
            <form class="filters" role="search" data-applies-itself>
                {query.field("find", "Find a monitor").placeholder("Find a monitor").input("search")}
                {query.field("table", "Table").select([choice("", "All tables")].into_iter().chain(tables))}
                {query.field("state", "State").select([choice("", "Any state")].into_iter().chain(states))}
                {labels::filters(visit, ownership)}
                <button>"Filter"</button>
            </form>
        </div>
    }
    .into_any()
}

fn rows(visit: &Visit, monitors: &[Row], responses: &Responses, ownership: &Ownership) -> AnyView {
    let row = |Row { status, chart, custom }: &Row| {
        let MonitorStatus { monitor, standing, .. } = status;
        let (labels, is_managed) = (ownership.of_monitor(monitor.id), ownership.managed.contains(&monitor.id));
        let built_in = monitor.built_in.map(|built_in| capitalized(built_in.alerts_when));
        let custom_purpose =
            custom.as_ref().map(|custom| format!("{}, checked {}", purpose(custom), custom.cadence.describe()));
        view! {
            <li data-testid="monitor">
                {custom.is_some().then(|| bulk::tick(visit, monitor))}
                <div class="about">
                    <a class="headline" href=monitor_path(visit, &monitor.slug)>{monitor.name.clone()}</a>
                    <p class="muted">{built_in.or(custom_purpose)}</p>
                    {(is_managed || !labels.is_empty()).then(|| view! {
                        <p class="meta">{labels::parts(&labels)} {is_managed.then(|| view! { <span class="tag">"Managed by code"</span> })}</p>
                    })}
                    {monitor.enabled.then(|| responses.gaps(visit, status))}
                </div>
                <div class="about">
                    <p class="meta">
                        {standing_badge(standing)}
                        {custom.as_ref().and_then(|custom| trend_words(custom, standing.state)).unwrap_or_else(|| counts(status).into_any())}
                    </p>
                    <p class="muted reason">{reason(visit, standing)}</p>
                </div>
                <div class="muted when">{standing.checked_at.map(|at| ("Checked ", relative(visit, at.min(visit.now()))))}</div>
                <div class="picture">{charts::draw(chart, Size::Small, visit.zone(), None)}</div>
            </li>
        }
    };
    view! { <ul class="monitors">{monitors.iter().map(row).collect_any()}</ul> }.into_any()
}

/// "1 alerting · 4 OK"
pub fn counts(status: &MonitorStatus) -> String {
    let mut parts = Vec::new();
    for (state, &count) in &status.connections {
        match state {
            MonitorState::Ok => parts
                .extend([(status.unhealthy, "not healthy".to_owned()), (count - status.unhealthy, "OK".to_owned())]),
            _ => parts.push((count, state.label().to_lowercase())),
        }
    }
    let parts = parts.into_iter().filter(|(count, _)| *count > 0);
    parts.map(|(count, words)| format!("{count} {words}")).collect::<Vec<_>>().join(" · ")
}

pub fn reason(visit: &Visit, standing: &Standing) -> AnyView {
    match standing.mute.filter(|_| standing.state == MonitorState::Muted) {
        Some(mute) => ("Until ", moment(visit, mute.until)).into_any(),
        None => further_reason(standing).into_any(),
    }
}

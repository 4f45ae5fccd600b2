use leptos::prelude::*;
use tidemark_service::{BuiltIn, Chart, MonitorState, MonitorStatus, Standing};

use super::monitor_path;
use crate::{
    charts::{self, Size},
    ui::{capitalized, card, moment, page_header, relative, shell::Section, state_badge},
    web::{PageResult, Visit},
};

pub async fn page(visit: Visit) -> PageResult {
    let mut monitors = Vec::new();
    for status in visit.service().monitors(visit.access()).await? {
        monitors.push((visit.service().monitor_chart(visit.access(), &status).await?, status));
    }
    let content = move |visit: &Visit| {
        view! {
            {page_header(None, "Monitors", ())}
            <div id="monitors" class="flow" data-live>
                {card("Built in", view! { <span class="muted">"On for every connection from its first report"</span> }, rows(visit, &monitors))}
            </div>
        }
        .into_any()
    };
    visit.page(Section::Monitors, "Monitors", content).await
}

fn rows(visit: &Visit, monitors: &[(Chart, MonitorStatus)]) -> AnyView {
    let row = |(chart, status): &(Chart, MonitorStatus)| {
        let MonitorStatus { monitor, standing, .. } = status;
        let purpose = BuiltIn::of(monitor.kind).map(|built_in| capitalized(built_in.alerts_when));
        view! {
            <li data-testid="monitor">
                <div class="about">
                    <a class="headline" href=monitor_path(visit, &monitor.slug)>{monitor.name.clone()}</a>
                    <p class="muted">{purpose}</p>
                </div>
                <div class="about">
                    <p class="meta">{state_badge(standing.state)} <span>{counts(status)}</span></p>
                    <p class="muted">{reason(visit, standing)}</p>
                </div>
                <div class="muted when">{standing.checked_at.map(|at| ("Checked ", relative(visit, at)))}</div>
                <div class="picture">{charts::draw(chart, Size::Small, visit.zone(), None)}</div>
            </li>
        }
    };
    view! { <ul class="monitors">{monitors.iter().map(row).collect_view()}</ul> }.into_any()
}

/// "1 alerting · 4 OK"
pub fn counts(status: &MonitorStatus) -> String {
    let count = |(state, count): (MonitorState, usize)| match state {
        MonitorState::Ok => format!("{count} OK"),
        _ => format!("{count} {}", state.label().to_lowercase()),
    };
    status.connection_counts().into_iter().map(count).collect::<Vec<_>>().join(" · ")
}

pub fn reason(visit: &Visit, standing: &Standing) -> AnyView {
    match standing.mute.filter(|_| standing.state == MonitorState::Muted) {
        Some(mute) => ("Until ", moment(visit, mute.until)).into_any(),
        None => standing.reason.clone().into_any(),
    }
}

//! A custom monitor's page.

use leptos::prelude::*;
use tidemark_core::{Verdict, words::Figures};
use tidemark_service::{
    AnomalyQuery, Change, Chart, CustomOverview, CustomSummary, Labelled, MonitorPatch, MonitorState, MonitorStatus,
    MonitorView, Paging, PastCheck, Right, Unit,
};

use super::{groups, monitor_path, mute::mute_form, mute_banner, response::Responses};
use crate::{
    charts::{self, Size},
    pages::labels,
    pages::{anomalies, queries::query_path},
    ui::{
        Icon, Tone, action_form, banner, capitalized, card, empty, facts, link, link_button, menu, moment, page_header,
        relative, shell::Section, standing_badge, state_badge, table,
    },
    web::{Fields, PageResult, Question, Visit},
};

const RECENT_ANOMALIES: usize = 5;

pub async fn show(visit: &Visit, status: MonitorStatus, summary: CustomSummary) -> PageResult {
    let (service, access, slug) = (visit.service(), visit.access(), &status.monitor.slug);
    let overview = service.custom_overview(access, slug).await?;
    let query = AnomalyQuery { monitor: Some(slug.clone()), ..AnomalyQuery::default() };
    let recent = service.charted_anomalies(access, &query, Paging::first(RECENT_ANOMALIES)).await?.items;
    let responses = Responses::load(visit).await?;
    let groups = match summary.spec.group_by.clone() {
        Some(by) => Some((by, groups::load(visit, slug).await?)),
        None => None,
    };
    let (title, labels) = (status.monitor.name.clone(), labels::load(visit, Labelled::Monitor(slug.clone())).await?);
    let content = move |visit: &Visit| {
        let MonitorStatus { monitor, standing, .. } = &status;
        let all =
            link(visit.path(&format!("{}?status=all&monitor={}", Section::Anomalies.path(), monitor.slug)), "See all");
        let history = match &overview.chart {
            Chart::Values(checks, ..) if checks.iter().any(|check| check.value.is_some()) => {
                view! { <div class="padded">{charts::draw(&overview.chart, Size::Large, visit.zone(), None)}</div> }
                    .into_any()
            }
            _ => empty(Icon::Clock, "No value yet", view! { <p>"Each check adds a point here."</p> }),
        };
        view! {
            <div id="custom-monitor" class="flow" data-live>
                {page_header(Some(("Monitors", visit.path(Section::Monitors.path()))), &monitor.name, actions(visit, &status))}
                <p class="meta">
                    {standing_badge(standing)}
                    <span class="part">{purpose(&summary)}</span>
                    {labels(visit)}
                    {standing.reason.clone().filter(|_| standing.state == MonitorState::Learning).or_else(|| recovery(&summary)).map(|reason| view! { <span class="part">{reason}</span> })}
                </p>
                {notices(visit, &status, &summary)}
                {match &groups {
                    Some((by, groups)) => groups::card(visit, &monitor.slug, by, groups),
                    None => card("Last 30 days", trend_words(&summary, standing.state), history),
                }}
                {(!recent.is_empty()).then(|| card("Recent anomalies", all, anomalies::rows(visit, &recent)))}
                <div class="columns even">
                    {(groups.is_none() || !overview.checks.is_empty()).then(|| checks_card(visit, &overview.checks, summary.unit))}
                    {definition_card(visit, monitor, &summary, &overview, &responses)}
                </div>
            </div>
        }
        .into_any()
    };
    visit.page(Section::Monitors, &title, content).await
}

/// Why an anomaly is still open after a healthy check.
fn recovery(CustomSummary { healthy_checks, spec, .. }: &CustomSummary) -> Option<String> {
    match (*healthy_checks, spec.recover_after.unwrap_or(1)) {
        (0, _) => None,
        (have, need) if have < need => Some(format!("Recovering: {have} of {need} healthy checks")),
        _ => Some("Recovering: it ends after an hour of healthy checks".to_owned()),
    }
}

pub fn purpose(summary: &CustomSummary) -> String {
    capitalized(summary.rule.behaviour())
}

/// A monitor that cannot judge its value shows no forecast for it.
pub fn trend_words(summary: &CustomSummary, state: MonitorState) -> Option<AnyView> {
    let trend = summary.trend.filter(|_| !matches!(state, MonitorState::Learning | MonitorState::NoData))?;
    Some(view! { <span class="muted" data-testid="trend">"Trend: " {trend.describe()}</span> }.into_any())
}

fn actions(visit: &Visit, MonitorStatus { monitor, standing, .. }: &MonitorStatus) -> AnyView {
    let path = monitor_path(visit, &monitor.slug);
    let post =
        |action: &str, buttons: AnyView| action_form(visit, Right::EditMonitors, format!("{path}/{action}"), buttons);
    let locked = visit.lacks_to_edit(Right::EditMonitors);
    let switch = view! {
        <button name="enabled" disabled=locked.is_some() title=locked value=(!monitor.enabled).to_string()>{if monitor.enabled { "Switch off" } else { "Switch on" }}</button>
    };
    let delete = view! {
        <p class="heading">"Its history and anomalies go with it."</p>
        <form method="post" action=format!("{path}/delete")><button class="danger">"Delete for good"</button></form>
    };
    view! {
        {monitor.enabled.then(|| post("run", view! { <button>"Run now"</button> }.into_any()))}
        {mute_form(visit, &monitor.slug, None, false, standing.mute)}
        {post("switch", switch.into_any())}
        {link_button(visit, Right::EditMonitors, format!("{}?copy={}", monitor_path(visit, "new"), monitor.slug), "Copy", false)}
        {match visit.lacks_to_edit(Right::EditMonitors) {
            None => menu("Delete".into_any(), delete.into_any()),
            Some(lack) => view! { <button disabled title=lack>"Delete"</button> }.into_any(),
        }}
        {link_button(visit, Right::EditMonitors, format!("{path}/edit"), "Edit", visit.lacks_to_edit(Right::EditMonitors).is_none())}
    }
    .into_any()
}

fn notices(visit: &Visit, MonitorStatus { standing, .. }: &MonitorStatus, summary: &CustomSummary) -> AnyView {
    let reason = view! { <p class="verbatim">{standing.reason.clone()}</p> };
    let trouble = match standing.state {
        MonitorState::Error => Some(banner(Tone::Bad, Icon::Cross, reason)),
        MonitorState::Paused => Some(banner(Tone::Warn, Icon::Pause, reason)),
        MonitorState::NoData => Some(banner(Tone::Quiet, Icon::Dashed, reason)),
        _ => None,
    };
    let waiting = summary.waiting_since.map(|since| {
        banner(
            Tone::Quiet,
            Icon::Clock,
            (
                "Another process has held the warehouse's file since ",
                moment(visit, since),
                ". The check is waiting for it.",
            ),
        )
    });
    let replaying = summary
        .replaying
        .then(|| banner(Tone::Info, Icon::Clock, "The past is being replayed, and becomes its baseline."));
    let lacking = summary
        .history_note
        .clone()
        .map(|note| banner(Tone::Warn, Icon::Alert, view! { <p class="verbatim">{note}</p> }));
    (
        trouble,
        waiting,
        replaying,
        lacking,
        mute_banner(visit, standing.mute),
        crate::ui::missing_right(visit.lacks(Right::EditMonitors)),
    )
        .into_any()
}

fn checks_card(visit: &Visit, checks: &[PastCheck], unit: Unit) -> AnyView {
    let row = |PastCheck { check, error }: &PastCheck| {
        let state = match (check.verdict, error) {
            (_, Some(_)) => MonitorState::Error,
            (Verdict::Ok, _) => MonitorState::Ok,
            (Verdict::Alerting, _) => MonitorState::Alerting,
            (Verdict::Learning, _) => MonitorState::Learning,
            (Verdict::NoData, _) => MonitorState::NoData,
        };
        let figures = Figures::new(check.value, check.low, check.high, unit);
        let expected = figures.range();
        view! {
            <tr>
                <td class="tight">{moment(visit, check.at)}</td>
                <td class="tight">{state_badge(state)}</td>
                <td class="number">{figures.value.unwrap_or("–".to_owned())}</td>
                <td class="muted">{error.clone().or(expected)}</td>
            </tr>
        }
    };
    match checks.is_empty() {
        true => card("Latest checks", (), view! { <p class="padded muted">"The first check is on its way."</p> }),
        false => card(
            "Latest checks",
            (),
            table("Latest checks", &["When", "Result", "#Value", "Expected"], checks.iter().map(row)),
        ),
    }
}

fn definition_card(
    visit: &Visit,
    monitor: &MonitorView,
    summary: &CustomSummary,
    overview: &CustomOverview,
    responses: &Responses,
) -> AnyView {
    let CustomSummary { cadence, query, spec, next_check_at, .. } = summary;
    let query = query.zip(spec.query.as_ref()).map(|(query, name)| link(query_path(visit, query), name));
    let cadence = capitalized(cadence.describe())
        + &spec.after_connection.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
    let dimensions: Vec<_> = spec.dimensions.iter().map(|dimension| dimension.name.as_str()).collect();
    let all = facts(vec![
        ("Warehouse", Some(overview.warehouse.clone().into_any())),
        ("Saved query", query),
        ("Column", spec.column.clone().map(IntoAny::into_any)),
        ("Split by", spec.group_by.clone().map(IntoAny::into_any)),
        ("Least group size", spec.least_group_size.map(|size| tidemark_core::words::exact(size).into_any())),
        ("New groups", spec.alert_on_new_group.then(|| "Alert".into_any())),
        (
            "Unit",
            Some(
                format!("{}{}", capitalized(summary.unit), if spec.unit.is_none() { " (guessed)" } else { "" })
                    .into_any(),
            ),
        ),
        ("Checked", Some(cadence.into_any())),
        (
            "Recovers after",
            spec.recover_after.filter(|checks| *checks > 1).map(|checks| format!("{checks} healthy checks").into_any()),
        ),
        ("Next check", next_check_at.map(|at| relative(visit, at))),
        (
            "Read this month",
            (summary.bytes_read > 0).then(|| tidemark_core::words::bytes(summary.bytes_read).into_any()),
        ),
        ("Drills down by", (!dimensions.is_empty()).then(|| dimensions.join(", ").into_any())),
        ("Tells", Some(responses.told(visit, monitor.destinations.as_deref()))),
        ("Then starts", responses.pipeline_link(visit, monitor)),
    ]);
    card(
        "Definition",
        (),
        view! { <div class="padded flow">{all} <pre class="output" tabindex="0">{overview.sql.clone()}</pre></div> },
    )
}

pub async fn run_now(visit: Visit, form: Fields) -> PageResult {
    let ran = visit.service().run_now(visit.access(), visit.param("slug")).await?;
    visit.back(&form, &ran.to_string())
}

pub async fn switch(visit: Visit, form: Fields) -> PageResult {
    let enabled = form.required("enabled")?;
    let change = Change::Switch { slug: visit.param("slug"), connection: None, enabled: Some(enabled) };
    let (title, yes) =
        if enabled { ("Switch it on?", "Yes, switch on") } else { ("Switch it off?", "Yes, switch off") };
    let question = Question::new(Section::Monitors, title.to_owned(), yes);
    if let Some(page) = visit.ask_about(&form, Right::EditMonitors, &[change], question).await? {
        return Ok(page);
    }
    let patch = MonitorPatch { enabled: Some(enabled), ..MonitorPatch::default() };
    visit.service().update_monitor(visit.access(), visit.param("slug"), patch).await?;
    visit.back(&form, if enabled { "Switched on." } else { "Switched off." })
}

pub async fn delete(visit: Visit) -> PageResult {
    visit.service().delete_monitor(visit.access(), visit.param("slug")).await?;
    visit.done(&visit.path(Section::Monitors.path()), "Deleted.")
}

use leptos::prelude::*;
use tidemark_core::drill_down::{DrillDown, Ranking};

use crate::{
    charts,
    ui::{self, moment},
    web::Visit,
};

pub fn card(visit: &Visit, DrillDown { compared_at, rankings }: &DrillDown) -> AnyView {
    let compared = match compared_at {
        Some(at) => ("Compared with ", moment(visit, *at)).into_any(),
        None => "No comparable earlier side, so these are the largest groups now".into_any(),
    };
    let ranking = |Ranking { dimension, contributors, groups, error }: &Ranking| {
        let content = match (error, contributors.is_empty()) {
            (Some(error), _) => view! { <p class="error">{error.clone()}</p> }.into_any(),
            (None, true) => view! { <p class="muted">"No group stands out."</p> }.into_any(),
            (None, false) => charts::contributors(contributors),
        };
        let of = (*groups > contributors.len()).then(|| format!(" top {} of {groups} groups", contributors.len()));
        view! { <div class="padded ranking"><h3>"By " {dimension.clone()} <small>{of}</small></h3> {content}</div> }
    };
    ui::card("Drill-down", view! { <span class="muted">{compared}</span> }, rankings.iter().map(ranking).collect_view())
}

use axum::{Json, Router, routing::get};
use serde::Deserialize;
use serde_json::{Value, json};
use tidemark_service::{Service, Usage, UsedBy};

use super::{
    problem::Answer,
    request::{Body, Caller, present},
};

pub fn routes() -> Router<Service> {
    Router::new().route("/credits", get(read).patch(change))
}

async fn read(caller: Caller) -> Answer<Json<Value>> {
    let credits = caller.service.credits(&caller.access, caller.query::<String>("month")?.as_deref()).await?;
    let (mut monitors, mut pipelines) = (Vec::new(), Vec::new());
    for Usage { by, name, times, credits, .. } in credits.uses {
        match by {
            UsedBy::Monitor(slug) => {
                monitors.push(json!({ "slug": slug, "name": name, "checks": times, "credits": credits }))
            }
            UsedBy::Pipeline(id) => {
                pipelines.push(json!({ "id": id, "name": name, "runs": times, "credits": credits }))
            }
        }
    }
    let months: Vec<_> =
        credits.months.iter().map(|(month, spent)| json!({ "month": month, "spent": spent })).collect();
    Ok(Json(json!({
        "month": credits.month,
        "budget": credits.budget,
        "spent": credits.spent,
        "renews_at": credits.renews_at,
        "monitors": monitors,
        "pipelines": pipelines,
        "elsewhere": credits.elsewhere,
        "months": months,
    })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Changes {
    /// Null removes it.
    #[serde(default, deserialize_with = "present")]
    budget: Option<Option<i64>>,
}

async fn change(caller: Caller, body: Body) -> Answer<Json<Value>> {
    caller.access.require_organization()?;
    if let Some(budget) = body.json::<Changes>()?.budget {
        caller.service.set_budget(&caller.access, budget).await?;
    }
    read(caller).await
}

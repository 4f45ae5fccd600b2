use std::collections::BTreeMap;

use axum::{Json, Router, routing::get};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tidemark_core::Sensitivity;
use tidemark_service::{BuiltIn, MonitorPatch, MonitorState, MonitorStatus, Service, store::Right};

use super::{
    problem::Answer,
    request::{Body, Caller, List, present},
};

pub fn routes() -> Router<Service> {
    Router::new().route("/monitors", get(list)).route("/monitors/{slug}", get(one).patch(change))
}

#[derive(Serialize)]
struct Monitor {
    slug: String,
    name: String,
    built_in: bool,
    state: MonitorState,
    reason: Option<String>,
    checked_at: Option<Timestamp>,
    enabled: bool,
    /// What applies, whether its own or the environment's. Null where it has no range.
    sensitivity: Option<Sensitivity>,
    muted_until: Option<Timestamp>,
    /// How many connections a built-in monitor has in each state.
    connections: BTreeMap<MonitorState, usize>,
}

impl From<MonitorStatus> for Monitor {
    fn from(status: MonitorStatus) -> Self {
        let connections = status.connection_counts();
        let MonitorStatus { monitor, standing, .. } = status;
        let built_in = BuiltIn::of(monitor.kind);
        Self {
            slug: monitor.slug,
            name: monitor.name,
            built_in: built_in.is_some(),
            state: standing.state,
            reason: standing.reason,
            checked_at: standing.checked_at,
            enabled: monitor.enabled,
            sensitivity: built_in.is_none_or(|built_in| built_in.has_sensitivity).then_some(standing.sensitivity),
            muted_until: standing.mute.map(|mute| mute.until),
            connections,
        }
    }
}

/// A key that is left out stays as it is.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Changes {
    #[serde(default, deserialize_with = "present")]
    enabled: Option<bool>,
    /// Null goes back to the environment's.
    #[serde(default, deserialize_with = "present")]
    sensitivity: Option<Option<Sensitivity>>,
}

async fn list(caller: Caller) -> Answer<Json<List<Monitor>>> {
    Ok(Json(caller.page_of(caller.service.monitors(&caller.access).await?.into_iter().map(Monitor::from))?))
}

async fn one(caller: Caller) -> Answer<Json<Monitor>> {
    Ok(Json(caller.service.monitor(&caller.access, caller.param("slug")).await?.into()))
}

async fn change(caller: Caller, body: Body) -> Answer<Json<Monitor>> {
    caller.access.require(Right::EditMonitors)?;
    let Changes { enabled, sensitivity } = body.json()?;
    caller.service.update_monitor(&caller.access, caller.param("slug"), MonitorPatch { enabled, sensitivity }).await?;
    one(caller).await
}
